/* B's diagonal for a family's Integrated Gradients, as in integrated_gradients/background.h, but
   with pairs of baselines in the lanes and all the terms at once.

   Along the line the integrands peak at xi = 0 and fall as powers. With xi = a sinh(v) and
   a^2 = 2 q^2 + 4 / (the finest rate), they are bounded within pi/4 of the real v axis, so the
   nodes that Gauss-Legendre needs grow only with the logarithm of a path's length. */
#pragma once

#include "baselines.h"

/* The logarithm of the quadrature's accuracy, and the largest rule of coefficients.h. */
enum { LOG_ACCURACY = BY_PRECISION(16, 32), MOST_NODES = 28 };

/* The means of g, w, xi w and xi^2 w. */
typedef struct {
    vec g, w, xi_w, xi2_w;
} line_means;

/* The line in v. With c = a cosh(v), `rising` is (c + xi) / 2 and `falling` is (c - xi) / 2, at
   the middle. Each moves by a factor of exp(v). */
typedef struct {
    vec q2, rising, falling, length;
} stretched_line;

/* For xi from `from` to from + h. Nothing cancels, since (c + xi) (c - xi) = a^2. */
INLINE stretched_line stretched(const gp_family *family, vec from, vec h, vec q2)
{
    const vec a2 = 2 * q2 + (real)(4 / family->rates[family->n_scales - 1]), to = from + h;
    const vec first_sum = vsqrt(a2 + from * from) + vabs(from);
    const vec last_sum = vsqrt(a2 + to * to) + vabs(to);
    const vec first = choose((mask)(from < 0), a2 * quick_inverse(first_sum), first_sum);
    const vec last = choose((mask)(to > 0), a2 * quick_inverse(last_sum), last_sum);
    strip growth = {2 * h * quick_inverse(first + last)}, length;
    log1p_block(growth, length);
    const vec rising = first * vsqrt(1 + growth[0]) / 2;
    return (stretched_line){q2 + TINY, rising, a2 * quick_inverse(4 * rising), length[0]};
}

/* Adds a block of nodes, where exp(v) is `growth` times the middle's. */
INLINE void add_line_nodes(const gp_family *family, const stretched_line *line, const vec *growth,
                           const vec *shrinkage, const double *weights, line_means *sums)
{
    strip xi, c, r2, fall = {0}, psi = {0}, exponent, k, change;
    EACH {
        const vec rising = line->rising * growth[i], falling = line->falling * shrinkage[i];
        xi[i] = rising - falling, c[i] = (rising + falling) * (real)weights[i];
        r2[i] = line->q2 + xi[i] * xi[i];
    }
    const vec nearest = vmin(vmin(r2[0], r2[1]), vmin(r2[2], r2[3]));
    for (int s = 0; s < family->n_scales; s++) {
        const real share = family->shares[s], rate = family->rates[s];
        if (!any((mask)(nearest * rate < 2 * LOG_ACCURACY + 12))) {
            EACH fall[i] += share;
            continue;
        }
        EACH exponent[i] = r2[i] * (rate / -2);
        exp_and_expm1_block(BLOCK, exponent, k, change);
        EACH fall[i] -= share * change[i], psi[i] += (share * rate) * k[i];
    }
    EACH {
        const vec inverse = quick_inverse(r2[i]), g = fall[i] * inverse;
        const vec w = (2 * g - psi[i]) * (inverse * c[i]), xi_w = w * xi[i];
        sums->g += g * c[i], sums->w += w, sums->xi_w += xi_w, sums->xi2_w += xi_w * xi[i];
    }
}

