/* The values of dot-product leaves, and of sums, products and powers of any leaves. */
#pragma once

#include "radial.h"

typedef struct {
    vec value[BLOCK], adjoint[BLOCK];
} node_state;

INLINE int is_radial(const gp_leaf *leaf) { return leaf->kind < GP_POLYNOMIAL; }

INLINE vec whole_power(vec x, int exponent)
{
    vec power = splat(1);
    for (; exponent; exponent >>= 1, x *= x)
        if (exponent & 1)
            power *= x;
    return power;
}

/* f and f' at t, the offset plus the dot product. */
INLINE void dot_product_values(const gp_leaf *leaf, const vec *t, vec *f_out, vec *slope_out)
{
    if (leaf->kind == GP_POLYNOMIAL) {
        const int degree = (int)leaf->shape;
        EACH {
            vec lower = degree == 1 ? splat(1) : whole_power(t[i], degree - 1);
            f_out[i] = lower * t[i];
            slope_out[i] = leaf->shape * lower;
        }
        return;
    }
    vec x[BLOCK], decay[BLOCK], change[BLOCK];
    EACH x[i] = -2 * vabs(t[i]);
    exp_and_expm1_block(BLOCK, x, decay, change);
    EACH {
        vec inverse = 1 / (1 + decay[i]);
        f_out[i] = choose((mask)(t[i] < 0), change[i], -change[i]) * inverse;
        slope_out[i] = 4 * decay[i] * inverse * inverse;
    }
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

/* Node n, which is not a leaf, from the nodes before it. */
INLINE void combine(const gp_term *term, int n, node_state *nodes)
{
    const gp_node *node = term->nodes + n;
    const vec *left = nodes[node->left].value, *right = nodes[node->right].value;
    vec *value = nodes[n].value;
    switch (node->operation) {
    case GP_CONSTANT: EACH value[i] = splat(node->value); break;
    case GP_ADD: EACH value[i] = left[i] + right[i]; break;
    case GP_MULTIPLY: EACH value[i] = left[i] * right[i]; break;
    default: EACH value[i] = any_power(left[i], node->value);
    }
}

/* A leaf's value at r^2, or at its offset plus the dot product. */
INLINE void leaf_values(const gp_leaf *leaf, const vec *argument, vec *values_out)
{
    vec k[BLOCK], unused[BLOCK];
    if (is_radial(leaf))
        radial_values(leaf->kind, leaf->shape, argument, k, unused);
    else
        dot_product_values(leaf, argument, k, unused);
    EACH values_out[i] = k[i] * leaf->variance;
}
