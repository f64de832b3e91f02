/* The mixed Hessian of a product, sum or power of leaves, at fixed x in each lane, integrated along
   the path of y.

   With xi a leaf's place along that path and e its direction, every leaf has

       dk/dx = slope (a + xi e),    dk/dy = slope (b + turn xi e),
       d2k/dxdy = isotropic I + curvature (a + xi e)(b + turn xi e)'.

   A radial leaf has b = -a, the perpendicular to x, and a turn of -1. A dot product has a at the
   start of y, b = x, and no turn. So the expression's Hessian needs one integral for each leaf,
   and four for each pair of leaves: of their weight times 1, xi', xi and xi xi'. */
#pragma once

#include "expression.h"

/* A leaf's derivatives at one node, in the symbols above. */
typedef struct {
    vec xi, slope, isotropic, curvature;
    vec first;          /* the derivative of the expression so far in this leaf */
    vec a_size, b_size; /* which turn an error in a weight into one in B */
    vec turned;         /* turn xi */
    vec proxy, size;    /* b + turn xi e as one number, for the error estimate; and its size */
    vec length;         /* of the part of y's path that t covers */
} leaf_jet;

typedef struct {
    vec value;
    int first_leaf, stop_leaf; /* its leaves are consecutive */
} node_jet;

typedef struct {
    leaf_state *states; /* (leaves): origin, rate and q2, as in adaptive.h */
    leaf_jet *jets;     /* (BLOCK, leaves) */
    vec *values;        /* (BLOCK, leaves) */
    node_jet *nodes;
    vec *second;         /* (leaves, leaves): the expression's second derivatives */
    vec *panel, *totals; /* (leaves + 4 leaves^2) the integrals */
} hessian_scratch;

INLINE size_t n_integrals(size_t n_leaves) { return n_leaves * (1 + 4 * n_leaves); }

/* On a single input nothing is perpendicular, and a and b are 0. */
INLINE int has_offset(const gp_leaf *leaf) { return leaf->n_dims > 1 || !is_radial(leaf); }

/* One leaf at a block of places. Its jets and values lie `stride` apart. */
static void set_leaf_jets(const gp_leaf *leaf, const leaf_state *state, const vec *t, int stride,
                          leaf_jet *jets, vec *values_out)
{
    vec x[BLOCK], r2[BLOCK], k[BLOCK], slope[BLOCK], curvature[BLOCK] = {0}, isotropic[BLOCK];
    EACH x[i] = state->origin + state->rate * t[i], r2[i] = state->q2 + x[i] * x[i];
    if (!is_radial(leaf)) {
        const int degree = (int)leaf->shape;
        dot_product_values(leaf, x, k, slope);
        if (degree > 1)
            EACH curvature[i] = degree * (degree - 1.0) * whole_power(x[i], degree - 2);
        EACH x[i] = jets->length * t[i], isotropic[i] = slope[i];
    } else if (leaf->kind == GP_PERIODIC) {
        const double rate = 4 / (leaf->shape * leaf->shape);
        vec turns[BLOCK], sine[BLOCK], cosine[BLOCK], exponent[BLOCK];
        EACH turns[i] = (leaf->n_dims == 1 ? x[i] : vsqrt(r2[i])) * M_1_PI;
        sinc_sincos_block(turns, slope, sine, cosine);
        EACH exponent[i] = -0.5 * rate * sine[i] * sine[i];
        exp_block(exponent, k);
        EACH {
            vec steepness = rate * sine[i] * cosine[i];
            slope[i] *= rate * cosine[i] * k[i];
            isotropic[i] = (rate * (1 - 2 * sine[i] * sine[i]) - steepness * steepness) * k[i];
        }
        /* That is -k'', the whole Hessian of one input. What cancels here is multiplied by r^2. */
        if (leaf->n_dims > 1)
            EACH {
                curvature[i] = (slope[i] - isotropic[i]) / vmax(splat(1e-100), r2[i]);
                isotropic[i] = slope[i];
            }
    } else {
        radial_values(leaf->kind, leaf->shape, r2, k, slope);
        EACH isotropic[i] = slope[i];
        EACH curvature[i] = radial_chi(leaf->kind, leaf->shape, r2[i], slope[i]);
    }
    EACH {
        leaf_jet *jet = jets + i * stride;
        jet->xi = x[i], jet->slope = leaf->variance * slope[i];
        jet->isotropic = leaf->variance * isotropic[i];
        jet->curvature = leaf->variance * curvature[i];
        values_out[i * stride] = leaf->variance * k[i];
    }
}

static void scale_derivatives(const node_jet *node, vec factor, int L, leaf_jet *jets, vec *second)
{
    for (int l = node->first_leaf; l < node->stop_leaf; l++) {
        jets[l].first *= factor;
        for (int m = node->first_leaf; m < node->stop_leaf; m++)
            second[l * L + m] *= factor;
    }
}

