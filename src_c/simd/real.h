/* Vectors and elementary functions, for code that is compiled in both precisions. */
#pragma once

#include "exponential.h"

/* A squared distance that counts as 0, but can be divided by. */
static const real TINY = BY_PRECISION(1e-16, 1e-100);

/* Where a training row's input k is, in the model's centres. A strip's rows follow it. */
INLINE const double *centre_at(const gp_model *model, size_t row, size_t k)
{
    const size_t in_chunk = row % GP_CHUNK;
    return model->centres + (row - in_chunk) * model->n_inputs + k * GP_CHUNK + in_chunk;
}

/* The sum over the training rows of weights times values. It is in double precision. */
INLINE double weighted_total(const gp_model *model, const real *values)
{
    enum { STEP = VECTOR_BYTES / 8 };
    typedef real part __attribute__((vector_size(STEP * sizeof(real)), aligned(sizeof(real))));
    doubles sum[BLOCK] = {0};
    for (int row = 0; row < model->n_rows; row += BLOCK * STEP)
        EACH sum[i] += ((const doubles *)(model->weights + row))[i] *
                       __builtin_convertvector(((const part *)(values + row))[i], doubles);
    const doubles all = (sum[0] + sum[1]) + (sum[2] + sum[3]);
    double found = 0;
    EACH_OF(STEP) found += all[i];
    return found;
}
