/* Path integrals of any radial kernel with one peak, by Gauss-Legendre panels.

   Along the line, psi(sqrt(q^2 + xi^2)) is analytic except at xi = +-iq. For the rational
   quadratic, q^2 + 2 alpha stands for q^2. A rule of n nodes on a panel errs by about rho^-2n,
   where rho + 1/rho is twice the sum of the distances from that point to the panel's ends, over
   the panel's length. So the node count follows from the geometry, before any node is evaluated. */
#pragma once

#include "geometry.h"

enum { N_RULES = 6, PANEL_RULE = 3 }; /* rule j has 4 (j + 1) nodes */

/* The least (sum of distances) / length for each rule: cosh(L / 2n), for an error of e^-L times
   the strength of the singularity. L is 28 for nu = 5/2, 32 for 3/2, and 40 for the others. */
static const double MIN_ELLIPSE[3][N_RULES] = {
    {16.6, 2.97, 1.77, 1.41, 1.26, 1.18},
    {27.4, 3.77, 2.03, 1.55, 1.34, 1.24},
    {74.3, 6.14, 2.75, 1.89, 1.55, 1.37},
};
/* The most that log psi may change over a panel: there each rule integrates exp to 1e-16. */
static const double MAX_DECAY[N_RULES] = {0.15, 2.2, 6, 11, 17, 24};

INLINE int first_node(int rule) { return 2 * rule * (rule + 1); }

/* The first rule that takes xi from -p to h - p as one panel in every lane, or N_RULES. */
INLINE int single_rule(regularity like, vec p, vec q2, double h)
{
    vec decay = splat(h * like.rate), far = h - p;
    if (!like.nu) {
        q2 += 2 * like.alpha;
        vec beyond = vmin(splat(0), p), curvature = (2 * like.alpha + 2) / (q2 + beyond * beyond);
        decay = h * (curvature * far + 3 * vsqrt(curvature));
    }
    const vec ellipse = vsqrt(q2 + p * p) + vsqrt(q2 + far * far);
    const double *least = MIN_ELLIPSE[like.nu >= 2.5 ? 0 : like.nu >= 1.5 ? 1 : 2];
    int rule = 0;
    for (int j = 0; j < N_RULES; j++)
        rule += any((mask)(ellipse < least[j] * h) | (mask)(decay > MAX_DECAY[j]));
    return rule;
}

/* How long a panel that starts at xi >= 0 may be, within an interval of length `whole`. */
INLINE vec panel_length(regularity like, vec xi, vec q2, vec whole)
{
    const vec r2 = q2 + xi * xi;
    if (!like.nu) {
        /* -log psi has slope xi / unit^2, and curvature of at most 1 / unit^2. */
        vec radius = vsqrt(r2 + 2 * like.alpha), unit = radius * (1 / sqrt(2 * like.alpha + 2));
        return vmin(1.4 * radius, unit * vmin(splat(3), 10 * unit / xi));
    }
    /* On the line itself psi is smooth in xi, and this close to it the kink is below rounding. */
    const double negligible = like.nu >= 2.5 ? 1e-4 : like.nu >= 1.5 ? 1e-8 : 1e-16;
    const double growth = like.nu >= 1.5 ? 2 : 1.4;
    const vec near = negligible * vmin(splat(1), whole), most = splat(11 / like.rate);
    return choose((mask)(q2 <= near * near), most, vmin(most, growth * vsqrt(r2)));
}

/* The means or integrals of psi and of xi psi. */
typedef struct {
    vec even, odd;
} psi_moments;

/* xi from `from` to from + length, at r^2 = q2 + xi^2, and the rule that covers it. */
typedef struct {
    vec from, length, q2;
    int rule;
} panel;

INLINE void node_arguments(int kind, const panel *at, int node, vec *x_out)
{
    vec xi[BLOCK], r2[BLOCK];
    EACH xi[i] = at->from + at->length * GAUSS_NODES[node + i], r2[i] = at->q2 + xi[i] * xi[i];
    radial_argument(kind, r2, x_out);
}

