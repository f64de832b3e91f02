/* The prior covariance B of a radial leaf's attributions, averaged over a background.

   All paths meet at the point. For paths u and u' from there, x - y = sigma (u - w u') on half of
   the unit square, and the integral over sigma is exact. With z = u - w u', r = |z| and
   g = (1 - k(r)) / r^2, it leaves the integral over w of g I - (2g - psi(r)) z z' / r^2.
   That has the geometry of a centre u beside a path u', so the background rows fill the lanes.

   With rho the perpendicular and m the four means of common_end.h, that integral is
   T = m0 I - m1 rho rho' - m2 (rho e' + e rho') - m3 e e'. B is U + U', where U sums C T C'. */
#pragma once

#include "../simd/arena.h"
#include "common_end.h"
#include "prior.h"

typedef struct {
    row_values *starts;  /* (n_inputs) a chunk of the background */
    row_values *entries; /* (n_entries) C of the paths in the lanes */
    row_values *means;   /* (N_MOMENTS) */
    vec *columns;        /* (3, n_columns) */
    vec *sums;           /* (n_columns) U's diagonal */
    double *C;           /* (n_columns, n_dims) of the other path */
} background_scratch;

static background_scratch reserve_background(const gp_model *model, const gp_batch *batch,
                                             gp_arena *arena)
{
    background_scratch w;
    w.starts = reserve(arena, model->n_inputs, sizeof(row_values));
    w.entries = reserve(arena, batch->n_entries, sizeof(row_values));
    w.means = reserve(arena, N_MOMENTS, sizeof(row_values));
    w.columns = reserve(arena, (size_t)3 * batch->n_columns, sizeof(vec));
    w.sums = reserve(arena, batch->n_columns, sizeof(vec));
    w.C = reserve(arena, (size_t)batch->n_columns * model->n_inputs, sizeof(double));
    return w;
}

/* U's diagonal for a column that reads one input, without the factor of the other path's C. */
INLINE vec of_one_input(const vec *C, const vec *rho, double e, const chunk *c, const row_values *m)
{
    vec sum = {0};
    for (int v = 0; v < c->n_used; v++)
        sum += C[v] *
               (m[0][v] - m[3][v] * (e * e) - (m[1][v] * rho[v] + m[2][v] * (2 * e)) * rho[v]);
    return sum;
}

/* The same for a column whose entries run from `first` to `stop`, with the other's row of C. */
INLINE vec of_many_inputs(const gp_batch *batch, const gp_leaf *leaf, int first, int stop,
                          const double *other_C, const double *e, const chunk *c,
                          const background_scratch *w)
{
    const double other_e = dot(other_C, e, leaf->n_dims);
    const row_values *m = w->means;
    vec sum = {0};
    for (int v = 0; v < c->n_used; v++) {
        vec own_rho = {0}, own_e = {0}, other_rho = {0}, both = {0};
        for (intptr_t entry = first, before = -1; entry < stop; entry++) {
            const intptr_t k = leaf->slots[batch->inputs[entry]];
            if (k < 0)
                continue;
            const vec C = w->entries[entry][v], rho = c->rho[k][v];
            own_rho += C * rho, own_e += C * e[k], both += C * other_C[k];
            if (k != before)
                other_rho += rho * other_C[k];
            before = k;
        }
        sum += both * m[0][v] - own_rho * (m[1][v] * other_rho + m[2][v] * other_e) -
               own_e * (m[2][v] * other_rho + m[3][v] * other_e);
    }
    return sum;
}

static void add_variances(const gp_batch *batch, const gp_leaf *leaf, const path *other,
                          const chunk *c, const background_scratch *w)
{
    for (int first = 0, stop = 0; first < batch->n_entries; first = stop) {
        const intptr_t g = batch->columns[first], k = leaf->slots[batch->inputs[first]];
        const double *other_C = w->C + g * leaf->n_dims;
        while (stop < batch->n_entries && batch->columns[stop] == g)
            stop++;
        if (stop > first + 1)
            w->sums[g] += of_many_inputs(batch, leaf, first, stop, other_C, other->e, c, w);
        else if (k >= 0)
            w->sums[g] += other_C[k] * of_one_input(w->entries[first], c->rho[k], other->e[k], c,
                                                    w->means);
    }
}

