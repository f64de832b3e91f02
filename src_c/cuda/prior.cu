/* B at each point, for the module's KIND of leaf. Each kernel adds to U, (rows of the spread, J).
   B is the sum of (U + U') / 2 over the baselines. */
#include "paths.cuh"

#define ARGUMENTS                                                                          \
    double *paths, count P, count M, count K, const double *settings, count G, count is_full, \
        const count *first, const count *inputs, const double *values, double *U

#if KIND == POLYNOMIAL
/* A linear kernel's Hessian is constant, so C is summed over the baselines first. */
KERNEL linear_prior(ARGUMENTS)
{
    const Readout C = {first, inputs, values, M * P};
    EACH_X(p, P) EACH_Y(row, is_full ? G * G : G) {
        const ColumnPair pair(row, G, is_full);
        double sum = 0;
        for (count cell = first[pair.g], other = first[pair.f]; cell < first[pair.g + 1]; cell++) {
            while (other < first[pair.f + 1] && inputs[other] < inputs[cell])
                other++;
            if (other == first[pair.f + 1] || inputs[other] != inputs[cell])
                continue;
            double left = 0, right = 0;
            for (count j = p; j < M * P; j += P)
                left += C.at(cell, j), right += C.at(other, j);
            sum += left * right;
        }
        U[row * M * P + p] += Leaf(settings).variance * sum;
    }
}
#else
#include "panels.cuh"

INLINE double times_e(const Readout &C, count g, count j, const Path &path)
{
    double sum = 0;
    for (count cell = C.first[g]; cell < C.first[g + 1]; cell++)
        sum += C.at(cell, j) * path.e[C.inputs[cell]];
    return sum;
}

/* As integrated_gradients/prior.h: squares along and across the path, so nothing cancels. */
KERNEL one_path_prior(ARGUMENTS)
{
    const Leaf leaf(settings);
    const Readout C = {first, inputs, values, P};
    EACH_X(p, P) EACH_Y(row, is_full ? G * G : G) {
        const ColumnPair pair(row, G, is_full);
        const Path path(paths, K, P, p);
        const Slopes means = mean_slopes(0, 0, path.h, leaf.shape);
        const double T = 2 * means.odd / path.h, S = 2 * means.even - T;
        const double along_g = times_e(C, pair.g, p, path), along_f = times_e(C, pair.f, p, path);
        double across = 0;
        for (count k = 0, cell = first[pair.g], other = first[pair.f]; k < K; k++)
            across += (C.next(pair.g, k, p, cell) - along_g * path.e[k]) *
                      (C.next(pair.f, k, p, other) - along_f * path.e[k]);
        U[row * P + p] += leaf.variance * (S * across + T * along_g * along_f);
    }
}

INLINE double times_rho(const Readout &C, count g, count j, const Centre &centre)
{
    double sum = 0;
    for (count cell = C.first[g]; cell < C.first[g + 1]; cell++)
        sum += C.at(cell, j) * centre.direction(C.inputs[cell]);
    return sum;
}

INLINE double times_row(const Readout &C, count g, count j, count f, count i)
{
    double sum = 0;
    for (count cell = C.first[g], other = C.first[f]; cell < C.first[g + 1]; cell++) {
        while (other < C.first[f + 1] && C.inputs[other] < C.inputs[cell])
            other++;
        sum += C.at(cell, j) * C.next(f, C.inputs[cell], i, other);
    }
    return sum;
}

/* As integrated_gradients/background.h: path j's start is a centre beside each path i. */
KERNEL background_prior(ARGUMENTS)
{
    const Leaf leaf(settings);
    const count J = M * P;
    const Readout C = {first, inputs, values, J};
    EACH_X(j, J) for (count i = j % P; i < J; i += P) {
        const Path path(paths, K, J, i);
        const Centre centre(path, leaf.scale, Column{paths + j, J}, true);
        const CommonEnd m = means_along<CommonEnd>(centre.inward, centre.q2, path.h, leaf.shape);
        const double odd = centre.side * m.odd;
        for (count f = 0; f < G; f++) {
            const double other_rho = times_rho(C, f, i, centre), other_e = times_e(C, f, i, path);
            const double with_rho = m.w * other_rho + odd * other_e;
            const double with_e = odd * other_rho + m.second * other_e;
            for (count g = is_full ? 0 : f; g < (is_full ? G : f + 1); g++)
                U[(is_full ? g * G + f : g) * J + j] +=
                    2 * leaf.variance *
                    (m.g * times_row(C, g, j, f, i) - times_rho(C, g, j, centre) * with_rho -
                     times_e(C, g, j, path) * with_e);
        }
    }
}
#endif