/* The expression's first and second derivatives in its leaves. Each leaf occurs once. */
static void differentiate(const gp_term *term, const vec *values, leaf_jet *jets,
                          const hessian_scratch *w)
{
    const int L = term->n_leaves;
    vec *second = w->second;
    for (int n = 0, n_seen = 0; n < term->n_nodes; n++) {
        const gp_node *step = term->nodes + n;
        if (step->operation == GP_CONSTANT || step->operation == GP_LEAF) {
            const int is_leaf = step->operation == GP_LEAF;
            w->nodes[n] = (node_jet){is_leaf ? values[n_seen] : splat(step->value), n_seen,
                                     n_seen + is_leaf};
            if (is_leaf)
                jets[n_seen].first = splat(1), second[n_seen * (L + 1)] = splat(0), n_seen++;
            continue;
        }
        const node_jet *left = w->nodes + step->left, *right = w->nodes + step->right;
        if (step->operation == GP_POWER) {
            const double p = step->value;
            const vec slope = p * any_power(left->value, p - 1);
            const vec curvature = p * (p - 1) * any_power(left->value, p - 2);
            for (int l = left->first_leaf; l < left->stop_leaf; l++)
                for (int m = left->first_leaf; m < left->stop_leaf; m++)
                    second[l * L + m] =
                        slope * second[l * L + m] + curvature * jets[l].first * jets[m].first;
            for (int l = left->first_leaf; l < left->stop_leaf; l++)
                jets[l].first *= slope;
            w->nodes[n] = (node_jet){any_power(left->value, p), left->first_leaf, left->stop_leaf};
            continue;
        }
        const int is_product = step->operation == GP_MULTIPLY;
        for (int l = left->first_leaf; l < left->stop_leaf; l++)
            for (int m = right->first_leaf; m < right->stop_leaf; m++)
                second[l * L + m] = second[m * L + l] =
                    is_product ? jets[l].first * jets[m].first : splat(0);
        if (is_product) {
            scale_derivatives(left, right->value, L, jets, second);
            scale_derivatives(right, left->value, L, jets, second);
        }
        const vec value = is_product ? left->value * right->value : left->value + right->value;
        w->nodes[n] = (node_jet){value, left->first_leaf, right->stop_leaf};
    }
}

/* Adds a block's first `count` nodes to the panel. The outputs are as in `add_nodes`. */
static void add_hessians(const gp_term *term, const vec *t, const double *weights, int count,
                         const hessian_scratch *w, vec *proxies_out, vec *size_out)
{
    const int L = term->n_leaves;
    for (int l = 0; l < L; l++)
        set_leaf_jets(term->leaves + l, w->states + l, t, L, w->jets + l, w->values + l);
    for (int place = 0; place < count; place++) {
        leaf_jet *jets = w->jets + place * L;
        differentiate(term, w->values + place * L, jets, w);
        vec proxy = {0}, size = {0}, *pairs = w->panel + L;
        for (int m = 0; m < L; m++) {
            leaf_jet *jet = jets + m;
            jet->turned = is_radial(term->leaves + m) ? -jet->xi : splat(0);
            jet->proxy = w->jets[m].b_size + 0.7 * jet->turned;
            jet->size = w->jets[m].b_size + vabs(jet->turned);
        }
        for (int l = 0; l < L; l++) {
            const vec isotropic = jets[l].first * jets[l].isotropic, slope = jets[l].slope;
            const vec xi = jets[l].xi, weighted_xi = xi * weights[place];
            const int has_a = has_offset(term->leaves + l);
            vec row_proxy = {0}, row_size = {0};
            for (int m = 0; m < L; m++, pairs += 4) {
                vec weight = w->second[l * L + m] * slope * jets[m].slope;
                if (l == m)
                    weight += jets[l].first * jets[l].curvature;
                row_proxy += weight * jets[m].proxy, row_size += vabs(weight) * jets[m].size;
                const vec turned = weight * jets[m].turned;
                pairs[3] += turned * weighted_xi;
                if (has_a)
                    pairs[0] += weight * weights[place], pairs[1] += turned * weights[place];
                if (has_offset(term->leaves + m))
                    pairs[2] += weight * weighted_xi;
            }
            w->panel[l] += weights[place] * isotropic;
            proxy += isotropic + row_proxy * (w->jets[l].a_size + xi);
            size += vabs(isotropic) + row_size * (w->jets[l].a_size + vabs(xi));
        }
        proxies_out[place] = proxy, size_out[place] = size;
    }
}

/* Sets the totals by adaptive panels, ignoring errors that are small beside `floor`. */
static int integrate_hessians(const gp_term *term, double floor, const hessian_scratch *w,
                              vec *size_out)
{
    const size_t count = n_integrals(term->n_leaves);
    panel_state panel = {.length = splat(1), .size_so_far = splat(floor)};
    memset(w->totals, 0, sizeof(vec) * count);
    for (int panels = 0; any((mask)(panel.t < 1)); panels++) {
        if (panels == MAX_PANELS)
            return GP_UNCONVERGED;
        plan_panel(term, w->states, &panel);
        vec size = {0}, nulls[2] = {0}, at[BLOCK], proxies[BLOCK], sizes[BLOCK];
        memset(w->panel, 0, sizeof(vec) * count);
        for (int node = 0; node < FINE_NODES; node += BLOCK) {
            EACH at[i] = panel.t + panel.length * GAUSS_NODES[FINE_RULE_START + node + i];
            const double *weights = GAUSS_WEIGHTS + FINE_RULE_START + node;
            add_hessians(term, at, weights, BLOCK, w, proxies, sizes);
            add_to_estimates(node, proxies, sizes, nulls, &size);
        }
        const vec taken = finish_panel(vabs(nulls[0]) + vabs(nulls[1]), size, &panel);
        for (size_t j = 0; j < count; j++)
            w->totals[j] += taken * w->panel[j];
    }
    *size_out = panel.size_so_far;
    return 0;
}
