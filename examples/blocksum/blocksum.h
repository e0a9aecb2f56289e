#pragma once

#include "blocksum_tuning.h"

#ifdef __cplusplus
extern "C"
#endif
int blocksum(float *values, int count);
