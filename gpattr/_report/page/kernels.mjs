// Kernels between P points and N centres. Centres come as one array of N for each input.
//
// Along a trace only one feature moves. So each term sums over the other inputs once, and a term
// that reads none of the moving inputs is computed for one point alone. A squared exponential is a
// product of its fixed and its moving part, and the moving part is kept for the next time.

/** Beyond this r², a squared exponential is below 1e-17 of its peak. */
const NEGLIGIBLE = 80;
/** All caches together keep this many numbers, which take 128 MB. */
const MOST_CACHED = 2 ** 24;
let nCached = 0;

/** Adds the term's value at each of `arguments_`, which are r² or dot products, to `out`. */
function addProfile(term, arguments_, out, start) {
  const { kind, variance, nu, alpha, smoothness, offset, degree } = term;
  const N = arguments_.length;
  if (kind === "squared_exponential") {
    for (let n = 0; n < N; n++) {
      if (arguments_[n] < NEGLIGIBLE) out[start + n] += variance * Math.exp(-0.5 * arguments_[n]);
    }
  } else if (kind === "matern") {
    const [linear, square] = [nu > 1 ? 1 : 0, nu > 2 ? 1 / 3 : 0];
    for (let n = 0; n < N; n++) {
      const s = Math.sqrt(2 * nu * arguments_[n]);
      out[start + n] += variance * (1 + s * (linear + s * square)) * Math.exp(-s);
    }
  } else {
    const profile = {
      rational_quadratic: (r2) => Math.exp(-alpha * Math.log1p(r2 / (2 * alpha))),
      sine_of_distance: (r2) => Math.exp(-2 * (Math.sin(Math.sqrt(r2)) / smoothness) ** 2),
      linear: (dot) => dot + offset,
      polynomial: (dot) => (dot + offset) ** degree,
      sigmoid: (dot) => Math.tanh(dot + offset),
    }[kind];
    for (let n = 0; n < N; n++) out[start + n] += variance * profile(arguments_[n]);
  }
}

/** Adds one input's part of r², or of the dot product, for every centre. */
function addInput(isDot, precision, value, column, sums) {
  if (isDot) {
    for (let n = 0; n < sums.length; n++) sums[n] += precision * value * column[n];
  } else {
    for (let n = 0; n < sums.length; n++) {
      const gap = value - column[n];
      sums[n] += precision * gap * gap;
    }
  }
}

/** Adds the term at every point and centre to `out`. `fixed` is what the other inputs contribute. */
function addMoving(term, { points, centres }, moving, fixed, out) {
  const sums = new Float64Array(fixed.length);
  points.forEach((point, p) => {
    sums.set(fixed);
    for (const i of moving) {
      const k = term.columns[i];
      addInput("offset" in term, term.precisions[i], point[k], centres[k], sums);
    }
    addProfile(term, sums, out, p * sums.length);
  });
}

/** The term as if it read only the moving inputs. It is the same whenever a trace is redrawn. */
function movingPart(term, batch, moving) {
  const { points, centres, cache, key, values } = batch;
  if (!cache.has(term)) cache.set(term, new Map());
  const known = cache.get(term).get(key);
  const isSame = known?.values.length === values.length && known.values.every((x, i) => x === values[i]);
  if (isSame) return known.table;
  const table = new Float64Array(points.length * centres[0].length);
  addMoving(term, batch, moving, new Float64Array(centres[0].length), table);
  if (known || (nCached += table.length) < MOST_CACHED) cache.get(term).set(key, { values, table });
  return table;
}

function addLeaf(term, batch, out) {
  const { points, centres, isMoving, shared, fixed, cache } = batch;
  const moving = [];
  fixed.fill(0);
  term.columns.forEach((k, i) => {
    if (isMoving[k]) moving.push(i);
    else addInput("offset" in term, term.precisions[i], points[0][k], centres[k], fixed);
  });
  if (!moving.length) return addProfile(term, fixed, shared, 0);
  const isProduct = term.kind === "squared_exponential" || moving.length === term.columns.length;
  if (!(cache && isProduct)) return addMoving(term, batch, moving, fixed, out);
  const N = fixed.length;
  const table = movingPart(term, batch, moving);
  for (let n = 0; n < N; n++) {
    if (fixed[n] > NEGLIGIBLE) continue;
    const factor = Math.exp(-0.5 * fixed[n]);
    for (let i = n; i < out.length; i += N) out[i] += factor * table[i];
  }
}

/** The sum of the terms, with a row of N for each point. A `cache` is a Map for these centres. */
export function gram(terms, points, centres, cache) {
  const N = centres[0].length;
  const out = new Float64Array(points.length * N);
  const isMoving = centres.map((_, k) => points.some((point) => point[k] !== points[0][k]));
  const [shared, fixed] = [new Float64Array(N), new Float64Array(N)];
  const key = isMoving.flatMap((moves, k) => (moves ? [k] : []));
  const values = key.flatMap((k) => points.map((point) => point[k]));
  const batch = { points, centres, isMoving, shared, fixed, cache, key: key.join(), values };
  for (const term of terms) {
    if (term.columns) {
      addLeaf(term, batch, out);
    } else if (term.kind === "constant") {
      for (let n = 0; n < N; n++) shared[n] += term.variance;
    } else {
      const sums = term.kind === "product" ? term.parts.map((part) => [part]) : [term.parts ?? [term.base]];
      const [first, ...others] = sums.map((own) => gram(own, points, centres, cache));
      for (let i = 0; i < out.length; i++) {
        out[i] += others.reduce((product, own) => product * own[i], first[i]) ** (term.exponent ?? 1);
      }
    }
  }
  for (let p = 0; p < points.length; p++) {
    for (let n = 0; n < N; n++) out[p * N + n] += shared[n];
  }
  return out;
}
