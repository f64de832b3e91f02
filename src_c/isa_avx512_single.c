#define SINGLE
#include "isa_avx512.c"
