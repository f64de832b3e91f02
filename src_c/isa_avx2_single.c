#define SINGLE
#include "isa_avx2.c"
