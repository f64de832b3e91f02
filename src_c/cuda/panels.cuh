/* Integrals along a line for the module's KIND of radial kernel. The panels are those of
   integrated_gradients/panels.h and line_integrals.h, which give the reason for each limit. */
#pragma once

#include "radial.cuh"

/* Nodes and weights on [0, 1], in turn: the rule of 8, and then that of 16. */
TABLE double GAUSS[48] = {GAUSS_RULES};

/* Integrals of psi and xi psi. */
struct Slopes {
    static const bool stops_early = true;
    double even = 0, odd = 0, last_psi = 0;
    INLINE void add(double xi, double r2, double shape, double weight)
    {
        last_psi = psi_at(r2, shape);
        even += weight * last_psi, odd += weight * last_psi * xi;
    }
    INLINE bool is_rest_negligible(double rest) const { return !(last_psi * rest > 1e-17 * odd); }
};

/* Integrals of g = (1 - k) / r^2, and of w, xi w and xi^2 w, with w = (2g - psi) / r^2. */
struct CommonEnd {
    static const bool stops_early = false;
    double g = 0, w = 0, odd = 0, second = 0;
    INLINE void add(double xi, double r2, double shape, double weight)
    {
        r2 = fmax(r2, 1e-250);
        const double inverse = 1 / r2, own_g = drop_at(r2, shape) * inverse;
        const double own_w = weight * (2 * own_g - psi_at(r2, shape)) * inverse;
        g += weight * own_g, w += own_w, odd += own_w * xi, second += own_w * xi * xi;
    }
    INLINE bool is_rest_negligible(double) const { return false; }
};

template <class Sums>
INLINE void add_panel(int n_nodes, double from, double length, double q2, double shape,
                      double share, Sums &sums)
{
    const double *rule = GAUSS + (n_nodes == 8 ? 0 : 16);
    for (int node = 0; node < n_nodes; node++) {
        const double xi = from + length * rule[2 * node];
        sums.add(xi, q2 + xi * xi, shape, share * length * rule[2 * node + 1]);
    }
}

INLINE double panel_length(double xi, double q2, double alpha, double whole)
{
    const double r2 = q2 + xi * xi;
    if (NU == 0) {
        const double radius = sqrt(r2 + 2 * alpha), unit = radius / sqrt(2 * alpha + 2);
        return fmin(1.4 * radius, unit * fmin(3.0, 10 * unit / xi));
    }
    const double negligible = NU >= 2.5 ? 1e-4 : NU >= 1.5 ? 1e-8 : 1e-16;
    const double near = negligible * fmin(1.0, whole), most = 11 / sqrt(2.0 * NU);
    return q2 <= near * near ? most : fmin(most, (NU >= 1.5 ? 2 : 1.4) * sqrt(r2));
}

/* xi from `from` >= 0 to from + length, in panels that grow away from the nearest point. */
template <class Sums>
INLINE void add_interval(double from, double length, double q2, double shape, double share,
                         Sums &sums)
{
    for (double done = 0; done < length;) {
        const double xi = from + done, r2 = q2 + xi * xi, left = length - done;
        double step = panel_length(xi, q2, panel_alpha(shape), length);
        if (!Sums::stops_early && r2 > 36 && psi_at(r2, shape) * r2 < 1e-18)
            step = sqrt(r2);
        if (!(step > 0))
            return;
        add_panel(16, xi, fmin(step, left), q2, shape, share, sums);
        done += step;
        if (step >= left || sums.is_rest_negligible((length - done) * share * (from + length)))
            return;
    }
}

/* The nodes that take the whole path as one panel, or 0. */
INLINE int nodes_for(double p, double q2, double h, double alpha)
{
    double decay = h * sqrt(2.0 * NU);
    if (NU == 0) {
        q2 += 2 * alpha;
        const double beyond = fmin(0.0, p), curvature = (2 * alpha + 2) / (q2 + beyond * beyond);
        decay = h * (curvature * (h - p) + 3 * sqrt(curvature));
    }
    const double ellipse = (sqrt(q2 + p * p) + sqrt(q2 + (h - p) * (h - p))) / h;
    return ellipse >= 6.14 && decay <= 2.2 ? 8 : ellipse >= 1.89 && decay <= 11 ? 16 : 0;
}

/* Means over xi from -p to h - p. The part [-p, p] counts twice, but not in what is odd. */
template <class Sums> INLINE Sums means_along(double p, double q2, double h, double shape)
{
    Sums sums;
    if (const int n_nodes = nodes_for(p, q2, h, panel_alpha(shape))) {
        add_panel(n_nodes, -p, h, q2, shape, 1 / h, sums);
        return sums;
    }
    const double inner = fmax(0.0, p);
    add_interval(0.0, inner, q2, shape, 2 / h, sums);
    sums.odd = 0;
    add_interval(fabs(p), h - 2 * inner, q2, shape, 1 / h, sums);
    return sums;
}

/* Beyond an end the two erf terms cancel, so use erfcx and the end values of the kernel. What
   still cancels is a factor of 1 / h, so a short path takes Gauss-Legendre. */
INLINE Slopes mean_slopes(double p, double q2, double h, double shape)
{
    if (KIND != SQUARED_EXPONENTIAL)
        return means_along<Slopes>(p, q2, h, shape);
    Slopes means;
    if (h < 0.03) {
        add_panel(8, -p, h, q2, shape, 1 / h, means);
        return means;
    }
    const double root_half = 0.70710678118654752, k_near = exp(-0.5 * (q2 + p * p));
    const double exponent = h * (p - h / 2), near = k_near * erfcx(fabs(p) * root_half);
    const double far = k_near * exp(exponent) * erfcx((h - p) * root_half);
    means.even = 1.2533141373155003 / h * ((p > 0 ? 2 * exp(-0.5 * q2) - near : near) - far);
    means.odd = -k_near * expm1(exponent) / h;
    return means;
}
