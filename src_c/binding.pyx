# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The C core, for gpattr._backends.native. That package checks shapes; this one trusts them."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport intptr_t
from libc.string cimport memset
from scipy.linalg cimport cython_blas


cdef extern from "gpattr.h" nogil:
    enum:
        GP_CHUNK, GP_PANEL_VECTORS

    cpdef enum Status "gp_status":
        NO_MEMORY "GP_NO_MEMORY"
        UNCONVERGED "GP_UNCONVERGED"
        USED_DOUBLE "GP_USED_DOUBLE"
        ROUNDED_AWAY "GP_ROUNDED_AWAY"

    cpdef enum Kind "gp_kind":
        SQUARED_EXPONENTIAL "GP_SQUARED_EXPONENTIAL"
        MATERN12 "GP_MATERN12"
        MATERN32 "GP_MATERN32"
        MATERN52 "GP_MATERN52"
        RATIONAL_QUADRATIC "GP_RATIONAL_QUADRATIC"
        PERIODIC "GP_PERIODIC"
        POLYNOMIAL "GP_POLYNOMIAL"
        SIGMOID "GP_SIGMOID"
        FOURIER "GP_FOURIER"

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

    enum gp_rule:
        GP_GIVEN_A, GP_INTEGRATED_GRADIENTS, GP_PATH_PAIRS, GP_SHAPLEY, GP_VALUE, GP_SENSITIVITY
        GP_N_RULES

    cpdef enum Function "gp_function":
        EXP "GP_EXP"
        EXPM1 "GP_EXPM1"
        LOG1P "GP_LOG1P"
        ERFCX "GP_ERFCX"
        SIN "GP_SIN"
        COS "GP_COS"

    ctypedef struct gp_leaf:
        int kind, n_dims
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
        double row_norm, tol

    ctypedef struct gp_model:
        int n_inputs, n_rows, n_terms, n_basis, has_prior
        const gp_term *terms
        const double *centres
        const double *weights
        const double *origin
        gp_factor factor

    ctypedef struct gp_entry:
        pass

    ctypedef struct gp_column:
        pass

    ctypedef struct gp_game:
        int is_fourier, n_players, n_columns, n_rates, corner_kind
        const intptr_t *first_entry
        const gp_entry *entries
        const gp_column *columns
        const double *rates
        const double *weights
        const double *heads
        const double *tails
        double variance, negligible, shape, least_step

    ctypedef struct gp_quadratures:
        const intptr_t *first_node
        const double *nodes
        const double *weights
        const double *widest_spread

    ctypedef struct gp_batch:
        int n_games
        const gp_game *games
        gp_quadratures quadratures
        double scale
        int task, n_baselines, n_encoded, n_entries, n_columns, own_starts, tile, n_sets, at_end
        intptr_t n_points, n_ends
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

    ctypedef struct gp_blas:
        void *trmm_double
        void *trmm_single
        void *gemm_double
        void *gemm_single

    ctypedef struct gp_rule_routines:
        pass

    ctypedef struct gp_routines:
        gp_rule_routines rules[GP_N_RULES]
        void (*elementary)(int, intptr_t, const double *, double *)

    const gp_routines *gp_find_routines(const char *)
    int gp_has_openmp()
    int gp_max_threads()
    int gp_run(const gp_rule_routines *, const gp_model *, const gp_batch *, const gp_blas *, int)


CHUNK, PANEL_VECTORS = GP_CHUNK, GP_PANEL_VECTORS
HAS_OPENMP = bool(gp_has_openmp())

cdef gp_blas blas
blas.trmm_double, blas.trmm_single = <void *>cython_blas.dtrmm, <void *>cython_blas.strmm
blas.gemm_double, blas.gemm_single = <void *>cython_blas.dgemm, <void *>cython_blas.sgemm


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


cdef void set_factor(gp_factor *out, factor) except *:
    out.rank, out.triangular, out.packed = len(factor.signs), factor.triangular, factor.packed
    out.values, out.signs = doubles(factor.values), doubles(factor.signs)
    cdef const float[::1] single = factor.single_values
    if single is not None:
        out.single_values, out.row_norm, out.tol = &single[0], factor.row_norm, factor.tol


