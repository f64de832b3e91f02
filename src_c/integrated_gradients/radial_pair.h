/* The prior covariance between two points' attributions, for a term that has one peak. */
#pragma once

#include "../moments/tile.h"
#include "prior.h"
#include "two_paths.h"

typedef struct {
    double *e, *n, *rho; /* (n_inputs) */
    double *own;         /* (n_columns, 3): the first path's C times each of those */
    vec *other;          /* (3, width): the same for the second path */
    vec *other_C;        /* (n_inputs, width), transposed */
    vec *sums;           /* (n_columns, width) */
    double *one_path;    /* (n_columns, n_columns + n_inputs + 1) */
    size_t width;        /* vectors in n_columns */
} pair_scratch;

static pair_scratch reserve_pair(const gp_model *model, const gp_batch *batch, gp_arena *arena)
{
    const size_t K = model->n_inputs, G = batch->n_columns, width = round_up(G, LANES) / LANES;
    pair_scratch w = {.width = width};
    w.e = reserve(arena, K, sizeof(double));
    w.n = reserve(arena, K, sizeof(double));
    w.rho = reserve(arena, K, sizeof(double));
    w.own = reserve(arena, 3 * G, sizeof(double));
    w.other = reserve(arena, 3 * width, sizeof(vec));
    w.other_C = reserve(arena, K * width, sizeof(vec));
    w.sums = reserve(arena, G * width, sizeof(vec));
    w.one_path = reserve(arena, G * (G + K + 1), sizeof(double));
    return w;
}

/* Takes z's part along a unit vector out of it, and returns that part. The second pass removes
   what rounding left. */
INLINE double remove_along(double *restrict z, const double *restrict unit, int n)
{
    double whole = 0;
    for (int pass = 0; pass < 2; pass++) {
        const double along = dot(z, unit, n);
        for (int k = 0; k < n; k++)
            z[k] -= along * unit[k];
        whole += along;
    }
    return whole;
}

/* The parallelogram of two paths. It sets n and rho, and needs e to be set. */
INLINE parallelogram parallelogram_of(const gp_leaf *leaf, const endpoints *own,
                                      const endpoints *other, double other_h, const pair_scratch *w)
{
    const int K = leaf->n_dims;
    int starts_differ = 0, ends_differ = 0;
    for (int k = 0; k < K; k++) {
        const intptr_t dim = leaf->dims[k];
        w->n[k] = (own->end[dim] - own->start[dim]) * leaf->scale[k];
        w->rho[k] = (own->start[dim] - other->start[dim]) * leaf->scale[k];
        starts_differ |= w->rho[k] != 0, ends_differ |= own->end[dim] != other->end[dim];
    }
    parallelogram P = {.other_h = other_h, .ux = remove_along(w->n, w->e, K)};
    P.uy = sqrt(dot(w->n, w->n, K));
    /* What is left of a parallel path is rounding, and has no direction. */
    P.uy = P.uy > 1e-15 * fabs(P.ux) + MIN_LENGTH ? P.uy : 0 * P.uy;
    P.ux = P.uy == 0 && fabs(P.ux) < MIN_LENGTH ? MIN_LENGTH : P.ux;
    P.h = sqrt(P.ux * P.ux + P.uy * P.uy);
    const double inverse = P.uy > 0 ? 1 / P.uy : 0;
    for (int k = 0; k < K; k++)
        w->n[k] *= inverse;
    if (starts_differ) {
        P.x = remove_along(w->rho, w->e, K), P.y = remove_along(w->rho, w->n, K);
        P.rho2 = dot(w->rho, w->rho, K);
    }
    P.share_an_end = !(starts_differ && ends_differ);
    return P;
}

INLINE double *row_of_sums(const pair_scratch *w, size_t g)
{
    return (double *)(w->sums + g * w->width);
}

static void set_other_C(const gp_batch *batch, const gp_leaf *leaf, const endpoints *other,
                        const pair_scratch *w)
{
    memset(w->other_C, 0, sizeof(vec) * leaf->n_dims * w->width);
    add_dense_C(batch, leaf, other, 1, w->width * LANES, (double *)w->other_C);
}

