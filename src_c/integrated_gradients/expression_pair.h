/* The prior covariance between two paths' attributions, for a product, sum or power of leaves:
   adaptive panels along the first path, with their nodes in the lanes, around the integrals of
   expression_hessian.h. */
#pragma once

#include "expression_hessian.h"
#include "radial_pair.h"

enum { NODE_VECTORS = FINE_NODES / LANES, MAX_OUTER_PANELS = 16 * MAX_PANELS };

/* On a longer path, the rounding of t could step over a peak. */
static const double MAX_NESTED_LENGTH = 1e10;

/* Which places s on the first path and t on the second are integrated. TRIANGLE covers t < s, for
   paths with a common start. LAGS is the same for a stationary kernel and a path with itself, where
   the integrand depends only on s - t, and so the inner integral is (1 - s) times that at t = 0. */
enum region { SQUARE, TRIANGLE, LAGS };

typedef struct {
    const gp_batch *batch;
    pair_scratch pair; /* its sums take the result */
    gp_term term;
    int region;
    endpoints own, other;
    double floor;       /* inner integrals below this need not be resolved */
    double C_size;      /* the product of the two paths' sums of |C| */
    double size_so_far; /* the integral of the integrands' size over the accepted panels */
    double longest;     /* of the two paths, in any leaf's widths, or 1 */
    int n_panels;

    hessian_scratch inner;
    node_state *nodes;
    parallelogram *layouts;         /* (leaves) */
    double *e;                      /* (leaves, n_inputs) */
    double *isotropic;              /* (leaves): the accepted panels' sums */
    vec *offsets;                   /* (n_inputs) */
    vec *own_e, *other_e, *other_b; /* (leaves, n_columns): C or C' times e or b */
    /* For one panel. Its B is the sum of left right' over the nodes and these vectors. */
    vec *left, *right;    /* (NODE_VECTORS, leaves, 2, n_columns) */
    vec *panel_isotropic; /* (leaves) */
    size_t n_inputs;
} expression_pair;

static expression_pair reserve_expression_pair(const gp_model *model, const gp_batch *batch,
                                               gp_arena *arena)
{
    const size_t L = model->max_leaves, K = model->n_inputs, G = batch->n_columns;
    const size_t n_nodes = model->max_nodes + 1; /* a lone leaf is given a node below */
    expression_pair w = {.batch = batch, .pair = reserve_pair(model, batch, arena), .n_inputs = K};
    w.inner.states = reserve(arena, L, sizeof(leaf_state));
    w.inner.jets = reserve(arena, BLOCK * L, sizeof(leaf_jet));
    w.inner.values = reserve(arena, BLOCK * L, sizeof(vec));
    w.inner.nodes = reserve(arena, n_nodes, sizeof(node_jet));
    w.inner.second = reserve(arena, L * L, sizeof(vec));
    w.inner.panel = reserve(arena, n_integrals(L), sizeof(vec));
    w.inner.totals = reserve(arena, n_integrals(L), sizeof(vec));
    w.nodes = reserve(arena, n_nodes, sizeof(node_state));
    w.layouts = reserve(arena, L, sizeof(parallelogram));
    w.e = reserve(arena, L * K, sizeof(double));
    w.isotropic = reserve(arena, L, sizeof(double));
    w.offsets = reserve(arena, K, sizeof(vec));
    w.own_e = reserve(arena, L * G, sizeof(vec));
    w.other_e = reserve(arena, L * G, sizeof(vec));
    w.other_b = reserve(arena, L * G, sizeof(vec));
    w.left = reserve(arena, NODE_VECTORS * L * 2 * G, sizeof(vec));
    w.right = reserve(arena, NODE_VECTORS * L * 2 * G, sizeof(vec));
    w.panel_isotropic = reserve(arena, L, sizeof(vec));
    return w;
}