/* The means over a panel. Also writes psi at its last node.

   Square roots are slow, so each block's run during the block before. `x` arrives with the first
   `node_arguments` of this panel, and leaves with those of the next. */
INLINE psi_moments panel_means(int kind, double shape, const panel *own, const panel *next, vec *x,
                               vec *last_psi_out)
{
    vec even = {0}, moment = {0}, now[BLOCK], k[BLOCK], psi[BLOCK] = {0};
    const int stop = first_node(own->rule + 1);
    for (int node = first_node(own->rule); node < stop; node += BLOCK) {
        const int is_last = node + BLOCK == stop;
        const int next_node = is_last ? first_node(next->rule) : node + BLOCK;
        EACH now[i] = x[i];
        node_arguments(kind, is_last ? next : own, next_node, x);
        values_at_argument(kind, shape, now, k, psi);
        EACH even += psi[i] * GAUSS_WEIGHTS[node + i], moment += psi[i] * GAUSS_MOMENTS[node + i];
    }
    *last_psi_out = psi[BLOCK - 1];
    return (psi_moments){even, own->from * even + own->length * moment};
}

/* The integrals over [from, from + length], from >= 0, times `scale`. Panels grow away from the
   nearest point, and stop once the rest cannot matter. */
INLINE psi_moments integrate_psi(int kind, double shape, vec from, vec length, vec q2, double scale)
{
    psi_moments sum = {0};
    vec done = {0}, x[BLOCK], psi;
    for (mask active = (mask)(length > 0); any(active);) {
        vec step = panel_length(radial_regularity(kind, shape), from + done, q2, length);
        active &= (mask)(step > 0);
        const mask last = (mask)(step >= length - done);
        step = choose(active, vmin(step, length - done), splat(0));
        const panel own = {from + done, step, q2, PANEL_RULE};
        node_arguments(kind, &own, first_node(PANEL_RULE), x);
        const psi_moments mean = panel_means(kind, shape, &own, &own, x, &psi);
        sum.even += step * scale * mean.even;
        sum.odd += step * scale * mean.odd;
        done += step;
        active &= ~last & (mask)(psi * (length - done) * scale * (from + length) > 1e-17 * sum.odd);
    }
    return sum;
}

/* The means over [-p, h - p]. The part [-p, p] counts twice for psi, and cancels for xi psi. */
INLINE psi_moments means_by_panels(int kind, double shape, vec p, vec q2, double h)
{
    const vec inner = vmax(splat(0), p);
    psi_moments means = integrate_psi(kind, shape, vabs(p), h - 2 * inner, q2, 1 / h);
    means.even += integrate_psi(kind, shape, splat(0), inner, q2, 2 / h).even;
    return means;
}

INLINE void integrate_by_panels(int kind, double shape, double h, chunk *c)
{
    /* The vectors that need only one panel are gathered, so that each can start the next. */
    panel singles[CHUNK_VECTORS + 1];
    int vectors[CHUNK_VECTORS], count = 0;
    for (int v = 0; v < c->n_used; v++) {
        const vec p = c->p[v], q2 = c->q2[v];
        const int rule = single_rule(radial_regularity(kind, shape), p, q2, h);
        if (rule < N_RULES) {
            singles[count] = (panel){-p, splat(h), q2, rule};
            vectors[count++] = v;
        } else {
            const psi_moments means = means_by_panels(kind, shape, p, q2, h);
            set_radial_integrals(c, v, means.even, means.odd);
        }
    }
    singles[count] = (panel){0};
    vec x[BLOCK], unused;
    node_arguments(kind, singles, first_node(singles->rule), x);
    for (int j = 0; j < count; j++) {
        psi_moments means = panel_means(kind, shape, &singles[j], &singles[j + 1], x, &unused);
        set_radial_integrals(c, vectors[j], means.even, means.odd);
    }
}
