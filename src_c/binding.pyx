# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The C core, for gpattr._backends.native. That package checks shapes; this one trusts them."""

from enum import IntEnum

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport intptr_t
from libc.string cimport memset
from scipy.linalg cimport cython_blas


cdef extern from "gpattr.h" nogil:
    enum:
        GP_CHUNK, GP_PANEL_VECTORS, GP_MAX_SCALES, GP_MAX_PLAYERS

    cpdef enum Status "gp_status":
        NO_MEMORY "GP_NO_MEMORY"
        UNCONVERGED "GP_UNCONVERGED"
        USED_DOUBLE "GP_USED_DOUBLE"
        ROUNDED_AWAY "GP_ROUNDED_AWAY"

    const char *GP_KIND_NAMES

    cpdef enum Operation "gp_operation":
        LEAF "GP_LEAF"
        CONSTANT "GP_CONSTANT"
        ADD "GP_ADD"
        MULTIPLY "GP_MULTIPLY"
        POWER "GP_POWER"

    cpdef enum Task "gp_task":
        MEANS "GP_MEANS"
        VARIANCES "GP_VARIANCES"
        COVARIANCES "GP_COVARIANCES"
        BASIS "GP_BASIS"
        WEIGHTED "GP_WEIGHTED"

    cpdef enum Routine "gp_routine":
        GIVEN_A "GP_GIVEN_A"
        INTEGRATED_GRADIENTS "GP_INTEGRATED_GRADIENTS"
        PATH_PAIRS "GP_PATH_PAIRS"
        SHAPLEY "GP_SHAPLEY"
        SHAPLEY_COHORT "GP_SHAPLEY_COHORT"
        FAMILIES "GP_FAMILIES"
        SINGLE_FAMILIES "GP_SINGLE_FAMILIES"
        VALUE "GP_VALUE"
        GRAM "GP_GRAM"
        SENSITIVITY "GP_SENSITIVITY"

    cpdef enum Function "gp_function":
        EXP "GP_EXP"
        EXPM1 "GP_EXPM1"
        LOG1P "GP_LOG1P"
        ERFCX "GP_ERFCX"
        SIN "GP_SIN"
        COS "GP_COS"

    ctypedef struct gp_leaf:
        int kind, n_dims, is_rough, is_multiscale
        const intptr_t *dims
        const intptr_t *slots
        const double *scale
        double variance, shape, offset, width

    ctypedef struct gp_node:
        int operation, left, right
        double value

    ctypedef struct gp_term:
        int n_leaves, n_nodes, has_one_peak
        const gp_leaf *leaves
        const gp_node *nodes

    ctypedef struct gp_factor:
        int rank, triangular, packed
        const double *values
        const double *signs
        const float *single_values
        const float *row_squares
        double row_norm, tol

    ctypedef struct gp_model:
        int n_inputs, n_rows, n_terms, n_basis, has_prior, max_leaves, max_nodes, max_dims
        const gp_term *terms
        const double *centres
        const double *weights
        const double *origin
        double weight_norm
        gp_factor factor

    ctypedef struct gp_entry:
        pass

    ctypedef struct gp_column:
        pass

    ctypedef struct gp_game:
        int is_fourier, n_players, n_columns, n_rates, enumerated_kind
        const intptr_t *first_entry
        const gp_entry *entries
        const gp_column *columns
        const double *rates
        const double *weights
        const double *heads
        const double *tails
        double variance, negligible, shape, min_step

    ctypedef struct gp_quadratures:
        const intptr_t *first_node
        const double *nodes
        const double *weights
        const double *max_slope_sums

    ctypedef struct gp_family:
        gp_leaf leaf
        int n_scales, n_players
        double rates[GP_MAX_SCALES]
        double shares[GP_MAX_SCALES]
        const intptr_t *columns
        const intptr_t *first_dim
        const double *middle
        const double *spread
        const double *nodes
        const double *weights

    ctypedef struct gp_batch:
        int n_families, follows_paths
        const gp_family *families
        unsigned char *left_out
        double least_size
        int n_games
        const gp_game *games
        gp_quadratures quadratures
        double scale
        int task, n_baselines, n_encoded, n_entries, n_columns, own_starts, tile, n_sets, at_end
        int is_lower
        intptr_t n_points, n_ends, first_end
        const double *hyperparameters
        const double *starts
        const double *shares
        const double *ends
        const double *encoded_starts
        const double *encoded_ends
        const intptr_t *columns
        const intptr_t *inputs
        const intptr_t *encoded
        const double *A
        const double *gains
        const double *weight_sets
        const unsigned char *cancelled
        double *mean_out
        double *extra_out

    ctypedef struct gp_blas_routines:
        void *trmm_double
        void *trmm_single
        void *gemm_double
        void *gemm_single

    ctypedef struct gp_routines:
        void **tiles
        void (*elementary)(int, intptr_t, const double *, double *)

    gp_blas_routines gp_blas
    const gp_routines *gp_find_routines(const char *)
    int gp_has_openmp()
    int gp_max_threads()
    int gp_run(void *, const gp_model *, const gp_batch *, int)


