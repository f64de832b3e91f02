/* B's diagonal for a family's Integrated Gradients, as in integrated_gradients/background.h, but
   with pairs of baselines in the lanes. Each pair has a line, which is the other path as it is seen
   from the first one's baseline. */
#pragma once

#include "baselines.h"
#include "line_means.h"

/* One input of the two paths, and of the first one's perpendicular from the other. */
typedef struct {
    vec own, other, across;
} pair_steps;

/* Both ends, and the perpendicular from the nearer one, keep their digits on a long path. */
INLINE void set_line(const gp_leaf *leaf, const pair_inputs *inputs, const double *x, int v,
                     pair_steps *steps, lines *lines_out)
{
    vec h2 = splat(TINY * TINY), past_start = {0}, past_end = {0}, q2 = {0};
    for (int k = 0; k < leaf->n_dims; k++) {
        const vec own = steps[k].own = gaps(inputs[k].own, x[leaf->dims[k]], leaf->scale[k]);
        const vec other = steps[k].other = gaps(inputs[k].other, x[leaf->dims[k]], leaf->scale[k]);
        h2 += other * other, past_start += own * other, past_end += inputs[k].between * other;
    }
    const vec h = quick_sqrt(h2), of_start = past_start / h2, of_end = past_end / h2;
    const mask is_nearer_end = (mask)(of_start > 0.5f);
    const vec past_nearer = choose(is_nearer_end, of_end, of_start);
    for (int k = 0; k < leaf->n_dims; k++) {
        const vec from_nearer = choose(is_nearer_end, inputs[k].between, steps[k].own);
        const vec across = steps[k].across = from_nearer - past_nearer * steps[k].other;
        q2 += across * across;
    }
    lines_out->from.vectors[v] = -of_start * h, lines_out->to.vectors[v] = -of_end * h;
    lines_out->h.vectors[v] = h, lines_out->q2.vectors[v] = q2;
}

/* A player's entry of U, for vector v of the pairs. */
INLINE vec read_out_pairs(const gp_family *family, int player, const pair_steps *steps,
                          const by_line *means, int v, vec inverse_h)
{
    vec both = {0}, own_across = {0}, other_across = {0}, other2 = {0}, m[N_MEANS];
    EACH_DIM_OF(k, family, player) {
        const pair_steps u = steps[k];
        both += u.own * u.other, other2 += u.other * u.other;
        own_across += u.own * u.across, other_across += u.other * u.across;
    }
    EACH_OF(N_MEANS) m[i] = means[i].vectors[v];
    const vec own_along = both * inverse_h, other_along = other2 * inverse_h;
    return both * m[OF_G] - own_across * (m[OF_W] * other_across - m[OF_XI_W] * other_along) +
           own_along * (m[OF_XI_W] * other_across - m[OF_XI2_W] * other_along);
}

/* `inputs` and `steps` have room for LINE_VECTORS times the leaf's dims. */
static void add_family_path_prior(const gp_model *model, const gp_batch *batch,
                                  const gp_family *family, const point_tile *points,
                                  pair_inputs *inputs, pair_steps *steps)
{
    const gp_leaf *leaf = &family->leaf;
    const size_t n_pairs = (size_t)batch->n_baselines * batch->n_baselines, K = leaf->n_dims;
    const double factor = 2 * leaf->variance * batch->scale * batch->scale;
    lines found = {0};
    for (size_t first = 0; first < n_pairs && !gp_is_cancelled(batch); first += LINES) {
        vec weights[LINE_VECTORS], inverse_h[LINE_VECTORS];
        const int count = n_pairs - first < LINES ? n_pairs - first : LINES;
        const int n_vectors = round_up(count, LANES) / LANES;
        for (int v = 0; v < n_vectors; v++)
            weights[v] =
                start_pairs(model, batch, leaf, first + v * LANES, n_pairs, inputs + v * K);
        for (size_t p = 0; p < (size_t)points->count; p++) {
            const double *x = points->at + p * model->n_inputs;
            by_line means[N_MEANS];
            for (int v = 0; v < n_vectors; v++) {
                set_line(leaf, inputs + v * K, x, v, steps + v * K, &found);
                inverse_h[v] = quick_inverse(found.h.vectors[v]);
            }
            means_along(family, &found, n_vectors, means);
            for (int j = 0; j < family->n_players; j++) {
                vec sum = {0};
                for (int v = 0; v < n_vectors; v++)
                    sum += weights[v] *
                           read_out_pairs(family, j, steps + v * K, means, v, inverse_h[v]);
                points->out.spreads[p][family->columns[j]] += factor * total(sum);
            }
        }
    }
}
