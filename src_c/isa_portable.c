/* What every 64-bit processor has: SSE2 on x86, NEON on Arm. */
#define VECTOR_BYTES 16
#define ROUTINES gp_portable
#define SINGLE_ROUTINE gp_portable_single
#include "routines.h"
