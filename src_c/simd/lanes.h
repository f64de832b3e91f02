/* Sorting lanes into lists, so that each gets the cheapest method that suits it alone. */
#pragma once

#include "vector.h"

/* A chunk's values, with room for a whole block past the last. */
typedef vec lane_list[CHUNK_VECTORS + BLOCK];

/* `pack_lanes` writes the chosen lanes one after another, and may overwrite LANES values.
   `unpack_lanes` reads them back into the chosen lanes of `rest`. */
#if LANES == 8
INLINE __mmask8 lane_bits(mask chosen) { return _mm512_movepi64_mask((__m512i)chosen); }
INLINE int count_lanes(mask chosen) { return __builtin_popcount(lane_bits(chosen)); }
INLINE void pack_lanes(mask chosen, vec x, double *list_out)
{
    *(unaligned_vec *)list_out = _mm512_mask_compress_pd(x, lane_bits(chosen), x);
}
INLINE vec unpack_lanes(mask chosen, const double *list, vec rest)
{
    return _mm512_mask_expand_pd(rest, lane_bits(chosen), load(list));
}
#else
INLINE int count_lanes(mask chosen)
{
    int count = 0;
    EACH_OF(LANES) count -= chosen[i];
    return count;
}
INLINE void pack_lanes(mask chosen, vec x, double *list_out)
{
    EACH_OF(LANES) *list_out = x[i], list_out -= chosen[i];
}
INLINE vec unpack_lanes(mask chosen, const double *list, vec rest)
{
    vec x = {0};
    EACH_OF(LANES) x[i] = *list, list -= chosen[i];
    return choose(chosen, x, rest);
}
#endif

/* Fills a list of `count` values up to whole blocks. */
INLINE void pad_lanes(double value, int count, vec *list)
{
    EACH *(unaligned_vec *)((double *)list + count + i * LANES) = splat(value);
}
