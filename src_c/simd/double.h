/* What each instruction set has for vectors of doubles. */
#pragma once

/* vmin and vmax pass on a NaN in their second argument. */
#if LANES == 8
INLINE vec vmin(vec a, vec b) { return _mm512_min_pd(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm512_max_pd(a, b); }
INLINE vec vsqrt(vec x) { return _mm512_sqrt_pd(x); }
INLINE int any(mask m) { return _mm512_movepi64_mask((__m512i)m) != 0; }
INLINE double total(vec x) { return _mm512_reduce_add_pd(x); }
INLINE vec pair_sums(vec a, vec b)
{
    const mask even = {0, 2, 4, 6, 8, 10, 12, 14};
    return _mm512_permutex2var_pd(a, (__m512i)even, b) +
           _mm512_permutex2var_pd(a, (__m512i)(even + 1), b);
}
#elif LANES == 4
INLINE vec vmin(vec a, vec b) { return _mm256_min_pd(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm256_max_pd(a, b); }
INLINE vec vsqrt(vec x) { return _mm256_sqrt_pd(x); }
INLINE int any(mask m) { return _mm256_movemask_pd((__m256d)m) != 0; }
INLINE double total(vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }
INLINE vec pair_sums(vec a, vec b) { return _mm256_permute4x64_pd(_mm256_hadd_pd(a, b), 0xd8); }
#else
#ifdef __x86_64__
INLINE vec vmin(vec a, vec b) { return _mm_min_pd(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm_max_pd(a, b); }
#else
INLINE vec vmin(vec a, vec b) { return choose((mask)(a < b), a, b); }
INLINE vec vmax(vec a, vec b) { return choose((mask)(a > b), a, b); }
#endif
INLINE vec vsqrt(vec x) { return (vec){sqrt(x[0]), sqrt(x[1])}; }
INLINE int any(mask m) { return (m[0] | m[1]) != 0; }
INLINE double total(vec x) { return x[0] + x[1]; }
INLINE vec pair_sums(vec a, vec b) { return (vec){total(a), total(b)}; }
#endif

/* Within 2 ULP, for finite x > 0. AVX-512's divider takes as long as 35 multiply-adds, so these
   refine its estimates of 14 bits with a series in their error. */
#if LANES == 8
INLINE vec quick_inverse(vec x)
{
    const vec y = _mm512_rcp14_pd(x), error = 1 - x * y, sum = error * error + error;
    return y + y * (sum * (error * error) + sum);
}
INLINE vec root_correction(vec error) { return (error * (5.0 / 16) + 3.0 / 8) * error + 0.5; }
INLINE vec quick_inverse_sqrt(vec x)
{
    const vec y = _mm512_rsqrt14_pd(x), error = 1 - x * y * y;
    return y + y * error * root_correction(error);
}
INLINE vec quick_sqrt(vec x)
{
    const vec y = _mm512_rsqrt14_pd(x), root = x * y, error = 1 - root * y;
    return root + root * error * root_correction(error);
}
#else
INLINE vec quick_inverse(vec x) { return 1 / x; }
INLINE vec quick_inverse_sqrt(vec x) { return 1 / vsqrt(x); }
INLINE vec quick_sqrt(vec x) { return vsqrt(x); }
#endif

/* Lane i of the result is the total of x[i]. Each round adds neighbours and halves the vectors. */
INLINE vec totals_of(const vec *x)
{
    vec sums[LANES];
    /* memcpy would store in narrow pieces, and the wide loads that follow would stall. */
    EACH_OF(LANES) sums[i] = x[i];
    _Pragma("GCC unroll 3") for (int count = LANES / 2; count; count /= 2)
        EACH_OF(count) sums[i] = pair_sums(sums[2 * i], sums[2 * i + 1]);
    return sums[0];
}
