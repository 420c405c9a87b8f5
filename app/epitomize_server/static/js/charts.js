// Charts in the page's colours. uPlot is a global from its own script.

import { redrawOnChange, themeColour } from "./dom.js";

export class Chart {
  #node;
  #plot = null;
  #describe = null;

  constructor(node, signal) {
    this.#node = node;
    redrawOnChange(node, () => this.#draw(), signal);
    signal.addEventListener("abort", () => this.#plot?.destroy());
  }

  /** `describe()` gives uPlot's `data`, `series` and `scales`, and options for the axes `x` and `y`. */
  show(describe) {
    this.#describe = describe;
    this.#draw();
  }

  #draw() {
    const { clientWidth: width, clientHeight: height } = this.#node;
    if (!this.#describe || !width) return;
    const { data, series, scales, x, y } = this.#describe();
    const font = `12px ${getComputedStyle(this.#node).fontFamily}`;
    const grid = { stroke: themeColour("line"), width: 1 };
    const axis = { stroke: themeColour("muted"), font, labelFont: font, grid, ticks: { show: false } };
    const options = {
      width,
      height,
      series: [{}, ...series.map((each) => ({ points: { show: false }, ...each }))],
      scales: { ...scales, x: { time: false, ...scales.x } },
      axes: [
        { ...axis, size: 26, labelSize: 20, grid: { show: false }, ...x },
        { ...axis, size: 54, labelSize: 18, ...y },
      ],
      legend: { show: false },
      cursor: { show: false },
    };
    this.#plot?.destroy();
    this.#plot = new uPlot(options, data, this.#node);
  }
}
