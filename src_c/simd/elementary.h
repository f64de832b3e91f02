/* Elementary functions on blocks of vectors. test_elementary.py holds each to its bound. */
#pragma once

#include "coefficients.h"
#include "vector.h"

/* Adding this rounds to an integer, and leaves that integer in the low bits. */
static const double ROUNDER = 0x1.8p52;

/* AVX-512 looks up one of 16 doubles in a single instruction, which spares exp five terms. */
#if LANES == 8
enum { EXP_STEPS = 16 };
#define EXP_TERMS SHORT_EXP_POLYNOMIAL
INLINE vec look_up(const double *table, vec shifted)
{
    return _mm512_permutex2var_pd(load(table), (__m512i)shifted, load(table + 8));
}
INLINE vec step_power(vec shifted, vec n)
{
    return _mm512_scalef_pd(look_up(EXP_TABLE, shifted), n);
}
INLINE vec step_tail(vec shifted) { return look_up(EXP_TABLE_TAIL, shifted); }
#else
enum { EXP_STEPS = 1 };
#define EXP_TERMS EXP_POLYNOMIAL
/* At n = -1023 the exponent field is 0, and so is the power. */
INLINE vec step_power(vec shifted, vec n) { return (vec)((bits)shifted << 52); }
INLINE vec step_tail(vec shifted) { return splat(-0.0); }
#endif

/* exp(x) = 2^n (1 + p), with x = n log 2 + r, n a multiple of 1 / EXP_STEPS and p = expm1(r).
   For x <= 709. Within 2 ULP, and expm1 within 10. Below -708 the result is 0 or subnormal. */
INLINE void exp_and_expm1_block(int width, const vec *x, vec *exp_out, vec *expm1_out)
{
    const double rounder = ROUNDER / EXP_STEPS + 1023;
    vec r[WIDE], power[WIDE], tail[WIDE], p[WIDE];
    EACH_OF(width) {
        vec bounded = vmax(splat(EXP_STEPS == 1 ? -709 : -750), x[i]);
        vec shifted = bounded * M_LOG2E + rounder, n = shifted - rounder;
        r[i] = bounded - n * LN2_PIECES[0] - n * LN2_PIECES[1];
        power[i] = step_power(shifted, n);
        tail[i] = step_tail(shifted);
    }
    polynomial_block(width, EXP_TERMS, COUNT(EXP_TERMS), r, p);
    EACH_OF(width) p[i] = (p[i] * r[i] + 1) * r[i] + tail[i];
    EACH_OF(width) {
        exp_out[i] = power[i] * p[i] + power[i];
        expm1_out[i] = power[i] * p[i] + (power[i] - 1);
    }
}

INLINE void exp_block(const vec *x, vec *y_out)
{
    vec unused[BLOCK];
    exp_and_expm1_block(BLOCK, x, y_out, unused);
}

/* log(1 + x) = n log 2 + 2 atanh(f / (2 + f)), with 1 + x = 2^n (1 + f) and 1 + f within a factor
   of sqrt 2 from 1. For x >= 0. Within 4 ULP. */
INLINE void log1p_block(const vec *x, vec *y_out)
{
    const uint64_t root_half = 0x3fe6a09e667f3bcd, rounder = 0x4338000000000000;
    vec n[BLOCK], s[BLOCK], s2[BLOCK], p[BLOCK];
    EACH {
        bits whole = (bits)(1 + x[i]), exponent = (whole - root_half) >> 52;
        n[i] = (vec)(exponent | rounder) - ROUNDER;
        /* At n = 0, x itself has the digits that 1 + x lost. */
        vec f = choose((mask)(n[i] == 0), x[i], (vec)(whole - (exponent << 52)) - 1);
        s[i] = f / (2 + f);
        s2[i] = s[i] * s[i];
    }
    polynomial_block(BLOCK, ATANH_POLYNOMIAL, COUNT(ATANH_POLYNOMIAL), s2, p);
    EACH y_out[i] = n[i] * M_LN2 + 2 * (s[i] * s2[i] * p[i] + s[i]);
}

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
