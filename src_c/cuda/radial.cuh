/* Integrals along a line for the module's KIND of radial kernel. The reasons for each limit are in
   integrated_gradients/radial.h and stretches.h, whose panels these are. */
#pragma once

#include "threads.cuh"

#define IS_MATERN (KIND == MATERN12 || KIND == MATERN32 || KIND == MATERN52)
#define MATERN_RATE \
    (KIND == MATERN52 ? 2.2360679774997897 : KIND == MATERN32 ? 1.7320508075688772 : 1)

/* Nodes and weights on [0, 1], in turn: the rule of 8, and then that of 16. */
TABLE double GAUSS[48] = {GAUSS_RULES};

INLINE double psi_at(double r2, double alpha)
{
    if (KIND == SQUARED_EXPONENTIAL)
        return exp(-0.5 * r2);
    if (KIND == RATIONAL_QUADRATIC)
        return exp(-(alpha + 1) * log1p(r2 * (0.5 / alpha)));
    const double x = MATERN_RATE * sqrt(r2);
    /* The floor keeps 1/r finite where it multiplies an exact zero. */
    if (KIND == MATERN12)
        return exp(-x) / fmax(x, 1e-150);
    return exp(-x) * (KIND == MATERN52 ? 5.0 / 3 * (1 + x) : 3);
}

/* 1 - k, without cancellation at small r. */
INLINE double fall_at(double r2, double alpha)
{
    if (!IS_MATERN)
        return -expm1(KIND == SQUARED_EXPONENTIAL ? -0.5 * r2 : -alpha * log1p(r2 * (0.5 / alpha)));
    const double x = MATERN_RATE * sqrt(r2), square = KIND == MATERN52 ? 1.0 / 3 : 0;
    if (x > 0.25)
        return 1 - (1 + x + square * x * x) * exp(-x);
    double tail = 1;
    UNROLL for (int j = 13; j > 3; j--)
        tail = 1 + tail * x * (1.0 / j);
    return exp(-x) * x * x * (0.5 - square + x * tail * (1.0 / 6));
}

/* Integrals of psi and xi psi. */
struct Slopes {
    static const bool falls_fast = true;
    double even = 0, odd = 0, last_psi = 0;
    INLINE void add(double xi, double r2, double alpha, double weight)
    {
        last_psi = psi_at(r2, alpha);
        even += weight * last_psi, odd += weight * last_psi * xi;
    }
    INLINE bool is_settled(double rest) const { return !(last_psi * rest > 1e-17 * odd); }
};

/* Integrals of g = (1 - k) / r^2, and of w, xi w and xi^2 w, with w = (2g - psi) / r^2. */
struct Fan {
    static const bool falls_fast = false;
    double g = 0, w = 0, odd = 0, second = 0;
    INLINE void add(double xi, double r2, double alpha, double weight)
    {
        r2 = fmax(r2, 1e-250);
        const double inverse = 1 / r2, own_g = fall_at(r2, alpha) * inverse;
        const double own_w = weight * (2 * own_g - psi_at(r2, alpha)) * inverse;
        g += weight * own_g, w += own_w, odd += own_w * xi, second += own_w * xi * xi;
    }
    INLINE bool is_settled(double) const { return false; }
};

template <class Sums>
INLINE void add_panel(int n_nodes, double from, double length, double q2, double alpha,
                      double share, Sums &sums)
{
    const double *rule = GAUSS + (n_nodes == 8 ? 0 : 16);
    for (int node = 0; node < n_nodes; node++) {
        const double xi = from + length * rule[2 * node];
        sums.add(xi, q2 + xi * xi, alpha, share * length * rule[2 * node + 1]);
    }
}

/* At an alpha of 1,000 the rational quadratic asks for the squared exponential's panels. */
INLINE double panel_alpha(double alpha) { return KIND == SQUARED_EXPONENTIAL ? 1e3 : alpha; }