CHUNK, PANEL_VECTORS = GP_CHUNK, GP_PANEL_VECTORS
MAX_SCALES, MAX_PLAYERS = GP_MAX_SCALES, GP_MAX_PLAYERS
HAS_OPENMP = bool(gp_has_openmp())
Kind = IntEnum("Kind", GP_KIND_NAMES.decode(), start=0, module=__name__)

gp_blas.trmm_double, gp_blas.trmm_single = <void *>cython_blas.dtrmm, <void *>cython_blas.strmm
gp_blas.gemm_double, gp_blas.gemm_single = <void *>cython_blas.dgemm, <void *>cython_blas.sgemm


def max_threads():
    return gp_max_threads()


def can_run(str instruction_set):
    return gp_find_routines(instruction_set.encode()) != NULL


cdef const gp_routines *routines_for(str instruction_set) except NULL:
    if not can_run(instruction_set):
        raise ValueError(f"This processor cannot run {instruction_set!r}.")
    return gp_find_routines(instruction_set.encode())


def elementary(str instruction_set, int function, const double[::1] x, double[::1] y_out):
    routines_for(instruction_set).elementary(function, x.shape[0], &x[0], &y_out[0])


cdef const double *doubles(array) except? NULL:
    """The data of a C-ordered array, which the caller keeps alive."""
    if array is None:
        return NULL
    if not array.flags.c_contiguous:
        raise ValueError("The C core needs C-ordered arrays.")
    cdef const double[::1] flat = array.reshape(-1)
    return &flat[0]


cdef const intptr_t *indices(const intptr_t[::1] array) noexcept:
    return &array[0]


cdef set_leaf(gp_leaf *leaf, given):
    leaf.kind, leaf.n_dims, leaf.scale = given.kind, len(given.dims), doubles(given.scale)
    leaf.dims, leaf.slots = indices(given.dims), indices(given.slots)
    leaf.variance, leaf.shape = given.variance, given.shape
    leaf.offset, leaf.width, leaf.is_rough = given.offset, given.width, given.is_rough
    leaf.is_multiscale = given.is_multiscale


cdef class Families:
    """Packed families and the method that explains them, as the structs of gpattr.h."""

    cdef gp_family *families
    cdef int count, follows_paths
    cdef double least_size
    cdef object arrays

    def __cinit__(self, families, bint follows_paths, double least_size):
        self.arrays, self.count = families, len(families)
        self.follows_paths, self.least_size = follows_paths, least_size
        self.families = <gp_family *>PyMem_Malloc(len(families) * sizeof(gp_family))
        if not self.families:
            raise MemoryError
        cdef gp_family *family = self.families
        memset(family, 0, len(families) * sizeof(gp_family))
        for given in families:
            set_leaf(&family.leaf, given.leaf)
            family.n_scales, family.n_players = len(given.rates), len(given.columns)
            for s in range(family.n_scales):
                family.rates[s], family.shares[s] = given.rates[s], given.shares[s]
            family.columns, family.first_dim = indices(given.columns), indices(given.first_dim)
            family.middle, family.spread = doubles(given.middle), doubles(given.spread)
            family.nodes, family.weights = doubles(given.nodes), doubles(given.weights)
            family += 1

    def __dealloc__(self):
        PyMem_Free(self.families)


