// From a reader's settings to a model's encoded columns. A level's setting is its position.

function boxCox(logarithm, power) {
  return power ? Math.expm1(power * logarithm) / power : logarithm;
}

/** The steps of a warp, under the names that they have in a model file. */
const STEPS = {
  affine: (x, centre, factor, shift) => (x - centre) * factor + shift,
  log: Math.log,
  log1p: Math.log1p,
  exp: Math.exp,
  expm1: Math.expm1,
  sqrt: Math.sqrt,
  cbrt: Math.cbrt,
  arcsinh: Math.asinh,
  box_cox: (x, power) => boxCox(x > 0 ? Math.log(x) : NaN, power),
  yeo_johnson: (x, power) => Math.sign(x) * boxCox(Math.log1p(Math.abs(x)), x < 0 ? 2 - power : power),
  clip: (x, low, high) => Math.min(Math.max(x, low), high),
  kumaraswamy: (x, a, b) => 1 - (1 - x ** a) ** b,
  float32: Math.fround,
  // A half goes to the even neighbour, as in NumPy.
  round: (x) => (Math.abs(x % 1) === 0.5 ? 2 * Math.round(x / 2) : Math.round(x)),
};

export function encode(features, settings) {
  const encoded = [];
  features.forEach(({ width, warps }, j) => {
    for (let k = 0; k < width; k++) {
      if (k < warps.length) {
        encoded.push(warps[k].reduce((x, [kind, values]) => STEPS[kind](x, ...values), settings[j]));
      } else {
        encoded.push(!warps.length && k === settings[j] ? 1 : 0);
      }
    }
  });
  return encoded;
}
