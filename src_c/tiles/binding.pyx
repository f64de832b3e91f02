# cython: language_level=3, boundscheck=False, wraparound=False
"""The tiled factorisations, for gpattr._support.linalg."""

from scipy.linalg cimport cython_blas, cython_lapack


cdef extern from "tiles/tiles.h" nogil:
    enum:
        GP_HAS_TASKS

    cpdef enum Factorisation "gp_factorisation":
        CHOLESKY "GP_CHOLESKY"
        INVERT_FACTOR "GP_INVERT_FACTOR"
        INVERT_PRODUCT "GP_INVERT_PRODUCT"

    ctypedef struct gp_lapack:
        void *potrf
        void *lauum
        void *trtri
        void *trsm
        void *trmm
        void *syrk
        void *gemm

    ctypedef struct gp_tiles:
        gp_lapack lapack
        double *values
        int n, tile, failed_at
        const unsigned char *cancelled

    void gp_factorise(gp_tiles *, int, int)


HAS_OPENMP = bool(GP_HAS_TASKS)

cdef gp_lapack lapack
lapack.potrf, lapack.lauum = <void *>cython_lapack.dpotrf, <void *>cython_lapack.dlauum
lapack.trtri, lapack.trsm = <void *>cython_lapack.dtrtri, <void *>cython_blas.dtrsm
lapack.trmm, lapack.syrk = <void *>cython_blas.dtrmm, <void *>cython_blas.dsyrk
lapack.gemm = <void *>cython_blas.dgemm


def factorise(double[:, ::1] matrix, int factorisation, int tile, int n_threads,
              const unsigned char[::1] cancelled=b"\0"):
    """Returns 1 + the row at which Cholesky failed, or 0."""
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError("Only a square matrix can be factored.")
    cdef gp_tiles tiles = gp_tiles(lapack, &matrix[0, 0], matrix.shape[0], tile, 0, &cancelled[0])
    with nogil:
        gp_factorise(&tiles, factorisation, n_threads)
    return tiles.failed_at
