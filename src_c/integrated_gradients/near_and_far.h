/* A chunk's centres in two lists: those near the path, for the series of line_series.h, and the
   others, for quadrature. For each, xi runs from `from` >= -h/2 to from + h at r^2 = q2 + xi^2. */
#pragma once

#include "../simd/lanes.h"

enum { MAX_MEANS = 4 };

typedef struct {
    int count;
    lane_list from, q2;
    lane_list means[MAX_MEANS];
} centre_list;

typedef struct {
    centre_list near, far;
    mask is_near[CHUNK_VECTORS];
} sorted_centres;

INLINE int vectors_in(const centre_list *list) { return (list->count + LANES - 1) / LANES; }

/* Takes the chunk's vectors in order. `counts` starts as zeros. */
INLINE void sort_vector(int v, mask is_near, vec from, vec q2, int counts[2], sorted_centres *s)
{
    s->is_near[v] = is_near;
    pack_lanes(is_near, from, (double *)s->near.from + counts[0]);
    pack_lanes(is_near, q2, (double *)s->near.q2 + counts[0]);
    pack_lanes(~is_near, from, (double *)s->far.from + counts[1]);
    pack_lanes(~is_near, q2, (double *)s->far.q2 + counts[1]);
    counts[0] += count_lanes(is_near), counts[1] += LANES - count_lanes(is_near);
}

/* Each list is padded with its cheapest possible centre, which never adds terms or nodes. */
INLINE void finish_sorting(const int counts[2], double h, sorted_centres *s)
{
    s->near.count = counts[0], s->far.count = counts[1];
    pad_lanes(-h / 2, counts[0], s->near.from), pad_lanes(0, counts[0], s->near.q2);
    pad_lanes(-h / 2, counts[1], s->far.from), pad_lanes(1e4 * (1 + h * h), counts[1], s->far.q2);
}

/* Vector v's means, in the chunk's own order again. `counts` is as in `sort_vector`. */
INLINE void merge_vector(int v, int n_means, const sorted_centres *s, int counts[2], vec *means_out)
{
    const mask is_near = s->is_near[v];
    EACH_OF(n_means) {
        vec near = unpack_lanes(is_near, (const double *)s->near.means[i] + counts[0], splat(0));
        means_out[i] = unpack_lanes(~is_near, (const double *)s->far.means[i] + counts[1], near);
    }
    counts[0] += count_lanes(is_near), counts[1] += LANES - count_lanes(is_near);
}
