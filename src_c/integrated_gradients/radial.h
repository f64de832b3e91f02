/* Path integrals of the Matern and rational quadratic kernels by Gauss-Legendre, on any path.

   Along the line, psi(sqrt(q^2 + xi^2)) is analytic but for xi = +-iq (for the rational quadratic,
   q^2 + 2 alpha stands for q^2). A rule of n nodes on a panel errs by about rho^-2n, where
   rho + 1/rho is twice the sum of the distances from that point to the panel's ends, over the
   panel's length. So the node count follows from the geometry, before any node is evaluated. */
#pragma once

#include "geometry.h"
#include "../kernels/profiles.h"

enum { N_RULES = 6, PANEL_RULE = 3 }; /* rule j has 4 (j + 1) nodes */

/* The least (sum of distances) / length for each rule: cosh(L / 2n), for an error of e^-L times
   the strength of the singularity. L is 28 for Matern 5/2, 32 for 3/2, and 40 for the others. */
static const double LEAST_ELLIPSE[3][N_RULES] = {
    {16.6, 2.97, 1.77, 1.41, 1.26, 1.18},
    {27.4, 3.77, 2.03, 1.55, 1.34, 1.24},
    {74.3, 6.14, 2.75, 1.89, 1.55, 1.37},
};
/* The most that log psi may change over a panel: there each rule integrates exp to 1e-16. */
static const double MOST_DECAY[N_RULES] = {0.15, 2.2, 6, 11, 17, 24};

INLINE int first_node(int rule) { return 2 * rule * (rule + 1); }

/* What psi is made from at a block of nodes: r^2, or for a Matern kernel -sqrt(2 nu) r. */
INLINE void node_arguments(int kind, int node, vec from, vec length, vec q2, vec *x_out)
{
    const double rate = kind == GP_RATIONAL_QUADRATIC ? 1 : matern_rate(kind);
    from *= rate, length *= rate, q2 *= rate * rate;
    EACH x_out[i] = from + length * GAUSS_NODES[node + i];
    EACH x_out[i] = q2 + x_out[i] * x_out[i];
    if (kind != GP_RATIONAL_QUADRATIC)
        EACH x_out[i] = -vsqrt(x_out[i]);
}

/* The means of psi and of xi psi over [from, from + length]. Returns psi at the last node.
   `x` arrives with the first block's `node_arguments`, and leaves with those of the panel that
   `next` describes: square roots are slow, so each block's run during the block before. */
INLINE vec panel_means(int kind, double shape, int rule, const vec panel[3], int next_rule,
                       const vec next[3], vec *x, vec *even_out, vec *odd_out)
{
    vec even = {0}, moment = {0}, psi[BLOCK] = {0}, k[BLOCK], now[BLOCK];
    for (int node = first_node(rule); node < first_node(rule + 1); node += BLOCK) {
        EACH now[i] = x[i];
        int last = node + BLOCK == first_node(rule + 1);
        const vec *ahead = last ? next : panel;
        node_arguments(kind, last ? first_node(next_rule) : node + BLOCK, ahead[0], ahead[1],
                       ahead[2], x);
        if (kind == GP_RATIONAL_QUADRATIC)
            radial_profile(kind, shape, now, k, psi);
        else
            matern_profile(kind, now, k, psi);
        EACH even += psi[i] * GAUSS_WEIGHTS[node + i];
        EACH moment += psi[i] * GAUSS_MOMENTS[node + i];
    }
    *even_out = even;
    *odd_out = panel[0] * even + panel[1] * moment;
    return psi[BLOCK - 1];
}

/* How long a panel that starts at xi >= 0 may be. `whole` is the length of its stretch. */
INLINE vec panel_length(int kind, double alpha, vec xi, vec q2, vec whole)
{
    vec r2 = q2 + xi * xi;
    if (kind == GP_RATIONAL_QUADRATIC) {
        /* -log psi has slope xi / unit^2, and curvature of at most 1 / unit^2. */
        vec radius = vsqrt(r2 + 2 * alpha), unit = radius * (1 / sqrt(2 * alpha + 2));
        return vmin(1.4 * radius, unit * vmin(splat(3), 10 * unit / xi));
    }
    /* On the line itself psi is smooth in xi, and this close to it the kink is below rounding. */
    double negligible = kind == GP_MATERN52 ? 1e-4 : kind == GP_MATERN32 ? 1e-8 : 1e-16;
    vec near = negligible * vmin(splat(1), whole), most = splat(11 / matern_rate(kind));
    double growth = kind == GP_MATERN12 ? 1.4 : 2;
    return choose((mask)(q2 <= near * near), most, vmin(most, growth * vsqrt(r2)));
}

