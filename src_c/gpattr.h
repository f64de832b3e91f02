/* The interface of the C core. docs/maths.md has the formulas and their symbols. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Centres are stored, and worked on, in chunks of this many rows. */
enum { GP_CHUNK = 128 };
enum { GP_PANEL_VECTORS = 3 };

enum gp_kind {
    GP_SQUARED_EXPONENTIAL,
    GP_MATERN12,
    GP_MATERN32,
    GP_MATERN52,
    GP_RATIONAL_QUADRATIC,
    GP_PERIODIC,
    GP_POLYNOMIAL, /* this kind and the next are functions of a dot product, not of a distance */
    GP_SIGMOID,
    GP_FOURIER,
};

/* An elementary kernel on some of the inputs. */
typedef struct {
    int kind, n_dims;
    const intptr_t *dims;  /* (n_dims) which inputs */
    const intptr_t *slots; /* (n_inputs) each input's place in dims, or -1 */
    const double *scale;   /* (n_dims) 1 / length scale */
    double variance;
    double shape; /* alpha, the periodic kernel's smoothness, or the degree */
    double offset;
    double width; /* of the peak, in length scales */
} gp_leaf;

enum gp_operation { GP_LEAF, GP_CONSTANT, GP_ADD, GP_MULTIPLY, GP_POWER };

/* A step of an expression. Operands are earlier nodes or, for GP_LEAF, one of the term's leaves. */
typedef struct {
    int operation, left, right;
    double value;
} gp_node;

/* A summand of the kernel: one leaf and no nodes, or an expression whose last node is its root. */
typedef struct {
    int n_leaves, n_nodes;
    int has_prior; /* add the prior covariance B; for one radial leaf with a single peak */
    const gp_leaf *leaves;
    const gp_node *nodes;
} gp_term;

typedef struct {
    int n_inputs, n_rows, n_terms;
    int n_basis; /* n_rows, or twice that for Fourier features: sines, then cosines */
    const gp_term *terms;
    const double *centres; /* (chunks, n_inputs, GP_CHUNK), aligned to 64 bytes */
    const double *weights; /* (1 or 2, chunks, GP_CHUNK), zero in the padding, aligned */
    const double *origin;  /* (n_inputs) of the Fourier phases */

    /* R is (rank, n_basis). If `packed` it is in panels of GP_PANEL_VECTORS vectors of rows, each
       stored column after column, as far as its last nonzero one. */
    int rank, triangular, packed;
    const double *factor;
    const double *signs; /* (rank) */

    /* If not NULL, R / row_norm in single precision. It serves where its error is within tol. */
    const float *single_factor;
    double row_norm, tol;
} gp_model;

enum gp_task { GP_MEANS, GP_VARIANCES, GP_COVARIANCES, GP_BASIS, GP_WEIGHTED };

typedef struct {
    int task, n_legs, n_encoded, n_entries, n_columns;
    int own_starts; /* whether the starts have a first axis of n_points rather than 1 */
    int tile;       /* points that are worked on together */
    intptr_t n_points;
    const double *starts, *ends;                 /* (., n_legs, n_inputs), (n_points, n_inputs) */
    const double *encoded_starts, *encoded_ends; /* the same with n_encoded */

    /* C[columns[e]][inputs[e]] += gains[e] * (encoded end - encoded start)[sources[e]] */
    const intptr_t *columns, *inputs, *sources;
    const double *gains;

    int n_sets;
    const double *weight_sets; /* (n_basis, n_sets), for GP_WEIGHTED */

    double *mean_out;  /* (n_points, n_columns) */
    double *extra_out; /* (n_points, n_columns) times 1, n_columns, n_basis or n_sets, by task */
} gp_batch;

/* Fortran BLAS. */
#define GP_TRMM(T) (char *, char *, char *, char *, int *, int *, T *, T *, int *, T *, int *)
#define GP_GEMM(T) \
    (char *, char *, int *, int *, int *, T *, T *, int *, T *, int *, T *, T *, int *)
typedef struct {
    void (*trmm_double) GP_TRMM(double);
    void (*trmm_single) GP_TRMM(float);
    void (*gemm_double) GP_GEMM(double);
    void (*gemm_single) GP_GEMM(float);
} gp_blas;

/* Flags in the result of gp_attribute. */
enum gp_status { GP_NO_MEMORY = 1, GP_UNCONVERGED = 2, GP_USED_DOUBLE = 4 };

enum gp_function { GP_EXP, GP_EXPM1, GP_LOG1P, GP_ERFCX, GP_SIN, GP_COS };

/* The routines that are compiled once for each instruction set. */
typedef struct {
    size_t (*scratch_size)(const gp_model *, const gp_batch *);
    int (*tile)(const gp_model *, const gp_batch *, const gp_blas *, intptr_t first, void *scratch);
    void (*elementary)(int function, intptr_t n, const double *x, double *y_out);
} gp_routines;

/* The routines for "avx512", "avx2" or "portable"; NULL if this processor cannot run them. */
const gp_routines *gp_find_routines(const char *name);

int gp_has_openmp(void);

int gp_attribute(const gp_routines *, const gp_model *, const gp_batch *, const gp_blas *,
                 int n_threads);
