#include "tripler.hpp"

int main() {
  int *value;
  if (hipMallocManaged(&value, sizeof *value) != hipSuccess) return 1;
  *value = 14;
  triple<<<1, 1>>>(value);
  return hipDeviceSynchronize() != hipSuccess || *value != 42;
}
