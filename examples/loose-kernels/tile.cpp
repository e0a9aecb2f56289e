#include <hip/hip_runtime.h>

extern "C" __global__ void tile(float *values) { values[threadIdx.x] += 1; }