/* The integrals of psi and of xi psi over [from, from + length], from >= 0, times `scale`.
   Panels grow away from the nearest point, and stop once the rest cannot matter. */
INLINE void stretch_integrals(int kind, double shape, vec from, vec length, vec q2, double scale,
                              vec *even_out, vec *odd_out)
{
    vec even = {0}, odd = {0}, done = {0};
    mask active = (mask)(length > 0);
    while (any(active)) {
        vec step = panel_length(kind, shape, from + done, q2, length), even_mean, odd_mean;
        active &= (mask)(step > 0);
        mask last = (mask)(step >= length - done);
        step = choose(active, vmin(step, length - done), splat(0));
        vec panel[3] = {from + done, step, q2}, x[BLOCK];
        node_arguments(kind, first_node(PANEL_RULE), panel[0], step, q2, x);
        vec psi = panel_means(kind, shape, PANEL_RULE, panel, 0, panel, x, &even_mean, &odd_mean);
        even += step * scale * even_mean;
        odd += step * scale * odd_mean;
        done += step;
        active &= ~last & (mask)(psi * (length - done) * scale * (from + length) > 1e-17 * odd);
    }
    *even_out = even;
    *odd_out = odd;
}

/* Over [-p, h - p]. The stretch [-p, p] counts twice in I, and cancels in the fall of k. */
INLINE void means_by_panels(int kind, double shape, vec p, vec q2, double h, vec *I_out,
                            vec *fall_out)
{
    vec inner = vmax(splat(0), p), middle, unused;
    stretch_integrals(kind, shape, splat(0), inner, q2, 2 / h, &middle, &unused);
    stretch_integrals(kind, shape, vabs(p), h - 2 * inner, q2, 1 / h, I_out, fall_out);
    *I_out += middle;
}

/* The first rule that takes the whole path as one panel in every lane, or N_RULES. */
INLINE int single_rule(int kind, double alpha, vec p, vec q2, double h)
{
    vec decay = splat(h * matern_rate(kind)), far = h - p;
    if (kind == GP_RATIONAL_QUADRATIC) {
        q2 += 2 * alpha;
        vec beyond = vmin(splat(0), p), curvature = (2 * alpha + 2) / (q2 + beyond * beyond);
        decay = h * (curvature * far + 3 * vsqrt(curvature));
    }
    vec ellipse = vsqrt(q2 + p * p) + vsqrt(q2 + far * far);
    const double *least = LEAST_ELLIPSE[kind == GP_MATERN52 ? 0 : kind == GP_MATERN32 ? 1 : 2];
    int rule = 0;
    for (int j = 0; j < N_RULES; j++)
        rule += any((mask)(ellipse < least[j] * h) | (mask)(decay > MOST_DECAY[j]));
    return rule;
}

INLINE void integrate_by_panels(int kind, double shape, double h, chunk *c)
{
    int easy[CHUNK_VECTORS + 1] = {0}, rules[CHUNK_VECTORS + 1] = {0}, n_easy = 0;
    vec panels[CHUNK_VECTORS + 1][3], I, fall, x[BLOCK];
    for (int v = 0; v < c->n_used; v++) {
        vec p = c->inward[v], q2 = c->q2[v];
        if ((rules[n_easy] = single_rule(kind, shape, p, q2, h)) < N_RULES) {
            panels[n_easy][0] = -p, panels[n_easy][1] = splat(h), panels[n_easy][2] = q2;
            easy[n_easy++] = v;
            continue;
        }
        means_by_panels(kind, shape, p, q2, h, &I, &fall);
        set_radial_integrals(c, v, I, fall);
    }
    for (int v = c->n_used; v < c->n_vectors; v++)
        c->I[v] = c->J[v] = splat(0);
    rules[n_easy] = 0;
    panels[n_easy][0] = panels[n_easy][1] = panels[n_easy][2] = splat(1);
    node_arguments(kind, first_node(rules[0]), panels[0][0], panels[0][1], panels[0][2], x);
    for (int j = 0; j < n_easy; j++) {
        panel_means(kind, shape, rules[j], panels[j], rules[j + 1], panels[j + 1], x, &I, &fall);
        set_radial_integrals(c, easy[j], I, fall);
    }
}
