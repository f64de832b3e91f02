// A whole model: its predictions with their 95% intervals, in the target's units.

import { Component } from "./component.mjs";
import { encode } from "./encoding.mjs";
import { cdf, density, intervalEnd } from "./normal.mjs";

function average(shares, values) {
  return shares.reduce((sum, share, c) => sum + share * values[c], 0);
}

/** A class's probability, averaged over a normal F. */
function chance({ weights, rates }, mean, variance) {
  return average(weights, rates.map((rate) => cdf(mean / Math.sqrt(variance + rate ** -2))));
}

/** The mean of max(gap + std · z, 0) for a standard normal z. */
function meanExcess(gap, std) {
  const u = Math.max(Math.min(gap / Math.max(std, 1e-300), 40), -40);
  return Math.max(gap, 0) + std * (density(u) - Math.abs(u) * cdf(-Math.abs(u)));
}

/** For each link: y from one value of F, and the prediction from F's moments in each component. */
const LINKS = {
  identity: {
    undo: (_, F) => F,
    predict: (_, shares, means) => average(shares, means),
  },
  log: {
    undo: ({ base, floor }, F) => base ** F + floor,
    predict({ base, floor, isMean }, shares, means, variances) {
      if (!isMean) return base ** average(shares, means) + floor;
      const each = means.map((mean, c) => base ** (mean + (Math.log(base) * variances[c]) / 2));
      return average(shares, each) + floor;
    },
  },
  bilog: {
    undo: ({ centre }, F) => centre + Math.sign(F - centre) * Math.expm1(Math.abs(F - centre)),
    predict: (link, shares, means) => LINKS.bilog.undo(link, average(shares, means)),
  },
  bounds: {
    undo: ({ low, high }, F) => Math.min(Math.max(F, low), high),
    predict: ({ low, high }, shares, means, variances) => average(shares, means.map((mean, c) => {
      const std = Math.sqrt(variances[c]);
      return mean + meanExcess(low - mean, std) - meanExcess(mean - high, std);
    })),
  },
  sigmoid: {
    undo: (link, F) => chance(link, F, 0),
    predict: (link, shares, means, variances) => {
      return average(shares, means.map((mean, c) => chance(link, mean, variances[c])));
    },
  },
};

function decodeArray(text) {
  const letters = atob(text);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Float64Array(bytes.buffer);
}

function quantile(sorted, share) {
  const place = share * (sorted.length - 1);
  const below = Math.floor(place);
  return sorted[below] + (place - below) * (sorted[below + 1] - sorted[below]);
}

export class Model {
  constructor(record) {
    const arrays = record.arrays.map(decodeArray);
    this.record = record;
    this.outputs = record.outputs.map((output) => {
      return { ...output, components: output.components.map((own) => new Component(own, arrays)) };
    });
  }

  /**
   * For each output and each row of settings: [prediction, low, high], or without variances
   * [prediction]. `withNoise` adds the ends for one new measurement, if the model knows its noise.
   */
  forecast(rows, withNoise = false) {
    const encoded = rows.map((settings) => encode(this.record.features, settings));
    const moments = this.outputs.map(({ components }) => components.map((own) => own.moments(encoded)));
    const byRow = rows.map((_, p) => {
      const latents = moments.map((each, k) => ({
        means: each.map((own) => own.means[p]),
        variances: each.map((own) => own.variances[p]),
        withNuggets: each.map((own, c) => {
          const { scale, nugget } = this.outputs[k].components[c].record;
          return own.variances[p] + scale ** 2 * nugget;
        }),
      }));
      if (this.record.classScores) return this.#classes(latents);
      return latents.map((latent, k) => this.#alone(this.outputs[k], latent, withNoise));
    });
    return this.outputs.map((_, k) => byRow.map((outputs) => outputs[k]));
  }

  #alone({ link, shares, components }, { means, variances, withNuggets }, withNoise) {
    const { undo, predict } = LINKS[link.kind];
    const ends = (own) => {
      const stds = own.map(Math.sqrt);
      return [-1, 1].map((sign) => undo(link, intervalEnd(shares, means, stds, sign)));
    };
    const found = [predict(link, shares, means, withNuggets)];
    if (!this.record.hasVariance) return found;
    found.push(...ends(variances));
    if (withNoise && link.kind !== "sigmoid" && components.every((own) => own.record.noise)) {
      found.push(...ends(variances.map((variance, c) => variance + components[c].noiseAt(means[c]))));
    }
    return found;
  }

  /** Three or more classes' chances are divided by their sum, so intervals come from draws. */
  #classes(latents) {
    const { classScores } = this.record;
    const { link, shares } = this.outputs[0];
    const normalised = (chances) => {
      const sum = chances.reduce((total, own) => total + Math.max(own, 1e-300), 0);
      return chances.map((own) => Math.max(own, 1e-300) / sum);
    };
    const byComponent = shares.map((_, c) => {
      return normalised(latents.map((own) => chance(link, own.means[c], own.withNuggets[c])));
    });
    const draws = latents.map(() => new Float64Array(classScores.length));
    let [c, reached] = [0, shares[0]];
    classScores.forEach((scores, s) => {
      while (reached < (s + 0.5) / classScores.length) reached += shares[++c];
      const F = latents.map((own, k) => own.means[c] + scores[k] * Math.sqrt(own.variances[c]));
      normalised(F.map((value) => chance(link, value, 0))).forEach((own, k) => (draws[k][s] = own));
    });
    return draws.map((own, k) => {
      const prediction = average(shares, byComponent.map((chances) => chances[k]));
      return [prediction, quantile(own.sort(), 0.025), quantile(own, 0.975)];
    });
  }
}

/** Whether forecasts are within 1% of a std of the expected [predictions, lows, highs]. */
export function agrees(found, [predictions, lows, highs], span) {
  return found.every((own, p) => {
    const tolerance = (lows ? (highs[p] - lows[p]) / 400 : 0) + 1e-6 * span;
    return own.every((value, i) => Math.abs(value - [predictions, lows, highs][i][p]) <= tolerance);
  });
}
