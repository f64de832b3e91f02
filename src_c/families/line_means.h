/* The means along a line that integrated_gradients/common_end.h defines, for all of a family's
   terms at once, and with a line of its own in each lane.

   The integrands peak at xi = 0 and fall as powers. With xi = a sinh(v) and a^2 = 2 q^2 + 4 / (the
   finest rate), they are bounded within pi/4 of the real v axis. So the nodes that Gauss-Legendre
   needs grow only with the logarithm of a line's length. */
#pragma once

#include "../simd/real.h"

/* The logarithm of the quadrature's accuracy, and the largest rule of coefficients.h. */
enum { LOG_ACCURACY = BY_PRECISION(16, 32), MOST_NODES = 28 };
/* The lines that are sorted together, and the classes of length that they are sorted into. */
enum { LINES = 64, LINE_VECTORS = LINES / LANES, LENGTH_CLASSES = 16 };

typedef union {
    vec vectors[LINE_VECTORS];
    real of[LINES];
} by_line;

/* xi runs from `from` to `to`, which is h further on, at r^2 = q2 + xi^2. */
typedef struct {
    by_line from, to, h, q2;
} lines;

/* The places of the four means, which are those of g, w, xi w and xi^2 w. */
enum { OF_G, OF_W, OF_XI_W, OF_XI2_W, N_MEANS };

/* The places of what describes a line in v. With c = a cosh(v), RISING is (c + xi) / 2 and FALLING
   is (c - xi) / 2 at its middle. Each moves by a factor of exp(v). */
enum { Q2, RISING, FALLING, LENGTH, N_STRETCHED };

/* For a block of lines from vector v on. Nothing cancels, since (c + xi) (c - xi) = a^2. */
INLINE void stretch(const gp_family *family, const lines *given, int v, by_line *out)
{
    const real least_a2 = 4 / family->rates[family->n_scales - 1];
    strip growth;
    EACH {
        const vec from = given->from.vectors[v + i], h = given->h.vectors[v + i];
        const vec to = given->to.vectors[v + i], q2 = given->q2.vectors[v + i];
        const vec a2 = 2 * q2 + least_a2;
        const vec first_sum = quick_sqrt(a2 + from * from) + vabs(from);
        const vec last_sum = quick_sqrt(a2 + to * to) + vabs(to);
        const vec first = choose((mask)(from < 0), a2 * quick_inverse(first_sum), first_sum);
        const vec last = choose((mask)(to > 0), a2 * quick_inverse(last_sum), last_sum);
        growth[i] = 2 * h * quick_inverse(first + last);
        const vec rising = out[RISING].vectors[v + i] = first * quick_sqrt(1 + growth[i]) / 2;
        out[FALLING].vectors[v + i] = a2 * quick_inverse(4 * rising);
        out[Q2].vectors[v + i] = q2 + TINY;
    }
    log1p_block(growth, out[LENGTH].vectors + v);
}

/* Adds a block of nodes, at `places` from the middle, and their mirror images. */
INLINE void add_mirrored_nodes(const gp_family *family, const vec *line, const real *places,
                               const real *weights, vec *sums)
{
    vec xi[WIDE], c[WIDE], r2[WIDE], fall[WIDE] = {0}, psi[WIDE] = {0}, x[WIDE], growth[WIDE];
    EACH x[i] = line[LENGTH] * places[i];
    exp_block(x, growth);
    EACH growth[BLOCK + i] = quick_inverse(growth[i]);
    vec nearest = splat(INFINITY);
    EACH_OF(WIDE) {
        const vec rising = line[RISING] * growth[i], falling = line[FALLING] * growth[i ^ BLOCK];
        xi[i] = rising - falling, c[i] = (rising + falling) * weights[i % BLOCK];
        r2[i] = line[Q2] + xi[i] * xi[i];
        nearest = vmin(nearest, r2[i]);
    }
    for (int s = 0; s < family->n_scales; s++) {
        const real share = family->shares[s], rate = family->rates[s];
        vec k[WIDE], change[WIDE];
        if (!any((mask)(nearest * rate < 2 * LOG_ACCURACY + 12))) {
            EACH_OF(WIDE) fall[i] += share;
            continue;
        }
        EACH_OF(WIDE) x[i] = r2[i] * (rate / -2);
        exp_and_expm1_block(WIDE, x, k, change);
        EACH_OF(WIDE) fall[i] -= share * change[i], psi[i] += (share * rate) * k[i];
    }
    EACH_OF(WIDE) {
        const vec inverse = quick_inverse(r2[i]), g = fall[i] * inverse;
        const vec w = (2 * g - psi[i]) * (inverse * c[i]), xi_w = w * xi[i];
        sums[OF_G] += g * c[i], sums[OF_W] += w, sums[OF_XI_W] += xi_w;
        sums[OF_XI2_W] += xi_w * xi[i];
    }
}