cdef class Games:
    """Packed games and the quadratures that serve them, as the structs of gpattr.h."""

    cdef gp_game *games
    cdef int n_games
    cdef gp_quadratures quadratures
    cdef object arrays

    def __cinit__(self, games, quadratures):
        self.arrays, self.n_games = (games, quadratures), len(games)
        self.games = <gp_game *>PyMem_Malloc(len(games) * sizeof(gp_game))
        if not self.games:
            raise MemoryError
        cdef gp_game *game = self.games
        for given in games:
            game.is_fourier, game.variance = given.is_fourier, given.variance
            game.n_players = len(given.first_entry) - 1
            game.first_entry = indices(given.first_entry)
            game.entries = <const gp_entry *>indices(given.entries.view("intp"))
            game.columns = <const gp_column *>indices(given.columns.reshape(-1))
            game.n_columns, game.n_rates = len(given.columns), len(given.mixture.rates)
            game.rates, game.weights = doubles(given.mixture.rates), doubles(given.mixture.weights)
            game.heads, game.tails = doubles(given.mixture.heads), doubles(given.mixture.tails)
            game.negligible = given.mixture.negligible
            game.enumerated_kind, game.shape = given.enumerated_kind, given.shape
            game.min_step = given.min_step
            game += 1
        self.quadratures.first_node = indices(quadratures.first_node)
        self.quadratures.nodes = doubles(quadratures.nodes)
        self.quadratures.weights = doubles(quadratures.weights)
        self.quadratures.max_slope_sums = doubles(quadratures.max_slope_sums)

    def __dealloc__(self):
        PyMem_Free(self.games)


