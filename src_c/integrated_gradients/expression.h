/* Path integrals of any product, sum or power of leaves, by adaptive quadrature.

   By the chain rule each leaf adds its own gradient times its adjoint, the derivative of the
   expression in that leaf. So each keeps the form of geometry.h, with that factor under the
   integral. Every lane walks the path in panels of its own. */
#pragma once

#include "dot_product.h"
#include "../kernels/profiles.h"

enum { FINE_NODES = 24, FINE_RULE_START = 60, MOST_PANELS = 16384 };

/* Bound on a panel's last two Legendre coefficients. On a smooth integrand the rule's own error
   is about the square of this. */
static const double PANEL_TOLERANCE = 1e-10;

/* A place t near 1 is known only to eps h, so a longer path is walked from both ends. */
static const double LONGEST_WALK = 256;

typedef struct {
    vec value[BLOCK], adjoint[BLOCK];
} node_state;

typedef struct {
    vec origin, rate;       /* the leaf's argument is origin + rate * t: xi, or the dot product */
    vec q2, size;           /* size is |directions|, which turns an error in I into one in A */
    vec slope[BLOCK], argument[BLOCK];
    vec integrand[2][BLOCK]; /* of I and of J */
    vec sums[2][3];          /* of each: the rule, and the two null rules */
} leaf_state;

static void evaluate_leaf(const gp_leaf *leaf, const vec *t, leaf_state *state, vec *value_out)
{
    vec r2[BLOCK];
    EACH state->argument[i] = state->origin + state->rate * t[i];
    EACH r2[i] = state->q2 + state->argument[i] * state->argument[i];
    if (is_radial(leaf))
        radial_profile(leaf->kind, leaf->shape, r2, value_out, state->slope);
    else
        dot_profile(leaf, state->argument, value_out, state->slope);
    EACH value_out[i] *= leaf->variance;
}

/* x^exponent, but 0 where a negative power meets a base that has underflowed. */
INLINE vec any_power(vec x, double exponent)
{
    if (exponent >= 0 && exponent < 1e6 && exponent == (int)exponent)
        return whole_power(x, (int)exponent);
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = exponent < 0 && fabs(x[lane]) < 1e-150 ? 0 : pow(x[lane], exponent);
    return x;
}

