/* What every 64-bit processor has: SSE2 on x86, NEON on Arm. */
#define LANES 2
#define ROUTINES gp_portable
#include "routines.h"
