// Numbers as text, with no more digits than their interval supports.

/** A format that ends at the second digit of the std that this interval implies. */
export function formatFor(mean, low, high) {
  const std = (high - low) / 4;
  if (!(std > 0)) return (value) => String(Number(value.toPrecision(4)));
  const largest = Math.max(Math.abs(mean), std);
  const error = Number(Math.max(std, 1e-12 * largest).toPrecision(2));
  const decimals = 1 - Math.floor(Math.log10(error));
  return (value) => {
    // Adding 0 avoids a negative zero.
    const rounded = Math.round(value * 10 ** decimals) / 10 ** decimals + 0;
    if (largest >= 1e-3 && largest < 1e7) return rounded.toFixed(Math.max(decimals, 0));
    if (!rounded) return "0";
    return rounded.toExponential(Math.max(Math.floor(Math.log10(Math.abs(rounded))) + decimals, 0));
  };
}

/** Such as "12.3 (9.1 to 15.4)", or the mean alone if there are no ends. */
export function estimateText(mean, low, high, number = formatFor(mean, low, high)) {
  return low === undefined ? number(mean) : `${number(mean)} (${number(low)} to ${number(high)})`;
}

export function signed(text) {
  return text.startsWith("-") ? text : `+${text}`;
}
