/* Path integrals of any product, sum or power of leaves, by adaptive quadrature.

   By the chain rule each leaf adds its own gradient times its adjoint, the derivative of the
   expression in that leaf. So each keeps the form of geometry.h, with that factor under the
   integral. Each lane chooses its own panels. */
#pragma once

#include "dot_product.h"
#include "one_input.h"
#include "adaptive.h"

/* A place t near 1 is known only to eps h, so a longer path is integrated from both ends. */
static const double MAX_FROM_ONE_END = 256;

INLINE void evaluate_leaf(const gp_leaf *leaf, const vec *t, leaf_state *state, vec *value_out)
{
    vec x[BLOCK], r2[BLOCK], k[BLOCK], slope[BLOCK];
    EACH state->argument[i] = x[i] = state->origin + state->rate * t[i];
    if (is_radial(leaf)) {
        EACH r2[i] = state->q2 + x[i] * x[i];
        radial_values(leaf->kind, leaf->shape, r2, k, slope);
    } else {
        dot_product_values(leaf, x, k, slope);
    }
    EACH value_out[i] = k[i] * leaf->variance, state->slope[i] = slope[i];
}

/* Multiplies each leaf's slope by its adjoint, at a block of places. That is I's integrand. */
static void evaluate(const gp_term *term, const vec *t, leaf_state *leaves, node_state *nodes)
{
    for (int n = 0; n < term->n_nodes; n++) {
        const int l = term->nodes[n].left;
        if (term->nodes[n].operation == GP_LEAF)
            evaluate_leaf(term->leaves + l, t, leaves + l, nodes[n].value);
        else
            combine(term, n, nodes);
    }
    EACH nodes[term->n_nodes - 1].adjoint[i] = splat(1);
    for (int n = term->n_nodes - 1; n >= 0; n--) {
        const gp_node *node = term->nodes + n;
        vec adjoint[BLOCK];
        EACH adjoint[i] = nodes[n].adjoint[i];
        if (node->operation == GP_LEAF) {
            EACH leaves[node->left].slope[i] *= adjoint[i];
            continue;
        }
        node_state *left = nodes + node->left, *right = nodes + node->right;
        switch (node->operation) {
        case GP_ADD: EACH left->adjoint[i] = right->adjoint[i] = adjoint[i]; break;
        case GP_MULTIPLY:
            EACH left->adjoint[i] = adjoint[i] * right->value[i];
            EACH right->adjoint[i] = adjoint[i] * left->value[i];
            break;
        case GP_POWER:
            EACH left->adjoint[i] =
                adjoint[i] * node->value * any_power(left->value[i], node->value - 1);
        }
    }
}

/* Adds a block of nodes to each leaf's sums. At each it writes the integrands' total size, and a
   weighted sum of them, from which the panel's error is estimated. */
INLINE void add_nodes(const gp_term *term, const vec *t, const double *weights, leaf_state *leaves,
                      node_state *nodes, vec *proxies_out, vec *size_out)
{
    evaluate(term, t, leaves, nodes);
    EACH proxies_out[i] = size_out[i] = splat(0);
    for (int l = 0; l < term->n_leaves; l++) {
        leaf_state *leaf = leaves + l;
        const double variance = term->leaves[l].variance;
        const double along = is_radial(term->leaves + l) ? -1 : 0;
        const vec across = variance * leaf->size;
        vec I = leaf->sums[0], J = leaf->sums[1];
        EACH {
            const vec slope = leaf->slope[i], moment = slope * leaf->argument[i];
            I += slope * weights[i], J += moment * (along * weights[i]);
            const vec first = across * slope, second = moment * (along * variance);
            proxies_out[i] += first + 0.7 * second, size_out[i] += vabs(first) + vabs(second);
        }
        leaf->sums[0] = I, leaf->sums[1] = J;
    }
}

/* A lower estimate of the whole integral's size, from its peaks. Without it, the tail before a
   peak would be resolved to its own relative precision. */
static vec expected_size(const gp_term *term, leaf_state *leaves, node_state *nodes)
{
    vec most = {0}, t[BLOCK], proxy[BLOCK], size[BLOCK];
    for (int l = 0; l < term->n_leaves; l++) {
        vec width = term->leaves[l].width / leaves[l].rate;
        if (!is_radial(term->leaves + l) || term->leaves[l].kind == GP_PERIODIC || width[0] > 0.25)
            continue;
        vec peak = vmin(splat(1), vmax(splat(0), -leaves[l].origin / leaves[l].rate));
        EACH t[i] = vmin(splat(1), vmax(splat(0), peak + (i - 1.5) * width));
        add_nodes(term, t, (double[BLOCK]){0}, leaves, nodes, proxy, size);
        EACH most = vmax(most, 1e-3 * width * size[i]);
    }
    return most;
}

