// One row's waterfall: the steps from the average prediction to its own.

import { placeOn, setPlaces } from "./drawing.mjs";
import { estimateText, formatFor, signed } from "./format.mjs";

/** The steps by falling size, each with its input, its start, and its [mean, low, high]. */
export function stepsOf(base, attributions) {
  const steps = attributions.map((estimate, input) => ({ input, estimate }));
  steps.sort((a, b) => Math.abs(b.estimate[0]) - Math.abs(a.estimate[0]));
  let total = base;
  for (const step of steps) {
    step.start = total;
    total += step.estimate[0];
  }
  return steps;
}

/** `labels` has each input's name and value. `prediction` is [mean, low, high]. */
export function drawWaterfall(table, template, labels, base, attributions, prediction) {
  const steps = stepsOf(base, attributions);
  const reached = [base, ...prediction, ...steps.flatMap((s) => s.estimate.map((value) => s.start + value))];
  const spare = 0.03 * (Math.max(...reached) - Math.min(...reached));
  const axis = [Math.min(...reached) - spare, Math.max(...reached) + spare];
  const widest = Math.max(...attributions.map(([, low, high]) => high - low || 0));

  function line(kind, label, text, start, estimate) {
    const made = template.content.firstElementChild.cloneNode(true);
    const [end, low, high] = estimate.map((value) => placeOn(axis, start + value));
    const from = placeOn(axis, start);
    made.className = kind;
    made.querySelector("th").textContent = label;
    made.querySelector(".value").textContent = text;
    setPlaces(made.querySelector(".step"), { x: Math.min(from, end), width: Math.abs(end - from) });
    setPlaces(made.querySelector(".dot"), { cx: end });
    setPlaces(made.querySelector(".interval"), { x1: low ?? end, x2: high ?? end });
    return made;
  }

  const lines = steps.map(({ input, start, estimate }) => {
    const [mean, low, high] = estimate;
    // A tiny interval, as of an unused input, would only add zeros.
    const number = formatFor(Math.max(Math.abs(mean), widest), 0, Math.max(high - low, widest / 100));
    const text = `${mean < 0 ? "▼" : "▲"} ${signed(estimateText(mean, low, high, number))}`;
    return line(mean < 0 ? "lowers" : "raises", labels[input], text, start, estimate);
  });
  table.tBodies[0].replaceChildren(
    line("total", "Average prediction", formatFor(...prediction)(base), 0, [base]),
    ...lines,
    line("total", "This row's prediction", estimateText(...prediction), 0, prediction),
  );
}
