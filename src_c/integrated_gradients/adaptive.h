/* Adaptive quadrature along a path in panels of 24 nodes, which each lane chooses for itself: how
   long the next panel may be, and whether the last one was accurate enough. */
#pragma once

#include "../kernels/terms.h"

enum { FINE_NODES = 24, FINE_RULE_START = 60, MAX_PANELS = 16384 };

/* Bounds on a panel's last two Legendre coefficients. Clear of every singularity the rule's own
   error is about the square of that. Beside a kink it is not much smaller than they are. On a very
   long path the rounding of t is noise, which is not squared and cannot be refined away. */
static const double SMOOTH_TOLERANCE = 1e-7, KINK_TOLERANCE = 1e-12, PANEL_TOLERANCE = 1e-10;

/* A panel is clear of a singularity whose distances from its ends sum to this many lengths. The
   rule's error is then below 1e-7 of those coefficients. */
static const double CLEARANCE = 1.25;
/* Past a singularity nearer than this share of the path, clear panels would be too many. */
static const double NEAREST_SINGULARITY = 2e-3;

typedef struct {
    vec origin, rate; /* the leaf's argument is origin + rate * t: xi, or the dot product */
    vec q2, size;     /* size is |directions|, which turns an error in I into one in A */
    vec slope[BLOCK], argument[BLOCK];
    vec sums[2]; /* one panel's means, for I and for J */
} leaf_state;

/* The next panel starts at t. `size_so_far` is the integral of the integrands' size up to there. */
typedef struct {
    vec t, length, tolerance, size_so_far;
} panel_state;

/* The singularities of a fractional power or a sigmoid are not known. */
static int has_known_singularities(const gp_term *term)
{
    for (const gp_node *node = term->nodes; node < term->nodes + term->n_nodes; node++)
        if ((node->operation == GP_POWER && node->value != floor(node->value)) ||
            (node->operation == GP_LEAF && term->leaves[node->left].kind == GP_SIGMOID))
            return 0;
    return 1;
}

/* Shortens the next panel so that it steps over no peak, and is clear of or ends at any kink. */
static void plan_panel(const gp_term *term, const leaf_state *leaves, panel_state *w)
{
    vec most = 1 - w->t, noise = splat(KINK_TOLERANCE);
    mask is_smooth = (mask)(splat(has_known_singularities(term)) > 0);
    for (int l = 0; l < term->n_leaves; l++) {
        const gp_leaf *leaf = term->leaves + l;
        if (!is_radial(leaf))
            continue;
        const vec origin = leaves[l].origin, rate = leaves[l].rate, xi = origin + rate * w->t;
        noise = vmax(noise, (vabs(origin) + rate) * (1e-15 / leaf->width));
        if (leaf->kind == GP_PERIODIC) {
            most = vmin(most, 8 * leaf->width / rate);
            continue;
        }
        const regularity like = radial_regularity(leaf->kind, leaf->shape);
        const vec past_no_peak = vmax(splat(8 * leaf->width), vmax(-0.75 * xi, 3 * xi));
        const vec q2 = leaves[l].q2 + 2 * like.alpha, least = NEAREST_SINGULARITY * rate;
        const vec beyond = vmax(splat(0), vmax(origin, -origin - rate));
        const mask is_clear = (mask)(q2 + beyond * beyond > least * least);
        const vec clear =
            (xi + CLEARANCE * vsqrt(q2 + xi * xi)) * (2 / (CLEARANCE * CLEARANCE - 1));
        const mask is_ahead = (mask)(xi < -1e-14 * rate) & (mask)(xi > (w->t - (1 - 1e-14)) * rate);
        const vec to_kink = like.nu ? choose(is_ahead, -xi, past_no_peak) : past_no_peak;
        most = vmin(most, vmin(past_no_peak, choose(is_clear, clear, to_kink)) / rate);
        is_smooth &= is_clear;
    }
    w->length = vmin(w->length, most);
    w->tolerance = choose(is_smooth & (mask)(noise < PANEL_TOLERANCE / 10), splat(SMOOTH_TOLERANCE),
                          vmin(splat(PANEL_TOLERANCE), noise));
}

/* The two null rules give the last Legendre coefficients of the integrand. */
INLINE void add_to_estimates(int node, const vec *proxies, const vec *sizes, vec *nulls, vec *size)
{
    EACH {
        *size += GAUSS_WEIGHTS[FINE_RULE_START + node + i] * sizes[i];
        nulls[0] += NULL_RULES[node + i] * proxies[i];
        nulls[1] += NULL_RULES[FINE_NODES + node + i] * proxies[i];
    }
}

/* Takes a panel's error and size as means over it. Returns its length, or 0 if it is rejected.
   A NaN counts as converged, and is reported as an overflow. */
INLINE vec finish_panel(vec error, vec size, panel_state *w)
{
    const vec allowed = w->tolerance * (w->size_so_far + w->length * size) + 1e-290;
    const mask rejected = (mask)(w->length * error > allowed);
    const vec taken = choose(rejected, splat(0), w->length);
    /* The error grows about as the 16th power of the length. Shifting the bits of a float right
       by 4 gives roughly its 16th root. */
    const vec headroom = allowed / (w->length * error + 1e-300);
    const vec growth = 0.85 * (vec)(((bits)headroom >> 4) + ((bits)splat(1) >> 4) * 15);
    w->size_so_far += taken * size;
    w->t = choose((mask)(taken >= 1 - w->t), splat(1), w->t + taken);
    w->length *= vmax(splat(0.25), vmin(growth, choose(rejected, splat(0.5), splat(9))));
    return taken;
}
