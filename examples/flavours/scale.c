#include "scale.h"

int scale(float *values, int count) {
  for (int index = 0; index < count; index++) values[index] *= 2;
  return 0;
}