/* Adds to the lower triangle, for the paths in vector v of the chunk. */
static void add_covariance(const gp_batch *batch, const gp_leaf *leaf, const path *other,
                           const chunk *c, int v, const background_scratch *w, double *spread_out)
{
    const size_t G = batch->n_columns, K = leaf->n_dims;
    const double share = leaf->variance;
    const row_values *m = w->means;
    vec *own_rho = w->columns, *own_e = own_rho + G, *other_rho = own_e + G;
    memset(w->columns, 0, sizeof(vec) * 3 * G);
    EACH_ENTRY_OF_C(entry, k, batch, leaf) {
        const size_t g = batch->columns[entry];
        const vec C = w->entries[entry][v];
        own_rho[g] += C * c->rho[k][v], own_e[g] += C * other->e[k];
        const double isotropic = share * total(C * m[0][v]);
        for (size_t f = 0; f < G; f++)
            spread_out[f > g ? f * G + g : g * G + f] +=
                (1 + (f == g)) * isotropic * w->C[f * K + k];
    }
    for (size_t f = 0; f < G; f++) {
        const double other_e = dot(w->C + f * K, other->e, K);
        for (size_t k = 0; k < K; k++)
            if (w->C[f * K + k] != 0)
                other_rho[f] += w->C[f * K + k] * c->rho[k][v];
        const vec with_rho = m[1][v] * other_rho[f] + m[2][v] * other_e;
        const vec with_e = m[2][v] * other_rho[f] + m[3][v] * other_e;
        for (size_t g = 0; g < G; g++)
            spread_out[f > g ? f * G + g : g * G + f] -=
                (1 + (f == g)) * share * total(own_rho[g] * with_rho + own_e[g] * with_e);
    }
}

/* Puts paths `first` and on in the lanes. Lanes past the last repeat it, with a C of zero. */
static void start_lanes(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                        intptr_t point, int first, chunk *c, const background_scratch *w)
{
    const int left = batch->n_baselines - first, count = left < GP_CHUNK ? left : GP_CHUNK;
    c->n_used = round_up(count, LANES) / LANES;
    c->n_vectors = round_up(c->n_used, BLOCK);
    c->raw = w->starts;
    for (int m = 0; m < c->n_vectors * LANES; m++) {
        endpoints own = find_endpoints(model, batch, point, first + (m < count ? m : count - 1));
        own.share = m < count ? own.share : 0;
        for (int k = 0; k < model->n_inputs; k++)
            w->starts[k][m / LANES][m % LANES] = own.start[k];
        EACH_ENTRY_OF_C(entry, k, batch, leaf)
            w->entries[entry][m / LANES][m % LANES] =
                leaf->scale[k] * entry_of_C(batch, &own, entry);
    }
    set_offsets(leaf, batch->ends + point * model->n_inputs, c);
}

/* Sets the perpendiculars. One projection from the start errs by eps |z|, which matters only if z
   is long, and is quicker than the two of `set_perpendiculars`. */
INLINE void locate_lanes(const gp_leaf *leaf, const path *path, chunk *c)
{
    const int is_long = !(c->radius < 32 * leaf->width && path->h < 32 * leaf->width);
    locate_centres(leaf, path, is_long, c);
    for (int v = 0; !is_long && v < c->n_vectors; v += BLOCK) {
        vec p[BLOCK], q2[BLOCK] = {0};
        EACH p[i] = c->along[v + i];
        for (int k = 0; k < leaf->n_dims; k++) {
            const double e = path->e[k];
            const vec *z = c->z[k] + v;
            vec *rho_out = c->rho[k] + v;
            EACH {
                const vec rho = rho_out[i] = z[i] - p[i] * e;
                q2[i] += rho * rho;
            }
        }
        EACH c->q2[v + i] = q2[i];
    }
}

static void add_background_prior(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                                 intptr_t point, path *path, chunk *c, const background_scratch *w,
                                 double *spread_out)
{
    const int M = batch->n_baselines, is_diagonal = batch->task == GP_VARIANCES;
    memset(w->sums, 0, sizeof(vec) * batch->n_columns);
    for (int first = 0; first < M; first += GP_CHUNK) {
        start_lanes(model, batch, leaf, point, first, c, w);
        for (int m = 0; m < M && !gp_is_cancelled(batch); m++) {
            const endpoints other = find_endpoints(model, batch, point, m);
            measure_path(leaf, other.end, other.start, path);
            dense_C(batch, leaf, &other, w->C);
            normalise_path(leaf, path);
            locate_lanes(leaf, path, c);
            common_end_means(leaf, path->h, c, w->means);
            if (is_diagonal)
                add_variances(batch, leaf, path, c, w);
            for (int v = 0; !is_diagonal && v < c->n_used; v++)
                add_covariance(batch, leaf, path, c, v, w, spread_out);
        }
    }
    for (int g = 0; is_diagonal && g < batch->n_columns; g++)
        spread_out[g] += 2 * leaf->variance * total(w->sums[g]);
}
