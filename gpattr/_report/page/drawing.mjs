// Moving the marks of the charts that the page came with. Places are in percent.

export function placeOn([low, high], value) {
  const place = high > low ? (100 * (value - low)) / (high - low) : 50;
  return Math.round(100 * Math.max(Math.min(place, 1e4), -1e4)) / 100;
}

/** Along a control's own axis, which may be logarithmic. */
export function placeOf({ low, high, isLog }, setting) {
  const scale = (value) => (isLog ? Math.log(Math.max(value, 1e-300)) : value);
  return placeOn([scale(low), scale(high)], scale(setting));
}

/** The round setting that is nearest to a place on that axis. */
export function settingAt({ low, high, isLog, isWhole, decimals }, place) {
  if (place <= 0 || place >= 100) return place <= 0 ? low : high;
  const value = isLog ? low * (high / low) ** (place / 100) : low + ((high - low) * place) / 100;
  const rounded = Number(isLog ? value.toPrecision(3) : value.toFixed(Math.max(decimals, 0)));
  return Math.min(Math.max(isWhole ? Math.round(rounded) : rounded, low), high);
}

/** A path through the points. It has a break wherever `isDrawn` is false at either end of a step. */
export function pathThrough(x, y, isDrawn = x.map(() => true)) {
  return x.map((place, i) => `${i && isDrawn[i] && isDrawn[i - 1] ? "L" : "M"}${place} ${y[i]}`).join("");
}

export function setPlaces(element, places) {
  for (const [name, place] of Object.entries(places)) {
    element.setAttribute(name, `${Math.max(Math.min(place, 100), 0)}%`);
  }
}

/** `trace` has [prediction, low, high] at each of the places `x`. */
export function drawCurve(chart, x, axis, trace, isInside) {
  if (x.length === 1) [x, trace, isInside] = [[0, 100], [trace[0], trace[0]], [isInside[0], isInside[0]]];
  const heights = (i) => trace.map((own) => (100 - placeOn(axis, own[i])).toFixed(2));
  const isDefined = trace.every((own) => own.every(Number.isFinite));
  const draw = (name, path) => chart.querySelector(name)?.setAttribute("d", isDefined ? path : "");
  draw(".line", pathThrough(x, heights(0), isInside));
  draw(".guess", pathThrough(x, heights(0)));
  if (trace[0].length > 1) {
    draw(".band", `${pathThrough([...x, ...[...x].reverse()], [...heights(1), ...heights(2).reverse()])}Z`);
  }
}

/** A dot with its interval, in the line of a table. */
export function drawBar(line, axis, [mean, low, high]) {
  setPlaces(line.querySelector(".dot"), { cx: placeOn(axis, mean) });
  if (low !== undefined) {
    setPlaces(line.querySelector(".interval"), { x1: placeOn(axis, low), x2: placeOn(axis, high) });
  }
}