/* Adds share * C C' to the sums. */
static void add_isotropic(const gp_batch *batch, const gp_leaf *leaf, const endpoints *own,
                          double share, const pair_scratch *w)
{
    EACH_ENTRY_OF_C(entry, k, batch, leaf) {
        const size_t g = batch->columns[entry];
        const double C = share * leaf->scale[k] * entry_of_C(batch, own, entry);
        for (size_t v = 0; v < w->width; v++)
            w->sums[g * w->width + v] += C * w->other_C[k * w->width + v];
    }
}

/* Adds share * C H C' to the sums. */
static void add_hessian(const gp_batch *batch, const gp_leaf *leaf, const endpoints *own,
                        mean_hessian H, double share, const pair_scratch *w)
{
    const size_t G = batch->n_columns, width = w->width;
    vec *restrict other = w->other, *restrict sums = w->sums;
    for (size_t v = 0; v < width; v++) {
        vec e = {0}, n = {0}, rho = {0};
        for (int k = 0; k < leaf->n_dims; k++) {
            const vec column = w->other_C[k * width + v];
            e += column * w->e[k], n += column * w->n[k], rho += column * w->rho[k];
        }
        other[v] = H.ee * e + H.en * n + H.e_rho * rho;
        other[width + v] = H.en * e + H.nn * n + H.n_rho * rho;
        other[2 * width + v] = H.e_rho * e + H.n_rho * n + H.rho_rho * rho;
    }
    memset(w->own, 0, sizeof(double) * 3 * G);
    EACH_ENTRY_OF_C(entry, k, batch, leaf) {
        const size_t g = batch->columns[entry];
        const double C = share * leaf->scale[k] * entry_of_C(batch, own, entry);
        w->own[3 * g] += C * w->e[k], w->own[3 * g + 1] += C * w->n[k];
        w->own[3 * g + 2] += C * w->rho[k];
        for (size_t v = 0; v < width; v++)
            sums[g * width + v] += C * H.psi * w->other_C[k * width + v];
    }
    for (size_t g = 0; g < G; g++)
        for (size_t v = 0; v < width; v++)
            sums[g * width + v] -= w->own[3 * g] * other[v] + w->own[3 * g + 1] * other[width + v] +
                                   w->own[3 * g + 2] * other[2 * width + v];
}

/* A path with itself has a form in which nothing cancels, however long it is. */
static void add_one_path(const gp_batch *batch, const gp_leaf *leaf, const endpoints *ends,
                         const path *line, const pair_scratch *w)
{
    const size_t G = batch->n_columns;
    gp_batch whole = *batch;
    whole.task = GP_COVARIANCES;
    memset(w->one_path, 0, sizeof(double) * G * G);
    add_prior(&whole, leaf, ends, line, w->one_path + G * G, w->one_path);
    mirror_lower_triangle(w->one_path, G);
    for (size_t g = 0; g < G; g++)
        for (size_t f = 0; f < G; f++)
            row_of_sums(w, g)[f] += w->one_path[g * G + f];
}

static void add_radial_pair(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                            intptr_t point, intptr_t other_point, const pair_scratch *w)
{
    const int M = batch->n_baselines;
    for (int m = 0; m < M && !gp_is_cancelled(batch); m++) {
        const endpoints other = find_endpoints(model, batch, other_point, m);
        path line = {.e = w->e};
        measure_path(leaf, other.start, other.end, &line);
        normalise_path(leaf, &line);
        if (M == 1 && point == other_point) {
            add_one_path(batch, leaf, &other, &line, w);
            return;
        }
        set_other_C(batch, leaf, &other, w);
        for (int baseline = 0; baseline < M; baseline++) {
            const endpoints own = find_endpoints(model, batch, point, baseline);
            const parallelogram P = parallelogram_of(leaf, &own, &other, line.h, w);
            add_hessian(batch, leaf, &own, mean_hessian_over(leaf, &P), leaf->variance, w);
        }
    }
}
