/* The product V = R A in both precisions, and its error in single precision. */
#pragma once

#include "../simd/vector.h"

/* The sums of one step of the product fill three quarters of the vector registers. */
enum { PANEL_VECTORS = GP_PANEL_VECTORS, PANEL_COLUMNS = VECTOR_BYTES == 64 ? 8 : 4 };

/* There is room for whole strips. The odd 16 keep columns out of the same cache sets. */
INLINE int stride_of_A(const gp_model *model)
{
    return round_up(model->n_basis, STRIP_ROWS > 32 ? STRIP_ROWS : 32) + 16;
}

INLINE int product_stride(const gp_model *model) { return round_up(model->factor.rank, 16) | 16; }

#define REAL double
#define NAMED(name) name##_double
#include "product.h"
#undef REAL
#undef NAMED
#define REAL float
#define NAMED(name) name##_single
#include "product.h"

/* Rounding moves each entry of V by about 2^-24 |row of R| |A|, independently, and so moves the
   variance by about that times |V|. Four times that has not been seen: see docs/maths.md. */
static const double SINGLE_ERROR = 4 * 0x1p-24;

/* Without `signs` they are all 1. */
INLINE double signed_dot(const real *x, const real *y, const real *signs, int n)
{
    vec sums[BLOCK] = {0};
    int r = 0;
    for (; r + BLOCK * LANES <= n; r += BLOCK * LANES)
        EACH sums[i] += load(x + r + i * LANES) * load(y + r + i * LANES) *
                        (signs ? load(signs + r + i * LANES) : splat(1));
    for (; r + LANES <= n; r += LANES)
        sums[0] += load(x + r) * load(y + r) * (signs ? load(signs + r) : splat(1));
    double sum = total((sums[0] + sums[1]) + (sums[2] + sums[3]));
    for (; r < n; r++)
        sum += x[r] * y[r] * (signs ? signs[r] : 1);
    return sum;
}
