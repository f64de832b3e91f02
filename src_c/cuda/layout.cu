/* From points to paths, and from gradients and products to what is reported. */
#include "paths.cuh"

/* inputs (K, n) = matrix (encoded (E, n) - origin) + shift, for a matrix stored by rows. */
KERNEL map_inputs(const double *encoded, count n, count K, const count *first, const count *columns,
                  const double *gains, const double *origin, const double *shift, double *out)
{
    EACH_X(i, n) EACH_Y(k, K) {
        double sum = 0;
        for (count entry = first[k]; entry < first[k + 1]; entry++)
            sum += gains[entry] * (encoded[columns[entry] * n + i] - origin[columns[entry]]);
        out[k * n + i] = sum + shift[k];
    }
}

/* Starts are (inputs, M, S), where S is P if each point has its own, and otherwise 1. */
KERNEL measure_paths(const double *starts, const double *ends, count P, count M, count S,
                     const count *dims, count K, const double *settings, count is_rough,
                     double *out)
{
    const Leaf leaf(settings);
    EACH_X(j, M * P) {
        const Column path = {out + j, M * P};
        double a = 0;
        for (count k = 0; k < K; k++) {
            const double start = starts[(dims[k] * M + j / P) * S + j % P % S];
            const double end = ends[dims[k] * P + j % P], step = (end - start) * leaf.scale[k];
            path[STARTS + k] = start, path[ENDS(K) + k] = end, path[DIRECTIONS(K) + k] = step;
            a += step * step;
        }
        /* geometry.h gives the reasons for these limits. */
        const double h = sqrt(a) < 1e-100 ? 1e-100 : sqrt(a);
        bool needs_rho = h > 32 * leaf.width || is_rough;
        for (count k = 0; k < K; k++) {
            const double e = h == 1e-100 ? k == 0 : path[DIRECTIONS(K) + k] / h;
            needs_rho |= h > 4 && e * e > 0.999;
            path[DIRECTIONS(K) + k] = e;
        }
        path[LENGTH(K)] = h < 1e100 ? h : sqrt(-h), path[NEEDS_RHO(K)] = needs_rho;
    }
}

/* C (cells, J). Each cell sums gains times the steps of some encoded columns. */
KERNEL find_readout(const double *starts, const double *ends, count P, count M, count S,
                    const double *shares, count n_cells, const count *first, const count *encoded,
                    const double *gains, double *out)
{
    EACH_X(j, M * P) EACH_Y(cell, n_cells) {
        double sum = 0;
        for (count entry = first[cell]; entry < first[cell + 1]; entry++) {
            const count column = encoded[entry];
            const double start = starts[(column * M + j / P) * S + j % P % S];
            sum += gains[entry] * (ends[column * P + j % P] - start);
        }
        out[cell * M * P + j] = shares[j / P] * sum;
    }
}

/* Adds C times the gradients (K, J) to the means (G, P). */
KERNEL read_means(const double *gradients, count P, count M, count G, const count *first,
                  const count *inputs, const double *values, double *means)
{
    const Readout C = {first, inputs, values, M * P};
    EACH_X(p, P) EACH_Y(g, G) {
        double sum = 0;
        for (count j = p; j < M * P; j += P)
            for (count cell = first[g]; cell < first[g + 1]; cell++)
                sum += C.at(cell, j) * gradients[inputs[cell] * M * P + j];
        means[g * P + p] += sum;
    }
}

/* Adds V' diag(signs) V, for some rows of V = R A as (rank, G, P). */
KERNEL add_data_term(const double *V, const double *signs, count rank, count P, count G,
                     count is_full, double *spread)
{
    EACH_X(p, P) EACH_Y(row, is_full ? G * G : G) {
        const ColumnPair pair(row, G, is_full);
        double sum = 0;
        for (count r = 0; r < rank; r++)
            sum += signs[r] * (V[(r * G + pair.g) * P + p] * V[(r * G + pair.f) * P + p]);
        spread[row * P + p] += sum;
    }
}
