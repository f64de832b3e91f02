/* The prior covariance B of a radial leaf's attributions, averaged over a background.

   All paths meet at the point. For paths u and u' from there, x - y = sigma (u - w u') on half of
   the unit square, and the integral over sigma is exact. With z = u - w u', r = |z| and
   g = (1 - k(r)) / r^2, it leaves the integral over w of g I - (2g - psi(r)) z z' / r^2.
   That has the geometry of a centre u beside a path u', so the background rows fill the lanes. */
#pragma once

#include "prior.h"

typedef struct {
    row_values *starts; /* (n_inputs) a chunk of the background */
    vec *columns;       /* (3, n_columns) */
    vec *entries;       /* (BLOCK, n_entries) C of the paths in the lanes */
    double *C;          /* (n_columns, n_dims) of the other path */
} background_scratch;

/* 1 - k, without cancellation at small r. */
INLINE void radial_fall(int kind, double alpha, const vec *r2, const vec *k, vec *fall_out)
{
    vec x[BLOCK], y[BLOCK];
    if (kind == GP_MATERN32 || kind == GP_MATERN52) {
        /* Below -x = 1, sum the part of exp(-x) that k leaves out, from its far end. */
        EACH x[i] = -matern_rate(kind) * vsqrt(r2[i]);
        EACH fall_out[i] = splat(1);
        for (int j = 19; j > 3; j--)
            EACH fall_out[i] = 1 + fall_out[i] * vmin(splat(1), -x[i]) * (1.0 / j);
        exp_block(x, y);
        EACH {
            vec series = (kind == GP_MATERN52 ? 1.0 / 6 : 0.5) - x[i] * fall_out[i] * (1.0 / 6);
            fall_out[i] = choose((mask)(x[i] > -1), y[i] * x[i] * x[i] * series, 1 - k[i]);
        }
        return;
    }
    EACH x[i] = -0.5 * r2[i];
    if (kind == GP_RATIONAL_QUADRATIC) {
        EACH x[i] /= -alpha;
        log1p_block(x, y);
        EACH x[i] = -alpha * y[i];
    }
    exp_and_expm1_block(BLOCK, x, y, fall_out);
    EACH fall_out[i] = -fall_out[i];
}

/* Adds the integrals of g, and of (2g - psi) xi^j / r^2 for j < 3, over [from, from + length],
   each times scales[j is odd]. g falls only as 1/r^2, so the panels go on to the end. */
static void add_fan_moments(const gp_leaf *leaf, vec from, vec length, vec q2, const double *scales,
                            vec *moments_out)
{
    const int kind = leaf->kind, gaussian = kind == GP_SQUARED_EXPONENTIAL;
    vec done = {0};
    for (mask active = (mask)(length > 0); any(active);) {
        vec at = from + done, r2[BLOCK] = {q2 + at * at}, xi[BLOCK], k[BLOCK], psi[BLOCK], g[BLOCK];
        radial_profile(kind, leaf->shape, r2, k, psi);
        /* At this alpha the rational quadratic asks for the squared exponential's panels. */
        vec step = panel_length(gaussian ? GP_RATIONAL_QUADRATIC : kind,
                                gaussian ? 1e3 : leaf->shape, at, q2, length);
        step = choose((mask)(psi[0] * r2[0] < 1e-18) & (mask)(r2[0] > 1), vsqrt(r2[0]), step);
        active &= (mask)(step > 0);
        mask last = (mask)(step >= length - done);
        step = choose(active, vmin(step, length - done), splat(0));
        for (int node = first_node(PANEL_RULE); node < first_node(PANEL_RULE + 1); node += BLOCK) {
            EACH xi[i] = at + step * GAUSS_NODES[node + i];
            EACH r2[i] = vmax(splat(1e-250), q2 + xi[i] * xi[i]);
            radial_profile(kind, leaf->shape, r2, k, psi);
            radial_fall(kind, leaf->shape, r2, k, g);
            EACH {
                vec inverse = 1 / r2[i], weight = step * GAUSS_WEIGHTS[node + i];
                vec bend = (2 * g[i] * inverse - psi[i]) * inverse * weight;
                moments_out[0] += scales[0] * weight * (g[i] * inverse);
                moments_out[1] += scales[0] * bend;
                moments_out[2] += scales[1] * (bend * xi[i]);
                moments_out[3] += scales[0] * (bend * xi[i] * xi[i]);
            }
        }
        done += step;
        active &= ~last;
    }
}