/* A path's C, in the leaf's units, times `sign` times the offsets. */
static void apply_C(const expression_pair *w, const gp_leaf *leaf, const endpoints *ends,
                    double sign, vec *columns_out)
{
    const gp_batch *batch = w->batch;
    memset(columns_out, 0, sizeof(vec) * batch->n_columns);
    EACH_ENTRY_OF_C(entry, k, batch, leaf)
        columns_out[batch->columns[entry]] +=
            sign * leaf->scale[k] * entry_of_C(batch, ends, entry) * w->offsets[k];
}

INLINE vec along_unit(const vec *z, const double *e, int n)
{
    vec sum = {0};
    for (int k = 0; k < n; k++)
        sum += z[k] * e[k];
    return sum;
}

/* Puts x at the places s on the first path. Writes C a, and keeps C' b. */
static void place_leaf(const expression_pair *w, int l, vec s, vec *own_a_out)
{
    const gp_leaf *leaf = w->term.leaves + l;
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
    jet->length = w->layouts[l].other_h * (w->region == TRIANGLE ? s : splat(1));
    state->rate = radial ? jet->length : jet->length * along_unit(z, e, K);
    for (int k = 0; !radial && k < K; k++) {
        const vec y = splat(other[leaf->dims[k]] * leaf->scale[k]);
        state->origin = product += z[k] * y;
        z[k] = y, a2 += y * y;
    }
    apply_C(w, leaf, &w->own, radial ? -1 : 1, own_a_out);
    jet->b_size = vsqrt(b2), jet->a_size = radial ? jet->b_size : vsqrt(a2);
}

/* Sets the factors of B for one vector of nodes. Returns a weighted sum of its entries, from
   which the panel's error is estimated. */
static vec factor_panel(const expression_pair *w, vec *left, vec *right)
{
    const size_t L = w->term.n_leaves, G = w->batch->n_columns;
    const vec *pairs = w->inner.totals + L;
    vec proxy = {0};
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
            proxy += row * column;
        }
        proxy += w->C_size * w->inner.totals[l];
    }
    return proxy;
}

/* Whether a panel steps over no peak of leaf l. Seen from a common start, all lie at s = 0. */
static int is_short_for(const expression_pair *w, int l, double from, double to)
{
    const gp_leaf *leaf = w->term.leaves + l;
    const parallelogram *P = w->layouts + l;
    if (!is_radial(leaf) || w->region == SQUARE)
        return !is_radial(leaf) || is_one_panel(leaf, P, from, to);
    return (from > 0 && leaf->kind != GP_PERIODIC) ||
           (to - from) * fmax(P->h, P->other_h) <= 8 * leaf->width;
}

/* Sets the inner totals for the x that the leaves were given. Returns GP_UNCONVERGED or 0. */
static int integrate_inside(const expression_pair *w, vec *size_out)
{
    if (w->region != LAGS)
        return integrate_hessians(&w->term, w->floor, &w->inner, size_out);
    const size_t bytes = sizeof(vec) * n_integrals(w->term.n_leaves);
    vec t[BLOCK] = {0}, proxies[BLOCK], sizes[BLOCK];
    memset(w->inner.panel, 0, bytes);
    add_hessians(&w->term, t, (double[BLOCK]){1}, 1, &w->inner, proxies, sizes);
    memcpy(w->inner.totals, w->inner.panel, bytes);
    *size_out = sizes[0] + w->floor;
    return 0;
}

