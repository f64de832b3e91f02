#include "gpattr.h"
#ifdef __x86_64__
#define VECTOR_BYTES 64
#define ROUTINES gp_avx512
#define SINGLE_ROUTINE gp_avx512_single
#define TARGET "avx512f,avx512dq,avx2,fma"
#include "routines.h"
#endif
