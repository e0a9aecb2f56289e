#pragma once

#ifdef __cplusplus
extern "C"
#endif
int scale(float *values, int count);
