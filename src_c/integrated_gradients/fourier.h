/* Random Fourier features. A frequency's sine and cosine share a direction, so here I is the
   sine's mean slope, J is the cosine's, and nothing lies along e. */
#pragma once

#include "geometry.h"

/* Below this a phase's rounding error is under 1e-12. Above it, phases are summed in two floats. */
static const double PLAIN_PHASE_LIMIT = 0x1p12;

/* The rounding error of sum = a + b (Knuth). */
INLINE double sum_error(double a, double b, double sum)
{
    double part = sum - a;
    return (a - (sum - part)) + (b - part);
}

/* The phases factor * v . (x - y) of one block, with their sines and cosines, however large. */
static void compensated_sincos(const row_values *z, int n_dims, int v, const double *x,
                               const double *y, double factor, vec *phase_out, vec *sin_out,
                               vec *cos_out)
{
    for (int i = 0; i < BLOCK; i++)
        for (int lane = 0; lane < LANES; lane++) {
            double high = 0, low = 0;
            for (int k = 0; k < n_dims; k++) {
                double frequency = factor * z[k][v + i][lane], gap = x[k] - y[k];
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

/* The sines, then the cosines, of the phases at x. */
static void fourier_values(int n_dims, const double *x, const double *origin, const row_values *z,
                           int n_vectors, row_values *values_out)
{
    for (int v = 0; v < n_vectors; v += BLOCK) {
        vec phase[BLOCK] = {0}, bound = {0};
        for (int k = 0; k < n_dims; k++)
            EACH bound = vmax(bound, vabs(phase[i] += z[k][v + i] * (x[k] - origin[k])));
        vec *sine = values_out[0] + v, *cosine = values_out[1] + v;
        if (any((mask)(bound > PLAIN_PHASE_LIMIT)))
            compensated_sincos(z, n_dims, v, x, origin, 1, phase, sine, cosine);
        else
            sincos_block(phase, sine, cosine);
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
    fourier_values(n_dims, start, origin, c->z, c->n_vectors, c->at_start);
}

/* With beta half the change of phase and theta the phase at the midpoint, the slopes are
   cos(theta) sin(beta)/beta and -sin(theta) sin(beta)/beta: no 0/0 at beta = 0. */
INLINE void set_slopes(chunk *c, int v, vec sinc_beta, vec sin_beta, vec cos_beta)
{
    vec sin_start = c->at_start[0][v], cos_start = c->at_start[1][v];
    c->I[v] = sinc_beta * (cos_start * cos_beta - sin_start * sin_beta);
    c->J[v] = -sinc_beta * (sin_start * cos_beta + cos_start * sin_beta);
}

/* At the path's end there is no averaging, and the phase has moved by 2 beta. */
INLINE void move_to_end(vec *sinc, vec *sine, vec *cosine)
{
    EACH {
        vec twice = 2 * sine[i];
        sinc[i] = splat(1);
        vec doubled = 1 - twice * sine[i];
        sine[i] = twice * cosine[i], cosine[i] = doubled;
    }
}

static void integrate_fourier(int n_dims, const path *path, int at_end, chunk *c)
{
    /* Features may have any units, so bound the phases feature by feature. */
    double bound = 0;
    for (int k = 0; k < n_dims; k++)
        bound += c->extent[k] * fabs(path->e[k]);
    c->directions = c->z;
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec beta[BLOCK], sinc_beta[BLOCK], sin_beta[BLOCK], cos_beta[BLOCK];
        if (bound * path->h / 2 > PLAIN_PHASE_LIMIT) {
            compensated_sincos(c->z, n_dims, v, path->end, path->start, 0.5, beta, sin_beta,
                               cos_beta);
            EACH sinc_beta[i] = over_argument(sin_beta[i], beta[i]);
        } else {
            project_block(BLOCK, c->z, path->e, n_dims, v, beta);
            EACH beta[i] *= path->h * (0.5 * M_1_PI);
            sinc_sincos_block(beta, sinc_beta, sin_beta, cos_beta);
        }
        if (at_end)
            move_to_end(sinc_beta, sin_beta, cos_beta);
        EACH set_slopes(c, v + i, sinc_beta[i], sin_beta[i], cos_beta[i]);
    }
}
