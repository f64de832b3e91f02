/* Elementary functions on blocks of vectors. test_elementary.py holds each to its bound. */
#pragma once

#include "exponential.h"

/* erfcx(x) = exp(x^2) erfc(x) = s P(2s - 1), with s = 4 / (4 + x), for x >= 0. Within 6 ULP. */
INLINE void erfcx_block(const vec *x, vec *y_out)
{
    vec s[BLOCK], t[BLOCK], p[BLOCK];
    EACH s[i] = (double)ERFCX_PIVOT / ((double)ERFCX_PIVOT + x[i]);
    /* As 1 - x s / 2, t does not magnify the rounding of s where P is steepest, at x = 0. */
    EACH t[i] = 1 - x[i] * s[i] * (2.0 / ERFCX_PIVOT);
    polynomial_block(BLOCK, ERFCX_POLYNOMIAL, COUNT(ERFCX_POLYNOMIAL), t, p);
    EACH y_out[i] = s[i] * p[i];
}

/* Up to here a multiple of pi/2's 32-bit pieces is exact, with or without fused multiply-add. */
static const double SINCOS_LIMIT = 0x1p20;

/* With x = n pi/2 + r, the sine and cosine of r, swapped and negated by n. Within 2 ULP of 1. */
INLINE void sincos_block(const vec *x, vec *sin_out, vec *cos_out)
{
    vec shifted[BLOCK], r[BLOCK], r2[BLOCK], s[BLOCK], c[BLOCK];
    EACH shifted[i] = x[i] * M_2_PI + ROUNDER;
    EACH {
        vec n = shifted[i] - ROUNDER;
        r[i] = x[i] - n * HALF_PI_PIECES[0] - n * HALF_PI_PIECES[1] - n * HALF_PI_PIECES[2];
        r2[i] = r[i] * r[i];
    }
    polynomial_block(BLOCK, SIN_POLYNOMIAL, COUNT(SIN_POLYNOMIAL), r2, s);
    polynomial_block(BLOCK, COS_POLYNOMIAL, COUNT(COS_POLYNOMIAL), r2, c);
    EACH {
        vec sine = r[i] * r2[i] * s[i] + r[i], cosine = r2[i] * c[i] + 1;
        bits n = (bits)shifted[i];
        mask odd = (mask)((n & 1) != 0);
        sin_out[i] = (vec)((bits)choose(odd, cosine, sine) ^ (n >> 1 << 63));
        cos_out[i] = (vec)((bits)choose(odd, sine, cosine) ^ ((n + 1) >> 1 << 63));
    }
}

/* The same for any x: the rare lanes past the limit go to the C library. */
INLINE void wide_sincos_block(const vec *x, vec *sin_out, vec *cos_out)
{
    sincos_block(x, sin_out, cos_out);
    for (int i = 0; i < BLOCK; i++)
        if (any((mask)(vabs(x[i]) > SINCOS_LIMIT)))
            for (int lane = 0; lane < LANES; lane++) {
                sin_out[i][lane] = sin(x[i][lane]);
                cos_out[i][lane] = cos(x[i][lane]);
            }
}

/* sin(x)/x, sin x and cos x at x = pi turns = pi (n + r), up to a common sign. An odd n negates
   all three, which changes no product of two, so there is no quadrant to sort out. */
INLINE void sinc_sincos_block(const vec *turns, vec *sinc_out, vec *sin_out, vec *cos_out)
{
    vec r[BLOCK], r2[BLOCK], sinc[BLOCK], cosine[BLOCK];
    EACH r[i] = turns[i] - (turns[i] + ROUNDER - ROUNDER);
    EACH r2[i] = r[i] * r[i];
    polynomial_block(BLOCK, SINC_PI_POLYNOMIAL, COUNT(SINC_PI_POLYNOMIAL), r2, sinc);
    polynomial_block(BLOCK, COS_PI_POLYNOMIAL, COUNT(COS_PI_POLYNOMIAL), r2, cosine);
    EACH {
        sinc[i] = sinc[i] * r2[i] + 1;
        sinc_out[i] = sinc[i] * choose((mask)(turns[i] == 0), splat(1), r[i] / turns[i]);
        sin_out[i] = sinc[i] * (r[i] * M_PI);
        cos_out[i] = cosine[i] * r2[i] + 1;
    }
}

/* f(x)/x, for an f that tends to x near zero. */
INLINE vec over_argument(vec f, vec x)
{
    return choose((mask)(vabs(x) < 1e-150), splat(1), f / x);
}
