/* Owen's integral. With u = t - 1/2, player j's factor is m_j (1 + u v_j), where m is the mean of
   p and q, and v = (p - q)/m lies within ±2. So with T(u) the product of all factors,

       value_j = v_j ∫ T(u) / (1 + u v_j) du.

   No divisor can vanish inside the interval, however small p and q are. Prefix and suffix products
   would need no division, but storing them takes 1.7 times as long. */
#pragma once

#include "factors.h"

/* A pass takes up to this many pairs of nodes u and -u. */
enum { NODE_PAIRS = 4 };
/* The m are multiplied into T for this many players at a time. The product of all of them could
   underflow where T itself does not. */
enum { RUN_LENGTH = 256 };

/* Where a point's values go. For means alone each row is weighted at once, and all of a strip's
   vectors share one sum, which spares writing A. */
typedef struct {
    vec *values;
    const vec *row_weights; /* NULL for A */
} destination;

/* Sets each player's v, and each run's product of m. Players go two at a time, here and
   below, so that they share a division. An odd last one has a partner whose factor is 1. */
INLINE void set_relative_slopes(int n_players, const factor *point, const factor *baseline,
                                strip *restrict v_out, strip *restrict runs_out)
{
    for (int first = 0; first < n_players; first += RUN_LENGTH, runs_out++) {
        strip product;
        EACH product[i] = splat(1);
        for (int j = first; j < n_players && j < first + RUN_LENGTH; j += 2)
            EACH {
                vec m0 = point[j].half[i] + baseline[j].half[i];
                vec m1 = point[j + 1].half[i] + baseline[j + 1].half[i];
                vec both = m0 * m1, inverse = 1 / vmax(splat(1e-305), both);
                product[i] *= both;
                /* Where both factors are tiny, their changes cancel to rounding noise. */
                vec v0 = (point[j].change[i] - baseline[j].change[i]) * m1 * inverse;
                vec v1 = (point[j + 1].change[i] - baseline[j + 1].change[i]) * m0 * inverse;
                v_out[j][i] = vmax(splat(-MAX_SLOPE), vmin(splat(MAX_SLOPE), v0));
                v_out[j + 1][i] = vmax(splat(-MAX_SLOPE), vmin(splat(MAX_SLOPE), v1));
            }
        EACH(*runs_out)[i] = product[i];
    }
}

/* Vectors in a pass. More hide the latency of its sums, as far as the registers go. */
enum { PASS_VECTORS = LANES == 8 ? 2 : 1 };
#define EACH_IN_PASS _Pragma("GCC unroll 2") for (int a = 0; a < PASS_VECTORS; a++)

