/* Kernels f(t) of a dot product. Along a path t is linear, so I is f's divided difference. */
#pragma once

#include "geometry.h"

INLINE vec dot_argument(const gp_leaf *leaf, const double *x, const chunk *c, int v)
{
    vec t = splat(leaf->offset);
    for (int k = 0; k < leaf->n_dims; k++)
        t += c->z[k][v] * (x[leaf->dims[k]] * leaf->scale[k]);
    return t;
}

static void start_dot_product(const gp_leaf *leaf, const double *start, chunk *c)
{
    for (int v = 0; v < c->n_vectors; v++)
        c->at_start[0][v] = dot_argument(leaf, start, c, v);
}

/* (t1^n - t0^n) / (t1 - t0) as the sum of t0^j t1^(n-1-j), which has no 0/0. */
INLINE void power_difference(int degree, const vec *t0, const vec *change, vec *I_out)
{
    vec sum[BLOCK], power[BLOCK];
    EACH sum[i] = power[i] = splat(1);
    for (int j = 1; j < degree; j++)
        EACH {
            power[i] *= t0[i];
            sum[i] = sum[i] * (t0[i] + change[i]) + power[i];
        }
    EACH I_out[i] = sum[i];
}

/* (tanh t1 - tanh t0) / d = sinh(d) / (d cosh t0 cosh t1), written in decaying exponentials. */
INLINE void tanh_difference(const vec *t0, const vec *change, vec *I_out)
{
    vec x[BLOCK], at_start[BLOCK], at_end[BLOCK], unused[BLOCK], drop[BLOCK];
    EACH x[i] = -2 * vabs(t0[i]);
    exp_block(x, at_start);
    EACH x[i] = -2 * vabs(t0[i] + change[i]);
    exp_block(x, at_end);
    EACH x[i] = -2 * vabs(change[i]);
    exp_and_expm1_block(BLOCK, x, unused, drop);
    EACH {
        mask crosses_zero = (mask)(t0[i] * (t0[i] + change[i]) < 0);
        vec steepest = choose(crosses_zero, splat(1), vmax(at_start[i], at_end[i]));
        I_out[i] = 4 * steepest * over_argument(drop[i], x[i]) /
                   ((1 + at_start[i]) * (1 + at_end[i]));
    }
}

static void integrate_dot_product(const gp_leaf *leaf, const path *path, chunk *c)
{
    c->directions = c->z;
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec change[BLOCK];
        project_block(BLOCK, c->z, path->e, leaf->n_dims, v, change);
        EACH change[i] *= path->h;
        if (leaf->kind == GP_POLYNOMIAL)
            power_difference((int)leaf->shape, c->at_start[0] + v, change, c->I + v);
        else
            tanh_difference(c->at_start[0] + v, change, c->I + v);
        EACH c->J[v + i] = splat(0);
    }
}