/* Adds U + U', where U sums C T C' over the paths in vector v of the chunk, for one other ends. */
static void add_path_pairs(const gp_batch *batch, const gp_leaf *leaf, const path *other,
                          const chunk *c, int v, const background_scratch *w, double *spread_out)
{
    const int G = batch->n_columns, K = leaf->n_dims, full = batch->task == GP_COVARIANCES;
    const double h = other->h, share = leaf->variance / batch->n_baselines / batch->n_baselines;
    vec p = c->inward[v], inner = vmax(splat(0), p), m[4] = {0};
    add_fan_moments(leaf, splat(0), inner, c->q2[v], (double[]){2 / h, 0}, m);
    add_fan_moments(leaf, vabs(p), h - 2 * inner, c->q2[v], (double[]){1 / h, 1 / h}, m);
    m[2] *= c->side[v];

    /* T = m0 I - m1 rho rho' - m2 (rho e' + e rho') - m3 e e', with rho the perpendicular. */
    vec *own_rho = w->columns, *own_e = own_rho + G, *other_rho = own_e + G;
    memset(w->columns, 0, sizeof(vec) * 3 * G);
    for (int entry = 0; entry < batch->n_entries; entry++) {
        intptr_t k = leaf->slots[batch->inputs[entry]], g = batch->columns[entry];
        if (k < 0)
            continue;
        own_rho[g] += w->entries[entry] * c->across[k][v];
        own_e[g] += w->entries[entry] * other->e[k];
        double isotropic = share * total(w->entries[entry] * m[0]);
        for (intptr_t f = full ? 0 : g; f < (full ? G : g + 1); f++)
            spread_out[full ? (f > g ? f * G + g : g * G + f) : g] +=
                (1 + (f == g)) * isotropic * w->C[f * K + k];
    }
    for (size_t f = 0; f < (size_t)G; f++) {
        double other_e = dot(w->C + f * K, other->e, K);
        for (int k = 0; k < K; k++)
            if (w->C[f * K + k] != 0)
                other_rho[f] += w->C[f * K + k] * c->across[k][v];
        vec with_rho = m[1] * other_rho[f] + m[2] * other_e;
        vec with_e = m[2] * other_rho[f] + m[3] * other_e;
        for (size_t g = full ? 0 : f; g < (full ? (size_t)G : f + 1); g++)
            spread_out[full ? (f > g ? f * G + g : g * G + f) : g] -=
                (1 + (f == g)) * share * total(own_rho[g] * with_rho + own_e[g] * with_e);
    }
}

/* C's entries for paths `first` and on, one in each lane. Lanes past the last path get zeros. */
static void set_lane_entries(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                             intptr_t point, int first, vec *entries_out)
{
    memset(entries_out, 0, sizeof(vec) * batch->n_entries);
    for (int lane = 0; lane < LANES && first + lane < batch->n_baselines; lane++) {
        endpoints own = find_endpoints(model, batch, point, first + lane);
        for (int entry = 0; entry < batch->n_entries; entry++) {
            intptr_t k = leaf->slots[batch->inputs[entry]];
            if (k >= 0)
                entries_out[entry][lane] = leaf->scale[k] * entry_of_C(batch, &own, entry);
        }
    }
}

static void add_background_prior(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                                 intptr_t point, path *path, chunk *c, const background_scratch *w,
                                 double *spread_out)
{
    const int M = batch->n_baselines, block_paths = BLOCK * LANES;
    background_scratch lanes = *w;
    c->n_vectors = BLOCK;
    c->raw = w->starts;
    for (int first = 0; first < M; first += block_paths) {
        for (int m = 0; m < block_paths; m++) {
            endpoints own = find_endpoints(model, batch, point, first + m < M ? first + m : M - 1);
            for (int k = 0; k < model->n_inputs; k++)
                w->starts[k][m / LANES][m % LANES] = own.start[k];
        }
        set_offsets(leaf, batch->ends + point * model->n_inputs, c);
        EACH set_lane_entries(model, batch, leaf, point, first + i * LANES,
                              w->entries + (size_t)i * batch->n_entries);
        for (int m = 0; m < M && !gp_is_cancelled(batch); m++) {
            endpoints other = find_endpoints(model, batch, point, m);
            measure_path(leaf, other.end, other.start, path);
            normalise_path(leaf, path);
            locate_centres(leaf, path, 1, c);
            dense_C(batch, leaf, &other, w->C);
            for (int v = 0; v < BLOCK && first + v * LANES < M; v++) {
                lanes.entries = w->entries + (size_t)v * batch->n_entries;
                add_path_pairs(batch, leaf, path, c, v, &lanes, spread_out);
            }
        }
    }
}
