// The view of one model: its accuracy, and its kernel's spectrum.

import { requestJson, showRefusal } from "./api.js";
import { polls } from "./catalog.js";
import { Chart } from "./charts.js";
import { setMessage, setText, showFigures, showTemplate, themeColour } from "./dom.js";
import { ago, counted, percent, significant, whole } from "./format.js";

export function showModel(name, signal) {
  const parts = showTemplate("model-view");
  const chart = new Chart(parts.spectrum, signal);
  let trained = null;
  parts.name.textContent = name;

  const load = async () => {
    try {
      const model = await requestJson(`models/${name}`, { signal });
      setMessage(parts.problem, null);
      describe(parts, model);
      if (model.trained !== trained) chart.show(() => bars(model.spectrum.eigenvalues));
      trained = model.trained;
    } catch (error) {
      showRefusal(error, (message) => setMessage(parts.problem, message));
    }
  };
  polls.addEventListener("poll", load, { signal });
  load();
}

function describe(parts, model) {
  const { negative_components: negative, components, negative_share: share } = model.spectrum;
  const details = [
    `${model.kernel} kernel`,
    model.method,
    model.landmarks && counted(model.landmarks, "landmark"),
    model.stream && `from stream ${model.stream}`,
  ];
  setText(parts.about, details.filter(Boolean).join(" · "));
  showFigures(parts.figures, {
    Accuracy: percent(model.accuracy),
    "Held-out rows": whole(model.held_out_rows),
    "Training rows": whole(model.rows),
    Classes: whole(model.classes.length),
    "Negative part": percent(share),
    Trained: ago(model.trained),
  });
  const kind = share > 0 ? "indefinite" : "semidefinite";
  const uses = `${counted(components, "component")}, ${whole(negative)} of them negative`;
  setText(parts.reading, `The kernel is ${kind}. The model uses ${uses}.`);
  parts.card.hidden = false;
}

/** On a scale that is logarithmic away from zero: the first eigenvalue would flatten all the others. */
function bars(eigenvalues) {
  const smallest = Math.min(...eigenvalues.map(Math.abs).filter(Boolean));
  const unit = Number.isFinite(smallest) ? 10 ** Math.floor(Math.log10(smallest) - 0.3) : 1;
  const height = (value) => Math.sign(value) * Math.log10(Math.max(1, Math.abs(value) / unit));
  const side = (sign) => eigenvalues.map((value) => (sign * value > 0 ? height(value) : null));
  const bar = (colour) => ({ fill: themeColour(colour), width: 0, paths: uPlot.paths.bars({ size: [0.75, 40] }) });
  const label = (tick) => (tick ? significant(Math.sign(tick) * unit * 10 ** Math.abs(tick)) : "0");
  const values = (_, ticks) => ticks.map(label);
  return {
    data: [eigenvalues.map((_, place) => place + 1), side(1), side(-1)],
    series: [bar("accent"), bar("bad")],
    scales: {
      x: { range: [0.4, eigenvalues.length + 0.6] },
      y: { range: (_, low, high) => [Math.min(0, Math.floor(low)), Math.max(1, Math.ceil(high))] },
    },
    x: { label: "eigenvalues, by falling magnitude", incrs: [1, 2, 5, 10, 20, 50, 100] },
    y: { label: "logarithmic on both sides of zero", size: 64, incrs: [1, 2, 5], values },
  };
}
