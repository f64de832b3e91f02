/* Four integrals at once along a line, for the priors between two paths. Each lane has an interval
   of its own: xi from `from` to from + length, at r^2 = q2 + xi^2. */
#pragma once

#include "panels.h"

enum { N_MOMENTS = 4 };

typedef struct {
    int kind;
    double shape;
    drop_origin origin;
    vec offset2; /* for an edge: y^2 = offset2 + xi^2, and r^2 = origin.r2 + y^2 */
} line_kernel;

/* Drops are measured from the squared distance r2. */
INLINE line_kernel line_kernel_of(int kind, double shape, double r2)
{
    return (line_kernel){kind, shape, drop_origin_at(kind, shape, r2)};
}

/* Writes the four integrands at a block of places. */
typedef void integrands(const line_kernel *, const vec *xi, const vec *r2,
                        vec out[N_MOMENTS][BLOCK]);

INLINE void add_panel(integrands *f, const line_kernel *kernel, int rule, vec from, vec length,
                      vec q2, vec *moments_out)
{
    for (int node = first_node(rule); node < first_node(rule + 1); node += BLOCK) {
        vec xi[BLOCK], r2[BLOCK], values[N_MOMENTS][BLOCK];
        EACH xi[i] = from + length * GAUSS_NODES[node + i];
        EACH r2[i] = vmax(splat(1e-250), q2 + xi[i] * xi[i]);
        f(kernel, xi, r2, values);
        for (int j = 0; j < N_MOMENTS; j++)
            EACH moments_out[j] += (length * GAUSS_WEIGHTS[node + i]) * values[j][i];
    }
}

/* For from >= 0. Some integrands fall only as 1/r^2, so the panels go on to the end. */
INLINE void integrate_interval(integrands *f, const line_kernel *kernel, vec from, vec length,
                               vec q2, vec *moments_out)
{
    const regularity like = radial_regularity(kernel->kind, kernel->shape);
    vec done = {0};
    EACH_OF(N_MOMENTS) moments_out[i] = splat(0);
    for (mask active = (mask)(length > 0); any(active);) {
        vec at = from + done, r2[BLOCK] = {q2 + at * at}, k[BLOCK], psi[BLOCK];
        vec step = panel_length(like, at, q2, length);
        /* Where the kernel has vanished only powers of r are left, and panels may double. */
        if (any((mask)(r2[0] > 36))) {
            radial_values(kernel->kind, kernel->shape, r2, k, psi);
            step = choose((mask)(psi[0] * r2[0] < 1e-18) & (mask)(r2[0] > 36), vsqrt(r2[0]), step);
        }
        active &= (mask)(step > 0);
        const mask last = (mask)(step >= length - done);
        step = choose(active, vmin(step, length - done), splat(0));
        add_panel(f, kernel, PANEL_RULE, at, step, q2, moments_out);
        done += step;
        active &= ~last;
    }
}

typedef void interval_routine(const line_kernel *, vec from, vec length, vec q2, vec *moments_out);

/* For two paths with a common end: g = (1 - k) / r^2, then (2g - psi) xi^j / r^2 for j < 3.
   The kernel's origin is at r = 0. */
INLINE void common_end_integrands(const line_kernel *kernel, const vec *xi, const vec *r2,
                                  vec out[N_MOMENTS][BLOCK])
{
    vec k[BLOCK], psi[BLOCK], highest = {0};
    drops from_peak;
    radial_values(kernel->kind, kernel->shape, r2, k, psi);
    EACH highest = vmax(highest, k[i]), from_peak.k_drop[i] = 1 - k[i];
    /* The subtraction loses a digit only near the peak. */
    if (any((mask)(highest > 0.9)))
        radial_drops(kernel->kind, kernel->shape, &kernel->origin, r2, &from_peak);
    EACH {
        const vec inverse = quick_inverse(r2[i]);
        out[0][i] = from_peak.k_drop[i] * inverse;
        out[1][i] = (2 * out[0][i] - psi[i]) * inverse;
        out[2][i] = out[1][i] * xi[i];
        out[3][i] = out[2][i] * xi[i];
    }
}

static void integrate_common_end(const line_kernel *kernel, vec from, vec length, vec q2,
                                 vec *moments_out)
{
    integrate_interval(common_end_integrands, kernel, from, length, q2, moments_out);
}

/* For an edge of two_paths.h: psi and xi psi, then the drops of k and of psi, each over y^2. */
INLINE void edge_integrands(const line_kernel *kernel, const vec *xi, const vec *r2,
                            vec out[N_MOMENTS][BLOCK])
{
    vec y2[BLOCK];
    drops at;
    EACH y2[i] = vmax(splat(1e-250), kernel->offset2 + xi[i] * xi[i]);
    radial_drops(kernel->kind, kernel->shape, &kernel->origin, y2, &at);
    EACH {
        const vec inverse = 1 / y2[i];
        out[0][i] = at.psi[i], out[1][i] = at.psi[i] * xi[i];
        out[2][i] = at.k_drop[i] * inverse, out[3][i] = at.psi_drop[i] * inverse;
    }
}

static void integrate_edge(const line_kernel *kernel, vec from, vec length, vec q2,
                           vec *moments_out)
{
    integrate_interval(edge_integrands, kernel, from, length, q2, moments_out);
}

/* For the Hessian itself: psi, then chi xi^j for j < 3. */
INLINE void hessian_integrands(const line_kernel *kernel, const vec *xi, const vec *r2,
                               vec out[N_MOMENTS][BLOCK])
{
    vec k[BLOCK];
    radial_values(kernel->kind, kernel->shape, r2, k, out[0]);
    EACH {
        out[1][i] = radial_chi(kernel->kind, kernel->shape, r2[i], out[0][i]);
        out[2][i] = out[1][i] * xi[i];
        out[3][i] = out[2][i] * xi[i];
    }
}

static void integrate_hessian(const line_kernel *kernel, vec from, vec length, vec q2,
                              vec *moments_out)
{
    integrate_interval(hessian_integrands, kernel, from, length, q2, moments_out);
}
