/* Owen's integral. With u = t - 1/2, player j's factor is m_j + u d_j: its middle and its slope. */
#pragma once

#include "factors.h"

/* A pass takes this many pairs of nodes u and -u, and perhaps the node at 0. */
enum { NODE_PAIRS = LANES == 8 ? 4 : 2, PASS_NODES = 2 * NODE_PAIRS + 1 };

/* Two players at a time make one quadratic factor, which spares a third of the products. */
typedef struct {
    vec before[PASS_NODES], own[PASS_NODES];
    vec m[2], d[2];
} couple;

/* Adds d_j Π_{l≠j} (m_l + u d_l), weighted, for vector v of the strip. Prefixes go up and suffixes
   come down, so nothing is divided. An odd last player is coupled with a factor of 1. */
INLINE void add_pass(int n_pairs, int has_centre, const double *u, const double *weights,
                     double centre_weight, double weight, int n_players, const factor *point,
                     const factor *baseline, int v, couple *restrict couples,
                     strip *restrict values_out)
{
    const int n_couples = (n_players + 1) / 2, centre = 2 * n_pairs;
    vec product[PASS_NODES];
    EACH_OF(n_pairs) product[2 * i] = product[2 * i + 1] = splat(weight * weights[i]);
    product[centre] = splat(weight * centre_weight);
    for (int c = 0; c < n_couples; c++) {
        couple *out = couples + c;
        vec m[2], d[2];
        EACH_OF(2) {
            out->m[i] = m[i] = point[2 * c + i].half[v] + baseline[2 * c + i].half[v];
            out->d[i] = d[i] = point[2 * c + i].change[v] - baseline[2 * c + i].change[v];
        }
        const vec level = m[0] * m[1], tilt = m[0] * d[1] + d[0] * m[1], bend = d[0] * d[1];
        EACH_OF(n_pairs) {
            vec even = level + u[i] * u[i] * bend;
            out->before[2 * i] = product[2 * i];
            out->before[2 * i + 1] = product[2 * i + 1];
            product[2 * i] *= out->own[2 * i] = even + u[i] * tilt;
            product[2 * i + 1] *= out->own[2 * i + 1] = even - u[i] * tilt;
        }
        if (has_centre) {
            out->before[centre] = product[centre];
            product[centre] *= out->own[centre] = level;
        }
    }
    EACH_OF(centre) product[i] = splat(1);
    product[centre] = splat(1);
    for (int c = n_couples - 1; c >= 0; c--) {
        const couple *in = couples + c;
        /* The integrals of the other couples' product, and of u times it. */
        vec level = {0}, tilt = {0};
        if (has_centre) {
            level = in->before[centre] * product[centre];
            product[centre] *= in->own[centre];
        }
        EACH_OF(n_pairs) {
            vec above = in->before[2 * i] * product[2 * i];
            vec below = in->before[2 * i + 1] * product[2 * i + 1];
            level += above + below;
            tilt += u[i] * (above - below);
            product[2 * i] *= in->own[2 * i];
            product[2 * i + 1] *= in->own[2 * i + 1];
        }
        EACH_OF(2) values_out[2 * c + i][v] += in->d[i] * (in->m[!i] * level + in->d[!i] * tilt);
    }
}

static void add_values(int n_players, const factor *point, const factor *baseline, quadrature rule,
                       double weight, couple *couples, strip *values_out)
{
    int left = rule.count / 2, has_centre = rule.count % 2;
    const double centre_weight = rule.weights[rule.count / 2];
    do {
        const double *u = rule.nodes + rule.count - left, *w = rule.weights + rule.count - left;
#define PASS(n_pairs)                                                                           \
    for (int v = 0; v < BLOCK; v++)                                                             \
        add_pass(n_pairs, has_centre, u, w, centre_weight, weight, n_players, point, baseline, v, \
                 couples, values_out)
        if (left >= NODE_PAIRS)
            PASS(NODE_PAIRS);
        else if (NODE_PAIRS > 3 && left == 3)
            PASS(NODE_PAIRS - 1);
        else if (NODE_PAIRS > 2 && left == 2)
            PASS(2);
        else if (left == 1)
            PASS(1);
        else
            PASS(0);
#undef PASS
        left -= NODE_PAIRS;
        has_centre = 0;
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
