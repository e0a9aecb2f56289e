#include <hip/hip_runtime.h>

__global__ void doubler_kernel(float *values, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= 2;
}

extern "C" int doubler(float *values, int count) {
  doubler_kernel<<<(count + 63) / 64, 64>>>(values, count);
  return hipDeviceSynchronize();
}
