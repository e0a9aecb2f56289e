#include <string>

#include "tripler.hpp"

// With --launch-only it does not look at the result, so it also passes on a stand-in GPU, which executes no kernel.
int main(int count, char **words) {
  bool checks_result = count < 2 || std::string(words[1]) != "--launch-only";
  int *value;
  if (hipMallocManaged(&value, sizeof *value) != hipSuccess) return 1;
  *value = 14;
  triple<<<1, 1>>>(value);
  if (hipGetLastError() != hipSuccess || hipDeviceSynchronize() != hipSuccess) return 1;
  return checks_result && *value != 42;
}
