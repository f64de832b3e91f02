/* The tile routines, compiled for the including file's VECTOR_BYTES and TARGET and named ROUTINES.
   With SINGLE there is only that of families/, in single precision, named SINGLE_ROUTINE. */
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define PRAGMA_TEXT(text) _Pragma(#text)
#define PRAGMA(text) PRAGMA_TEXT(text)
#if defined(TARGET) && defined(__clang__)
PRAGMA(clang attribute push(__attribute__((target(TARGET))), apply_to = function))
#elif defined(TARGET)
PRAGMA(GCC target(TARGET))
#endif

#include "families/tile.h"

gp_tile_routine SINGLE_ROUTINE;

#ifdef SINGLE
int SINGLE_ROUTINE(const gp_model *model, const gp_batch *batch, intptr_t first, gp_arena *arena)
{
    return run_families_tile(model, batch, first, arena);
}
#else
#include "fitting/radial_sum.h"
#include "integrated_gradients/joint.h"
#include "integrated_gradients/tile.h"
#include "moments/given.h"
#include "shapley/cohort.h"
#include "shapley/tile.h"
#include "value/tile.h"

/* Lets the tests compare each vector function with mpmath. */
static void elementary(int function, intptr_t n, const double *x, double *y_out)
{
    for (intptr_t first = 0; first < n; first += BLOCK * LANES) {
        size_t bytes = sizeof(double) * (n - first < BLOCK * LANES ? n - first : BLOCK * LANES);
        vec in[BLOCK] = {0}, out[BLOCK], other[BLOCK];
        memcpy(in, x + first, bytes);
        switch (function) {
        case GP_EXP: exp_block(in, out); break;
        case GP_EXPM1: exp_and_expm1_block(BLOCK, in, other, out); break;
        case GP_LOG1P: log1p_block(in, out); break;
        case GP_ERFCX: erfcx_block(in, out); break;
        case GP_SIN: wide_sincos_block(in, out, other); break;
        default: wide_sincos_block(in, other, out);
        }
        memcpy(y_out + first, out, bytes);
    }
}

const gp_routines ROUTINES = {
    {
        [GP_GIVEN_A] = run_given_tile,
        [GP_INTEGRATED_GRADIENTS] = run_paths_tile,
        [GP_PATH_PAIRS] = run_pairs_tile,
        [GP_SHAPLEY] = run_games_tile,
        [GP_SHAPLEY_COHORT] = run_cohort_tile,
        [GP_FAMILIES] = run_families_tile,
        [GP_SINGLE_FAMILIES] = SINGLE_ROUTINE,
        [GP_VALUE] = run_values_tile,
        [GP_GRAM] = run_gram_tile,
        [GP_SENSITIVITY] = run_sensitivity_tile,
    },
    elementary,
};
#endif

#if defined(TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif
