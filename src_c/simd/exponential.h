/* exp and log1p on blocks of vectors, in either precision. The bounds are those for doubles. */
#pragma once

#include "coefficients.h"
#include "vector.h"

/* Adding this rounds to an integer, and leaves that integer in the low bits. */
static const real ROUNDER = BY_PRECISION(0x1.8p23, 0x1.8p52);
enum { FRACTION_BITS = BY_PRECISION(23, 52), EXPONENT_BIAS = BY_PRECISION(127, 1023) };

/* (exp(r) - 1 - r) / r^2, for |r| up to log 2 / 2. */
#define REAL_EXP_POLYNOMIAL BY_PRECISION(SINGLE_EXP_POLYNOMIAL, EXP_POLYNOMIAL)

/* AVX-512 looks up one of 16 doubles in a single instruction, which spares exp five terms. */
#if VECTOR_BYTES == 64 && !defined(SINGLE)
enum { EXP_STEPS = 16, LEAST_EXPONENT = -750 };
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
enum { EXP_STEPS = 1, LEAST_EXPONENT = BY_PRECISION(-88, -709) };
#define EXP_TERMS REAL_EXP_POLYNOMIAL
/* At n = -EXPONENT_BIAS the exponent field is 0, and so is the power. */
INLINE vec step_power(vec shifted, vec n) { return (vec)((bits)shifted << FRACTION_BITS); }
INLINE vec step_tail(vec shifted) { return splat(-0.0); }
#endif

/* exp(x) = 2^n (1 + p), with x = n log 2 + r, n a multiple of 1 / EXP_STEPS and p = expm1(r).
   For x <= 709. Within 2 ULP, and expm1 within 10. Below -708 the result is 0 or subnormal. */
INLINE void exp_and_expm1_block(int width, const vec *x, vec *exp_out, vec *expm1_out)
{
    const real rounder = ROUNDER / EXP_STEPS + EXPONENT_BIAS;
    const real ln2_head = BY_PRECISION(0x1.62ep-1, LN2_PIECES[0]);
    const real ln2_tail = BY_PRECISION(M_LN2 - ln2_head, LN2_PIECES[1]);
    vec r[WIDE], power[WIDE], tail[WIDE], p[WIDE];
    EACH_OF(width) {
        vec bounded = vmax(splat(LEAST_EXPONENT), x[i]);
        vec shifted = bounded * (real)M_LOG2E + rounder, n = shifted - rounder;
        r[i] = bounded - n * ln2_head - n * ln2_tail;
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
    const bits root_half = (bits)splat(M_SQRT1_2), rounder = (bits)splat(ROUNDER);
    vec n[BLOCK], s[BLOCK], s2[BLOCK], p[BLOCK];
    EACH {
        bits whole = (bits)(1 + x[i]), exponent = (whole - root_half) >> FRACTION_BITS;
        n[i] = (vec)(exponent | rounder) - ROUNDER;
        /* At n = 0, x itself has the digits that 1 + x lost. */
        vec reduced = (vec)(whole - (exponent << FRACTION_BITS));
        vec f = choose((mask)(n[i] == 0), x[i], reduced - 1);
        s[i] = f / (2 + f);
        s2[i] = s[i] * s[i];
    }
    polynomial_block(BLOCK, ATANH_POLYNOMIAL, COUNT(ATANH_POLYNOMIAL), s2, p);
    EACH y_out[i] = n[i] * (real)M_LN2 + 2 * (s[i] * s2[i] * p[i] + s[i]);
}
