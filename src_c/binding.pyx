# cython: language_level=3, boundscheck=False, wraparound=False, auto_pickle=False
"""The C core, for gpattr._backends.native. That module checks shapes; this one trusts them."""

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
        int n_leaves, n_nodes, has_prior
        const gp_leaf *leaves
        const gp_node *nodes

    ctypedef struct gp_model:
        int n_inputs, n_rows, n_terms, n_basis, rank, triangular, packed
        const gp_term *terms
        const double *centres
        const double *weights
        const double *origin
        const double *factor
        const double *signs
        const float *single_factor
        double row_norm, tol

    ctypedef struct gp_batch:
        int task, n_legs, n_encoded, n_entries, n_columns, own_starts, tile, n_sets
        intptr_t n_points
        const double *starts
        const double *ends
        const double *encoded_starts
        const double *encoded_ends
        const intptr_t *columns
        const intptr_t *inputs
        const intptr_t *sources
        const double *gains
        const double *weight_sets
        double *mean_out
        double *extra_out

    ctypedef struct gp_blas:
        void *trmm_double
        void *trmm_single
        void *gemm_double
        void *gemm_single

    ctypedef struct gp_routines:
        void (*elementary)(int, intptr_t, const double *, double *)

    const gp_routines *gp_find_routines(const char *)
    int gp_has_openmp()
    int gp_attribute(const gp_routines *, const gp_model *, const gp_batch *, const gp_blas *, int)


CHUNK, PANEL_VECTORS = GP_CHUNK, GP_PANEL_VECTORS
HAS_OPENMP = bool(gp_has_openmp())

cdef gp_blas blas
blas.trmm_double, blas.trmm_single = <void *>cython_blas.dtrmm, <void *>cython_blas.strmm
blas.gemm_double, blas.gemm_single = <void *>cython_blas.dgemm, <void *>cython_blas.sgemm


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


cdef class Model:
    """A `Plan` in the layout of gpattr.h."""

    cdef gp_model model
    cdef const gp_routines *routines
    cdef void *memory
    cdef object plan

    def __cinit__(self, plan, str instruction_set):
        self.plan, self.routines = plan, routines_for(instruction_set)
        cdef size_t n_terms = len(plan.terms)
        cdef size_t n_leaves = sum([len(given.leaves) for given in plan.terms])
        cdef size_t n_nodes = sum([len(given.nodes) for given in plan.terms])
        self.memory = PyMem_Malloc(
            n_terms * sizeof(gp_term) + n_leaves * sizeof(gp_leaf) + n_nodes * sizeof(gp_node)
        )
        if not self.memory:
            raise MemoryError
        cdef gp_term *term = <gp_term *>self.memory
        cdef gp_leaf *leaf = <gp_leaf *>(term + n_terms)
        cdef gp_node *node = <gp_node *>(leaf + n_leaves)
        self.model.terms, self.model.n_terms = term, n_terms
        for given in plan.terms:
            term.n_leaves, term.n_nodes = len(given.leaves), len(given.nodes)
            term.has_prior, term.leaves, term.nodes = given.has_prior, leaf, node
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

        self.model.n_inputs, self.model.origin = len(plan.origin), doubles(plan.origin)
        self.model.n_rows, self.model.n_basis = plan.n_rows, plan.n_basis
        self.model.centres, self.model.weights = doubles(plan.centres), doubles(plan.weights)
        cdef const float[::1] single
        factor = plan.factor
        if factor is not None:
            self.model.rank, self.model.signs = len(factor.signs), doubles(factor.signs)
            self.model.triangular, self.model.packed = factor.triangular, factor.packed
            self.model.factor = doubles(factor.values)
            if factor.single_values is not None:
                single = factor.single_values
                self.model.single_factor = &single[0]
                self.model.row_norm, self.model.tol = factor.row_norm, factor.tol

    def __dealloc__(self):
        PyMem_Free(self.memory)

    def attribute(self, int task, paths, int tile, int n_threads, mean_out, extra_out, weight_sets):
        """Fill the outputs. Returns `Status` flags."""
        cdef gp_batch batch
        memset(&batch, 0, sizeof(batch))
        readout = paths.readout
        batch.task, batch.tile, batch.n_points = task, tile, len(paths.ends)
        batch.own_starts, batch.n_legs = len(paths.starts) > 1, paths.starts.shape[1]
        batch.starts, batch.ends = doubles(paths.starts), doubles(paths.ends)
        batch.encoded_starts = doubles(paths.encoded_starts)
        batch.encoded_ends = doubles(paths.encoded_ends)
        batch.n_encoded, batch.n_columns = paths.encoded_ends.shape[1], readout.n_columns
        batch.n_entries, batch.gains = len(readout.gains), doubles(readout.gains)
        batch.columns, batch.inputs = indices(readout.columns), indices(readout.inputs)
        batch.sources = indices(readout.sources)
        if weight_sets is not None:
            batch.n_sets, batch.weight_sets = weight_sets.shape[1], doubles(weight_sets)
        batch.mean_out, batch.extra_out = <double *>doubles(mean_out), <double *>doubles(extra_out)
        cdef int status
        with nogil:
            status = gp_attribute(self.routines, &self.model, &batch, &blas, n_threads)
        return status
