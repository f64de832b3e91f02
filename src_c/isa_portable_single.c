#define SINGLE
#include "isa_portable.c"
