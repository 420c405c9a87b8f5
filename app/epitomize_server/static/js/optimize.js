// Runs the randomized methods on a stream, one after another, and lets the user keep the best result.

import { request, requestJson } from "./api.js";
import { Chart } from "./charts.js";
import { dot, element, setText, themeColour } from "./dom.js";
import { compact, finePercent, significant, whole } from "./format.js";
import { reporting } from "./notices.js";
import { PALETTE } from "./payloads.js";
import { sleep } from "./timing.js";

const METHODS = {
  hill_climbing: "Hill climbing",
  random_restart: "Random restarts",
  annealing: "Annealing",
  genetic: "Genetic",
  mimic: "MIMIC",
};
const POLL_MILLISECONDS = 150;

// The stream may move on between runs, so each is measured against greedy on the points that it had.
const ofGreedy = (result, value = result.value) => (result.greedy_value ? value / result.greedy_value : 1);

export function offerOptimizers(parts, stream, onApplied, signal) {
  const chart = new Chart(parts.curves, signal);
  let running = null;
  let best = null;

  const show = (runs) => {
    [best] = runs.filter((run) => run.result).sort((one, other) => ofGreedy(other.result) - ofGreedy(one.result));
    parts.results.replaceChildren(...runs.map((run) => resultRow(run, run === best)));
    parts.run.textContent = running ? "Stop" : "Run five methods";
    parts.apply.disabled = Boolean(running) || !best;
    setText(parts.verdict, running || !best ? "" : verdict(best));
    chart.show(() => curves(runs.filter((run) => run.result).reverse()));
  };

  parts.run.onclick = reporting(async () => {
    if (running) return running.abort();
    running = new AbortController();
    const runs = Object.keys(METHODS).map((method, place) => ({ method, colour: PALETTE[place], state: "waiting" }));
    const options = { stream, start: parts.start.value, max_seconds: Number(parts.seconds.value) };
    parts.race.hidden = false;
    parts.optimize.scrollIntoView({ block: "nearest" });
    try {
      await runAll(runs, options, () => show(runs), AbortSignal.any([running.signal, signal]));
    } finally {
      running = null;
      for (const run of runs) run.state = "not run";
      show(runs);
    }
  });

  parts.apply.onclick = reporting(async () => {
    parts.apply.disabled = true;
    const start = best.result.exemplars.map(({ index }) => index);
    const job = await runJob({ method: "hill_climbing", stream, start, max_evaluations: 0, apply: true }, signal);
    if (job.error) throw new Error(job.error.message);
    const outcome = "the stream’s own set is at least as good, so it stays";
    setText(parts.verdict, job.result?.applied ? "Applied: the stream now has this set." : `Not applied: ${outcome}.`);
    await onApplied();
  });
}

async function runAll(runs, options, onChange, signal) {
  for (const run of runs) {
    run.state = "running…";
    onChange();
    try {
      const job = await runJob({ method: run.method, ...options }, signal);
      Object.assign(run, { result: job.result, problem: job.result ? null : (job.error?.message ?? job.status) });
    } catch (error) {
      // One method may be refused for the size of its problem, while the others can run.
      if (![413, 422].includes(error.status)) throw error;
      run.problem = error.message;
    }
  }
}

/** Return a job once it has ended. If `signal` aborts, cancel it. */
async function runJob(json, signal) {
  let job = await requestJson("optimize", { method: "POST", query: { wait: 0 }, json });
  while (job.status === "running" && !signal.aborted) {
    await sleep(POLL_MILLISECONDS, signal);
    job = await requestJson(`jobs/${job.id}`, { query: { wait: 0 } });
  }
  if (job.status === "running") await request(`jobs/${job.id}`, { method: "DELETE" });
  signal.throwIfAborted();
  return job;
}

function verdict({ method, result }) {
  const values = `${significant(result.value)}, where the stream had ${significant(result.stream_value)}`;
  return `${METHODS[method]} did best, with ${values}.`;
}

function resultRow({ method, colour, state, result, problem }, isBest) {
  const number = (text) => element("td", { className: "number" }, text);
  const figures = result
    ? [number(finePercent(ofGreedy(result))), number(whole(result.evaluations))]
    : [element("td", { colSpan: 2, className: problem ? "failure" : "number hint" }, problem ?? state)];
  const name = element("td", {}, dot(colour), METHODS[method]);
  return element("tr", { className: isBest ? "best" : "" }, name, ...figures);
}

/** Each method's best so far, on one axis of evaluations, from its first to its last. Later runs are drawn on top. */
function curves(runs) {
  const steps = runs.map(({ result }) => {
    const counts = [...result.curve_evaluations, result.evaluations];
    const values = [...result.curve, result.value];
    return new Map(counts.map((count, place) => [Math.max(1, count), 100 * ofGreedy(result, values[place])]));
  });
  const counts = [...new Set([1, 10, ...steps.flatMap((step) => [...step.keys()])])].sort((one, other) => one - other);
  const line = { width: 2, spanGaps: true, paths: uPlot.paths.stepped({ align: 1 }) };
  const padded = (_, low, high) => [low - 0.1 - 0.04 * (high - low), high + 0.1 + 0.08 * (high - low)];
  const percents = (_, ticks) => ticks.map((tick) => `${significant(tick)}%`);
  return {
    data: [counts, counts.map(() => 100), ...steps.map((step) => counts.map((count) => step.get(count) ?? null))],
    series: [{ stroke: themeColour("ink"), dash: [4, 4] }, ...runs.map(({ colour }) => ({ ...line, stroke: colour }))],
    scales: { x: { distr: 3 }, y: { range: padded } },
    x: { label: "evaluations", values: (_, ticks) => ticks.map((tick) => (/^10*$/.test(tick) ? compact(tick) : "")) },
    y: { label: "value, against greedy’s (dashed)", values: percents },
  };
}
