/* A path, and where a centre lies beside it, as in integrated_gradients/geometry.h. */
#pragma once

#include "threads.cuh"

/* The rows of a leaf's (3K + 2, J) array of paths. */
#define STARTS 0
#define ENDS(K) (K)
#define DIRECTIONS(K) (2 * (K))
#define LENGTH(K) (3 * (K))
#define NEEDS_RHO(K) (3 * (K) + 1)

struct Leaf {
    double variance, shape, width;
    const double *scale;
    /* `settings` holds the three numbers, and then each input's 1 / length scale. */
    INLINE Leaf(const double *settings)
        : variance(settings[0]), shape(settings[1]), width(settings[2]), scale(settings + 3)
    {
    }
};

struct Path {
    Local start, e;
    Column end;
    count K;
    double h;
    bool needs_rho;
    INLINE Path(double *paths, count n_dims, count J, count j)
        : start(Column{paths + j, J}), e(Column{paths + DIRECTIONS(n_dims) * J + j, J}),
          end{paths + ENDS(n_dims) * J + j, J}, K(n_dims), h(paths[LENGTH(n_dims) * J + j]),
          needs_rho(paths[NEEDS_RHO(n_dims) * J + j] != 0)
    {
#if WIDTH
        EACH_OF(k, K) start[k] = paths[k * J + j], e[k] = paths[(DIRECTIONS(K) + k) * J + j];
#endif
    }
};

/* C in length-scale units. Column g has the cells from first[g], by rising input. */
struct Readout {
    const count *first, *inputs;
    const double *values; /* (cells, J) */
    count J;
    INLINE double at(count cell, count j) const { return values[cell * J + j]; }

    /* C[g][k], for a rising k. `cell` starts at first[g]. */
    INLINE double next(count g, count k, count j, count &cell) const
    {
        return cell < first[g + 1] && inputs[cell] == k ? at(cell++, j) : 0;
    }
};

struct Centre {
    const Path &path;
    const double *scale;
    Column place;
    bool needs_rho, from_end;
    double side, inward, q2, along; /* as in geometry.h */
    double first_pass, second_pass;

    /* Subtract first and scale afterwards, so that time stamps keep their digits. */
    INLINE double offset(count k) const
    {
        return (place[k] - (from_end ? path.end[k] : path.start[k])) * scale[k];
    }

    /* The perpendicular if that is needed, or else the offset. An explicit fma rounds alike in
       every call. */
    INLINE double direction(count k) const
    {
        const double z = offset(k);
        return needs_rho ? fma(-second_pass, path.e[k], fma(-first_pass, path.e[k], z)) : z;
    }

    INLINE Centre(const Path &beside, const double *scales, Column at, bool with_rho)
        : path(beside), scale(scales), place(at), needs_rho(with_rho), from_end(false)
    {
        double p = 0, z2 = 0;
        EACH_OF(k, path.K) {
            const double z = offset(k);
            p += z * path.e[k], z2 += z * z;
        }
        side = p > path.h / 2 ? 1 : -1;
        inward = side > 0 ? path.h - p : p;
        q2 = z2 < p * p ? 0 : z2 - p * p;
        along = p, first_pass = second_pass = 0;
        if (!needs_rho)
            return;
        from_end = side > 0, along = q2 = 0;
        EACH_OF(k, path.K) first_pass += offset(k) * path.e[k];
        EACH_OF(k, path.K) second_pass += fma(-first_pass, path.e[k], offset(k)) * path.e[k];
        EACH_OF(k, path.K) q2 += direction(k) * direction(k);
        inward = -side * first_pass > path.h / 2 ? path.h / 2 : -side * first_pass;
    }
};