cdef class Model:
    """A packed basis with its weights, a packed factor, or both, as the structs of gpattr.h."""

    cdef gp_model model
    cdef const gp_routines *routines
    cdef void *memory
    cdef object arrays

    def __cinit__(self, str instruction_set, basis=None, weights=None, factor=None,
                  bint has_prior=False):
        self.arrays, self.routines = (basis, weights, factor), routines_for(instruction_set)
        self.model.has_prior = has_prior
        if factor is not None:
            self.set_factor(factor)
        if basis is not None:
            self.set_terms(basis.terms)
            self.model.n_inputs, self.model.origin = len(basis.origin), doubles(basis.origin)
            self.model.n_rows, self.model.n_basis = basis.n_rows, basis.n_basis
            self.model.centres, self.model.weights = doubles(basis.centres), doubles(weights)
        if weights is not None and factor is not None:
            self.model.weight_norm = (weights * weights).sum() ** 0.5

    def __dealloc__(self):
        PyMem_Free(self.memory)

    cdef set_factor(self, factor):
        cdef gp_factor *R = &self.model.factor
        cdef const float[::1] single = factor.single_values, row_squares = factor.row_squares
        R.rank, self.model.n_basis = factor.shape
        R.triangular, R.packed = factor.triangular, factor.packed
        R.values, R.signs = doubles(factor.values), doubles(factor.signs)
        if single is not None:
            R.single_values, R.row_norm, R.tol = &single[0], factor.row_norm, factor.tol
            R.row_squares = &row_squares[0]

    cdef set_terms(self, terms):
        cdef size_t n_terms = len(terms)
        cdef size_t n_leaves = sum([len(given.leaves) for given in terms])
        cdef size_t n_nodes = sum([len(given.nodes) for given in terms])
        self.memory = PyMem_Malloc(
            n_terms * sizeof(gp_term) + n_leaves * sizeof(gp_leaf) + n_nodes * sizeof(gp_node)
        )
        if not self.memory:
            raise MemoryError
        cdef gp_term *term = <gp_term *>self.memory
        cdef gp_leaf *leaf = <gp_leaf *>(term + n_terms)
        cdef gp_node *node = <gp_node *>(leaf + n_leaves)
        self.model.terms, self.model.n_terms = term, n_terms
        for given in terms:
            term.n_leaves, term.n_nodes = len(given.leaves), len(given.nodes)
            term.has_one_peak, term.leaves, term.nodes = given.has_one_peak, leaf, node
            self.model.max_leaves = max(self.model.max_leaves, term.n_leaves)
            self.model.max_nodes = max(self.model.max_nodes, term.n_nodes)
            term += 1
            for part in given.leaves:
                set_leaf(leaf, part)
                self.model.max_dims = max(self.model.max_dims, leaf.n_dims)
                leaf += 1
            for step in given.nodes:
                node.operation, node.left, node.right, node.value = step
                node += 1

    def run(self, int routine, int task, intptr_t n_points, int tile, int n_threads,
            unsigned char[::1] cancelled=None, *, double scale=1, ends=None, starts=None,
            shares=None, paths=None, bint at_end=False, Games games=None, A=None, weight_sets=None,
            hyperparameters=None, first_end=None, Families families=None, mean_out=None,
            extra_out=None, unsigned char[::1] left_out=None):
        """Run a `Routine`, and return `Status` flags. The arguments are those of gp_batch."""
        cdef gp_batch batch
        memset(&batch, 0, sizeof(batch))
        batch.task, batch.n_points, batch.tile = task, n_points, tile
        batch.n_columns = (extra_out if mean_out is None else mean_out).shape[1]
        batch.scale, batch.at_end, batch.A = scale, at_end, doubles(A)
        batch.mean_out, batch.extra_out = <double *>doubles(mean_out), <double *>doubles(extra_out)
        batch.hyperparameters = doubles(hyperparameters)
        if first_end is not None:
            batch.is_lower, batch.first_end = True, first_end
        if cancelled is not None:
            batch.cancelled = &cancelled[0]
        if weight_sets is not None:
            batch.n_sets, batch.weight_sets = weight_sets.shape[1], doubles(weight_sets)
        if games is not None:
            batch.n_games, batch.games = games.n_games, games.games
            batch.quadratures = games.quadratures
        if families is not None:
            batch.n_families, batch.families = families.count, families.families
            batch.follows_paths, batch.left_out = families.follows_paths, &left_out[0]
            batch.least_size = families.least_size
        if paths is not None:
            starts, shares, ends, readout = paths.starts, paths.shares, paths.ends, paths.readout
            batch.encoded_starts = doubles(paths.encoded_starts)
            batch.encoded_ends = doubles(paths.encoded_ends)
            batch.n_encoded = paths.encoded_ends.shape[1]
            batch.n_entries, batch.gains = len(readout.gains), doubles(readout.gains)
            batch.columns, batch.inputs = indices(readout.columns), indices(readout.inputs)
            batch.encoded = indices(readout.encoded)
        if ends is not None:
            if ends.shape[1] != self.model.n_inputs:
                raise ValueError("The model's inputs do not match its basis functions.")
            batch.n_ends, batch.ends = len(ends), doubles(ends)
        if starts is not None:
            if shares.shape != starts.shape[1:2]:
                raise ValueError("The C core needs a share for each baseline.")
            batch.starts, batch.own_starts = doubles(starts), len(starts) > 1
            batch.n_baselines, batch.shares = len(shares), doubles(shares)
        with nogil:
            status = gp_run(self.routines.tiles[routine], &self.model, &batch, n_threads)
        return status
