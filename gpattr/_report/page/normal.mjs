// The normal distribution, and mixtures of it.

/** The standard normal number that is exceeded 2.5% of the time. */
const Z_95 = 1.959963984540054;

export function density(z) {
  return Math.exp(-0.5 * z * z) / Math.sqrt(2 * Math.PI);
}

/** Formula 26.2.17 of Abramowitz and Stegun, whose error is under 1e-7. */
export function cdf(z) {
  const t = 1 / (1 + 0.2316419 * Math.abs(z));
  const series = 0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429)));
  const tail = density(z) * t * series;
  return z > 0 ? 1 - tail : tail;
}

/** An end of a mixture's central 95% interval: the lower for a sign of -1, the upper for 1. */
export function intervalEnd(shares, means, stds, sign) {
  const target = cdf(sign * Z_95);
  const own = means.map((mean, c) => mean + sign * Z_95 * stds[c]);
  // It lies between the components' own ends. Newton's steps are taken while they stay there.
  let low = Math.min(...own);
  let high = Math.max(...own);
  const tolerance = 1e-6 * (high - low);
  let end = (low + high) / 2;
  for (let step = 0; step < 60 && high - low > tolerance; step++) {
    let excess = -target;
    let slope = 0;
    for (let c = 0; c < shares.length; c++) {
      const std = Math.max(stds[c], 1e-300);
      excess += shares[c] * cdf((end - means[c]) / std);
      slope += (shares[c] * density((end - means[c]) / std)) / std;
    }
    if (Math.abs(excess) < 1e-7) break;
    if (excess > 0) high = end;
    else low = end;
    const next = end - excess / slope;
    end = next > low && next < high ? next : (low + high) / 2;
  }
  return end;
}
