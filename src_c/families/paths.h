/* A for the Integrated Gradients of a family of squared exponentials.

   Measured from the point, a baseline is at u and a centre at z. With I and T the integrals of
   psi and of t psi along the path t u, input k gets u_k^2 T - u_k z_k I. The family's terms share
   all the geometry, and take k at the path's ends from the point's and the baseline's own work. */
#pragma once

#include "baselines.h"

/* Up to this length, in a term's own length scales, a series is quicker than the error function. */
enum { MAX_SHORT_PATH = 4, MOST_TERMS = BY_PRECISION(16, 24) };

/* Enough that the rest is below an ULP of the term's peak, wherever a centre lies. */
INLINE int terms_for_length(real H) { return BY_PRECISION(3.9f + 2.9f * H, 7.5 + 4 * H); }

typedef union {
    vec vectors[BASELINE_VECTORS];
    real of[KEPT_BASELINES];
} by_baseline;

typedef struct {
    double starts[KEPT_BASELINES];
    by_baseline direction, times_I, times_T;
    strip z;
} path_input;

/* One point's paths. */
typedef struct {
    by_baseline shares, h, inverse_h, series[GP_MAX_SCALES][MOST_TERMS];
    strip I[KEPT_BASELINES], T[KEPT_BASELINES];
    path_input inputs[];
} path_bundle;

/* The square root of k, between one place and a strip's centres, for each term. */
typedef strip kernel_roots[GP_MAX_SCALES];

/* Leaves the centres' offsets from x in the inputs. */
INLINE void set_roots(const gp_model *model, const gp_family *family, const double *x, int row,
                      path_input *inputs, strip *roots_out)
{
    const gp_leaf *leaf = &family->leaf;
    strip r2 = {0}, exponent;
    for (int k = 0; k < leaf->n_dims; k++) {
        const double *centres = centre_at(model, row, leaf->dims[k]);
        const double from = x[leaf->dims[k]], scale = leaf->scale[k];
        EACH {
            const vec z = inputs[k].z[i] = gaps(centres + i * LANES, from, scale);
            r2[i] += z * z;
        }
    }
    for (int s = 0; s < family->n_scales; s++) {
        EACH exponent[i] = r2[i] * (real)(-family->rates[s] / 4);
        exp_block(exponent, roots_out[s]);
    }
}

/* The series of integrated_gradients/squared_exponential.h, for a vector of paths. */
INLINE void set_path_series(const gp_family *family, vec h2, int v, path_bundle *w)
{
    vec quarter_a[GP_MAX_SCALES], M[GP_MAX_SCALES] = {0};
    EACH_OF(GP_MAX_SCALES) quarter_a[i] =
        vmin(splat(MAX_SHORT_PATH * MAX_SHORT_PATH), h2 * (real)family->rates[i]) / 4;
    for (int j = MOST_TERMS + 4; j >= 0; j--)
        EACH_OF(GP_MAX_SCALES) {
            M[i] = (real)INVERSE_ODD[j] + (real)INVERSE_ODD[j] * quarter_a[i] * M[i];
            const double half_psi = family->shares[i] * family->rates[i] / 2;
            if (j < MOST_TERMS)
                w->series[i][j].vectors[v] = M[i] * (real)(INVERSE_EVEN_FACTORIAL[j] * half_psi);
        }
}

static void start_bundle(const gp_family *family, const double *x, int n_baselines, path_bundle *w)
{
    const gp_leaf *leaf = &family->leaf;
    for (int v = 0; v * LANES < n_baselines; v++) {
        vec h2 = splat(TINY * TINY);
        for (int k = 0; k < leaf->n_dims; k++) {
            path_input *input = w->inputs + k;
            const vec u = gaps(input->starts + v * LANES, x[leaf->dims[k]], leaf->scale[k]);
            h2 += u * u;
            input->direction.vectors[v] = u;
            input->times_I.vectors[v] = w->shares.vectors[v] * u;
            input->times_T.vectors[v] = w->shares.vectors[v] * u * u;
        }
        const vec h = w->h.vectors[v] = vsqrt(h2), inverse_h = w->inverse_h.vectors[v] = 1 / h;
        for (int k = 0; k < leaf->n_dims; k++)
            w->inputs[k].direction.vectors[v] *= inverse_h;
        set_path_series(family, h2, v, w);
    }
}

/* With y = H (P - H/2) / 2 and the series E, I = sqrt(k(x) k(b)) E(y), and T has (E + E') / 2. */
INLINE void add_short_path(const by_baseline *series, int m, real H, real root_rate, const vec *p,
                           const vec *at_point, const vec *at_baseline, vec *I, vec *T)
{
    const int n_terms = terms_for_length(H);
    strip y, y2, E, slope = {0};
    EACH y[i] = p[i] * (root_rate * H / 2) - H * H / 4;
    /* Beyond this the kernel is 0 all along the path. */
    EACH y2[i] = vmin(splat(1600), y[i] * y[i]), E[i] = splat(series[n_terms - 1].of[m]);
    for (int j = n_terms - 2; j >= 0; j--)
        EACH slope[i] = slope[i] * y2[i] + E[i], E[i] = E[i] * y2[i] + series[j].of[m];
    EACH {
        const vec middle = at_point[i] * at_baseline[i], half = middle * E[i];
        I[i] += 2 * half;
        T[i] += half + middle * (y[i] + y[i]) * slope[i];
    }
}

/* Where a strip's centres lie beside a path. */
typedef struct {
    strip p, q2; /* along the path from the point, and the squared distance from its line */
} places;

