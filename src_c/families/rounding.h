/* How far rounding may have moved a column of A. docs/maths.md explains the estimate. */
#pragma once

#include "baselines.h"

/* The most that the family's values along the way amount to, as a share of its variance. `step`
   is the average from x to a baseline, and `reach` is that plus the typical gap to a centre. */
INLINE double size_of_values(const gp_batch *batch, const gp_family *family, double step,
                             double reach)
{
    if (family->leaf.kind != GP_SQUARED_EXPONENTIAL)
        return 2 * reach < 1 ? 2 * reach : 1;
    double size = batch->least_size;
    for (int s = 0; s < family->n_scales; s++) {
        const double rate = family->rates[s], near = rate * reach * reach;
        const double bounded = near < 1 ? near : 1;
        size += family->shares[s] * (batch->follows_paths ? step * sqrt(rate * bounded) : bounded);
    }
    /* Values below this may have underflowed. */
    return size + BY_PRECISION(1e-12, 1e-80);
}

/* Adds to each column's size. An ULP of that is the error in the column's entries. */
static void add_sizes(const gp_model *model, const gp_batch *batch, const gp_family *family,
                      const point_tile *points, double *sizes_out)
{
    const gp_leaf *leaf = &family->leaf;
    const size_t K = model->n_inputs;
    const double factor = fabs(leaf->variance * batch->scale);
    for (size_t p = 0; p < (size_t)points->count; p++)
        for (int j = 0; j < family->n_players; j++)
            EACH_DIM_OF(k, family, j) {
                const double x = points->at[p * K + leaf->dims[k]], gap = x - family->middle[k];
                double step = 0;
                for (size_t m = 0; m < (size_t)batch->n_baselines; m++)
                    step += batch->shares[m] * fabs(batch->starts[m * K + leaf->dims[k]] - x);
                const double reach = step + sqrt(gap * gap + family->spread[k] * family->spread[k]);
                if (step != 0)
                    sizes_out[p * batch->n_columns + family->columns[j]] +=
                        factor * size_of_values(batch, family, step * leaf->scale[k],
                                                reach * leaf->scale[k]);
            }
}
