/* Each player's factor of the kernel between a place and a strip of training rows.

   Everything is measured from one reference, the first baseline. A factor's change from there
   comes through expm1, so a short step keeps its digits. The slope p - q for any other baseline
   is then a difference of two changes, and needs no exponential of its own. */
#pragma once

#include "game.h"

/* Past this exponent, a change from the reference would cost digits, and then overflow. */
static const double FAR_EXPONENT = 100;

typedef struct {
    strip half;   /* of the factor, so that a point's and a baseline's sum to their mean */
    strip change; /* from the reference's factor */
} factor;

/* With g the reference's gap to a row, an entry's s changes by step[0] * a + step[1] * b. */
typedef struct {
    strip a, b; /* 2g and 1, which is not stored; or if periodic, sin 2g and cos 2g */
    strip s;
} offset;
typedef double step_terms[2];

typedef struct {
    const double *rows, *at;
    double rate;     /* the mixture's */
    offset *offsets; /* (entries) */
    factor *factors; /* (players), with no change */
    char *is_far;    /* (players) */
} reference;

static void set_step_terms(const gp_game *game, const double *start, const double *end,
                           step_terms *steps_out)
{
    for (int e = 0; e < game->first_entry[game->n_players]; e++) {
        const gp_entry *entry = game->entries + e;
        double step = (end[entry->input] - start[entry->input]) * entry->scale;
        double sine = entry->is_periodic ? sin(step) : step;
        steps_out[e][0] = entry->is_periodic ? sine * cos(step) : step;
        steps_out[e][1] = sine * sine;
    }
}

static void set_offsets_from(const gp_game *game, const reference *from)
{
    for (int e = 0; e < game->first_entry[game->n_players]; e++) {
        const gp_entry *entry = game->entries + e;
        offset *out = from->offsets + e;
        strip gap, sine, cosine;
        EACH gap[i] =
            (from->at[entry->input] - input_of(from->rows, entry->input)[i]) * entry->scale;
        if (!entry->is_periodic) {
            EACH out->a[i] = 2 * gap[i], out->s[i] = gap[i] * gap[i];
            continue;
        }
        wide_sincos_block(gap, sine, cosine);
        EACH {
            out->s[i] = sine[i] * sine[i];
            out->a[i] = 2 * sine[i] * cosine[i];
            out->b[i] = 1 - 2 * out->s[i];
        }
    }
}

static void set_reference_factors(const gp_game *game, const reference *from)
{
    for (int j = 0; j < game->n_players; j++) {
        strip exponent = {0}, value;
        EACH_ENTRY(entry, game, j) {
            double rate = entry->rate + from->rate * entry->mixed;
            EACH exponent[i] -= rate * from->offsets[entry - game->entries].s[i];
        }
        exp_block(exponent, value);
        EACH from->factors[j].half[i] = 0.5 * value[i], from->factors[j].change[i] = splat(0);
        vec least = vmin(vmin(exponent[0], exponent[1]), vmin(exponent[2], exponent[3]));
        from->is_far[j] = any((mask)(least < -FAR_EXPONENT));
    }
    factor *partner = from->factors + game->n_players;
    if (game->n_players % 2)
        EACH partner->half[i] = splat(0.5), partner->change[i] = splat(0);
}

/* The factor from its own distances, and its change from the larger of the two factors. */
static void set_far_factor(const gp_game *game, const reference *from, int j, const double *at,
                           const step_terms *steps, factor *out)
{
    strip exponent = {0}, rise = {0}, drop, value, unused, change;
    EACH_ENTRY(entry, game, j) {
        const offset *o = from->offsets + (entry - game->entries);
        const double *step = steps[entry - game->entries];
        const double rate = entry->rate + from->rate * entry->mixed;
        EACH {
            vec gap = (at[entry->input] - input_of(from->rows, entry->input)[i]) * entry->scale;
            vec growth = entry->is_periodic ? step[0] * o->a[i] + step[1] * o->b[i]
                                            : step[0] * (gap + 0.5 * o->a[i]);
            exponent[i] -= rate * (entry->is_periodic ? o->s[i] + growth : gap * gap);
            rise[i] -= rate * growth;
        }
    }
    EACH drop[i] = -vabs(rise[i]);
    exp_block(exponent, value);
    exp_and_expm1_block(BLOCK, drop, unused, change);
    EACH {
        out->half[i] = 0.5 * value[i];
        out->change[i] = change[i] * choose((mask)(rise[i] > 0), -value[i],
                                            2 * from->factors[j].half[i]);
    }
}

/* Returns the largest sum of relative slopes between the reference and `at`. `rises` has room for
   the players. */
static double set_factors(const gp_game *game, const reference *from, const double *at,
                          const step_terms *steps, strip *restrict rises,
                          factor *restrict factors_out)
{
    const int n = game->n_players;
    const offset *o = from->offsets;
    const step_terms *step = steps;
    strip slope_sum = {0};
    for (int j = 0; j < n; j++) {
        strip rise = {0};
        EACH_ENTRY(entry, game, j) {
            const double rate = entry->rate + from->rate * entry->mixed;
            const double a = -rate * (*step)[0], b = -rate * (*step)[1];
            if (entry->is_periodic)
                EACH rise[i] += a * o->a[i] + b * o->b[i];
            else
                EACH rise[i] += a * o->a[i] + b;
            o++, step++;
        }
        EACH rises[j][i] = rise[i], slope_sum[i] += vmin(splat(MAX_SLOPE), vabs(rise[i]));
    }
    /* Two players at a time hide the exponential's latency. An odd one is paired with a 1. */
    EACH rises[n][i] = splat(0);
    for (int j = 0; j < n; j += 2) {
        vec ratio[WIDE], growth[WIDE];
        exp_and_expm1_block(WIDE, (const vec *)rises + j * BLOCK, ratio, growth);
        EACH_OF(WIDE) {
            const vec half = from->factors[j + i / BLOCK].half[i % BLOCK];
            factors_out[j + i / BLOCK].half[i % BLOCK] = half * ratio[i];
            factors_out[j + i / BLOCK].change[i % BLOCK] = (half + half) * growth[i];
        }
    }
    for (int j = 0; j < n; j++)
        if (from->is_far[j])
            set_far_factor(game, from, j, at, steps, factors_out + j);
    return largest_of(slope_sum);
}
