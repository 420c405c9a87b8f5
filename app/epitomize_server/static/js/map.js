// Draws the sample and the exemplars on a canvas, and finds the exemplar under the pointer.

import { redrawOnChange, themeColour } from "./dom.js";
import { frame } from "./layout.js";

const GLIDE_MILLISECONDS = 450;
// With more exemplars than this, images would hide each other and gliding would cost more than it shows.
const MOST_DETAILED = 200;
const STILL_PIXELS = 4;
const MOST_STRETCH = 1.5;
const TURN = 2 * Math.PI;

export class PointMap {
  #canvas;
  #picture = { sample: [], exemplars: [], left: [] };
  #box = null;
  #spots = new Map();
  #from = new Map();
  #started = 0;
  #marked = null;
  #frameRequest = 0;

  /** `onPoint` gets the exemplar under the pointer, or null, and its spot. `onPick` gets one that was clicked. */
  constructor(canvas, { onPoint, onPick }, signal) {
    this.#canvas = canvas;
    redrawOnChange(canvas, () => this.#arrange(false), signal);
    canvas.onpointermove = canvas.onpointerdown = (event) => {
      const exemplar = this.#find(event);
      canvas.classList.toggle("pointing", Boolean(exemplar));
      onPoint(exemplar, exemplar && this.#spots.get(exemplar.index));
    };
    canvas.onpointerleave = () => onPoint(null);
    canvas.onclick = (event) => this.#find(event) && onPick(this.#find(event));
  }

  /** Show `sample`, `exemplars` and those that have `left`, all with `x` and `y`. */
  show(picture) {
    this.#picture = picture;
    this.#box = frame([...picture.sample, ...picture.exemplars], this.#box);
    const calm = matchMedia("(prefers-reduced-motion: reduce)").matches;
    this.#arrange(!calm && this.#spots.size > 0 && picture.exemplars.length <= MOST_DETAILED);
  }

  mark(index) {
    if (index === this.#marked) return;
    this.#marked = index;
    this.#request();
  }

  /** Work out where each point belongs in pixels, stretching one axis only a little more than the other. */
  #arrange(glides) {
    if (!this.#box) return;
    const { clientWidth: width, clientHeight: height } = this.#canvas;
    const { sample, exemplars, left } = this.#picture;
    const [[west, east], [south, north]] = this.#box;
    const spacing = Math.sqrt((width * height) / Math.max(exemplars.length, 1));
    const usual = Math.min(0.12 * spacing, this.#hasImages ? 13 : 9);
    const [smallest, biggest] = [Math.max(2, usual * (this.#hasImages ? 0.65 : 0.4)), Math.max(7, 1.7 * usual)];
    const margin = biggest + 6;
    const fitted = [(width - 2 * margin) / (east - west), (height - 2 * margin) / (north - south)];
    const limit = MOST_STRETCH * Math.min(...fitted);
    const [across, up] = fitted.map((scale) => (Number.isFinite(limit) ? Math.min(scale, limit) : 0));
    const spot = ({ x, y }, radius) => ({
      x: width / 2 + across * (x - (west + east) / 2),
      y: height / 2 - up * (y - (south + north) / 2),
      radius,
    });
    const largest = Math.max(...exemplars.map(({ share }) => share)) || 1;
    const radiusOf = ({ share }) => Math.max(smallest, biggest * Math.sqrt(Math.min(1, share / largest)));
    this.#from = this.#spots;
    this.#spots = new Map([
      ...sample.map((point) => [point.index, spot(point, 0)]),
      ...[...left, ...exemplars].map((point) => [point.index, spot(point, radiusOf(point))]),
    ]);
    const moves = ({ index }) => {
      const [start, end] = [this.#from.get(index), this.#spots.get(index)];
      return !start || Math.hypot(end.x - start.x, end.y - start.y, end.radius - start.radius) > STILL_PIXELS;
    };
    this.#started = glides && exemplars.some(moves) ? performance.now() : -Infinity;
    this.#request();
  }

  get #hasImages() {
    return this.#picture.exemplars.length <= MOST_DETAILED && Boolean(this.#picture.exemplars[0]?.image);
  }

  #request() {
    cancelAnimationFrame(this.#frameRequest);
    this.#frameRequest = requestAnimationFrame(() => this.#draw());
  }

  #draw() {
    const progress = Math.min(1, (performance.now() - this.#started) / GLIDE_MILLISECONDS);
    const remaining = (1 - progress) ** 3;
    const at = ({ index }) => {
      const end = this.#spots.get(index);
      const start = this.#from.get(index) ?? { ...end, radius: 0 };
      return ["x", "y", "radius"].map((key) => end[key] + remaining * (start[key] - end[key]));
    };
    const pen = this.#blankPen();
    const names = ["sample", "card", "ink", "accent", "good", "bad"];
    const theme = Object.fromEntries(names.map((name) => [name, themeColour(name)]));
    const { sample, exemplars, left } = this.#picture;

    pen.fillStyle = theme.sample;
    for (const [x, y] of sample.map(at)) {
      this.#trace(pen, x, y, 1.6, false);
      pen.fill();
    }
    pen.setLineDash([3, 3]);
    for (const point of left) this.#ring(pen, at(point), 0, theme.bad, 1.5);
    pen.setLineDash([]);
    const depth = (exemplar) => (exemplar.index === this.#marked ? -2 : exemplar.entered ? -1 : exemplar.share);
    for (const exemplar of exemplars.toSorted((one, other) => depth(other) - depth(one))) {
      this.#drawExemplar(pen, exemplar, at(exemplar), theme);
    }
    if (progress < 1) this.#request();
  }

  #drawExemplar(pen, exemplar, spot, theme) {
    const [x, y, radius] = spot;
    pen.fillStyle = exemplar.colour ?? theme.accent;
    this.#ring(pen, spot, 0, theme.card, radius > 4 ? 3 : 1.5);
    pen.fill();
    if (this.#hasImages) pen.drawImage(exemplar.image, x - 0.8 * radius, y - 0.8 * radius, 1.6 * radius, 1.6 * radius);
    if (exemplar.index === this.#marked) this.#ring(pen, spot, 3.5, theme.ink, 2);
    else if (exemplar.entered) this.#ring(pen, spot, Math.min(3.5, radius / 2 + 0.5), theme.good, radius > 4 ? 2 : 1);
    if (exemplar.pinned) {
      pen.fillStyle = theme.ink;
      this.#trace(pen, x + 0.85 * radius, y - 0.85 * radius, 4, false);
      pen.fill();
    }
  }

  #ring(pen, [x, y, radius], gap, colour, thickness) {
    pen.strokeStyle = colour;
    pen.lineWidth = thickness;
    this.#trace(pen, x, y, radius + gap, this.#hasImages);
    pen.stroke();
  }

  #trace(pen, x, y, radius, square) {
    pen.beginPath();
    if (square) pen.roundRect(x - radius, y - radius, 2 * radius, 2 * radius, 0.4 * radius);
    else pen.arc(x, y, radius, 0, TURN);
  }

  #blankPen() {
    const canvas = this.#canvas;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    return pen;
  }

  #find({ offsetX, offsetY }) {
    let [found, nearest] = [null, Infinity];
    for (const exemplar of this.#picture.exemplars) {
      const { x, y, radius } = this.#spots.get(exemplar.index);
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < radius + 6 && distance < nearest) [found, nearest] = [exemplar, distance];
    }
    return found;
  }
}