cdef int run(const gp_rule_routines *rule, const gp_model *model, gp_batch *batch, int task,
             int tile, int n_threads) noexcept:
    batch.task, batch.tile = task, tile
    with nogil:
        return gp_run(rule, model, batch, &blas, n_threads)


def data_term(str instruction_set, factor, A, spread_out, int task, int tile, int n_threads):
    """Write (RA)ᵀ diag(s) (RA), or its diagonal, for each point of A. Returns `Status` flags."""
    cdef gp_model model
    cdef gp_batch batch
    memset(&model, 0, sizeof(model))
    memset(&batch, 0, sizeof(batch))
    set_factor(&model.factor, factor)
    batch.n_points, batch.n_columns, model.n_basis = A.shape
    batch.A, batch.extra_out = doubles(A), <double *>doubles(spread_out)
    cdef const gp_rule_routines *rule = &routines_for(instruction_set).rules[<int>GP_GIVEN_A]
    return run(rule, &model, &batch, task, tile, n_threads)


cdef void set_outputs(gp_batch *out, ends, weight_sets, mean_out, extra_out) except *:
    memset(out, 0, sizeof(gp_batch))
    out.n_points, out.ends, out.n_columns = len(ends), doubles(ends), mean_out.shape[1]
    if weight_sets is not None:
        out.n_sets, out.weight_sets = weight_sets.shape[1], doubles(weight_sets)
    out.mean_out, out.extra_out = <double *>doubles(mean_out), <double *>doubles(extra_out)


cdef void set_points(gp_batch *out, starts, shares, ends, weight_sets, mean_out, extra_out,
                     unsigned char[::1] cancelled) except *:
    set_outputs(out, ends, weight_sets, mean_out, extra_out)
    out.starts, out.n_baselines, out.own_starts = doubles(starts), starts.shape[1], len(starts) > 1
    if shares.shape != (out.n_baselines,):
        raise ValueError("The C core needs a share for each baseline.")
    out.shares = doubles(shares)
    out.cancelled = NULL if cancelled is None else &cancelled[0]


cdef void set_readout(gp_batch *out, paths) except *:
    readout = paths.readout
    out.encoded_starts = doubles(paths.encoded_starts)
    out.encoded_ends = doubles(paths.encoded_ends)
    out.n_encoded = paths.encoded_ends.shape[1]
    out.n_entries, out.gains = len(readout.gains), doubles(readout.gains)
    out.columns, out.inputs = indices(readout.columns), indices(readout.inputs)
    out.encoded = indices(readout.encoded)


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
            game.corner_kind, game.shape, game.least_step = given.corners
            game += 1
        self.quadratures.first_node = indices(quadratures.first_node)
        self.quadratures.nodes = doubles(quadratures.nodes)
        self.quadratures.weights = doubles(quadratures.weights)
        self.quadratures.widest_spread = doubles(quadratures.widest_spread)

    def __dealloc__(self):
        PyMem_Free(self.games)


