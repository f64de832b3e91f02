/* The interface of the C core. docs/maths.md has the formulas and their symbols. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Centres are stored, and worked on, in chunks of this many rows. */
enum { GP_CHUNK = 128 };
/* The height, in vectors, of a panel of the packed factor. */
enum { GP_PANEL_VECTORS = 3 };

/* A variance below this share of its data term is mostly the rounding error of that term. */
#define GP_MIN_VARIANCE 1e-13

/* The radial kernels that fall steadily from one peak, each with the prefix of its functions in
   kernels/radial.h. Every switch over them is made from this list. */
#define GP_RADIAL_KINDS(X, ...)                        \
    X(SQUARED_EXPONENTIAL, gaussian, __VA_ARGS__)      \
    X(MATERN12, matern, __VA_ARGS__)                   \
    X(MATERN32, matern, __VA_ARGS__)                   \
    X(MATERN52, matern, __VA_ARGS__)                   \
    X(RATIONAL_QUADRATIC, rational, __VA_ARGS__)

/* The kinds before POLYNOMIAL are functions of a distance, and the rest of a dot product. */
#define GP_KINDS(X) GP_RADIAL_KINDS(X) X(PERIODIC) X(POLYNOMIAL) X(SIGMOID) X(FOURIER)
#define GP_KIND_CONSTANT(KIND, ...) GP_##KIND,
#define GP_KIND_NAME(KIND, ...) #KIND " "

enum gp_kind { GP_KINDS(GP_KIND_CONSTANT) };
#define GP_KIND_NAMES GP_KINDS(GP_KIND_NAME)

/* A leaf of the kernel's expression: one elementary kernel on some of the inputs. */
typedef struct {
    int kind, n_dims;
    int is_rough;          /* psi has a pole at r = 0, and so magnifies any error in a small r */
    int is_multiscale;     /* a squared exponential with two finer copies, as in fitting/ */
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
    int has_one_peak; /* it is one radial leaf that falls steadily */
    const gp_leaf *leaves;
    const gp_node *nodes;
} gp_term;

/* R is (rank, n_basis). If `packed` it is in panels of GP_PANEL_VECTORS vectors of rows, each
   stored column after column, as far as its last nonzero one. */
typedef struct {
    int rank, triangular, packed;
    const double *values;
    const double *signs; /* (rank) */

    /* If not NULL, R / row_norm in single precision. It serves where its error is within tol. */
    const float *single_values;
    const float *row_squares; /* (rank) its rows' squared norms, which are at most 1 */
    double row_norm, tol;
} gp_factor;

typedef struct {
    int n_inputs, n_rows, n_terms, has_prior;
    int n_basis; /* n_rows, or twice that for Fourier features: sines, then cosines */
    const gp_term *terms;
    int max_leaves, max_nodes, max_dims; /* of any term or leaf, for the sizes of scratch */
    const double *centres; /* (chunks, n_inputs, GP_CHUNK), aligned to 64 bytes */
    const double *weights; /* (1 or 2, chunks, GP_CHUNK), zero in the padding, aligned */
    double weight_norm;    /* their length */
    const double *origin;  /* (n_inputs) of the Fourier phases */
    gp_factor factor;
} gp_model;

/* An input's part of a factor's exponent: -(rate + the mixture's rate * mixed) * s, where s is
   the square of the gap in length scales or, if periodic, of its sine. */
typedef struct {
    intptr_t input, is_periodic;
    double scale, rate, mixed;
} gp_entry;

/* A column of the result, and its players by their rank in a game. `second` is -1 for a Shapley
   value, and equals `first` for a main effect. */
typedef struct {
    intptr_t place, first, second;
} gp_column;

/* A summand that is a product over its players, or a mixture of such. gpattr/kernels/_mixture.py
   explains the mixture's arrays. Without one they hold a single term. */
typedef struct {
    int is_fourier, n_players, n_columns, n_rates;
    const intptr_t *first_entry; /* (n_players + 1) */
    const gp_entry *entries;
    const gp_column *columns;
    double variance;
    const double *rates, *weights, *heads, *tails;
    double negligible;

    /* If not -1, the kind of its one leaf, which is cheaper to evaluate at every coalition than as
       a mixture. That is not done for a point where a player's squared step is in (0, min_step). */
    int enumerated_kind;
    double shape, min_step;
} gp_game;

/* Gauss-Legendre rules by rising count, as gpattr/_rules/shapley/quadrature.py makes them. */
typedef struct {
    const intptr_t *first_node; /* each rule's place in the next two, and then their length */
    const double *nodes, *weights;
    const double *max_slope_sums; /* the largest sum of relative slopes that each rule serves */
} gp_quadratures;

enum { GP_MAX_SCALES = 3, GP_MAX_PLAYERS = 16 };

/* Terms of a sum that differ only in their variances and in a common factor on their length
   scales. They are squared exponentials, or one Matern term that one column reads. */
typedef struct {
    gp_leaf leaf; /* the coarsest term, with the family's whole variance */
    int n_scales, n_players;
    double rates[GP_MAX_SCALES];  /* each term's r^2 over the leaf's */
    double shares[GP_MAX_SCALES]; /* of the variance */
    /* A player is a column of the result, and has the leaf's dims from its first to the next's. */
    const intptr_t *columns, *first_dim; /* (n_players), (n_players + 1) */
    const double *middle, *spread;       /* (n_dims) the centres' mean and std */
    const double *nodes, *weights;       /* the Gauss-Legendre rule on [0, 1] for its players */
} gp_family;

