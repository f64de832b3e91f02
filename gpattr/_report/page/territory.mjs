// Where the data are: within each input's range, and near some row.

/** Enough rows to learn how far apart rows usually lie. */
const PROBES = 200;

export class Territory {
  /** `rows` are settings, with null for a gap. There may be none. */
  constructor(controls, rows) {
    this.controls = controls;
    this.rows = rows.map((row) => this.#scaled(row));
    this.rates = controls.map(({ labels, low, high, isLog }) => {
      return labels.length ? 0 : 1 / ((isLog ? Math.log(high / low) : high - low) || 1);
    });
    const step = Math.ceil(rows.length / PROBES);
    const gaps = this.rows.filter((_, i) => i % step === 0).map((row) => this.#nearest(row, true));
    // A setting is far if hardly any row is as far from its own nearest neighbour.
    this.reach = gaps.sort((a, b) => a - b)[Math.floor(0.98 * (gaps.length - 1))] ?? Infinity;
  }

  /** The positions of the inputs that are beyond their range. */
  beyond(settings) {
    const isBeyond = ({ low, high }, j) => Math.max(low - settings[j], settings[j] - high) > 1e-9 * Math.min(Math.abs(low) || Infinity, high - low);
    return this.controls.flatMap((control, j) => (isBeyond(control, j) ? [j] : []));
  }

  isOutside(settings) {
    return this.beyond(settings).length > 0 || this.#nearest(this.#scaled(settings), false) > this.reach * 1.0001;
  }

  #scaled(settings) {
    return settings.map((setting, j) => (this.controls[j].isLog && setting !== null ? Math.log(setting) : setting));
  }

  /** The squared distance, in units of each range. Another level is one unit away. */
  #nearest(settings, skipsEqual) {
    const { rates } = this;
    let least = Infinity;
    for (const row of this.rows) {
      let sum = 0;
      for (let j = 0; j < rates.length && sum < least; j++) {
        if (row[j] === null || settings[j] === null || row[j] === settings[j]) continue;
        sum += rates[j] ? (rates[j] * (row[j] - settings[j])) ** 2 : 1;
      }
      if (sum < least && (sum > 0 || !skipsEqual)) least = sum;
    }
    return least;
  }
}
