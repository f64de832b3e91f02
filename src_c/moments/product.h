/* V = R A in one precision. Included once for each REAL, with NAMED(x) naming its functions.

   A general BLAS repacks both matrices on every call, which costs a fifth of the time at a few
   hundred rows. R never changes, so up to a few thousand rows it arrives packed, and A is read
   where it lies. Past that, and on the portable path, the work goes to BLAS. */

typedef REAL NAMED(reals) __attribute__((vector_size(VECTOR_BYTES), aligned(4)));

/* Adds columns [from, to) of a panel of R, its vectors `low` to `high` only, to the sums. */
INLINE void NAMED(add_columns)(const NAMED(reals) *panel, const REAL *A, size_t stride, int from,
                               int to, int low, int high,
                               NAMED(reals) sums[PANEL_COLUMNS][PANEL_VECTORS])
{
    _Pragma("GCC unroll 2") for (int n = from; n < to; n++)
        _Pragma("GCC unroll 8") for (int column = 0; column < PANEL_COLUMNS; column++)
            _Pragma("GCC unroll 3") for (int i = low; i < high; i++)
                sums[column][i] += panel[n * PANEL_VECTORS + i] * A[column * stride + n];
}

/* One panel of R, of `height` vectors, times all of A. Its vector i ends at column ends[i]. */
INLINE void NAMED(multiply_panel)(const NAMED(reals) *panel, int height, const int *ends,
                                  const REAL *A, size_t stride, int n_columns, REAL *V_out,
                                  size_t V_stride)
{
    for (int first = 0; first < n_columns; first += PANEL_COLUMNS) {
        NAMED(reals) sums[PANEL_COLUMNS][PANEL_VECTORS] = {0};
        _Pragma("GCC unroll 3") for (int i = 0; i < height; i++)
            NAMED(add_columns)(panel, A + first * stride, stride, i ? ends[i - 1] : 0, ends[i], i,
                               height, sums);
        _Pragma("GCC unroll 8") for (int column = 0; column < PANEL_COLUMNS; column++)
            _Pragma("GCC unroll 3") for (int i = 0; i < height; i++)
                ((NAMED(reals) *)(V_out + (first + column) * V_stride))[i] = sums[column][i];
    }
}

/* A and V have room for n_columns rounded up to PANEL_COLUMNS. */
static inline void NAMED(multiply_packed)(const gp_model *model, const REAL *packed, const REAL *A,
                                          size_t stride, int n_columns, REAL *V_out,
                                          size_t V_stride)
{
    const int lanes = VECTOR_BYTES / sizeof(REAL), N = model->n_basis;
    const int triangular = model->factor.triangular;
    const NAMED(reals) *panel = (const NAMED(reals) *)packed;
    for (int row = 0; row < model->factor.rank; row += PANEL_VECTORS * lanes) {
        int ends[PANEL_VECTORS], left = model->factor.rank - row;
        for (int i = 0; i < PANEL_VECTORS; i++)
            ends[i] = triangular && row + (i + 1) * lanes < N ? row + (i + 1) * lanes : N;
        if (left > 2 * lanes)
            NAMED(multiply_panel)(panel, 3, ends, A, stride, n_columns, V_out + row, V_stride);
        else if (left > lanes)
            NAMED(multiply_panel)(panel, 2, ends, A, stride, n_columns, V_out + row, V_stride);
        else
            NAMED(multiply_panel)(panel, 1, ends, A, stride, n_columns, V_out + row, V_stride);
        panel += ends[PANEL_VECTORS - 1] * PANEL_VECTORS;
    }
}

/* Returns where V is, which is A itself if BLAS worked in place, and sets `stride` to V's.
   BLAS is column-major, so it sees the row-major lower triangular R as an upper one transposed. */
static inline REAL *NAMED(multiply)(const gp_model *model, const REAL *R, REAL *A, int *stride,
                                    int n_columns, REAL *V)
{
    int rank = model->factor.rank, N = model->n_basis, A_stride = *stride;
    REAL one = 1, zero = 0;
    if (model->factor.triangular && !model->factor.packed) {
        gp_blas.NAMED(trmm)("L", "U", "T", "N", &N, &n_columns, &one, (REAL *)R, &N, A, stride);
        return A;
    }
    *stride = product_stride(model);
    if (model->factor.packed)
        NAMED(multiply_packed)(model, R, A, A_stride, n_columns, V, *stride);
    else
        gp_blas.NAMED(gemm)("T", "N", &rank, &n_columns, &N, &one, (REAL *)R, &N, A, &A_stride,
                            &zero, V, stride);
    return V;
}
