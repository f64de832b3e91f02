/* Threads share nothing, so the same source runs on the host as plain loops.

   Arrays end in their axis for points, or for paths, so that neighbouring threads read and write
   neighbouring values. Path j = m P + p runs from baseline m to point p. */
#pragma once

typedef long long count;

#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define INLINE __device__ __forceinline__
#define TABLE __constant__
#define UNROLL _Pragma("unroll")
#define EACH_X(i, n)                                                    \
    for (count i = blockIdx.x * (count)blockDim.x + threadIdx.x; i < (n); \
         i += (count)gridDim.x * blockDim.x)
#define EACH_Y(i, n) for (count i = blockIdx.y; i < (n); i += gridDim.y)
#else
#include <math.h>
#define KERNEL extern "C" void
#define INLINE inline
#define TABLE static const
#define UNROLL
#define EACH_X(i, n) for (count i = 0; i < (n); i++)
#define EACH_Y EACH_X

/* CUDA has its own. This is for x >= 0: past 25, exp(x^2) nears overflow and the series serves. */
INLINE double erfcx(double x)
{
    if (x < 25)
        return exp(x * x) * (1 + fma(x, x, -(x * x))) * erfc(x);
    double sum = 1;
    for (int n = 15; n > 0; n -= 2)
        sum = 1 - sum * n / (2 * x * x);
    return sum / (x * 1.7724538509055160273);
}
#endif

/* If the module's WIDTH is not 0, every loop over it has that length, and stays in registers. */
#if WIDTH
#define EACH_OF(k, n) UNROLL for (int k = 0; k < WIDTH; k++)
#else
#define EACH_OF(k, n) for (count k = 0; k < (n); k++)
#endif

/* Every `stride`-th value. */
struct Column {
    double *values;
    count stride;
    INLINE double &operator[](count k) const { return values[k * stride]; }
};

/* A thread's own values: in registers or, past their number, a column of global memory. */
struct Local {
#if WIDTH
    double values[WIDTH];
    INLINE Local(Column) {}
    INLINE double &operator[](count k) { return values[k]; }
    INLINE double operator[](count k) const { return values[k]; }
#else
    Column column;
    INLINE Local(Column memory) : column(memory) {}
    INLINE double &operator[](count k) const { return column[k]; }
#endif
};

/* A spread has G rows for variances and G^2 for covariances. */
struct ColumnPair {
    count g, f;
    INLINE ColumnPair(count row, count G, count is_full)
        : g(is_full ? row / G : row), f(is_full ? row % G : row)
    {
    }
};