/* k at an end times erfcx is the part of the line's integral that lies beyond that end. */
INLINE void add_long_path(real share, real root_rate, real h, real inverse_h, const places *at,
                          const vec *at_point, const vec *at_baseline, vec *I, vec *T)
{
    const real slope = root_rate * (real)(M_SQRT1_2 / TAIL_PIVOT);
    const real factor = share * root_rate * inverse_h * (real)sqrt(M_PI / 2);
    vec s[WIDE], tails[WIDE], exponent[BLOCK], on_line[BLOCK];
    EACH {
        const vec near = 1 + slope * vabs(at->p[i]), far = 1 + slope * vabs(h - at->p[i]);
        const vec inverse = quick_inverse(near * far);
        s[i] = far * inverse, s[BLOCK + i] = near * inverse;
    }
    polynomial_block(WIDE, BY_PRECISION(SINGLE_TAIL_POLYNOMIAL, TAIL_POLYNOMIAL),
                     COUNT(BY_PRECISION(SINGLE_TAIL_POLYNOMIAL, TAIL_POLYNOMIAL)), s, tails);
    EACH_OF(WIDE) tails[i] *= s[i];
    EACH exponent[i] = at->q2[i] * (root_rate * root_rate / -2);
    exp_block(exponent, on_line);
    EACH {
        const vec k_point = at_point[i] * at_point[i], k_baseline = at_baseline[i] * at_baseline[i];
        const vec before = on_line[i] - k_point * tails[i];
        const vec after = on_line[i] - k_baseline * tails[BLOCK + i];
        const vec sum = (vec)((bits)before ^ sign_of(at->p[i])) +
                        (vec)((bits)after ^ sign_of(h - at->p[i]));
        I[i] += factor * sum;
        T[i] += (factor * inverse_h) * sum * at->p[i] +
                (share * inverse_h * inverse_h) * (k_point - k_baseline);
    }
}

NOINLINE void integrate_paths(const gp_family *family, const real *root_rates, int n_baselines,
                              const strip *at_point, const kernel_roots *at_baselines,
                              path_bundle *w)
{
    const int K = family->leaf.n_dims;
    const path_input *inputs = w->inputs;
    for (int m = 0; m < n_baselines; m++) {
        const real h = w->h.of[m];
        places at = {0};
        strip I = {0}, T = {0};
        for (int k = 0; k < K; k++)
            EACH at.p[i] += inputs[k].z[i] * inputs[k].direction.of[m];
        /* |z|^2 - p^2 would lose a factor of h more. */
        for (int k = 0; k < K; k++)
            EACH {
                const vec across = inputs[k].z[i] - at.p[i] * inputs[k].direction.of[m];
                at.q2[i] += across * across;
            }
        for (int s = 0; s < family->n_scales; s++)
            if (h * root_rates[s] <= MAX_SHORT_PATH)
                add_short_path(w->series[s], m, h * root_rates[s], root_rates[s], at.p, at_point[s],
                               at_baselines[m][s], I, T);
            else
                add_long_path(family->shares[s], root_rates[s], h, w->inverse_h.of[m], &at,
                              at_point[s], at_baselines[m][s], I, T);
        EACH w->I[m][i] = I[i], w->T[m][i] = T[i];
    }
}

/* `A_out` points at the strip in the point's first column. */
INLINE void read_out_paths(const gp_family *family, int n_baselines, const path_bundle *w,
                           real *A_out, size_t stride)
{
    for (int j = 0; j < family->n_players; j++)
        EACH_DIM_OF(k, family, j) {
            const path_input *input = w->inputs + k;
            strip I = {0}, T = {0};
            for (int m = 0; m < n_baselines; m++)
                EACH {
                    I[i] += input->times_I.of[m] * w->I[m][i];
                    T[i] += input->times_T.of[m] * w->T[m][i];
                }
            EACH((vec *)(A_out + family->columns[j] * stride))[i] += T[i] - input->z[i] * I[i];
        }
}

/* `roots` has room for the kept baselines, for each strip. */
static void add_family_paths(const gp_model *model, const gp_batch *batch, const gp_family *family,
                             const point_tile *points, path_bundle *w, kernel_roots *roots)
{
    const size_t K = model->n_inputs, stride = points->out.stride;
    const double in_units = family->leaf.variance * batch->scale / points->out.unit;
    real root_rates[GP_MAX_SCALES];
    EACH_OF(GP_MAX_SCALES) root_rates[i] = sqrt(family->rates[i]);
    EACH_RUN_OF_BASELINES(run, model, batch) {
        for (int m = 0; m < KEPT_BASELINES; m++) {
            w->shares.of[m] = m < run.count ? run.shares[m] * in_units : 0;
            for (int k = 0; k < family->leaf.n_dims; k++)
                w->inputs[k].starts[m] = run.at[(m < run.count ? m : 0) * K + family->leaf.dims[k]];
        }
        for (int row = 0, kept = 0; row < model->n_rows; row += STRIP_ROWS)
            for (int m = 0; m < run.count; m++)
                set_roots(model, family, run.at + m * K, row, w->inputs, roots[kept++]);
        for (size_t p = 0; p < (size_t)points->count; p++) {
            real *A = points->out.A + p * batch->n_columns * stride;
            start_bundle(family, points->at + p * K, run.count, w);
            for (int row = 0, kept = 0; row < model->n_rows; row += STRIP_ROWS, kept += run.count) {
                kernel_roots at_point;
                set_roots(model, family, points->at + p * K, row, w->inputs, at_point);
                integrate_paths(family, root_rates, run.count, at_point, roots + kept, w);
                read_out_paths(family, run.count, w, A + row, stride);
            }
        }
    }
}
