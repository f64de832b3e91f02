/* A path, a chunk of centres, and where the centres lie beside the path.

   Training rows fill the vector lanes, so every choice of method is made for one point alone.
   For every kind of leaf, the mean gradient of basis function n in length-scale units is

       directions[:, n] * I[n] + e * J[n].                                                     */
#pragma once

#include "../kernels/terms.h"

typedef struct {
    const double *start, *end; /* (n_inputs) */
    double *e;                 /* (n_dims) the unit direction */
    double h;                  /* the length, in length scales */
    int needs_rho;             /* whether the perpendiculars must be formed explicitly */
    int n_series;
    double series[SERIES_TERMS];
    vec *sums; /* (n_dims + 1) the mean so far: weights times directions * I, and times J */
} path;

/* Sums are totalled LANES at a time. */
INLINE int n_sums(int n_dims) { return round_up(n_dims + 1, LANES); }

/* Paths that share each chunk of centres while it is in the first-level cache. */
enum { GROUP = 32 };

typedef vec row_values[CHUNK_VECTORS];

typedef struct {
    /* These depend on the start of the path alone. */
    row_values z2;          /* |z|^2 */
    row_values at_start[2]; /* k, the dot product, or the sine and cosine there */
    row_values *z;          /* (n_dims) centre - start; for dot products, the centre itself */
    const row_values *raw;  /* (n_inputs) */
    double radius;          /* the largest |z| */
    double *extent;         /* (n_dims) the largest frequency on each input */
    int n_used, n_vectors;  /* vectors that hold a real row; and that rounded up to blocks */

    /* These depend on the whole path. */
    row_values p;     /* how far along the path the centre lies, from the nearer end */
    row_values side;  /* +1 if that end is the point, -1 if it is the start */
    row_values q2;    /* the squared distance from the line */
    row_values along; /* e . directions */
    row_values I, J;
    row_values *rho; /* (n_dims) the perpendiculars, if the path needs them */
    const row_values *directions;
} chunk;

/* (n_inputs) */
INLINE const row_values *chunk_of_centres(const gp_model *model, int first_row)
{
    return (const row_values *)(model->centres + (size_t)first_row * model->n_inputs);
}

/* Shorter paths give the same gradients as this one, which keeps 1/h finite. */
static const double MIN_LENGTH = 1e-100;
/* Longer paths would overflow h^2 times a coordinate. */
static const double MAX_LENGTH = 1e100;

/* Leaves e as the whole step, for `normalise_path`. They are two calls because a vector load
   stalls on scalar stores that were only just made. */
INLINE void measure_path(const gp_leaf *leaf, const double *start, const double *end,
                         path *path_out)
{
    double *restrict e = path_out->e, a = 0;
    for (int k = 0; k < leaf->n_dims; k++) {
        e[k] = (end[leaf->dims[k]] - start[leaf->dims[k]]) * leaf->scale[k];
        a += e[k] * e[k];
    }
    double h = sqrt(a);
    if (h < MIN_LENGTH) {
        memset(e, 0, sizeof(double) * leaf->n_dims);
        e[0] = h = MIN_LENGTH;
    }
    path_out->start = start;
    path_out->end = end;
    path_out->h = h < MAX_LENGTH ? h : NAN;
    path_out->n_series = 0;
}

INLINE void normalise_path(const gp_leaf *leaf, path *path)
{
    const double h = path->h;
    /* Division, unlike a reciprocal, makes e exactly 1 when one feature moves alone. */
    for (int k = 0; k < leaf->n_dims; k++)
        path->e[k] /= h;
    /* q^2 = |z|^2 - p^2 loses eps h^2. On a path nearly along one axis, z - p e cancels in that
       axis too, and the error shows where the kernel is tiny at both ends. */
    path->needs_rho = h > 32 * leaf->width || leaf->is_rough;
    for (int k = 0; h > 4 && is_radial(leaf) && k < leaf->n_dims; k++)
        path->needs_rho |= path->e[k] * path->e[k] > 0.999;
}

/* Subtract first and scale afterwards, so that time stamps keep their digits. */
static void set_offsets(const gp_leaf *leaf, const double *start, chunk *c)
{
    vec most = {0};
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec z2[BLOCK] = {0};
        for (int k = 0; k < leaf->n_dims; k++) {
            double from = is_radial(leaf) ? start[leaf->dims[k]] : 0, scale = leaf->scale[k];
            const vec *raw = c->raw[leaf->dims[k]] + v;
            vec *z_out = c->z[k] + v;
            EACH {
                vec z = z_out[i] = (raw[i] - from) * scale;
                z2[i] += z * z;
            }
        }
        EACH most = vmax(most, c->z2[v + i] = z2[i]);
    }
    c->radius = sqrt(largest(most));
}

INLINE void project_block(int width, const row_values *z, const double *e, int n_dims, int v,
                          vec *p_out)
{
    EACH_OF(width) p_out[i] = splat(0);
    for (int k = 0; k < n_dims; k++)
        EACH_OF(width) p_out[i] += z[k][v + i] * e[k];
}

/* Perpendiculars from the nearer end. The second pass removes what rounding left along e. */
INLINE void set_perpendiculars(const gp_leaf *leaf, const path *path, int v, const mask *nearer_end,
                               chunk *c)
{
    vec along[BLOCK], left[BLOCK] = {0}, q2[BLOCK] = {0};
    for (int k = 0; k < leaf->n_dims; k++) {
        intptr_t dim = leaf->dims[k];
        EACH c->rho[k][v + i] = choose(
            nearer_end[i], (c->raw[dim][v + i] - path->end[dim]) * leaf->scale[k], c->z[k][v + i]);
    }
    project_block(BLOCK, c->rho, path->e, leaf->n_dims, v, along);
    for (int k = 0; k < leaf->n_dims; k++)
        EACH left[i] += (c->rho[k][v + i] -= along[i] * path->e[k]) * path->e[k];
    for (int k = 0; k < leaf->n_dims; k++)
        EACH {
            vec across = c->rho[k][v + i] -= left[i] * path->e[k];
            q2[i] += across * across;
        }
    EACH {
        c->p[v + i] = vmin(splat(path->h / 2), -c->side[v + i] * along[i]);
        c->q2[v + i] = q2[i];
        c->along[v + i] = splat(0);
    }
}

static void locate_centres(const gp_leaf *leaf, const path *path, int needs_rho, chunk *c)
{
    c->directions = needs_rho ? c->rho : c->z;
    for (int v = 0; v < c->n_vectors; v += BLOCK) {
        vec p[BLOCK];
        mask nearer_end[BLOCK];
        project_block(BLOCK, c->z, path->e, leaf->n_dims, v, p);
        EACH {
            nearer_end[i] = (mask)(p[i] > path->h / 2);
            c->side[v + i] = choose(nearer_end[i], splat(1), splat(-1));
            c->p[v + i] = vmin(path->h - p[i], p[i]);
            c->q2[v + i] = vmax(splat(0), c->z2[v + i] - p[i] * p[i]);
            c->along[v + i] = p[i];
        }
        if (needs_rho)
            set_perpendiculars(leaf, path, v, nearer_end, c);
    }
}

/* Stores a radial leaf's I, and J from `drop`: (k at the nearer end - k at the farther) / h. */
INLINE void set_radial_integrals(chunk *c, int v, vec I, vec drop)
{
    c->I[v] = I;
    c->J[v] = c->side[v] * drop - c->along[v] * I;
}