/* One panel's means, in each leaf's sums. Returns their error, and their size in `size_out`. */
static vec sample_panel(const gp_term *term, vec from, vec length, leaf_state *leaves,
                        node_state *nodes, vec *size_out)
{
    vec nulls[2] = {0}, size = {0}, t[BLOCK], proxies[BLOCK], sizes[BLOCK];
    for (int l = 0; l < term->n_leaves; l++)
        leaves[l].sums[0] = leaves[l].sums[1] = splat(0);
    for (int node = 0; node < FINE_NODES; node += BLOCK) {
        EACH t[i] = from + length * GAUSS_NODES[FINE_RULE_START + node + i];
        add_nodes(term, t, GAUSS_WEIGHTS + FINE_RULE_START + node, leaves, nodes, proxies, sizes);
        add_to_estimates(node, proxies, sizes, nulls, &size);
    }
    *size_out = size;
    return vabs(nulls[0]) + vabs(nulls[1]);
}

/* Sets the leaves to cover `share` of the path from its start or, if negative, from its end. */
static void set_arguments(const gp_term *term, const path *paths, const chunk *chunks, int v,
                          double share, leaf_state *leaves_out)
{
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        const chunk *c = chunks + l;
        leaf_state *state = leaves_out + l;
        double h = paths[l].h;
        if (is_radial(leaf)) {
            mask from_farther_end = (mask)(c->side[v] * share > 0);
            state->origin = choose(from_farther_end, c->p[v] - h, -c->p[v]);
            state->rate = splat(h * fabs(share));
            state->q2 = c->q2[v];
        } else {
            state->origin = share > 0 ? c->at_start[0][v] : dot_argument(leaf, paths[l].end, c, v);
            state->rate = h * share * c->along[v];
            state->q2 = c->z2[v];
        }
        state->size = vsqrt(state->q2);
    }
}

/* Adds that share of the path to I and J, for vector v. Returns GP_UNCONVERGED or 0. */
static int integrate_share(const gp_term *term, const path *paths, int v, double share,
                           chunk *chunks, leaf_state *leaves, node_state *nodes)
{
    set_arguments(term, paths, chunks, v, share, leaves);
    panel_state w = {.length = splat(1), .size_so_far = expected_size(term, leaves, nodes)};
    for (int panels = 0; any((mask)(w.t < 1)); panels++) {
        if (panels == MAX_PANELS)
            return GP_UNCONVERGED;
        plan_panel(term, leaves, &w);
        vec size, error = sample_panel(term, w.t, w.length, leaves, nodes, &size);
        const vec taken = finish_panel(error, size, &w);
        for (int l = 0; l < term->n_leaves; l++) {
            chunks[l].I[v] += fabs(share) * taken * leaves[l].sums[0];
            chunks[l].J[v] += share * taken * leaves[l].sums[1];
        }
    }
    return 0;
}

static int integrate_expression(const gp_term *term, const path *paths, chunk *chunks,
                                leaf_state *leaves, node_state *nodes)
{
    for (chunk *c = chunks; c < chunks + term->n_leaves; c++) {
        memset(c->I, 0, sizeof c->I);
        memset(c->J, 0, sizeof c->J);
        c->directions = c->z;
    }
    if (integrate_by_differences(term, paths, chunks, nodes))
        return 0;
    int is_long = 0;
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        chunk *c = chunks + l;
        if (is_radial(leaf)) {
            is_long |= paths[l].h > MAX_FROM_ONE_END;
            locate_centres(leaf, paths + l, 1, c);
            continue;
        }
        for (int v = 0; v < c->n_vectors; v += BLOCK)
            project_block(BLOCK, c->z, paths[l].e, leaf->n_dims, v, c->along + v);
    }
    for (int v = 0; v < chunks->n_used; v++)
        if (integrate_share(term, paths, v, is_long ? 0.5 : 1, chunks, leaves, nodes) ||
            (is_long && integrate_share(term, paths, v, -0.5, chunks, leaves, nodes)))
            return GP_UNCONVERGED;
    return 0;
}
