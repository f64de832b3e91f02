/* The prior covariance between two points' attributions, for a product, sum or power of leaves:
   adaptive panels along the first path, with their nodes in the lanes, around the integrals of
   expression_hessian.h. */
#pragma once

#include "expression_hessian.h"
#include "radial_pair.h"

enum { NODE_VECTORS = FINE_NODES / LANES, MOST_OUTER_PANELS = 16 * MOST_PANELS };

typedef struct {
    const gp_batch *batch;
    const gp_term *term;
    endpoints own, other;
    double floor, C_size;
    int n_panels;

    hessian_scratch inner;
    parallelogram *layouts; /* (leaves) */
    double *e;              /* (leaves, n_inputs) */
    double *isotropic;      /* (leaves): the accepted panels' sums */
    vec *offsets;           /* (n_inputs) */
    vec *own_e, *other_e, *other_b; /* (leaves, n_columns): C or C' times e or b */
    /* For one panel. Its B is the sum of left right' over the nodes and these vectors. */
    vec *left, *right;    /* (NODE_VECTORS, leaves, 2, n_columns) */
    vec *panel_isotropic; /* (leaves) */
    size_t n_inputs;
} expression_pair;

static expression_pair reserve_expression_pair(const gp_model *model, const gp_batch *batch,
                                               arena *room)
{
    size_t L = 0, n_nodes = 0, K = model->n_inputs, G = batch->n_columns;
    for (const gp_term *term = model->terms; term < model->terms + model->n_terms; term++)
        if (term->n_nodes && term->has_joint_prior) {
            L = (size_t)term->n_leaves > L ? (size_t)term->n_leaves : L;
            n_nodes = (size_t)term->n_nodes > n_nodes ? (size_t)term->n_nodes : n_nodes;
        }
    expression_pair w = {.batch = batch, .n_inputs = K};
    w.inner.states = reserve(room, L, sizeof(leaf_state));
    w.inner.jets = reserve(room, BLOCK * L, sizeof(leaf_jet));
    w.inner.values = reserve(room, BLOCK * L, sizeof(vec));
    w.inner.nodes = reserve(room, n_nodes, sizeof(node_jet));
    w.inner.second = reserve(room, L * L, sizeof(vec));
    w.inner.panel = reserve(room, n_integrals(L), sizeof(vec));
    w.inner.totals = reserve(room, n_integrals(L), sizeof(vec));
    w.layouts = reserve(room, L, sizeof(parallelogram));
    w.e = reserve(room, L * K, sizeof(double));
    w.isotropic = reserve(room, L, sizeof(double));
    w.offsets = reserve(room, K, sizeof(vec));
    w.own_e = reserve(room, L * G, sizeof(vec));
    w.other_e = reserve(room, L * G, sizeof(vec));
    w.other_b = reserve(room, L * G, sizeof(vec));
    w.left = reserve(room, NODE_VECTORS * L * 2 * G, sizeof(vec));
    w.right = reserve(room, NODE_VECTORS * L * 2 * G, sizeof(vec));
    w.panel_isotropic = reserve(room, L, sizeof(vec));
    return w;
}

/* A path's C, in the leaf's units, times `sign` times the offsets. */
static void apply_C(const expression_pair *w, const gp_leaf *leaf, const endpoints *ends,
                    double sign, vec *columns_out)
{
    const gp_batch *batch = w->batch;
    memset(columns_out, 0, sizeof(vec) * batch->n_columns);
    for (int entry = 0; entry < batch->n_entries; entry++) {
        const intptr_t k = leaf->slots[batch->inputs[entry]];
        if (k >= 0)
            columns_out[batch->columns[entry]] +=
                sign * leaf->scale[k] * entry_of_C(batch, ends, entry) * w->offsets[k];
    }
}

INLINE vec along_unit(const vec *z, const double *e, int n)
{
    vec sum = {0};
    for (int k = 0; k < n; k++)
        sum += z[k] * e[k];
    return sum;
}