/* The integrals over xi, divided by the length in v. */
NOINLINE void integrate_stretched(const gp_family *family, const vec *line, vec *integrals_out)
{
    /* n nodes on a length L err by exp(-2n asinh(pi / 2L)), and 1 / asinh(x) < 1/x + 0.24.
       A line that is longer than 100 has overflowed, and its point will be left out. */
    const double least = 0.12 * LOG_ACCURACY, length = largest(line[LENGTH]);
    const double for_length = (length < 100 ? length : 100) * (LOG_ACCURACY / M_PI);
    const int n_panels = 1 + for_length / (MOST_NODES - least);
    const int n_blocks = 1 + (least + for_length / n_panels) / BLOCK;
    const int first_node = BLOCK * n_blocks * (n_blocks - 1) / 2;
    const double width = 1.0 / n_panels;
    vec sums[N_MEANS] = {0};
    for (int left = n_panels * n_blocks, panel = 0, node = 0; left > 0; left -= 2) {
        real places[BLOCK], weights[BLOCK];
        EACH {
            places[i] = (panel + GAUSS_NODES[first_node + node + i]) * width - 0.5;
            /* A block in the middle is its own mirror image. */
            weights[i] = GAUSS_WEIGHTS[first_node + node + i] * (left == 1 ? width / 2 : width);
        }
        add_mirrored_nodes(family, line, places, weights, sums);
        node += BLOCK;
        if (node == BLOCK * n_blocks)
            node = 0, panel++;
    }
    EACH_OF(N_MEANS) integrals_out[i] = sums[i];
}

/* A vector takes the nodes that its longest line needs, so like lengths are put together. */
INLINE void order_by_length(const by_line *lengths, int count, unsigned char *order_out)
{
    int classes[LINES], starts[LENGTH_CLASSES + 1] = {0};
    for (int j = 0; j < count; j++) {
        const real scaled = 3 * lengths->of[j];
        classes[j] = scaled > 0 && scaled < LENGTH_CLASSES ? (int)scaled : LENGTH_CLASSES - 1;
        starts[classes[j] + 1]++;
    }
    for (int c = 1; c < LENGTH_CLASSES; c++)
        starts[c] += starts[c - 1];
    for (int j = 0; j < count; j++)
        order_out[starts[classes[j]]++] = j;
}

/* For the first n_vectors of the lines. */
static void means_along(const gp_family *family, const lines *given, int n_vectors,
                        by_line *means_out)
{
    by_line stretched[N_STRETCHED], sorted[N_STRETCHED], integrals[N_MEANS];
    unsigned char order[LINES];
    for (int v = 0; v < n_vectors; v += BLOCK)
        stretch(family, given, v, stretched);
    order_by_length(stretched + LENGTH, n_vectors * LANES, order);
    for (int j = 0; j < n_vectors * LANES; j++)
        EACH_OF(N_STRETCHED) sorted[i].of[j] = stretched[i].of[order[j]];
    for (int v = 0; v < n_vectors; v++) {
        vec line[N_STRETCHED], found[N_MEANS];
        EACH_OF(N_STRETCHED) line[i] = sorted[i].vectors[v];
        integrate_stretched(family, line, found);
        EACH_OF(N_MEANS) integrals[i].vectors[v] = found[i] * line[LENGTH];
    }
    for (int j = 0; j < n_vectors * LANES; j++)
        EACH_OF(N_MEANS) means_out[i].of[order[j]] = integrals[i].of[j];
    for (int v = 0; v < n_vectors; v++) {
        const vec inverse_h = quick_inverse(given->h.vectors[v]);
        EACH_OF(N_MEANS) means_out[i].vectors[v] *= inverse_h;
    }
}
