/* Owen's integral for random Fourier features, with frequencies in the lanes.

   If player j turns a wave by 2h_j, its factor is e^(ih_j) (cos h_j + 2iu sin h_j) and its slope
   e^(ih_j) 2i sin h_j. The first parts multiply to the wave halfway between b and x. The nodes u
   and -u give conjugates, so half of them suffice. A factor can vanish only at u = 0, which an
   even rule avoids. */
#pragma once

#include "game.h"

typedef struct {
    strip re, im;
} complex_strip;

/* `turns` and `ratios` have room for the players, and `sums` for the columns. `columns_out` has
   the sines' columns, then the cosines'. */
static void add_fourier_columns(const gp_game *game, const gp_model *model, const gp_batch *batch,
                                const double *rows, const double *start, const double *end,
                                double weight, complex_strip *restrict turns,
                                complex_strip *restrict ratios, complex_strip *restrict sums,
                                strip *restrict columns_out)
{
    strip phase = {0}, slope_sum = {0};
    for (int j = 0; j < game->n_players; j++) {
        strip h = {0};
        EACH_ENTRY(entry, game, j) {
            const intptr_t k = entry->input;
            const double half_step = (end[k] - start[k]) / 2;
            const double middle = (start[k] - model->origin[k]) + half_step;
            EACH h[i] += input_of(rows, k)[i] * half_step;
            EACH phase[i] += input_of(rows, k)[i] * middle;
        }
        wide_sincos_block(h, turns[j].im, turns[j].re);
        EACH slope_sum[i] += 2 * vabs(turns[j].im[i]);
    }
    const quadrature rule =
        quadrature_for(&batch->quadratures, game->n_players, largest_of(slope_sum), 1);
    memset(sums, 0, sizeof(complex_strip) * game->n_columns);
    for (int node = rule.count / 2; node < rule.count; node++) {
        complex_strip T, all = {0};
        EACH T.re[i] = splat(2 * weight * rule.weights[node]), T.im[i] = splat(0);
        for (int j = 0; j < game->n_players; j++)
            EACH {
                vec re = turns[j].re[i], im = 2 * rule.nodes[node] * turns[j].im[i];
                vec size = 2 * turns[j].im[i] / (re * re + im * im), was = T.re[i];
                all.re[i] += ratios[j].re[i] = size * im;
                all.im[i] += ratios[j].im[i] = size * re;
                T.re[i] = was * re - T.im[i] * im;
                T.im[i] = was * im + T.im[i] * re;
            }
        for (int c = 0; c < game->n_columns; c++) {
            const gp_column column = game->columns[c];
            const complex_strip *r = ratios + column.first;
            EACH {
                vec re = T.re[i] * r->re[i] - T.im[i] * r->im[i];
                vec im = T.re[i] * r->im[i] + T.im[i] * r->re[i];
                if (column.second < 0 || column.second == column.first)
                    sums[c].im[i] += im;
                if (column.second == column.first)
                    sums[c].re[i] +=
                        (re * (r->re[i] - all.re[i]) - im * (r->im[i] - all.im[i])) / 2;
                else if (column.second >= 0)
                    sums[c].re[i] +=
                        (re * ratios[column.second].re[i] - im * ratios[column.second].im[i]) / 2;
            }
        }
    }
    strip sine, cosine;
    wide_sincos_block(phase, sine, cosine);
    for (int c = 0; c < game->n_columns; c++)
        EACH {
            columns_out[c][i] += sine[i] * sums[c].re[i] + cosine[i] * sums[c].im[i];
            columns_out[game->n_columns + c][i] +=
                cosine[i] * sums[c].re[i] - sine[i] * sums[c].im[i];
        }
}
