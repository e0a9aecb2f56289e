#include <hip/hip_runtime.h>

#include "blocksum.h"

__global__ void blocksum_kernel(float *values, int count) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count) values[index] *= 2;
}

extern "C" int blocksum(float *values, int count) {
  blocksum_kernel<<<(count + 63) / 64, 64>>>(values, count);
  return hipDeviceSynchronize();
}
