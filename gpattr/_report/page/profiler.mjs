// The profiler: the controls, and what follows them.

import { drawBar, drawCurve, placeOf, placeOn, setPlaces, settingAt } from "./drawing.mjs";
import { estimateText, formatFor } from "./format.mjs";
import { Territory } from "./territory.mjs";

/** After this many milliseconds, the remaining traces wait until the browser has drawn. */
const FRAME = 40;

export class Profiler {
  constructor(root, model, { controls, settings, axes, rows }) {
    Object.assign(this, { root, model, controls, axes });
    this.settings = [...settings[0]];
    this.cards = [...root.querySelectorAll(".control")];
    this.territory = new Territory(controls, rows ? rows.known.map((row) => rows.settings[row]) : []);
    /** The traces to draw again, longest waiting first. */
    this.stale = new Set();
    this.cards.forEach((card, j) => this.#listen(card, j));
    for (const element of root.querySelectorAll(":disabled")) element.disabled = false;
    this.jumpTo(this.settings);
  }

  /** A gap leaves its input where it is. */
  jumpTo(settings) {
    this.settings = settings.map((setting, j) => setting ?? this.settings[j]);
    this.#redraw(-1);
  }

  #listen(card, j) {
    const control = this.controls[j];
    const set = (setting, source) => {
      if (!Number.isFinite(setting)) return;
      this.settings[j] = setting;
      this.root.dispatchEvent(new Event("moved"));
      this.#redraw(j, source);
    };
    card.addEventListener("input", ({ target }) => {
      const value = Number.parseFloat(target.value);
      const place = control.isLog ? value : (100 * (value - control.low)) / (control.high - control.low);
      // A slider keeps its exact place, or an arrow key's small step could be rounded away.
      set(target.type === "range" ? settingAt(control, place) : value, target);
    });
    for (const chart of card.querySelectorAll(".plot")) {
      const follow = (event) => {
        if (!event.buttons) return;
        const box = chart.getBoundingClientRect();
        chart.setPointerCapture(event.pointerId);
        set(settingAt(control, (100 * (event.clientX - box.left)) / box.width));
      };
      chart.addEventListener("pointerdown", follow);
      chart.addEventListener("pointermove", follow);
    }
    for (const line of card.querySelectorAll(".bars tbody tr")) {
      line.addEventListener("click", () => set(line.sectionRowIndex));
    }
  }

  /** The trace of the input that `moved` stays as it is. `source` is being edited. */
  #redraw(moved, source) {
    const started = performance.now();
    const found = this.model.forecast([this.settings], true).map(([own]) => own);
    this.root.querySelectorAll(".readout").forEach((readout, k) => showPrediction(readout, found[k]));
    this.#warn(found);
    this.cards.forEach((card, j) => {
      const { isLog, labels } = this.controls[j];
      const [value, x] = [Number(this.settings[j].toPrecision(13)), placeOf(this.controls[j], this.settings[j])];
      for (const field of card.querySelectorAll("input, select")) {
        // A logarithmic slider runs from 0 to 100, so a screen reader is told the setting itself.
        if (field !== source) field.value = isLog && field.type === "range" ? x : value;
        if (field.type === "range") field.ariaValueText = value;
      }
      card.querySelectorAll(".trace").forEach((trace, k) => {
        if (labels.length) {
          trace.querySelectorAll("tbody tr").forEach((line, i) => (line.ariaCurrent = i === this.settings[j]));
          return;
        }
        setPlaces(trace.querySelector(".cursor"), { x1: x, x2: x });
        setPlaces(trace.querySelector(".dot"), { cx: x, cy: 100 - placeOn(this.axes[k], found[k][0]) || 0 });
      });
      if (j !== moved) this.stale.add(j);
    });
    this.#drawTraces(started);
  }

  #drawTraces(started) {
    clearTimeout(this.timer);
    for (const j of this.stale) {
      this.#drawTrace(j);
      this.stale.delete(j);
      if (performance.now() - started > FRAME) break;
    }
    this.cards.forEach((card, j) => card.classList.toggle("stale", this.stale.has(j)));
    this.root.ariaBusy = this.stale.size > 0;
    if (this.stale.size) this.timer = setTimeout(() => this.#drawTraces(performance.now()));
  }

  #drawTrace(j) {
    const { grid, labels } = this.controls[j];
    const rows = grid.map((value) => this.settings.map((setting, i) => (i === j ? value : setting)));
    const isInside = rows.map((row) => !this.territory.isOutside(row));
    const charts = this.cards[j].querySelectorAll(".trace");
    this.model.forecast(rows).forEach((trace, k) => {
      if (!labels.length) {
        drawCurve(charts[k], grid.map((value) => placeOf(this.controls[j], value)), this.axes[k], trace, isInside);
        return;
      }
      charts[k].querySelectorAll("tbody tr").forEach((line, i) => {
        const isDefined = trace[i].every(Number.isFinite);
        if (isDefined) drawBar(line, this.axes[k], trace[i]);
        line.querySelector(".value").textContent = isDefined ? estimateText(...trace[i]) : "none";
        line.classList.toggle("outside", !isInside[i]);
      });
    });
  }

  #warn(found) {
    const beyond = this.territory.beyond(this.settings);
    let text = "";
    if (!found.flat().every(Number.isFinite)) {
      text = "The model has no prediction at these settings.";
    } else if (beyond.length) {
      const names = beyond.map((j) => this.controls[j].name).join(", ");
      text = `Outside the data: no row has such a value of ${names}, so this is a guess.`;
    } else if (this.territory.isOutside(this.settings)) {
      text = "Outside the data: no row is near this combination, so this is less certain.";
    }
    const warning = this.root.querySelector("#outside");
    warning.textContent = text || "These settings lie among the data.";
    warning.classList.toggle("warning", Boolean(text));
    this.cards.forEach((card, j) => card.classList.toggle("beyond", beyond.includes(j)));
  }
}

function showPrediction(readout, found) {
  const [mean, low, high, ...noisy] = found;
  const show = (name, values, number) => {
    const element = readout.querySelector(name);
    if (!element) return;
    element.value = values.join(" ");
    element.textContent = found.every(Number.isFinite) ? values.map(number()).join(" to ") : "none";
  };
  show(".prediction", [mean], () => formatFor(mean, low, high));
  show(".ends", [low, high], () => formatFor(mean, low, high));
  show(".measurement", noisy, () => formatFor(mean, ...noisy));
}
