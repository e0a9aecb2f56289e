#include <stdio.h>

#include "stencil.h"

int main(void) { return printf("program %s, library %s\n", GPU, stencil_gpu()) < 0; }
