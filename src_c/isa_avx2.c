#include "gpattr.h"
#ifdef __x86_64__
#define VECTOR_BYTES 32
#define ROUTINES gp_avx2
#define SINGLE_ROUTINE gp_avx2_single
#define TARGET "avx2,fma"
#include "routines.h"
#endif