/* Adds the nodes ±u, and the one at 0 with `centre_weight`, for the strip's vectors from `at`. */
INLINE void add_pass(int n_pairs, const double *u, const double *weights, double centre_weight,
                     double weight, int n_players, const strip *restrict v, const strip *runs,
                     int at, destination out)
{
    vec above[PASS_VECTORS][NODE_PAIRS], below[PASS_VECTORS][NODE_PAIRS], centre[PASS_VECTORS];
    double u2[NODE_PAIRS];
    EACH_OF(n_pairs) u2[i] = u[i] * u[i];
    EACH_IN_PASS {
        const vec own = out.row_weights ? weight * out.row_weights[at + a] : splat(weight);
        centre[a] = own * centre_weight;
        EACH_OF(n_pairs) above[a][i] = below[a][i] = own * weights[i];
    }
    for (int first = 0; first < n_players; first += RUN_LENGTH, runs++) {
        EACH_IN_PASS {
            centre[a] *= (*runs)[at + a];
            EACH_OF(n_pairs) above[a][i] *= (*runs)[at + a], below[a][i] *= (*runs)[at + a];
        }
        for (int j = first; j < n_players && j < first + RUN_LENGTH; j += 2)
            EACH_IN_PASS {
                const vec one = v[j][at + a], other = v[j + 1][at + a];
                EACH_OF(n_pairs) {
                    vec even = 1 + u2[i] * (one * other);
                    above[a][i] *= even + u[i] * (one + other);
                    below[a][i] *= even - u[i] * (one + other);
                }
            }
    }
    /* A pair of nodes gives (even - v odd) / (1 - u² v²), and the pairs add as fractions. */
    vec even_part[PASS_VECTORS][NODE_PAIRS], odd_part[PASS_VECTORS][NODE_PAIRS];
    EACH_IN_PASS EACH_OF(n_pairs) {
        even_part[a][i] = above[a][i] + below[a][i];
        odd_part[a][i] = u[i] * (above[a][i] - below[a][i]);
    }
    for (int j = 0; j < n_players; j += 2) {
        vec found[2][PASS_VECTORS];
        EACH_IN_PASS {
            vec top[2] = {0}, bottom[2] = {splat(1), splat(1)};
            _Pragma("GCC unroll 2") for (int k = 0; k < 2; k++) {
                const vec own = v[j + k][at + a], square = own * own;
                EACH_OF(n_pairs) {
                    const vec divisor = 1 - u2[i] * square;
                    const vec dividend = even_part[a][i] - own * odd_part[a][i];
                    top[k] = i ? top[k] * divisor + dividend * bottom[k] : dividend;
                    bottom[k] = i ? bottom[k] * divisor : divisor;
                }
            }
            const vec inverse = 1 / (bottom[0] * bottom[1]);
            EACH_OF(2) found[i][a] = v[j + i][at + a] * (centre[a] + top[i] * bottom[!i] * inverse);
        }
        EACH_OF(2) {
            if (out.row_weights)
                out.values[j + i] +=
                    PASS_VECTORS == 2 ? found[i][0] + found[i][PASS_VECTORS - 1] : found[i][0];
            else
                EACH_IN_PASS out.values[(j + i) * BLOCK + at + a] += found[i][a];
        }
    }
}

/* `work` has room for twice the players, rounded up to even. */
static void add_values(int n_players, const factor *point, const factor *baseline, quadrature rule,
                       double weight, strip *work, destination out)
{
    strip *v = work, *runs = work + round_up(n_players, 2);
    set_relative_slopes(n_players, point, baseline, v, runs);
    int left = rule.count / 2;
    double centre_weight = rule.count % 2 * rule.weights[left];
    do {
        const double *u = rule.nodes + rule.count - left, *w = rule.weights + rule.count - left;
#define PASS(n_pairs)                                \
    for (int at = 0; at < BLOCK; at += PASS_VECTORS) \
        add_pass(n_pairs, u, w, centre_weight, weight, n_players, v, runs, at, out)
        switch (left) {
        case 0: PASS(0); break;
        case 1: PASS(1); break;
        case 2: PASS(2); break;
        case 3: PASS(3); break;
        default: PASS(NODE_PAIRS);
        }
#undef PASS
        left -= NODE_PAIRS;
        centre_weight = 0;
    } while (left > 0);
}

/* With T the whole product and r_j = d_j / (m_j + u d_j), a pair's index is the integral of
   T r_i r_j. Inside the interval a factor is 0 only if both its ends are, and then so is T. */
static void add_interactions(const gp_game *game, const factor *point, const factor *baseline,
                             quadrature rule, double weight, strip *restrict ratios,
                             strip *restrict columns_out)
{
    for (int node = 0; node < rule.count; node++) {
        strip T, sum = {0};
        EACH T[i] = splat(weight * rule.weights[node] / 2);
        for (int j = 0; j < game->n_players; j++)
            EACH {
                vec d = point[j].change[i] - baseline[j].change[i];
                vec f = point[j].half[i] + baseline[j].half[i] + rule.nodes[node] * d;
                /* Two changes that nearly cancel can leave a factor that is all rounding. */
                f = vmax(vmax(1e-12 * vabs(d), splat(1e-300)), f);
                T[i] *= f;
                sum[i] += ratios[j][i] = d / f;
            }
        for (int c = 0; c < game->n_columns; c++) {
            const vec *first = ratios[game->columns[c].first];
            const vec *second = ratios[game->columns[c].second];
            if (first == second)
                EACH columns_out[c][i] += T[i] * first[i] * (2 - (sum[i] - first[i]));
            else
                EACH columns_out[c][i] += T[i] * first[i] * second[i];
        }
    }
}