/* Adds s in [from, to]. Returns GP_UNCONVERGED or 0. */
static int add_outer_panels(expression_pair *w, double from, double to)
{
    const size_t L = w->term.n_leaves, G = w->batch->n_columns, count = L * 2;
    const double length = to - from;
    const int is_diagonal = w->batch->task == GP_VARIANCES;
    /* Floats are dense near 0, so the first panel from a common start can be split much further. */
    const int can_split =
        length >= 0x1p-40 || (from == 0 && w->region != SQUARE && length > 1e-110);
    int is_short = 1;
    if (gp_is_cancelled(w->batch))
        return 0;
    if (++w->n_panels > MAX_OUTER_PANELS)
        return GP_UNCONVERGED;
    for (size_t l = 0; l < L && is_short; l++)
        is_short = is_short_for(w, l, from, to);
    vec nulls[2] = {0}, size = {0};
    memset(w->panel_isotropic, 0, sizeof(vec) * L);
    for (int v = 0; (is_short || !can_split) && v < NODE_VECTORS; v++) {
        const int node = FINE_RULE_START + v * LANES;
        const vec s = from + length * load(GAUSS_NODES + node);
        const vec span = w->region == SQUARE ? splat(1) : w->region == TRIANGLE ? s : 1 - s;
        const vec weight = span * load(GAUSS_WEIGHTS + node);
        vec *left = w->left + v * count * G, *right = w->right + v * count * G, own_size;
        for (size_t l = 0; l < L; l++)
            place_leaf(w, l, s, left + 2 * l * G);
        if (integrate_inside(w, &own_size))
            return GP_UNCONVERGED;
        const vec proxy = span * factor_panel(w, left, right);
        EACH_OF(2) nulls[i] += proxy * load(NULL_RULES + i * FINE_NODES + v * LANES);
        size += weight * own_size;
        for (size_t l = 0; l < L; l++)
            w->panel_isotropic[l] += weight * w->inner.totals[l];
        for (size_t j = 0; j < count * G; j++)
            left[j] *= weight;
    }
    const double error = fabs(total(nulls[0])) + fabs(total(nulls[1]));
    /* From a common start the integrand has no kink, and its peak comes first. */
    const double size_here = w->size_so_far + length * total(size);
    const double allowed =
        w->region == SQUARE ? PANEL_TOLERANCE * total(size) : SMOOTH_TOLERANCE / 10 * size_here;
    if (can_split && (!is_short || length * error > w->C_size * allowed + 1e-290)) {
        const int status = add_outer_panels(w, from, from + length / 2);
        return status ? status : add_outer_panels(w, from + length / 2, to);
    }
    w->size_so_far = size_here;
    for (size_t l = 0; l < L; l++)
        w->isotropic[l] += length * total(w->panel_isotropic[l]);
    for (size_t g = 0; g < G; g++)
        for (size_t f = is_diagonal ? g : 0; f < (is_diagonal ? g + 1 : G); f++) {
            vec sum = {0};
            for (size_t j = 0; j < NODE_VECTORS * count; j++)
                sum += w->left[j * G + g] * w->right[j * G + f];
            row_of_sums(&w->pair, g)[f] += length * total(sum);
        }
    return 0;
}

static double size_of_C(const expression_pair *w, const endpoints *ends)
{
    double sum = 0;
    for (const gp_leaf *leaf = w->term.leaves; leaf < w->term.leaves + w->term.n_leaves; leaf++)
        EACH_ENTRY_OF_C(entry, k, w->batch, leaf)
            sum += fabs(leaf->scale[k] * entry_of_C(w->batch, ends, entry));
    return sum;
}

/* Sets all that depends on the two paths alone. Returns 0 if their lengths would overflow. */
static int start_paths(expression_pair *w)
{
    const gp_term *term = &w->term;
    const size_t G = w->batch->n_columns;
    int in_range = 1;
    w->longest = 1;
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        path line = {.e = w->pair.e};
        measure_path(leaf, w->other.start, w->other.end, &line);
        normalise_path(leaf, &line);
        w->layouts[l] = parallelogram_of(leaf, &w->own, &w->other, line.h, &w->pair);
        in_range &= is_in_range(w->layouts + l);
        if (is_radial(leaf))
            w->longest = fmax(w->longest, fmax(line.h, w->layouts[l].h) / leaf->width);
        for (int k = 0; k < leaf->n_dims; k++)
            w->offsets[k] = splat(w->e[l * w->n_inputs + k] = line.e[k]);
        apply_C(w, leaf, &w->own, 1, w->own_e + l * G);
        apply_C(w, leaf, &w->other, 1, w->other_e + l * G);
        w->isotropic[l] = 0;

        /* The integrand is largest where x = y. Its size there sets the floor below. */
        place_leaf(w, l, splat(0.5), w->left);
        if (is_radial(leaf)) {
            leaf_state *state = w->inner.states + l;
            state->origin = state->rate = state->q2 = splat(0);
            w->inner.jets[l].a_size = w->inner.jets[l].b_size = splat(0);
        }
    }
    vec middle[BLOCK], proxies[BLOCK], peaks[BLOCK];
    EACH middle[i] = splat(0.5);
    add_hessians(term, middle, (double[BLOCK]){0}, 1, &w->inner, proxies, peaks);
    w->floor = 1e-6 * peaks[0][0] / w->longest, w->size_so_far = w->n_panels = 0;
    w->C_size = size_of_C(w, &w->own) * size_of_C(w, &w->other);
    return in_range;
}

