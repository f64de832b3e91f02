/* Choosing an instruction set, and sharing tiles of points between threads. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "gpattr.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
extern const gp_routines gp_avx512, gp_avx2;
#endif
extern const gp_routines gp_portable;

gp_blas_routines gp_blas;

const gp_routines *gp_find_routines(const char *name)
{
#ifdef __x86_64__
    if (!strcmp(name, "avx512") && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512dq"))
        return &gp_avx512;
    if (!strcmp(name, "avx2") && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &gp_avx2;
#endif
    return strcmp(name, "portable") ? NULL : &gp_portable;
}

#ifdef _OPENMP
int gp_has_openmp(void) { return 1; }
int gp_max_threads(void) { return omp_get_max_threads(); }
#else
int gp_has_openmp(void) { return 0; }
int gp_max_threads(void) { return INT_MAX; }
#endif

/* Far rows make subnormal numbers, which cost x86 up to 100 cycles each and change no result
   above 1e-290. Each thread flushes them to zero, and restores its mode before it returns. */
#ifdef __x86_64__
static unsigned flush_subnormals(void)
{
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);
    return mode;
}
static void restore_mode(unsigned mode) { _mm_setcsr(mode); }
#else
static unsigned flush_subnormals(void) { return 0; }
static void restore_mode(unsigned mode) { (void)mode; }
#endif

/* Tiles are fixed by position and share no sum, so any thread count gives the same bits. */
static int take_tiles(gp_tile_routine *routine, const gp_model *model, const gp_batch *batch,
                      intptr_t *next_point)
{
    gp_arena needed = {0};
    routine(model, batch, 0, &needed);
    /* malloc reuses a block from batch to batch, where aligned_alloc would fragment the heap. */
    char *block = malloc(needed.bytes + 64);
    if (!block)
        return GP_NO_MEMORY;
    char *aligned = block + (-(uintptr_t)block & 63);
    unsigned mode = flush_subnormals();
    int status = 0;
    while (!(status & GP_UNCONVERGED) && !gp_is_cancelled(batch)) {
        intptr_t first = __atomic_fetch_add(next_point, batch->tile, __ATOMIC_RELAXED);
        if (first >= batch->n_points)
            break;
        status |= routine(model, batch, first, &(gp_arena){aligned});
    }
    restore_mode(mode);
    free(block);
    return status;
}

int gp_run(gp_tile_routine *routine, const gp_model *model, const gp_batch *batch, int n_threads)
{
    intptr_t next_point = 0;
    /* With one thread, stay out of OpenMP altogether, since it hangs in a forked child. */
    if (n_threads == 1 || batch->n_points <= batch->tile)
        return take_tiles(routine, model, batch, &next_point);
    int status = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(n_threads) reduction(| : status)
#endif
    status |= take_tiles(routine, model, batch, &next_point);
    return status;
}
