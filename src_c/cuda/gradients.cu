/* The mean gradient of each basis function along each path, for the module's KIND of leaf. */
#include "paths.cuh"

/* The rounding error of sum = a + b (Knuth). */
INLINE double sum_error(double a, double b, double sum)
{
    const double part = sum - a;
    return (a - (sum - part)) + (b - part);
}

struct Phase {
    double phase, sine, cosine;
};

/* At the phase factor * v . (x - y), summed in two floats. */
template <class X, class Y>
INLINE Phase compensated_phase(const double *v, count K, const X &x, const Y &y, double factor)
{
    double high = 0, low = 0;
    EACH_OF(k, K) {
        const double frequency = factor * v[k], gap = x[k] - y[k];
        /* volatile stops the compiler from fusing this product into the sum. */
        volatile double rounded = frequency * gap;
        const double product = rounded, sum = high + product;
        low += sum_error(high, product, sum) + fma(frequency, gap, -product) +
               frequency * sum_error(x[k], -y[k], gap);
        high = sum;
    }
    const double phase = high + low, rest = sum_error(high, low, phase);
    return Phase{phase, sin(phase) * cos(rest) + cos(phase) * sin(rest),
                cos(phase) * cos(rest) - sin(phase) * sin(rest)};
}

/* The gradient is along(k) I + e J in length scales or, for a frequency, along(k) I for its sine
   and along(k) J for its cosine. */
#if KIND == FOURIER
struct Gradient {
    const double *v;
    double I, J;
    INLINE double along(count k) const { return v[k]; }
    INLINE Gradient(const Path &path, const Leaf &, double *row, const double *origin) : v(row)
    {
        double start = 0, beta = 0, bound = 0, sine, cosine, sin_beta;
        EACH_OF(k, path.K) {
            const double first = v[k] * (path.start[k] - origin[k]), rest = v[k] * path.e[k];
            start += first, beta += rest, bound += fabs(first) + fabs(rest) * (path.h / 2);
        }
        beta *= path.h / 2;
        /* Below this a phase's rounding error is under 1e-12. */
        if (!(bound > 4096)) {
            sincos(start + beta, &sine, &cosine);
            sin_beta = sin(beta);
        } else {
            const Phase a = compensated_phase(v, path.K, path.start, origin, 1);
            const Phase b = compensated_phase(v, path.K, path.end, path.start, 0.5);
            sine = a.sine * b.cosine + a.cosine * b.sine;
            cosine = a.cosine * b.cosine - a.sine * b.sine;
            beta = b.phase, sin_beta = b.sine;
        }
        const double sinc = fabs(beta) < 1e-150 ? 1 : sin_beta / beta;
        I = sinc * cosine, J = -sinc * sine;
    }
};
#elif KIND == POLYNOMIAL
/* Of degree 1. */
struct Gradient {
    const double *centre, *scale;
    double I, J;
    INLINE double along(count k) const { return centre[k] * scale[k]; }
    INLINE Gradient(const Path &, const Leaf &leaf, double *row, const double *)
        : centre(row), scale(leaf.scale), I(1), J(0)
    {
    }
};
#else
#include "panels.cuh"

struct Gradient {
    Centre centre;
    double I, J;
    INLINE double along(count k) const { return centre.direction(k); }
    INLINE Gradient(const Path &path, const Leaf &leaf, double *row, const double *)
        : centre(path, leaf.scale, Column{row, 1}, path.needs_rho)
    {
        const Slopes means = mean_slopes(centre.inward, centre.q2, path.h, leaf.shape);
        /* A path that is too long has a length of NaN, which the panels would not pass on. */
        I = means.even + 0 * path.h, J = centre.side * means.odd - centre.along * I;
    }
};
#endif

/* The weighted sum of the gradients, (K, J), with a thread for each path. */
KERNEL sum_gradients(double *paths, count J, count K, const double *settings, double *rows, count N,
                     const double *origin, const double *weights, double *out)
{
    const Leaf leaf(settings);
    EACH_X(j, J) {
        const Path path(paths, K, J, j);
        Local sums(Column{out + j, J});
        double lengthwise = 0;
        EACH_OF(k, K) sums[k] = 0;
        for (count n = 0; n < N; n++) {
            const Gradient found(path, leaf, rows + n * K, origin);
            double weight = weights[n] * found.I;
            if (KIND == FOURIER)
                weight += weights[N + n] * found.J;
            else
                lengthwise += weights[n] * found.J;
            EACH_OF(k, K) sums[k] += weight * found.along(k);
        }
        EACH_OF(k, K) out[k * J + j] = leaf.variance * (sums[k] + path.e[k] * lengthwise);
    }
}

#if !WIDTH
/* Adds to A (basis functions, G, P), with a thread for each point and row. */
KERNEL add_basis(double *paths, count P, count M, count K, const double *settings, double *rows,
                 count N, const double *origin, count G, const count *first, const count *inputs,
                 const double *values, double *A)
{
    const Leaf leaf(settings);
    const Readout C = {first, inputs, values, M * P};
    EACH_X(p, P) EACH_Y(n, N) {
        for (count j = p; j < M * P; j += P) {
            const Path path(paths, K, M * P, j);
            const Gradient found(path, leaf, rows + n * K, origin);
            for (count g = 0; g < G; g++) {
                double across = 0, lengthwise = 0;
                for (count cell = first[g]; cell < first[g + 1]; cell++) {
                    across += C.at(cell, j) * found.along(inputs[cell]);
                    lengthwise += C.at(cell, j) * path.e[inputs[cell]];
                }
                if (KIND == FOURIER)
                    A[((N + n) * G + g) * P + p] += across * found.J, lengthwise = 0;
                A[(n * G + g) * P + p] += leaf.variance * (across * found.I + lengthwise * found.J);
            }
        }
    }
}
#endif