/* Puts x at the shares s of the first path. Writes C a, and keeps C' b. */
static void place_leaf(const expression_pair *w, int l, vec s, vec *own_a_out)
{
    const gp_leaf *leaf = w->term->leaves + l;
    const double *e = w->e + l * w->n_inputs, *start = w->own.start, *other = w->other.start;
    const int K = leaf->n_dims, radial = is_radial(leaf);
    leaf_state *state = w->inner.states + l;
    leaf_jet *jet = w->inner.jets + l;
    vec *z = w->offsets, along = {0}, b2 = {0}, a2 = {0}, product = splat(leaf->offset);
    for (int k = 0; k < K; k++) {
        const intptr_t dim = leaf->dims[k];
        const double from = start[dim] - (radial ? other[dim] : 0);
        z[k] = (from + s * (w->own.end[dim] - start[dim])) * leaf->scale[k];
    }
    for (int pass = 0; radial && pass < 2; pass++) {
        const vec part = along_unit(z, e, K);
        for (int k = 0; k < K; k++)
            z[k] -= part * e[k];
        along += part;
    }
    for (int k = 0; k < K; k++)
        b2 += z[k] * z[k];
    apply_C(w, leaf, &w->other, 1, w->other_b + (size_t)l * w->batch->n_columns);
    state->q2 = b2, state->origin = -along;
    state->rate = radial ? splat(jet->h) : jet->h * along_unit(z, e, K);
    for (int k = 0; !radial && k < K; k++) {
        const vec y = splat(other[leaf->dims[k]] * leaf->scale[k]);
        state->origin = product += z[k] * y;
        z[k] = y, a2 += y * y;
    }
    apply_C(w, leaf, &w->own, radial ? -1 : 1, own_a_out);
    jet->b_size = vsqrt(b2), jet->a_size = radial ? jet->b_size : vsqrt(a2);
}

/* Sets the factors of B for one vector of nodes. Returns a blend of its entries. */
static vec factor_panel(const expression_pair *w, vec *left, vec *right)
{
    const size_t L = w->term->n_leaves, G = w->batch->n_columns;
    const vec *pairs = w->inner.totals + L;
    vec blend = {0};
    memset(right, 0, sizeof(vec) * L * 2 * G);
    for (size_t l = 0; l < L; l++, left += 2 * G, right += 2 * G) {
        memcpy(left + G, w->own_e + l * G, sizeof(vec) * G);
        for (size_t m = 0; m < L; m++, pairs += 4)
            for (size_t f = 0; f < G; f++) {
                const vec b = w->other_b[m * G + f], e = w->other_e[m * G + f];
                right[f] += pairs[0] * b + pairs[1] * e;
                right[G + f] += pairs[2] * b + pairs[3] * e;
            }
        for (size_t part = 0; part < 2; part++) {
            vec row = {0}, column = {0};
            for (size_t g = 0; g < G; g++)
                row += left[part * G + g] * (1 + 0.3 * (g % 3)), column += right[part * G + g];
            blend += row * column;
        }
        blend += w->C_size * w->inner.totals[l];
    }
    return blend;
}

/* Adds s in [from, to]. Returns GP_UNCONVERGED or 0. */
static int add_outer_panels(expression_pair *w, double from, double to, const pair_scratch *out)
{
    const size_t L = w->term->n_leaves, G = w->batch->n_columns, count = L * 2;
    const double length = to - from;
    int is_short = 1;
    if (gp_is_cancelled(w->batch))
        return 0;
    if (++w->n_panels > MOST_OUTER_PANELS)
        return GP_UNCONVERGED;
    for (size_t l = 0; l < L && is_short; l++)
        is_short = !is_radial(w->term->leaves + l) ||
                   is_one_panel(w->term->leaves + l, w->layouts + l, from, to);
    vec nulls[2] = {0}, size = {0};
    memset(w->panel_isotropic, 0, sizeof(vec) * L);
    for (int v = 0; (is_short || length < 0x1p-40) && v < NODE_VECTORS; v++) {
        const int node = FINE_RULE_START + v * LANES;
        const vec s = from + length * load(GAUSS_NODES + node), weight = load(GAUSS_WEIGHTS + node);
        vec *left = w->left + v * count * G, *right = w->right + v * count * G, own_size;
        for (size_t l = 0; l < L; l++)
            place_leaf(w, l, s, left + 2 * l * G);
        if (integrate_hessians(w->term, w->floor, &w->inner, &own_size)) {
            w->n_panels = MOST_OUTER_PANELS;
            return GP_UNCONVERGED;
        }
        const vec blend = factor_panel(w, left, right);
        EACH_OF(2) nulls[i] += blend * load(NULL_RULES + i * FINE_NODES + v * LANES);
        size += weight * own_size;
        for (size_t l = 0; l < L; l++)
            w->panel_isotropic[l] += weight * w->inner.totals[l];
        for (size_t j = 0; j < count * G; j++)
            left[j] *= weight;
    }
    const double error = fabs(total(nulls[0])) + fabs(total(nulls[1]));
    const int is_rough = length * error > PANEL_TOLERANCE * w->C_size * total(size) + 1e-290;
    if (length >= 0x1p-40 && (!is_short || is_rough))
        return add_outer_panels(w, from, from + length / 2, out) |
               add_outer_panels(w, from + length / 2, to, out);
    for (size_t l = 0; l < L; l++)
        w->isotropic[l] += length * total(w->panel_isotropic[l]);
    for (size_t g = 0; g < G; g++)
        for (size_t f = 0; f < G; f++) {
            vec sum = {0};
            for (size_t j = 0; j < NODE_VECTORS * count; j++)
                sum += w->left[j * G + g] * w->right[j * G + f];
            ((double *)(out->sums + g * out->width))[f] += length * total(sum);
        }
    return 0;
}