cdef class Model:
    """A packed basis with its weights, and perhaps a packed factor, as the structs of gpattr.h."""

    cdef gp_model model
    cdef const gp_routines *routines
    cdef void *memory
    cdef object arrays

    def __cinit__(self, str instruction_set, basis, weights, bint has_prior, factor):
        self.arrays, self.routines = (basis, weights, factor), routines_for(instruction_set)
        cdef size_t n_terms = len(basis.terms)
        cdef size_t n_leaves = sum([len(given.leaves) for given in basis.terms])
        cdef size_t n_nodes = sum([len(given.nodes) for given in basis.terms])
        self.memory = PyMem_Malloc(
            n_terms * sizeof(gp_term) + n_leaves * sizeof(gp_leaf) + n_nodes * sizeof(gp_node)
        )
        if not self.memory:
            raise MemoryError
        cdef gp_term *term = <gp_term *>self.memory
        cdef gp_leaf *leaf = <gp_leaf *>(term + n_terms)
        cdef gp_node *node = <gp_node *>(leaf + n_leaves)
        self.model.terms, self.model.n_terms = term, n_terms
        for given in basis.terms:
            term.n_leaves, term.n_nodes = len(given.leaves), len(given.nodes)
            term.has_one_peak, term.leaves, term.nodes = given.has_one_peak, leaf, node
            term += 1
            for part in given.leaves:
                leaf.kind, leaf.n_dims, leaf.scale = part.kind, len(part.dims), doubles(part.scale)
                leaf.dims, leaf.slots = indices(part.dims), indices(part.slots)
                leaf.variance, leaf.shape = part.variance, part.shape
                leaf.offset, leaf.width = part.offset, part.width
                leaf += 1
            for step in given.nodes:
                node.operation, node.left, node.right, node.value = step
                node += 1

        self.model.n_inputs, self.model.origin = len(basis.origin), doubles(basis.origin)
        self.model.n_rows, self.model.n_basis = basis.n_rows, basis.n_basis
        self.model.centres, self.model.weights = doubles(basis.centres), doubles(weights)
        self.model.has_prior = has_prior
        if factor is not None:
            set_factor(&self.model.factor, factor)

    def __dealloc__(self):
        PyMem_Free(self.memory)

    def gradients(self, paths, bint at_end, weight_sets, mean_out, extra_out, int task, int tile,
                  int n_threads, unsigned char[::1] cancelled=None):
        """Fill the outputs from each path's mean gradient, or that at its end. Returns `Status`."""
        cdef gp_batch batch
        set_points(&batch, paths.starts, paths.shares, paths.ends,
                   weight_sets, mean_out, extra_out, cancelled)
        set_readout(&batch, paths)
        batch.at_end = at_end
        cdef const gp_rule_routines *rule = &self.routines.rules[<int>GP_INTEGRATED_GRADIENTS]
        return run(rule, &self.model, &batch, task, tile, n_threads)

    def values(self, double scale, points, weight_sets, mean_out, extra_out, int task, int tile,
               int n_threads):
        """Fill the outputs from the basis's values at the points. Returns `Status` flags."""
        cdef gp_batch batch
        set_outputs(&batch, points, weight_sets, mean_out, extra_out)
        batch.scale = scale
        return run(&self.routines.rules[<int>GP_VALUE], &self.model, &batch, task, tile, n_threads)

    def sensitivity(self, X, inverse, sums_out, int task, int tile, int n_threads,
                    unsigned char[::1] cancelled=None):
        """Fill the (N, 1 + n_dims) array, for a model of one radial leaf whose centres are X."""
        cdef gp_batch batch
        set_outputs(&batch, X, None, sums_out, None)
        batch.A, batch.cancelled = doubles(inverse), NULL if cancelled is None else &cancelled[0]
        cdef const gp_rule_routines *rule = &self.routines.rules[<int>GP_SENSITIVITY]
        return run(rule, &self.model, &batch, task, tile, n_threads)

    def path_pairs(self, paths, rows_out, int task, int tile, int n_threads,
                   unsigned char[::1] cancelled=None):
        """Add B between the last Q points and those up to each, to the (Q, G, P, G) array."""
        cdef gp_batch batch
        set_points(&batch, paths.starts, paths.shares, paths.ends,
                   None, rows_out, rows_out, cancelled)
        set_readout(&batch, paths)
        batch.n_ends, batch.n_points = len(paths.ends), len(rows_out) * len(paths.ends)
        cdef const gp_rule_routines *rule = &self.routines.rules[<int>GP_PATH_PAIRS]
        return run(rule, &self.model, &batch, task, tile, n_threads)

    def shapley(self, Games games, double scale, starts, shares, ends, A, weight_sets, mean_out,
                extra_out, int task, int tile, int n_threads, unsigned char[::1] cancelled=None):
        """Fill the outputs. `A` is that of any other games. Returns `Status` flags."""
        cdef gp_batch batch
        set_points(&batch, starts, shares, ends, weight_sets, mean_out, extra_out, cancelled)
        batch.n_games, batch.games = games.n_games, games.games
        batch.quadratures = games.quadratures
        batch.scale, batch.A = scale, doubles(A)
        return run(&self.routines.rules[<int>GP_SHAPLEY], &self.model, &batch, task, tile,
                   n_threads)
