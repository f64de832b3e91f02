#include "gpattr.h"
#ifdef __x86_64__
#define LANES 4
#define ROUTINES gp_avx2
#define TARGET "avx2,fma"
#include "routines.h"
#endif
