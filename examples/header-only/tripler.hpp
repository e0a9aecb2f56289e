#pragma once
#include <hip/hip_runtime.h>

template <typename Number> __global__ void triple(Number *values) { values[threadIdx.x] *= 3; }
