/* The mean of a function f of r along a line, in closed form. With r^2 = q^2 + xi^2, and a
   polynomial in f's place, there is a polynomial P for which

       integral of f dxi = xi P + gamma(q^2) asinh(xi / q).

   For a polynomial in r that asks for r P + (r^2 - q^2) P' + gamma = r f, and for one in r^2,
   which needs no gamma, for P + 2 (r^2 - q^2) P' = f. Either is a short recurrence for P's
   coefficients. The polynomials are in t = r / centre - 1, or r^2 / centre - 1, on [-1, 1].

   The error is a few ULP of f(0) or, in r, of f(-q). So a Matern kernel loses a factor of e^q. */
#pragma once

#include "../simd/elementary.h"
#include "../simd/line_coefficients.h"

/* The recurrence holds seven vectors for each vector of centres, so it takes two at a time. */
enum { PAIR = 2 };

/* The line's ends, for a block of centres: a is the nearer, where xi = `from`. */
typedef struct {
    vec from[BLOCK], q2[BLOCK];
    vec a[BLOCK], b[BLOCK]; /* r, or r^2 */
    vec slope[BLOCK];       /* (b - a) / h, which does not cancel */
    vec inverse_r[BLOCK];   /* the mean of 1 / r */
} line_ends;

INLINE void set_line_ends(int is_even, double h, const vec *from, const vec *q2, line_ends *e)
{
    EACH {
        const vec to = from[i] + h;
        e->from[i] = from[i], e->q2[i] = q2[i], e->slope[i] = from[i] + to;
        e->a[i] = q2[i] + from[i] * from[i], e->b[i] = q2[i] + to * to;
    }
    if (is_even)
        return;
    EACH e->a[i] = vsqrt(e->a[i]), e->b[i] = quick_sqrt(e->b[i]);
    EACH e->slope[i] *= quick_inverse(e->a[i] + e->b[i]);
}

/* log((a + b + h) / (a + b - h)) / h. It cancels as q -> 0, but is only used times q^2. */
INLINE void set_inverse_r(double h, line_ends *e)
{
    vec x[BLOCK];
    EACH x[i] = 2 * h * quick_inverse(vmax(splat(1e-16 * h), e->a[i] + e->b[i] - h));
    log1p_block(x, x);
    EACH e->inverse_r[i] = x[i] * (1 / h);
}

/* The first of a function's polynomials that reaches the far ends of vectors j and j + 1. */
INLINE const line_series *series_for(const line_series *all, int count, const line_ends *e, int j)
{
    const vec farthest = vmax(e->b[j], e->b[j + 1]);
    const line_series *series = all;
    while (series < all + count - 1 && any((mask)(farthest > 2 * series->centre)))
        series++;
    return series;
}

/* P[a, b] is a divided difference in t: Horner's rule at b, followed by the same at a. */
INLINE void horner_step(vec term, vec ta, vec tb, vec *value, vec *difference)
{
    *difference = *difference * ta + *value;
    *value = *value * tb + term;
}

/* The means of f for vectors j and j + 1 of the block. */
INLINE void series_means(int is_even, const line_series *f, const line_ends *e, int j,
                         vec *means_out)
{
    const double scale = 1 / f->centre;
    vec ta[PAIR], tb[PAIR], w[PAIR], P[PAIR] = {0}, higher[PAIR] = {0};
    vec value[PAIR] = {0}, difference[PAIR] = {0}, gamma[PAIR] = {0};
    EACH_OF(PAIR) {
        ta[i] = e->a[j + i] * scale - 1, tb[i] = e->b[j + i] * scale - 1;
        w[i] = 1 - e->q2[j + i] * (is_even ? scale : scale * scale);
    }
    _Pragma("GCC unroll 2") for (int n = f->n_terms - 1; n >= 0; n--)
        EACH_OF(PAIR) {
            const vec next = is_even ? f->terms[n] - (w[i] * EVEN_RECURRENCE[n]) * P[i]
                                     : (f->terms[n] - (w[i] * RECURRENCE[n]) * higher[i]) -
                                           LINEAR_RECURRENCE[n] * P[i];
            higher[i] = P[i], P[i] = next;
            horner_step(next, ta[i], tb[i], value + i, difference + i);
        }
    for (int n = f->n_gamma - 1; !is_even && n >= 0; n--)
        EACH_OF(PAIR) gamma[i] = gamma[i] * e->q2[j + i] + f->gamma[n];
    EACH_OF(PAIR) {
        means_out[i] = value[i] + difference[i] * (e->from[j + i] * e->slope[j + i] * scale);
        if (!is_even)
            means_out[i] += gamma[i] * e->inverse_r[j + i];
    }
}

/* f(b), and (f(b) - f(a)) / h, for the same vectors. */
INLINE void series_ends(const line_series *f, const line_ends *e, int j, vec *value_out,
                        vec *change_out)
{
    const double scale = 1 / f->centre;
    vec ta[PAIR], tb[PAIR], value[PAIR] = {0}, difference[PAIR] = {0};
    EACH_OF(PAIR) ta[i] = e->a[j + i] * scale - 1, tb[i] = e->b[j + i] * scale - 1;
    _Pragma("GCC unroll 2") for (int n = f->n_terms - 1; n >= 0; n--)
        EACH_OF(PAIR) horner_step(splat(f->values[n]), ta[i], tb[i], value + i, difference + i);
    EACH_OF(PAIR) value_out[i] = value[i], change_out[i] = difference[i] * e->slope[j + i] * scale;
}
