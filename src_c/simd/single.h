/* What each instruction set has for vectors of floats. vmin and vmax pass on a NaN in their second
   argument. */
#pragma once

#if VECTOR_BYTES == 64
INLINE vec vmin(vec a, vec b) { return _mm512_min_ps(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm512_max_ps(a, b); }
INLINE vec vsqrt(vec x) { return _mm512_sqrt_ps(x); }
INLINE int any(mask m) { return _mm512_movepi32_mask((__m512i)m) != 0; }
INLINE double total(vec x) { return _mm512_reduce_add_ps(x); }
INLINE vec narrowed(doubles low, doubles high)
{
    const __m512 lower_half = _mm512_castps256_ps512(_mm512_cvtpd_ps(low));
    return _mm512_insertf32x8(lower_half, _mm512_cvtpd_ps(high), 1);
}
INLINE vec quick_inverse(vec x)
{
    const vec y = _mm512_rcp14_ps(x);
    return y + y * (1 - x * y);
}
#elif VECTOR_BYTES == 32
INLINE vec vmin(vec a, vec b) { return _mm256_min_ps(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm256_max_ps(a, b); }
INLINE vec vsqrt(vec x) { return _mm256_sqrt_ps(x); }
INLINE int any(mask m) { return _mm256_movemask_ps((__m256)m) != 0; }
INLINE double total(vec x)
{
    return ((x[0] + x[4]) + (x[2] + x[6])) + ((x[1] + x[5]) + (x[3] + x[7]));
}
INLINE vec narrowed(doubles low, doubles high)
{
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
}
INLINE vec quick_inverse(vec x) { return 1 / x; }
#else
#ifdef __x86_64__
INLINE vec vmin(vec a, vec b) { return _mm_min_ps(a, b); }
INLINE vec vmax(vec a, vec b) { return _mm_max_ps(a, b); }
#else
INLINE vec vmin(vec a, vec b) { return choose((mask)(a < b), a, b); }
INLINE vec vmax(vec a, vec b) { return choose((mask)(a > b), a, b); }
#endif
INLINE vec vsqrt(vec x) { return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
INLINE int any(mask m) { return (m[0] | m[1] | m[2] | m[3]) != 0; }
INLINE double total(vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }
INLINE vec narrowed(doubles low, doubles high) { return (vec){low[0], low[1], high[0], high[1]}; }
INLINE vec quick_inverse(vec x) { return 1 / x; }
#endif

INLINE vec quick_sqrt(vec x) { return vsqrt(x); }
