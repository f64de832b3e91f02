#include "gpattr.h"
#ifdef __x86_64__
#define LANES 8
#define ROUTINES gp_avx512
#define TARGET "avx512f,avx512dq,avx2,fma"
#include "routines.h"
#endif
