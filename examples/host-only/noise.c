#include <stdio.h>

int rocrand_generate_uniform(void *generator, float *values, size_t count);

int noise(void *generator, float *values, size_t count) {
  int status = rocrand_generate_uniform(generator, values, count);
  if (status) fprintf(stderr, "noise: rocRAND failed with status %d\n", status);
  return status;
}
