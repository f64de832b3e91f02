/* Triangular factorisations in place, as a graph of tasks on square tiles.

   The updates of a tile keep their order, so any thread count gives the same bits. BLAS is
   column-major: it sees our lower triangle as an upper one, and so do the names here. */
#pragma once

#include <stddef.h>

#define TRIANGULAR \
    (char *, char *, char *, char *, int *, int *, double *, double *, int *, double *, int *)
typedef struct {
    void (*potrf)(char *, int *, double *, int *, int *);
    void (*lauum)(char *, int *, double *, int *, int *);
    void (*trtri)(char *, char *, int *, double *, int *, int *);
    void (*trsm) TRIANGULAR;
    void (*trmm) TRIANGULAR;
    void (*syrk)(char *, char *, int *, int *, double *, double *, int *, double *, double *,
                 int *);
    void (*gemm)(char *, char *, int *, int *, int *, double *, double *, int *, double *, int *,
                 double *, double *, int *);
} gp_lapack;

typedef struct {
    gp_lapack lapack;
    double *values;
    int n, tile;
    int failed_at; /* 1 + the row at which the matrix proved not positive definite, or 0 */
    const volatile unsigned char *cancelled;
} gp_tiles;

enum gp_factorisation { GP_CHOLESKY, GP_INVERT_FACTOR, GP_INVERT_PRODUCT };

#define AT(i, j) (t->values + ((size_t)(j) * t->n + (i)) * t->tile)
#define SIZE(i) (&(int){t->n - (i) * t->tile < t->tile ? t->n - (i) * t->tile : t->tile})
#define NUMBER(x) (&(double){x})
#define PRAGMA_TEXT(text) _Pragma(#text)
/* Runs the call once the tiles a and b, which it reads, and `out`, which it changes, are ready. */
#define TASK(a, b, out, ...)                                                                      \
    do {                                                                                          \
        double *a_ = a, *b_ = b, *out_ = out;                                                     \
        (void)a_, (void)b_, (void)out_;                                                           \
        PRAGMA_TEXT(omp task depend(in : a_[0], b_[0]) depend(inout : out_[0]))                   \
        if (!__atomic_load_n(&t->failed_at, __ATOMIC_RELAXED) && !*t->cancelled) { __VA_ARGS__; } \
    } while (0)

static void factor_tile(gp_tiles *t, int k)
{
    int failed_at = 0;
    t->lapack.potrf("U", SIZE(k), AT(k, k), &t->n, &failed_at);
    if (failed_at)
        __atomic_store_n(&t->failed_at, k * t->tile + failed_at, __ATOMIC_RELAXED);
}

/* U'U = A. */
static void factor(gp_tiles *t, int count)
{
    const gp_lapack *f = &t->lapack;
    int *n = &t->n;
    for (int k = 0; k < count; k++) {
        TASK(AT(k, k), AT(k, k), AT(k, k), factor_tile(t, k));
        for (int j = k + 1; j < count; j++)
            TASK(AT(k, k), AT(k, k), AT(k, j),
                 f->trsm("L", "U", "T", "N", SIZE(k), SIZE(j), NUMBER(1), a_, n, out_, n));
        for (int i = k + 1; i < count; i++) {
            TASK(AT(k, i), AT(k, i), AT(i, i),
                 f->syrk("U", "T", SIZE(i), SIZE(k), NUMBER(-1), a_, n, NUMBER(1), out_, n));
            for (int j = i + 1; j < count; j++)
                TASK(AT(k, i), AT(k, j), AT(i, j),
                     f->gemm("T", "N", SIZE(i), SIZE(j), SIZE(k), NUMBER(-1), a_, n, b_, n,
                             NUMBER(1), out_, n));
        }
    }
}

static void invert_factor(gp_tiles *t, int count)
{
    const gp_lapack *f = &t->lapack;
    int *n = &t->n;
    for (int k = 0; k < count; k++) {
        for (int j = k + 1; j < count; j++) {
            TASK(AT(k, k), AT(k, k), AT(k, j),
                 f->trsm("L", "U", "N", "N", SIZE(k), SIZE(j), NUMBER(-1), a_, n, out_, n));
            for (int i = 0; i < k; i++)
                TASK(AT(i, k), AT(k, j), AT(i, j),
                     f->gemm("N", "N", SIZE(i), SIZE(j), SIZE(k), NUMBER(1), a_, n, b_, n,
                             NUMBER(1), out_, n));
        }
        for (int i = 0; i < k; i++)
            TASK(AT(k, k), AT(k, k), AT(i, k),
                 f->trsm("R", "U", "N", "N", SIZE(i), SIZE(k), NUMBER(1), a_, n, out_, n));
        TASK(AT(k, k), AT(k, k), AT(k, k), f->trtri("U", "N", SIZE(k), out_, n, &(int){0}));
    }
}

/* U becomes the upper triangle of U U'. */
static void square_factor(gp_tiles *t, int count)
{
    const gp_lapack *f = &t->lapack;
    int *n = &t->n;
    for (int k = 0; k < count; k++) {
        for (int i = 0; i < k; i++) {
            TASK(AT(i, k), AT(i, k), AT(i, i),
                 f->syrk("U", "N", SIZE(i), SIZE(k), NUMBER(1), a_, n, NUMBER(1), out_, n));
            for (int j = i + 1; j < k; j++)
                TASK(AT(i, k), AT(j, k), AT(i, j),
                     f->gemm("N", "T", SIZE(i), SIZE(j), SIZE(k), NUMBER(1), a_, n, b_, n,
                             NUMBER(1), out_, n));
            TASK(AT(k, k), AT(k, k), AT(i, k),
                 f->trmm("R", "U", "T", "N", SIZE(i), SIZE(k), NUMBER(1), a_, n, out_, n));
        }
        TASK(AT(k, k), AT(k, k), AT(k, k), f->lauum("U", SIZE(k), out_, n, &(int){0}));
    }
}

/* Sets what lies across the diagonal from tile (i, j) to its mirror image, or to zeros. */
static void fill_opposite(gp_tiles *t, int i, int j, int mirrors)
{
    const double *from = AT(i, j);
    double *to = AT(j, i);
    const size_t n = t->n, rows = *SIZE(i), columns = *SIZE(j);
    for (size_t row = 0; row < rows; row++)
        for (size_t column = i == j ? row + 1 : 0; column < columns; column++)
            to[row * n + column] = mirrors ? from[column * n + row] : 0;
}

static void add_tasks(gp_tiles *t, int factorisation)
{
    const int count = (t->n + t->tile - 1) / t->tile, mirrors = factorisation == GP_INVERT_PRODUCT;
    (factorisation == GP_CHOLESKY ? factor : invert_factor)(t, count);
    if (mirrors)
        square_factor(t, count);
    for (int j = 0; j < count && factorisation != GP_INVERT_FACTOR; j++)
        for (int i = 0; i <= j; i++)
            TASK(AT(i, j), AT(i, j), AT(j, i), fill_opposite(t, i, j, mirrors));
}

#ifdef _OPENMP
enum { GP_HAS_TASKS = 1 };
#else
enum { GP_HAS_TASKS = 0 };
#endif

/* Outside a parallel region each task runs at once, so one thread starts no others. */
static void gp_factorise(gp_tiles *t, int factorisation, int n_threads)
{
    if (n_threads == 1) {
        add_tasks(t, factorisation);
        return;
    }
#pragma omp parallel num_threads(n_threads)
#pragma omp single
    add_tasks(t, factorisation);
}
