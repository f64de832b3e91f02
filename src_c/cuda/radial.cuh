/* All that is particular to each radial kernel on the GPU, as in kernels/radial.h: psi; 1 - k,
   without cancellation at small r; and the NU or alpha of the kernel whose panels suit it. */
#pragma once

#include "threads.cuh"

#if KIND == SQUARED_EXPONENTIAL
#define NU 0
INLINE double panel_alpha(double) { return 1e3; }
INLINE double psi_at(double r2, double) { return exp(-0.5 * r2); }
INLINE double drop_at(double r2, double) { return -expm1(-0.5 * r2); }

#elif KIND == MATERN12 || KIND == MATERN32 || KIND == MATERN52
#define NU (KIND == MATERN52 ? 2.5 : KIND == MATERN32 ? 1.5 : 0.5)
INLINE double panel_alpha(double) { return 0; }

INLINE double psi_at(double r2, double)
{
    const double x = sqrt(2 * NU) * sqrt(r2);
    /* The floor keeps 1/r finite where it multiplies an exact zero. */
    if (KIND == MATERN12)
        return exp(-x) / fmax(x, 1e-150);
    return exp(-x) * (KIND == MATERN52 ? 5.0 / 3 * (1 + x) : 3);
}

INLINE double drop_at(double r2, double)
{
    const double x = sqrt(2 * NU) * sqrt(r2), square = KIND == MATERN52 ? 1.0 / 3 : 0;
    if (x > 0.25)
        return 1 - (1 + x + square * x * x) * exp(-x);
    double tail = 1;
    UNROLL for (int j = 13; j > 3; j--)
        tail = 1 + tail * x * (1.0 / j);
    return exp(-x) * x * x * (0.5 - square + x * tail * (1.0 / 6));
}

#elif KIND == RATIONAL_QUADRATIC
#define NU 0
INLINE double panel_alpha(double alpha) { return alpha; }
INLINE double log_base(double r2, double alpha) { return log1p(r2 * (0.5 / alpha)); }
INLINE double psi_at(double r2, double alpha) { return exp(-(alpha + 1) * log_base(r2, alpha)); }
INLINE double drop_at(double r2, double alpha) { return -expm1(-alpha * log_base(r2, alpha)); }

#else
#error "This kind of kernel has no section in radial.cuh."
#endif
