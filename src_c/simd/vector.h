/* Vectors of LANES reals, on the vector extensions of GCC and Clang. A real is a double, or a
   float in a file that defines SINGLE. */
#pragma once

#include "../gpattr.h"

#ifdef SINGLE
#define LANES (VECTOR_BYTES / 4)
#define BY_PRECISION(single, double) single
#else
#define LANES (VECTOR_BYTES / 8)
#define BY_PRECISION(single, double) double
#endif

typedef BY_PRECISION(float, double) real;
typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real unaligned_vec __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(real))));
typedef BY_PRECISION(int32_t, int64_t) mask __attribute__((vector_size(VECTOR_BYTES)));
typedef BY_PRECISION(uint32_t, uint64_t) bits __attribute__((vector_size(VECTOR_BYTES)));
/* A register of doubles, in either precision. */
typedef double doubles __attribute__((vector_size(VECTOR_BYTES), aligned(8)));

#ifdef __SANITIZE_ADDRESS__ /* Instrumenting every copy would take minutes to compile. */
#define INLINE static inline
#else
#define INLINE static inline __attribute__((always_inline))
#endif
/* For a hot loop whose values would spill from the registers if it were inlined. */
#define NOINLINE static __attribute__((noinline))
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* A multiply-add takes four cycles, so each step runs on a block of four independent vectors. */
enum { BLOCK = 4, CHUNK_VECTORS = GP_CHUNK / LANES };
#define EACH_OF(width) _Pragma("GCC unroll 8") for (int i = 0; i < (width); i++)
#define EACH EACH_OF(BLOCK)

/* The hottest loops take two blocks where they can. Calls step(width, v, ...) over `count`
   vectors, with a constant width so that each is compiled to stay in registers. */
enum { WIDE = 2 * BLOCK };
#define IN_WIDE_BLOCKS(count, step, ...)                 \
    do {                                                 \
        int v_ = 0;                                      \
        for (; v_ + WIDE <= (count); v_ += WIDE)         \
            step(WIDE, v_, __VA_ARGS__);                 \
        if (v_ + BLOCK + 1 == (count))                   \
            step(BLOCK + 1, v_, __VA_ARGS__);            \
        else                                             \
            for (; v_ < (count); v_ += BLOCK)            \
                step(BLOCK, v_, __VA_ARGS__);            \
    } while (0)

/* The loop over training rows is strip-mined. This is a value for each row of one strip. */
typedef vec strip[BLOCK];
enum { STRIP_ROWS = BLOCK * LANES };

INLINE vec splat(real x) { return x - (vec){0}; }
INLINE vec load(const real *from) { return *(const unaligned_vec *)from; }
INLINE bits sign_of(vec x) { return (bits)x & (bits)splat(-0.0); }
INLINE vec vabs(vec x) { return (vec)((bits)x & ~(bits)splat(-0.0)); }

INLINE vec choose(mask condition, vec yes, vec no)
{
    return (vec)((condition & (mask)yes) | (~condition & (mask)no));
}

#ifdef SINGLE
#include "single.h"
#else
#include "double.h"
#endif

/* Subtracts first, and scales and rounds afterwards, so that time stamps keep their digits. */
INLINE vec gaps(const double *values, double from, double scale)
{
    const doubles *at = (const doubles *)values;
    return BY_PRECISION(narrowed((at[0] - from) * scale, (at[1] - from) * scale),
                        (at[0] - from) * scale);
}

INLINE double largest(vec x)
{
    double most = x[0];
    for (int lane = 1; lane < LANES; lane++)
        most = x[lane] > most ? x[lane] : most;
    return most;
}

/* With SSE2, GCC would order an unrolled loop vector by vector, and wait on each step in turn. */
#if VECTOR_BYTES == 16 && defined(__x86_64__)
#define UNROLL_HORNER _Pragma("GCC unroll 1")
#else
#define UNROLL_HORNER _Pragma("GCC unroll 24")
#endif

INLINE void polynomial_block(int width, const double *highest_first, int n, const vec *x,
                             vec *y_out)
{
    EACH_OF(width) y_out[i] = splat(highest_first[0]);
    UNROLL_HORNER for (int j = 1; j < n; j++)
        EACH_OF(width) y_out[i] = y_out[i] * x[i] + (real)highest_first[j];
}

INLINE int round_up(int n, int multiple) { return (n + multiple - 1) / multiple * multiple; }
