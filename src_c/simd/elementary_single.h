/* The functions of elementary.h that families/ needs, by the same methods, in single precision. */
#pragma once

#include "coefficients.h"
#include "vector.h"

/* For x <= 88. Below -87 the result is 0. */
INLINE void exp_and_expm1_block(int width, const vec *x, vec *exp_out, vec *expm1_out)
{
    const float rounder = 0x1.8p23f + 127, ln2_head = 0x1.62ep-1f, ln2_tail = M_LN2 - ln2_head;
    vec r[WIDE], power[WIDE], p[WIDE];
    EACH_OF(width) {
        const vec bounded = vmax(splat(-88), x[i]);
        const vec shifted = bounded * (float)M_LOG2E + rounder, n = shifted - rounder;
        r[i] = bounded - n * ln2_head - n * ln2_tail;
        power[i] = (vec)((bits)shifted << 23);
    }
    polynomial_block(width, SINGLE_EXP_POLYNOMIAL, COUNT(SINGLE_EXP_POLYNOMIAL), r, p);
    EACH_OF(width) p[i] = (p[i] * r[i] + 1) * r[i];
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

/* For x >= 0. */
INLINE void log1p_block(const vec *x, vec *y_out)
{
    const uint32_t root_half = 0x3f3504f3;
    vec n[BLOCK], s[BLOCK], s2[BLOCK], p[BLOCK];
    EACH {
        const bits whole = (bits)(1 + x[i]), exponent = (whole - root_half) >> 23;
        n[i] = __builtin_convertvector((mask)exponent, vec);
        const vec f = choose((mask)(n[i] == 0), x[i], (vec)(whole - (exponent << 23)) - 1);
        s[i] = f / (2 + f);
        s2[i] = s[i] * s[i];
    }
    polynomial_block(BLOCK, ATANH_POLYNOMIAL, COUNT(ATANH_POLYNOMIAL), s2, p);
    EACH y_out[i] = n[i] * (float)M_LN2 + 2 * (s[i] * s2[i] * p[i] + s[i]);
}
