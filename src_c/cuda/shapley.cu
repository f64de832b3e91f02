/* Shapley values of a squared exponential, by Owen's integral. docs/maths.md has the formulas.

   Player d has the inputs from first[d], and is reported in column places[d]. Starts are
   (inputs, M, S) and ends are (inputs, P), as in layout.cu. k is exp(-|scale * gap|^2). */
#include "threads.cuh"

#define GAME                                                                                    \
    const double *starts, const double *ends, count P, count M, count S, const double *shares,  \
        count D, const count *first, const count *inputs, const double *scale,                  \
        const count *places, double variance, const count *first_node, const double *nodes,     \
        const double *weights, const double *max_slope_sums, count G, double *scratch

/* A factor's relative slope, (p - q) over their mean, is at most this. */
#define MAX_SLOPE 2.0

/* As gpattr/_rules/shapley/quadrature.py: the first rule that is exact, or serves this sum of
   the factors' relative slopes. */
INLINE count rule_for(const count *first_node, const double *max_slope_sums, count D,
                      double slope_sum)
{
    count rule = 0;
    while (2 * (first_node[rule + 1] - first_node[rule]) < D && max_slope_sums[rule] < slope_sum)
        rule++;
    return rule;
}

/* Adds to A (N, G, P). Each of `n_slices` threads for a point takes every n_slices-th row. */
KERNEL add_shapley_basis(GAME, const double *centres, count N, count K, count n_slices, double *A)
{
    EACH_X(p, P) EACH_Y(slice, n_slices) {
        const count stride = n_slices * P;
        double *own = scratch + slice * P + p;
        /* (p - q) / max(p, q); the product of the factors before each; and the integrals. */
        Local change(Column{own, stride}), before(Column{own + D * stride, stride});
        Local sums(Column{own + 2 * D * stride, stride});
        for (count n = slice; n < N; n += n_slices)
            for (count m = 0; m < M; m++) {
                double least = 0, slope_sum = 0;
                EACH_OF(d, D) {
                    double at_point = 0, at_start = 0, rise = 0;
                    for (count entry = first[d]; entry < first[d + 1]; entry++) {
                        const count k = inputs[entry];
                        const double x = ends[k * P + p], b = starts[(k * M + m) * S + p % S];
                        const double to_x = (x - centres[n * K + k]) * scale[entry];
                        const double to_b = (b - centres[n * K + k]) * scale[entry];
                        at_point += to_x * to_x, at_start += to_b * to_b;
                        rise += (x - b) * scale[entry] * (to_x + to_b);
                    }
                    const double drop = -expm1(-fabs(rise));
                    change[d] = rise > 0 ? -drop : drop, sums[d] = 0;
                    least += fmin(at_point, at_start), slope_sum += 2 * drop / (2 - drop);
                }
                const count rule = rule_for(first_node, max_slope_sums, D, slope_sum);
                for (count node = first_node[rule]; node < first_node[rule + 1]; node++) {
                    const double t = 0.5 + nodes[node];
                    double product = weights[node], after = 1;
                    EACH_OF(d, D)
                        before[d] = product, product *= fmin(1.0, 1 - change[d]) + t * change[d];
                    EACH_OF(back, D) {
                        const count d = (WIDTH ? WIDTH : D) - 1 - back;
                        sums[d] += before[d] * after;
                        after *= fmin(1.0, 1 - change[d]) + t * change[d];
                    }
                }
                const double size = variance * shares[m] * exp(-least);
                EACH_OF(d, D) A[(n * G + places[d]) * P + p] += size * change[d] * sums[d];
            }
    }
}

/* Adds to U as prior.cu does. With u, v and w the drops of a player's factor from x to b, from x
   to b' and from b to b', that factor is F = 1 - (1 - s) t u - s (1 - t) v - (1 - s)(1 - t) w. */
KERNEL shapley_prior(GAME, count is_full, double *U)
{
    const count J = M * P;
    EACH_X(j, J) {
        const count p = j % P, m = j / P;
        Local u(Column{scratch + j, J}), v(Column{scratch + D * J + j, J});
        Local w(Column{scratch + 2 * D * J + j, J}), inverse(Column{scratch + 3 * D * J + j, J});
        Local sums(Column{scratch + 4 * D * J + j, J});
        EACH_OF(d, D) sums[d] = 0;
        for (count other = 0; other < M; other++) {
            /* A slope in t is one more factor in s. */
            double slope_sum = MAX_SLOPE;
            EACH_OF(d, D) {
                double squares[3] = {0, 0, 0};
                for (count entry = first[d]; entry < first[d + 1]; entry++) {
                    const count k = inputs[entry];
                    const double x = ends[k * P + p], b = starts[(k * M + m) * S + p % S];
                    const double c = starts[(k * M + other) * S + p % S];
                    const double gaps[3] = {x - b, x - c, b - c};
                    UNROLL for (int i = 0; i < 3; i++)
                        squares[i] += (gaps[i] * scale[entry]) * (gaps[i] * scale[entry]);
                }
                u[d] = -expm1(-squares[0]), v[d] = -expm1(-squares[1]), w[d] = -expm1(-squares[2]);
                const double most = fmax(u[d], fmax(v[d], w[d]));
                slope_sum += fmin(MAX_SLOPE, most / (1 - most));
            }
            const count rule = rule_for(first_node, max_slope_sums, D, slope_sum);
            for (count a = first_node[rule]; a < first_node[rule + 1]; a++)
                for (count b = first_node[rule]; b < first_node[rule + 1]; b++) {
                    const double s = 0.5 + nodes[a], t = 0.5 + nodes[b];
                    double product = variance * shares[m] * shares[other] * weights[a] * weights[b];
                    EACH_OF(d, D) {
                        /* At least s t, so it may be divided out again. */
                        const double F = s * (t + (1 - t) * (1 - v[d])) +
                                         (1 - s) * (t * (1 - u[d]) + (1 - t) * (1 - w[d]));
                        product *= F, inverse[d] = 1 / F;
                    }
                    EACH_OF(d, D) sums[d] += product * inverse[d] * (u[d] + (v[d] - w[d]));
                    if (is_full)
                        EACH_OF(d, D) EACH_OF(e, D) if (d != e)
                            U[(places[d] * G + places[e]) * J + j] +=
                                product * (inverse[d] * (t * u[d] + (1 - t) * (w[d] - v[d]))) *
                                (inverse[e] * (s * v[e] + (1 - s) * (w[e] - u[e])));
                }
        }
        EACH_OF(d, D) U[places[d] * (is_full ? G + 1 : 1) * J + j] += sums[d];
    }
}
