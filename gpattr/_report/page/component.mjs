// One Gaussian process, F(x) = shift + scale · f(inputs(x)), where f has
//
//     mean      intercept + slope·z + φ(z)ᵀ weights
//     variance  k(z, z) + Σ signs · (Rφ(z))²
//
// An exact GP brings no R, since R = L⁻¹ for the Cholesky factor L of K + diag(rowNoise).

import { dataTerms, inverseCholesky, unpack } from "./factor.mjs";
import { gram } from "./kernels.mjs";

function dot(a, b) {
  let sum = 0;
  for (let k = 0; k < b.length; k++) sum += a[k] * b[k];
  return sum;
}

export class Component {
  /** `arrays` are the model's long arrays, which `record` names by their positions. */
  constructor(record, arrays) {
    this.record = record;
    this.cache = new Map();
    this.weights = arrays[record.weights];
    const N = this.weights.length;
    this.centres = record.slope.map((_, k) => arrays[record.centres].subarray(k * N, (k + 1) * N));
    this.peak = record.isStationary ? this.#prior(record.slope) : null;
    if ("rowNoise" in record) {
      const rowOf = (i) => {
        const row = gram(record.terms, [this.centres.map((column) => column[i])], this.centres);
        row[i] += arrays[record.rowNoise][i];
        return row;
      };
      this.signs = new Float64Array(N).fill(-1);
      this.factor = inverseCholesky(rowOf, N);
    } else if ("factor" in record) {
      this.signs = arrays[record.signs];
      this.factor = unpack(arrays[record.factor], this.signs.length, record.isTriangular);
    }
  }

  /** F's means and variances at encoded rows. Without a factor, the variances are 0. */
  moments(encoded) {
    const { inputs, origin, terms, intercept, slope, scale, shift, hasPrior } = this.record;
    const N = this.weights.length;
    const points = !inputs ? encoded : encoded.map((row) => {
      const gaps = row.map((value, e) => value - inputs.origin[e]);
      return inputs.matrix.map((weights, k) => dot(weights, gaps) + inputs.shift[k]);
    });
    const phi = origin
      ? Float64Array.from(points.flatMap((z) => [...z.map((value, k) => value - origin[k]), 1]))
      : gram(terms, points, this.centres, this.cache);
    const means = points.map((z, p) => {
      return shift + scale * (intercept + dot(slope, z) + dot(phi.subarray(p * N), this.weights));
    });
    if (!this.factor) return { means, variances: means.map(() => 0) };
    const data = dataTerms(this.factor, this.signs, phi, N);
    const variances = points.map((z, p) => {
      const prior = hasPrior ? this.peak ?? this.#prior(z) : 0;
      return scale ** 2 * Math.max(prior + data[p], 0);
    });
    return { means, variances };
  }

  /** The variance that a measurement adds, where F's mean is `mean`. */
  noiseAt(mean) {
    const { noise: { variance, predictions, factors }, scale, shift } = this.record;
    if (!factors.length) return scale ** 2 * variance;
    // The factor's logarithm is linear between the predictions, and level beyond them.
    const f = Math.min(Math.max((mean - shift) / scale, predictions[0]), predictions.at(-1));
    const right = Math.max(predictions.findIndex((knot) => knot >= f), 1);
    const share = (f - predictions[right - 1]) / (predictions[right] - predictions[right - 1] || 1);
    return scale ** 2 * variance * factors[right - 1] ** (1 - share) * factors[right] ** share;
  }

  #prior(z) {
    return gram(this.record.terms, [z], z.map((value) => [value]))[0];
  }
}