/* Every leaf's integrands at a block of places. Returns the sum of their sizes at each. */
static void evaluate(const gp_term *term, const vec *t, leaf_state *leaves, node_state *nodes,
                     vec *size_out)
{
    for (int n = 0; n < term->n_nodes; n++) {
        const gp_node *node = term->nodes + n;
        vec *value = nodes[n].value;
        if (node->operation == GP_LEAF) {
            evaluate_leaf(term->leaves + node->left, t, leaves + node->left, value);
            continue;
        }
        const vec *left = nodes[node->left].value, *right = nodes[node->right].value;
        switch (node->operation) {
        case GP_CONSTANT: EACH value[i] = splat(node->value); break;
        case GP_ADD: EACH value[i] = left[i] + right[i]; break;
        case GP_MULTIPLY: EACH value[i] = left[i] * right[i]; break;
        default: EACH value[i] = any_power(left[i], node->value);
        }
    }
    EACH nodes[term->n_nodes - 1].adjoint[i] = splat(1);
    EACH size_out[i] = splat(0);
    for (int n = term->n_nodes - 1; n >= 0; n--) {
        const gp_node *node = term->nodes + n;
        const vec *adjoint = nodes[n].adjoint;
        if (node->operation == GP_LEAF) {
            leaf_state *leaf = leaves + node->left;
            double sign = is_radial(term->leaves + node->left) ? -1 : 0;
            EACH {
                vec I = leaf->integrand[0][i] = adjoint[i] * leaf->slope[i];
                vec J = leaf->integrand[1][i] = sign * I * leaf->argument[i];
                size_out[i] += term->leaves[node->left].variance * (leaf->size * vabs(I) + vabs(J));
            }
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

/* The longest panel from t that steps over no peak, and ends at any kink. */
static vec safe_length(const gp_term *term, const leaf_state *leaves, vec t)
{
    vec most = 1 - t;
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        if (!is_radial(leaf))
            continue;
        vec xi = leaves[l].origin + leaves[l].rate * t, stride = splat(8 * leaf->width);
        if (leaf->kind != GP_PERIODIC)
            stride = vmax(stride, vmax(-0.75 * xi, 3 * xi));
        if (leaf->kind >= GP_MATERN12 && leaf->kind <= GP_MATERN52) {
            mask ahead = (mask)(xi < -1e-14 * leaves[l].rate);
            mask sharp = (mask)(leaves[l].q2 < leaves[l].rate * leaves[l].rate);
            stride = choose(ahead & sharp, vmin(stride, -xi), stride);
        }
        most = vmin(most, stride / leaves[l].rate);
    }
    return most;
}

/* A lower estimate of the whole integral's size, so that far tails are not resolved for nothing. */
static vec expected_size(const gp_term *term, leaf_state *leaves, node_state *nodes)
{
    vec most = {0}, t[BLOCK], size[BLOCK];
    for (int l = 0; l < term->n_leaves; l++) {
        vec width = term->leaves[l].width / leaves[l].rate;
        if (!is_radial(term->leaves + l) || term->leaves[l].kind == GP_PERIODIC || width[0] > 0.25)
            continue;
        vec peak = vmin(splat(1), vmax(splat(0), -leaves[l].origin / leaves[l].rate));
        EACH t[i] = vmin(splat(1), vmax(splat(0), peak + (i - 1.5) * width));
        evaluate(term, t, leaves, nodes, size);
        EACH most = vmax(most, 1e-3 * width * size[i]);
    }
    return most;
}

/* One panel's means in each leaf's `sums`. Returns their error, and their size in `size_out`. */
static vec sample_panel(const gp_term *term, vec from, vec length, leaf_state *leaves,
                        node_state *nodes, vec *size_out)
{
    const double *weights = GAUSS_WEIGHTS + FINE_RULE_START;
    const double *rules[3] = {weights, NULL_RULES, NULL_RULES + FINE_NODES};
    vec error = {0}, t[BLOCK], size[BLOCK];
    *size_out = splat(0);
    for (int l = 0; l < term->n_leaves; l++)
        memset(leaves[l].sums, 0, sizeof leaves[l].sums);
    for (int node = 0; node < FINE_NODES; node += BLOCK) {
        EACH t[i] = from + length * GAUSS_NODES[FINE_RULE_START + node + i];
        evaluate(term, t, leaves, nodes, size);
        EACH *size_out += size[i] * weights[node + i];
        for (leaf_state *leaf = leaves; leaf < leaves + term->n_leaves; leaf++)
            for (int part = 0; part < 2; part++)
                for (int rule = 0; rule < 3; rule++) {
                    vec sum = leaf->sums[part][rule];
                    EACH sum += leaf->integrand[part][i] * rules[rule][node + i];
                    leaf->sums[part][rule] = sum;
                }
    }
    for (int l = 0; l < term->n_leaves; l++)
        for (int rule = 1; rule < 3; rule++)
            error += term->leaves[l].variance * (leaves[l].size * vabs(leaves[l].sums[0][rule]) +
                                                 vabs(leaves[l].sums[1][rule]));
    return error;
}

/* Sets the leaves to cover `share` of the path from its start or, if negative, from its end. */
static void start_walk(const gp_term *term, const path *paths, const chunk *chunks, int v,
                       double share, leaf_state *leaves_out)
{
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        const chunk *c = chunks + l;
        leaf_state *state = leaves_out + l;
        double h = paths[l].h;
        if (is_radial(leaf)) {
            mask from_farther_end = (mask)(c->side[v] * share > 0);
            state->origin = choose(from_farther_end, c->inward[v] - h, -c->inward[v]);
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

/* Returns GP_UNCONVERGED or 0. A NaN counts as converged, and is reported as an overflow. */
static int walk(const gp_term *term, const path *paths, int v, double share, chunk *chunks,
                leaf_state *leaves, node_state *nodes)
{
    start_walk(term, paths, chunks, v, share, leaves);
    vec t = {0}, length = splat(1), size_so_far = expected_size(term, leaves, nodes);
    for (int panels = 0; any((mask)(t < 1)); panels++) {
        if (panels == MOST_PANELS)
            return GP_UNCONVERGED;
        length = vmin(length, safe_length(term, leaves, t));
        vec size, error = sample_panel(term, t, length, leaves, nodes, &size);
        mask rejected = (mask)(length * error >
                               PANEL_TOLERANCE * (size_so_far + length * size) + 1e-290);
        vec taken = choose(rejected, splat(0), length);
        for (int l = 0; l < term->n_leaves; l++) {
            chunks[l].I[v] += fabs(share) * taken * leaves[l].sums[0][0];
            chunks[l].J[v] += share * taken * leaves[l].sums[1][0];
        }
        size_so_far += taken * size;
        t = choose((mask)(taken >= 1 - t), splat(1), t + taken);
        length *= choose(rejected, splat(0.25), splat(3));
    }
    return 0;
}

static int integrate_expression(const gp_term *term, const path *paths, chunk *chunks,
                                leaf_state *leaves, node_state *nodes)
{
    int is_long = 0;
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        chunk *c = chunks + l;
        memset(c->I, 0, sizeof c->I);
        memset(c->J, 0, sizeof c->J);
        if (is_radial(leaf)) {
            is_long |= paths[l].h > LONGEST_WALK;
            locate_centres(leaf, paths + l, 1, c);
            continue;
        }
        c->directions = c->z;
        for (int v = 0; v < c->n_vectors; v += BLOCK)
            project_block(BLOCK, c->z, paths[l].e, leaf->n_dims, v, c->along + v);
    }
    for (int v = 0; v < chunks->n_vectors; v++)
        if (walk(term, paths, v, is_long ? 0.5 : 1, chunks, leaves, nodes) ||
            (is_long && walk(term, paths, v, -0.5, chunks, leaves, nodes)))
            return GP_UNCONVERGED;
    return 0;
}