INLINE double panel_length(double xi, double q2, double alpha, double whole)
{
    const double r2 = q2 + xi * xi;
    if (!IS_MATERN) {
        const double radius = sqrt(r2 + 2 * alpha), unit = radius / sqrt(2 * alpha + 2);
        return fmin(1.4 * radius, unit * fmin(3.0, 10 * unit / xi));
    }
    const double negligible = KIND == MATERN52 ? 1e-4 : KIND == MATERN32 ? 1e-8 : 1e-16;
    const double near = negligible * fmin(1.0, whole), most = 11 / MATERN_RATE;
    return q2 <= near * near ? most : fmin(most, (KIND == MATERN12 ? 1.4 : 2) * sqrt(r2));
}

/* xi from `from` >= 0 to from + length, in panels that grow away from the nearest point. */
template <class Sums>
INLINE void add_stretch(double from, double length, double q2, double alpha, double share,
                        Sums &sums)
{
    for (double done = 0; done < length;) {
        const double xi = from + done, r2 = q2 + xi * xi, left = length - done;
        double step = panel_length(xi, q2, panel_alpha(alpha), length);
        if (!Sums::falls_fast && r2 > 36 && psi_at(r2, alpha) * r2 < 1e-18)
            step = sqrt(r2);
        if (!(step > 0))
            return;
        add_panel(16, xi, fmin(step, left), q2, alpha, share, sums);
        done += step;
        if (step >= left || sums.is_settled((length - done) * share * (from + length)))
            return;
    }
}

/* The nodes that take the whole path as one panel, or 0. */
INLINE int nodes_for(double p, double q2, double h, double alpha)
{
    double decay = h * MATERN_RATE;
    if (!IS_MATERN) {
        q2 += 2 * alpha;
        const double beyond = fmin(0.0, p), curvature = (2 * alpha + 2) / (q2 + beyond * beyond);
        decay = h * (curvature * (h - p) + 3 * sqrt(curvature));
    }
    const double ellipse = (sqrt(q2 + p * p) + sqrt(q2 + (h - p) * (h - p))) / h;
    return ellipse >= 6.14 && decay <= 2.2 ? 8 : ellipse >= 1.89 && decay <= 11 ? 16 : 0;
}

/* Means over xi from -p to h - p. The stretch [-p, p] counts twice, but not in what is odd. */
template <class Sums> INLINE Sums means_along(double p, double q2, double h, double alpha)
{
    Sums sums;
    if (const int n_nodes = nodes_for(p, q2, h, panel_alpha(alpha))) {
        add_panel(n_nodes, -p, h, q2, alpha, 1 / h, sums);
        return sums;
    }
    const double inner = fmax(0.0, p);
    add_stretch(0.0, inner, q2, alpha, 2 / h, sums);
    sums.odd = 0;
    add_stretch(fabs(p), h - 2 * inner, q2, alpha, 1 / h, sums);
    return sums;
}

/* Beyond an end the two erf terms cancel, so use erfcx and the end values of the kernel. What
   still cancels is a factor of 1 / h, so a short path takes Gauss-Legendre. */
INLINE Slopes mean_slopes(double p, double q2, double h, double alpha)
{
    if (KIND != SQUARED_EXPONENTIAL)
        return means_along<Slopes>(p, q2, h, alpha);
    Slopes means;
    if (h < 0.03) {
        add_panel(8, -p, h, q2, alpha, 1 / h, means);
        return means;
    }
    const double root_half = 0.70710678118654752, k_near = exp(-0.5 * (q2 + p * p));
    const double exponent = h * (p - h / 2), near = k_near * erfcx(fabs(p) * root_half);
    const double far = k_near * exp(exponent) * erfcx((h - p) * root_half);
    means.even = 1.2533141373155003 / h * ((p > 0 ? 2 * exp(-0.5 * q2) - near : near) - far);
    means.odd = -k_near * expm1(exponent) / h;
    return means;
}
