/* The prior covariance B of a radial leaf's attributions, averaged over a background.

   All paths meet at the point. For paths u and u' from there, x - y = sigma (u - w u') on half of
   the unit square, and the integral over sigma is exact. With z = u - w u', r = |z| and
   g = (1 - k(r)) / r^2, it leaves the integral over w of g I - (2g - psi(r)) z z' / r^2.
   That has the geometry of a centre u beside a path u', so the background rows fill the lanes. */
#pragma once

#include "prior.h"
#include "stretches.h"

typedef struct {
    row_values *starts; /* (n_inputs) a chunk of the background */
    vec *columns;       /* (3, n_columns) */
    vec *entries;       /* (BLOCK, n_entries) C of the paths in the lanes */
    double *C;          /* (n_columns, n_dims) of the other path */
} background_scratch;

/* Adds U + U', where U sums C T C' over the paths in vector v of the chunk, for one other ends. */
static void add_path_pairs(const gp_batch *batch, const gp_leaf *leaf, const path *other,
                          const chunk *c, int v, const background_scratch *w, double *spread_out)
{
    const int G = batch->n_columns, K = leaf->n_dims, full = batch->task == GP_COVARIANCES;
    const double h = other->h, share = leaf->variance;
    vec p = c->inward[v], inner = vmax(splat(0), p), middle[N_MOMENTS], m[N_MOMENTS];
    integrate_fan(leaf, splat(0), inner, c->q2[v], middle);
    integrate_fan(leaf, vabs(p), h - 2 * inner, c->q2[v], m);
    EACH_OF(N_MOMENTS) m[i] = (i == 2 ? m[i] * c->side[v] : m[i] + 2 * middle[i]) * (1 / h);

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
