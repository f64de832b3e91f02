// A covariance factor R, as a list of rows. A triangular one has rows of length 1, 2, 3 and so on.

/** L⁻¹, where LLᵀ is the matrix whose row i is `rowOf(i)`. */
export function inverseCholesky(rowOf, N) {
  const rows = [];
  for (let i = 0; i < N; i++) {
    const row = rowOf(i).slice(0, i + 1);
    rows.push(row);
    for (let j = 0; j <= i; j++) {
      const other = rows[j];
      let sum = row[j];
      for (let k = 0; k < j; k++) sum -= row[k] * other[k];
      row[j] = j < i ? sum / other[j] : Math.sqrt(sum);
    }
  }
  // Row i of the inverse needs only row i of L, and the inverse's rows above it.
  for (let i = 0; i < N; i++) {
    const inverse = new Float64Array(i + 1);
    inverse[i] = 1 / rows[i][i];
    for (let j = 0; j < i; j++) {
      const weight = -rows[i][j] * inverse[i];
      const above = rows[j];
      for (let k = 0; k <= j; k++) inverse[k] += weight * above[k];
    }
    rows[i] = inverse;
  }
  return rows;
}

/** The rows of a factor whose entries follow each other in `packed`. */
export function unpack(packed, nRows, isTriangular) {
  const startOf = (i) => (isTriangular ? (i * (i + 1)) / 2 : (i * packed.length) / nRows);
  return Array.from({ length: nRows }, (_, i) => packed.subarray(startOf(i), startOf(i + 1)));
}

/**
 * Σ signs · (Rφ)² for each row of N in `phi`. Two rows of R meet four of `phi` at a time, so that
 * each number that is read is used several times.
 */
export function dataTerms(rows, signs, phi, N) {
  const P = phi.length / N;
  const terms = new Float64Array(P + 3);
  for (let p = 0; p < P; p += 4) {
    const [a, b, c, d] = [0, 1, 2, 3].map((step) => phi.subarray(Math.min(p + step, P - 1) * N));
    for (let i = 0; i < rows.length; i += 2) {
      const hasTwo = i + 1 < rows.length;
      const upper = rows[i];
      const lower = hasTwo ? rows[i + 1] : upper;
      let ua = 0, ub = 0, uc = 0, ud = 0, la = 0, lb = 0, lc = 0, ld = 0, j = 0;
      for (; j < upper.length; j++) {
        const u = upper[j], l = lower[j], aj = a[j], bj = b[j], cj = c[j], dj = d[j];
        ua += u * aj, ub += u * bj, uc += u * cj, ud += u * dj;
        la += l * aj, lb += l * bj, lc += l * cj, ld += l * dj;
      }
      for (; j < lower.length; j++) {
        la += lower[j] * a[j], lb += lower[j] * b[j], lc += lower[j] * c[j], ld += lower[j] * d[j];
      }
      const first = signs[i];
      const second = hasTwo ? signs[i + 1] : 0;
      terms[p] += first * ua * ua + second * la * la;
      terms[p + 1] += first * ub * ub + second * lb * lb;
      terms[p + 2] += first * uc * uc + second * lc * lc;
      terms[p + 3] += first * ud * ud + second * ld * ld;
    }
  }
  return terms.subarray(0, P);
}
