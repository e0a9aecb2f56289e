#pragma once

#ifdef __cplusplus
extern "C"
#endif
int stencil(float *values, int count);

#ifdef __cplusplus
extern "C"
#endif
const char *stencil_gpu(void);