static double size_of_C(const expression_pair *w, const endpoints *ends)
{
    double sum = 0;
    for (const gp_leaf *leaf = w->term->leaves; leaf < w->term->leaves + w->term->n_leaves; leaf++)
        for (int entry = 0; entry < w->batch->n_entries; entry++) {
            const intptr_t k = leaf->slots[w->batch->inputs[entry]];
            sum += k < 0 ? 0 : fabs(leaf->scale[k] * entry_of_C(w->batch, ends, entry));
        }
    return sum;
}

/* Sets all that depends on the two paths alone. Returns whether they can be worked on. */
static int start_paths(expression_pair *w, const pair_scratch *scratch)
{
    const gp_term *term = w->term;
    const size_t G = w->batch->n_columns;
    int in_range = 1;
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        path line = {.e = scratch->e};
        measure_path(leaf, w->other.start, w->other.end, &line);
        normalise_path(leaf, &line);
        w->layouts[l] = lay_out(leaf, &w->own, &w->other, line.h, scratch);
        in_range &= is_in_range(w->layouts + l);
        w->inner.jets[l].h = line.h;
        for (int k = 0; k < leaf->n_dims; k++)
            w->offsets[k] = splat(w->e[l * w->n_inputs + k] = line.e[k]);
        apply_C(w, leaf, &w->own, 1, w->own_e + l * G);
        apply_C(w, leaf, &w->other, 1, w->other_e + l * G);
        w->isotropic[l] = 0;

        /* For the size where x = y, beside which far tails are nothing. */
        place_leaf(w, l, splat(0.5), w->left);
        if (is_radial(leaf)) {
            leaf_state *state = w->inner.states + l;
            state->origin = state->rate = state->q2 = splat(0);
            w->inner.jets[l].a_size = w->inner.jets[l].b_size = splat(0);
        }
    }
    vec middle[BLOCK], blends[BLOCK], peaks[BLOCK];
    EACH middle[i] = splat(0.5);
    add_hessians(term, middle, (double[BLOCK]){0}, &w->inner, blends, peaks);
    w->floor = 1e-6 * peaks[0][0], w->n_panels = 0;
    w->C_size = size_of_C(w, &w->own) * size_of_C(w, &w->other);
    return in_range;
}

static int add_expression_pair(const gp_model *model, const gp_term *term, intptr_t point,
                               intptr_t other_point, expression_pair *w, const pair_scratch *out)
{
    const gp_batch *batch = w->batch;
    const size_t M = batch->n_baselines;
    w->term = term;
    for (size_t pair = 0; pair < M * M && !gp_is_cancelled(batch); pair++) {
        w->own = find_endpoints(model, batch, point, pair / M);
        w->other = find_endpoints(model, batch, other_point, pair % M);
        if (!start_paths(w, out))
            out->sums[0] = splat(NAN);
        else if (add_outer_panels(w, 0, 1, out))
            return GP_UNCONVERGED;
        for (int l = 0; l < term->n_leaves; l++) {
            set_other_C(batch, term->leaves + l, &w->other, out);
            const mean_hessian H = {.psi = w->isotropic[l]};
            add_hessian(batch, term->leaves + l, &w->own, H, 1, out);
        }
    }
    return 0;
}
