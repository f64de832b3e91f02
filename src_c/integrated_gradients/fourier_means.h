/* Means of random Fourier features from a shared start, with points in the vector lanes.

   With a hundred frequencies in the lanes, setting up each path and summing its lanes would take
   as long as the integrals. This layout needs neither. Fourier features read every input,
   unscaled, so steps and mean gradients are (n_inputs, GROUP). */
#pragma once

#include "fourier.h"
#include "readout.h"

typedef vec point_values[GROUP / LANES];

/* Each step takes BLOCK frequencies by this many vectors of points, which fills the registers. */
enum { POINT_VECTORS = 2, POINTS_AT_ONCE = POINT_VECTORS * LANES };
#define EACH_POINT_VECTOR _Pragma("GCC unroll 2") for (int j = 0; j < POINT_VECTORS; j++)

/* Each step, in the units that `sinc_sincos_block` takes. */
static void set_steps(int n_dims, const endpoints *first, int n_points, point_values *steps_out)
{
    for (int k = 0; k < n_dims; k++) {
        double *step = (double *)steps_out[k], start = first->start[k];
        for (int p = 0; p < n_points; p++)
            step[p] = (first->end[(size_t)p * n_dims + k] - start) * (0.5 * M_1_PI);
        for (int p = n_points; p < GROUP; p++)
            step[p] = 0;
    }
}

static int has_plain_phases(int n_dims, const point_values *steps, const chunk *c)
{
    mask plain = ~(mask){0};
    for (int v = 0; v < GROUP / LANES; v++) {
        vec bound = {0};
        for (int k = 0; k < n_dims; k++)
            bound += c->extent[k] * vabs(steps[k][v]);
        plain &= (mask)(bound <= PLAIN_PHASE_LIMIT * M_1_PI);
    }
    return !any(~plain);
}

/* By `set_slopes`, a frequency's weighted slopes sum to sinc beta (a cos beta + b sin beta).
   Here the chunk's I holds a, and its J holds b. */
static void set_amplitudes(const gp_model *model, int first_row, chunk *c)
{
    const vec *of_sine = (const vec *)(model->weights + first_row);
    const vec *of_cosine = of_sine + round_up(model->n_rows, GP_CHUNK) / LANES;
    for (int v = 0; v < c->n_vectors; v++) {
        c->I[v] = of_sine[v] * c->at_start[1][v] - of_cosine[v] * c->at_start[0][v];
        c->J[v] = -of_sine[v] * c->at_start[0][v] - of_cosine[v] * c->at_start[1][v];
    }
}

/* Adds a chunk's frequencies to the gradients of the points in vectors v and on. */
INLINE void add_slopes(int at_end, int n_dims, const chunk *c, int v, const point_values *steps,
                       point_values *gradients)
{
    const double(*frequencies)[GP_CHUNK] = (const double(*)[GP_CHUNK])c->z;
    const double *a = (const double *)c->I, *b = (const double *)c->J;
    for (int f = 0; f < c->n_used * LANES; f += BLOCK) {
        vec turns[POINT_VECTORS][BLOCK] = {0}, slopes[POINT_VECTORS][BLOCK];
        for (int k = 0; k < n_dims; k++)
            EACH_POINT_VECTOR EACH turns[j][i] += frequencies[k][f + i] * steps[k][v + j];
        EACH_POINT_VECTOR {
            vec sinc_beta[BLOCK], sin_beta[BLOCK], cos_beta[BLOCK];
            sinc_sincos_block(turns[j], sinc_beta, sin_beta, cos_beta);
            if (at_end)
                move_to_end(sinc_beta, sin_beta, cos_beta);
            EACH slopes[j][i] = sinc_beta[i] * (a[f + i] * cos_beta[i] + b[f + i] * sin_beta[i]);
        }
        for (int k = 0; k < n_dims; k++) {
            vec sums[POINT_VECTORS];
            EACH_POINT_VECTOR sums[j] = gradients[k][v + j];
            EACH EACH_POINT_VECTOR sums[j] += frequencies[k][f + i] * slopes[j][i];
            EACH_POINT_VECTOR gradients[k][v + j] = sums[j];
        }
    }
}

NOINLINE void add_frequencies(int at_end, int n_dims, const chunk *c, int v,
                              const point_values *steps, point_values *gradients)
{
    if (at_end)
        add_slopes(1, n_dims, c, v, steps, gradients);
    else
        add_slopes(0, n_dims, c, v, steps, gradients);
}

static void add_gradients_to_means(const gp_batch *batch, const gp_leaf *leaf,
                                   const endpoints *first, int n_points,
                                   const point_values *gradients, double *means_out)
{
    const size_t E = batch->n_encoded, G = batch->n_columns;
    for (int entry = 0; entry < batch->n_entries; entry++) {
        const double *gradient = (const double *)gradients[batch->inputs[entry]];
        const double *end = first->encoded_end + batch->encoded[entry];
        const double start = first->encoded_start[batch->encoded[entry]];
        const double gain = batch->gains[entry] * leaf->variance * first->share;
        double *mean = means_out + batch->columns[entry];
        for (int p = 0; p < n_points; p++)
            mean[p * G] += gain * (end[p * E] - start) * gradient[p];
    }
}
