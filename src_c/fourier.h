/* Random Fourier features. A frequency's sine and cosine share a direction, so here I is the
   sine's mean slope, C is the cosine's, and nothing lies along e. */
#pragma once

#include "geometry.h"

/* Below this a phase's rounding error is under 1e-12. Above it, phases take two floats. */
static const double PLAIN_PHASE_LIMIT = 0x1p12;

/* The rounding error of sum = a + b (Knuth). */
INLINE double sum_error(double a, double b, double sum)
{
    double part = sum - a;
    return (a - (sum - part)) + (b - part);
}

/* The phases factor * v . (x - y) of one block, with their sines and cosines, however large. */
static void exact_waves(const chunk *c, int n_dims, int v, const double *x, const double *y,
                        double factor, vec *phase_out, vec *sin_out, vec *cos_out)
{
    for (int i = 0; i < BLOCK; i++)
        for (int lane = 0; lane < LANES; lane++) {
            double high = 0, low = 0;
            for (int k = 0; k < n_dims; k++) {
                double frequency = factor * c->z[k][v + i][lane], gap = x[k] - y[k];
                /* volatile stops the compiler from fusing this product into the sum. */
                volatile double product = frequency * gap;
                double sum = high + product;
                low += sum_error(high, product, sum) + fma(frequency, gap, -product) +
                       frequency * sum_error(x[k], -y[k], gap);
                high = sum;
            }
            double phase = high + low, rest = sum_error(high, low, phase);
            phase_out[i][lane] = phase;
            sin_out[i][lane] = sin(phase) * cos(rest) + cos(phase) * sin(rest);
            cos_out[i][lane] = cos(phase) * cos(rest) - sin(phase) * sin(rest);
        }
}

static void start_fourier(int n_dims, const double *start, const double *origin, chunk *c)
{
    for (int k = 0; k < n_dims; k++) {
        vec most = {0};
        for (int v = 0; v < c->n_vectors; v++)
            most = vmax(most, vabs(c->z[k][v]));
        c->extent[k] = largest(most);
    }
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec phase[BLOCK] = {0}, bound = {0};
        for (int k = 0; k < n_dims; k++)
            EACH bound = vmax(bound, vabs(phase[i] += c->z[k][v + i] * (start[k] - origin[k])));
        vec *sine = c->at_start[0] + v, *cosine = c->at_start[1] + v;
        if (any((mask)(bound > PLAIN_PHASE_LIMIT)))
            exact_waves(c, n_dims, v, start, origin, 1, phase, sine, cosine);
        else
            sincos_block(BLOCK, phase, sine, cosine);
    }
}

/* With d half the change of phase and theta the phase at the midpoint, the slopes are
   cos(theta) sin(d)/d and -sin(theta) sin(d)/d: no 0/0 when a frequency is across the path. */
INLINE void set_slopes(int width, chunk *c, int v, const vec *d, const vec *sin_d, const vec *cos_d)
{
    EACH_OF(width) {
        vec sin_start = c->at_start[0][v + i], cos_start = c->at_start[1][v + i];
        vec sinc = over_argument(sin_d[i], d[i]);
        c->I[v + i] = sinc * (cos_start * cos_d[i] - sin_start * sin_d[i]);
        c->C[v + i] = -sinc * (sin_start * cos_d[i] + cos_start * sin_d[i]);
    }
}

INLINE void fourier_block(int width, int v, int n_dims, const path *path, chunk *c)
{
    vec d[WIDE], sin_d[WIDE], cos_d[WIDE];
    project_block(width, c->z, path->e, n_dims, v, d);
    EACH_OF(width) d[i] *= path->h / 2;
    sincos_block(width, d, sin_d, cos_d);
    set_slopes(width, c, v, d, sin_d, cos_d);
}

static void integrate_fourier(int n_dims, const path *path, chunk *c)
{
    /* Features may have any units, so bound the phases feature by feature. */
    double bound = 0;
    for (int k = 0; k < n_dims; k++)
        bound += c->extent[k] * fabs(path->e[k]);
    c->directions = c->z;
    if (bound * path->h / 2 > PLAIN_PHASE_LIMIT) {
        for (int v = 0; v < c->n_vectors; v += BLOCK) {
            vec d[BLOCK], sin_d[BLOCK], cos_d[BLOCK];
            exact_waves(c, n_dims, v, path->end, path->start, 0.5, d, sin_d, cos_d);
            set_slopes(BLOCK, c, v, d, sin_d, cos_d);
        }
        return;
    }
    IN_WIDE_BLOCKS(c->n_used, fourier_block, n_dims, path, c);
}