enum gp_task { GP_MEANS, GP_VARIANCES, GP_COVARIANCES, GP_BASIS, GP_WEIGHTED };

typedef struct {
    /* For every rule. */
    int task, n_columns, n_sets;
    int tile; /* points that are worked on together */
    intptr_t n_points;
    const double *weight_sets; /* (n_basis, n_sets), for GP_WEIGHTED */
    double *mean_out;          /* (n_points, n_columns) */
    double *extra_out; /* (n_points, n_columns) times 1, n_columns, n_basis or n_sets, by task */

    /* If not NULL, another thread may set it to abandon the batch. */
    const volatile unsigned char *cancelled;

    /* For GP_GIVEN_A. GP_SHAPLEY adds it to its own, if it is not NULL. */
    const double *A; /* (n_points, n_columns, n_basis) */

    /* For the rules that compare points with baselines. */
    int n_baselines;
    int own_starts;              /* whether the starts' first axis is n_points rather than 1 */
    const double *shares;        /* (n_baselines), summing to 1 */
    const double *starts, *ends; /* (., n_baselines, n_inputs), (n_points, n_inputs) */

    /* For GP_SHAPLEY and GP_SHAPLEY_COHORT. */
    int n_games;
    const gp_game *games;
    gp_quadratures quadratures;
    double scale; /* of the component. GP_VALUE and `add_one_column` read it too. */

    /* For GP_FAMILIES and GP_SINGLE_FAMILIES, which read the scale too. */
    int n_families, follows_paths; /* Integrated Gradients, or else Shapley values */
    const gp_family *families;
    double least_size; /* for rounding.h, if the families only approximate the kernel */
    unsigned char *left_out; /* (n_points) whether rounding spoilt a point, which must be redone */

    /* For GP_INTEGRATED_GRADIENTS and GP_PATH_PAIRS. */
    int at_end;      /* whether to take the gradient at each path's end, and not its mean */
    intptr_t n_ends; /* for GP_PATH_PAIRS, whose n_points are pairs of them */
    int n_encoded, n_entries;
    const double *encoded_starts, *encoded_ends; /* as starts and ends, with n_encoded */
    /* C[columns[e]][inputs[e]] += gains[e] * (encoded end - encoded start)[encoded[e]].
       The entries are sorted by column, and then by input. */
    const intptr_t *columns, *inputs, *encoded;
    const double *gains;

    /* For GP_GRAM and GP_SENSITIVITY, which read the ends too. */
    const double *hyperparameters;
    int is_lower;       /* whether the ends are centres, and only the lower triangle is visited */
    intptr_t first_end; /* if so, the first end's place among the centres */
} gp_batch;

static inline int tile_size(const gp_batch *batch, intptr_t first)
{
    return batch->n_points - first < batch->tile ? batch->n_points - first : batch->tile;
}

static inline int gp_is_cancelled(const gp_batch *batch)
{
    return batch->cancelled && *batch->cancelled;
}

/* SciPy's Fortran BLAS, which binding.pyx fills in at import. */
#define GP_TRMM(T) (char *, char *, char *, char *, int *, int *, T *, T *, int *, T *, int *)
#define GP_GEMM(T) \
    (char *, char *, int *, int *, int *, T *, T *, int *, T *, int *, T *, T *, int *)
typedef struct {
    void (*trmm_double) GP_TRMM(double);
    void (*trmm_single) GP_TRMM(float);
    void (*gemm_double) GP_GEMM(double);
    void (*gemm_single) GP_GEMM(float);
} gp_blas_routines;
extern gp_blas_routines gp_blas;

/* Flags in the result of gp_run. */
enum gp_status { GP_NO_MEMORY = 1, GP_UNCONVERGED = 2, GP_USED_DOUBLE = 4, GP_ROUNDED_AWAY = 8 };

enum gp_function { GP_EXP, GP_EXPM1, GP_LOG1P, GP_ERFCX, GP_SIN, GP_COS };

/* GP_GIVEN_A serves every rule that has no loops of its own. */
enum gp_routine {
    GP_GIVEN_A,
    GP_INTEGRATED_GRADIENTS,
    GP_PATH_PAIRS,
    GP_SHAPLEY,
    GP_SHAPLEY_COHORT,
    GP_FAMILIES,
    GP_SINGLE_FAMILIES,
    GP_VALUE,
    GP_GRAM,
    GP_SENSITIVITY,
    GP_N_ROUTINES,
};

/* One thread's scratch memory, of which `bytes` have been handed out. */
typedef struct {
    char *memory;
    size_t bytes;
} gp_arena;

/* Works on the tile of points that starts at `first`, and returns gp_status flags. Given an arena
   without memory, it only reserves its scratch, which counts the bytes that it will need. */
typedef int gp_tile_routine(const gp_model *, const gp_batch *, intptr_t first, gp_arena *);

/* The routines that are compiled once for each instruction set. */
typedef struct {
    gp_tile_routine *tiles[GP_N_ROUTINES];
    void (*elementary)(int function, intptr_t n, const double *x, double *y_out);
} gp_routines;

/* The routines for "avx512", "avx2" or "portable"; NULL if this processor cannot run them. */
const gp_routines *gp_find_routines(const char *name);

int gp_has_openmp(void);

/* OpenMP's own limit for the calling thread, which threadpoolctl sets. */
int gp_max_threads(void);

int gp_run(gp_tile_routine *, const gp_model *, const gp_batch *, int n_threads);
