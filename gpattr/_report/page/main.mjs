// Starts the waterfalls and the profiler. Users' text reaches the page only as `textContent`.

import { Model, agrees } from "./forecast.mjs";
import { Profiler } from "./profiler.mjs";
import { drawWaterfall } from "./waterfall.mjs";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function showWaterfalls(row) {
  const place = data.rows.explained.indexOf(row);
  if (place < 0) return;
  const [header, line] = [byId("row-table").rows[0], byId("row-table").tBodies[0].rows[row]];
  const labels = [...header.querySelectorAll(".input")].map((cell, j) => {
    return `${cell.textContent} = ${line.cells[1 + j].textContent}`;
  });
  byId("waterfall-row").value = row;
  document.querySelectorAll(".waterfall").forEach((table, k) => {
    const { base, steps, ends } = data.rows.waterfalls[k];
    drawWaterfall(table, byId("waterfall-line"), labels, base, steps[place], ends[place]);
  });
}

function startProfiler() {
  const [root, picker, status] = ["profiler", "profiler-row", "profiler-status"].map(byId);
  const model = new Model(data.model);
  const isRight = model.forecast(data.settings).every((found, k) => {
    return agrees(found, data.expected[k], data.axes[k][1] - data.axes[k][0]);
  });
  if (!isRight) {
    status.textContent = "These curves are fixed, because this browser did not reproduce the model's numbers.";
    return;
  }
  const profiler = new Profiler(root, model, data);
  const leaveRow = () => picker && (picker.value = "");
  root.addEventListener("moved", leaveRow);
  for (const button of root.querySelectorAll("button[value]")) {
    button.addEventListener("click", () => {
      profiler.jumpTo(data.settings[button.value]);
      leaveRow();
    });
  }
  picker?.addEventListener("change", () => {
    if (!picker.value) return;
    const settings = data.rows.settings[picker.value];
    profiler.jumpTo(settings);
    showWaterfalls(Number(picker.value));
    status.textContent = settings.includes(null) ? "This row lacks a value, so that input stays where it was." : "";
  });
  status.textContent = "";
  root.classList.add("live");
}

if (data.rows) {
  const picker = byId("waterfall-row");
  picker.disabled = false;
  picker.addEventListener("change", () => showWaterfalls(Number(picker.value)));
  showWaterfalls(data.rows.explained.includes(data.start) ? data.start : data.rows.explained[0]);
}
if (data.model) {
  byId("profiler-status").textContent = "The model is being prepared.";
  // A large model takes seconds, so the page is drawn first.
  setTimeout(startProfiler);
}
