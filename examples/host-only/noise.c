#include <stddef.h>

int rocrand_generate_uniform(void *generator, float *values, size_t count);

int noise(void *generator, float *values, size_t count) { return rocrand_generate_uniform(generator, values, count); }