NOINLINE line_means means_along(const gp_family *family, vec from, vec h, vec q2)
{
    const stretched_line line = stretched(family, from, h, q2);
    /* n nodes on a length L err by exp(-2n asinh(pi / 2L)), and 1 / asinh(x) < 1/x + 0.24.
       A path that is longer still has overflowed, and its point will be left out. */
    const double least = 0.12 * LOG_ACCURACY, length = largest(line.length);
    const double for_length = (length < 100 ? length : 100) * (LOG_ACCURACY / M_PI);
    const int n_panels = 1 + for_length / (MOST_NODES - least);
    const int n_blocks = 1 + (least + for_length / n_panels) / BLOCK;
    const int first_node = BLOCK * n_blocks * (n_blocks - 1) / 2;
    const double width = 1.0 / n_panels;
    line_means sums = {0};
    /* The nodes are symmetric about the middle, and each exponential serves two of them. */
    for (int done = 0, panel = 0, node = 0; done < n_panels * n_blocks; done += 2) {
        const double *weights = GAUSS_WEIGHTS + first_node + node;
        strip v, growth, shrinkage;
        EACH v[i] = line.length * (real)((panel + GAUSS_NODES[first_node + node + i]) * width - 0.5);
        exp_block(v, growth);
        EACH shrinkage[i] = quick_inverse(growth[i]);
        add_line_nodes(family, &line, growth, shrinkage, weights, &sums);
        if (done + 1 < n_panels * n_blocks)
            add_line_nodes(family, &line, shrinkage, growth, weights, &sums);
        node += BLOCK;
        if (node == BLOCK * n_blocks)
            node = 0, panel++;
    }
    const vec factor = line.length * (real)width / h;
    return (line_means){sums.g * factor, sums.w * factor, sums.xi_w * factor, sums.xi2_w * factor};
}

/* One input of the two paths, and of the first one's perpendicular from the other. */
typedef struct {
    vec own, other, across;
} pair_steps;

static void add_pairs_of_paths(const gp_family *family, const pair_inputs *inputs, const double *x,
                               vec weights, double factor, pair_steps *steps, double *spread_out)
{
    const gp_leaf *leaf = &family->leaf;
    vec h2 = splat(TINY * TINY), along = {0}, q2 = {0};
    for (int k = 0; k < leaf->n_dims; k++) {
        const vec own = steps[k].own = gaps(inputs[k].own, x[leaf->dims[k]], leaf->scale[k]);
        const vec other = steps[k].other = gaps(inputs[k].other, x[leaf->dims[k]], leaf->scale[k]);
        h2 += other * other, along += own * other;
    }
    const vec h = vsqrt(h2), inverse_h = 1 / h, share_of_other = along / h2;
    for (int k = 0; k < leaf->n_dims; k++) {
        const vec across = steps[k].across = steps[k].own - share_of_other * steps[k].other;
        q2 += across * across;
    }
    const line_means m = means_along(family, -share_of_other * h, h, q2);
    for (int j = 0; j < family->n_players; j++) {
        vec both = {0}, own_across = {0}, other_across = {0}, other2 = {0};
        EACH_DIM_OF(k, family, j) {
            const pair_steps u = steps[k];
            both += u.own * u.other, other2 += u.other * u.other;
            own_across += u.own * u.across, other_across += u.other * u.across;
        }
        const vec own_along = both * inverse_h, other_along = other2 * inverse_h;
        const vec U = both * m.g - own_across * (m.w * other_across - m.xi_w * other_along) +
                      own_along * (m.xi_w * other_across - m.xi2_w * other_along);
        spread_out[family->columns[j]] += 2 * factor * total(weights * U);
    }
}

static void add_family_path_prior(const gp_model *model, const gp_batch *batch,
                                  const gp_family *family, const point_tile *points,
                                  pair_inputs *inputs, pair_steps *steps)
{
    const size_t n_pairs = (size_t)batch->n_baselines * batch->n_baselines;
    const double factor = family->leaf.variance * batch->scale * batch->scale;
    for (size_t first = 0; first < n_pairs && !gp_is_cancelled(batch); first += LANES) {
        const vec weights = start_pairs(model, batch, &family->leaf, first, n_pairs, inputs);
        for (size_t p = 0; p < (size_t)points->count; p++)
            add_pairs_of_paths(family, inputs, points->at + p * model->n_inputs, weights, factor,
                               steps, points->out.spreads[p]);
    }
}