/* Adds to the sums. Returns GP_UNCONVERGED or 0. */
static int add_two_paths(const gp_term *term, endpoints own, endpoints other, int region,
                         expression_pair *w)
{
    static const gp_node lone_leaf = {GP_LEAF};
    const pair_scratch *out = &w->pair;
    w->term = *term, w->own = own, w->other = other, w->region = region;
    if (!term->n_nodes)
        w->term.n_nodes = 1, w->term.nodes = &lone_leaf;
    const double *ends[2][2] = {{own.start, own.end}, {other.start, other.end}};
    double H;
    if (hessian_by_differences(&w->term, ends, w->nodes, &H)) {
        set_other_C(w->batch, term->leaves, &other, out);
        add_isotropic(w->batch, term->leaves, &own, region == SQUARE ? H : H / 2, out);
        return 0;
    }
    if (!start_paths(w))
        out->sums[0] = splat(NAN);
    else if ((region != LAGS && w->longest > MAX_NESTED_LENGTH) || add_outer_panels(w, 0, 1))
        return GP_UNCONVERGED;
    for (int l = 0; l < term->n_leaves; l++) {
        set_other_C(w->batch, term->leaves + l, &other, out);
        add_isotropic(w->batch, term->leaves + l, &own, w->isotropic[l], out);
    }
    return 0;
}

INLINE int is_linear(const gp_term *term)
{
    return !term->n_nodes && term->leaves->kind == GP_POLYNOMIAL && term->leaves->shape == 1;
}

/* A linear kernel's Hessian is constant, so each point's C is summed over the baselines first. */
static void add_linear_pair(const gp_model *model, const gp_batch *batch, const gp_leaf *leaf,
                            intptr_t point, intptr_t other_point, double share,
                            const pair_scratch *w)
{
    memset(w->other_C, 0, sizeof(vec) * leaf->n_dims * w->width);
    for (int m = 0; m < batch->n_baselines; m++) {
        const endpoints other = find_endpoints(model, batch, other_point, m);
        add_dense_C(batch, leaf, &other, 1, w->width * LANES, (double *)w->other_C);
    }
    for (int m = 0; m < batch->n_baselines; m++) {
        const endpoints own = find_endpoints(model, batch, point, m);
        add_isotropic(batch, leaf, &own, share * leaf->variance, w);
    }
}

static int add_expression_pair(const gp_model *model, const gp_term *term, intptr_t point,
                               intptr_t other_point, expression_pair *w)
{
    const gp_batch *batch = w->batch;
    const size_t M = batch->n_baselines;
    if (is_linear(term)) {
        add_linear_pair(model, batch, term->leaves, point, other_point, 1, &w->pair);
        return 0;
    }
    for (size_t pair = 0; pair < M * M && !gp_is_cancelled(batch); pair++) {
        const endpoints own = find_endpoints(model, batch, point, pair / M);
        const endpoints other = find_endpoints(model, batch, other_point, pair % M);
        if (add_two_paths(term, own, other, SQUARE, w))
            return GP_UNCONVERGED;
    }
    return 0;
}
