#include <hip/hip_runtime.h>

__global__ void stencil_kernel(float *values, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= 2;
}

extern "C" int stencil(float *values, int count) {
  stencil_kernel<<<(count + 63) / 64, 64>>>(values, count);
  return hipDeviceSynchronize();
}

extern "C" const char *stencil_gpu() { return GPU; }
