// The lists of streams and models, kept current. Their polling also tells whether the server can be reached.

import { requestJson } from "./api.js";
import { arrange, element, setText } from "./dom.js";
import { ago, counted, percent, perSecond, settingsInBrief } from "./format.js";
import { reporting, showConnection } from "./notices.js";
import { sleep, whileVisible } from "./timing.js";

const PAGE_SIZE = 50;
const POLL_MILLISECONDS = 1000;
const POLLS_PER_MODEL_POLL = 3;
const RATE_MILLISECONDS = 5000;
const SILENCE_MILLISECONDS = 10_000;
const UNREADABLE = ["", "cannot be read", "", ""];

/** One page of a list that the API pages by name. */
class Listing {
  #afters = [""];
  #next = null;
  #items = new Map();
  entries = [];

  /** `lines` gives the four texts that stand beside an entry's name. */
  constructor(kind, lines) {
    this.kind = kind;
    this.lines = lines;
    this.section = document.getElementById(kind);
    this.pager = this.section.querySelector(".pager");
    this.pager.firstChild.onclick = () => this.#turn(this.#afters.slice(0, -1));
    this.pager.lastChild.onclick = () => this.#turn([...this.#afters, this.#next]);
  }

  async load() {
    const after = this.#afters.at(-1);
    const page = await requestJson(this.kind, { query: { after, limit: PAGE_SIZE }, timeout: SILENCE_MILLISECONDS });
    if (after !== this.#afters.at(-1)) return;
    [this.entries, this.#next] = [page[this.kind], page.next];
    this.#items = new Map(this.entries.map((entry) => [entry.name, this.#item(entry)]));
    arrange(this.section.querySelector("ul"), [...this.#items.values()]);
    this.pager.firstChild.disabled = !after;
    this.pager.lastChild.disabled = !page.next;
    this.pager.hidden = !after && !page.next;
    this.section.hidden &&= !this.entries.length;
    markCurrent();
  }

  #turn(afters) {
    this.#afters = afters;
    this.pager.firstChild.disabled = this.pager.lastChild.disabled = true;
    reporting(() => this.load())();
  }

  #item(entry) {
    const lines = this.lines(entry);
    const link = () => {
      const properties = { href: `#/${this.kind}/${entry.name}`, title: entry.name };
      return element("a", properties, element("strong", {}, entry.name), ...lines.map(() => element("span")));
    };
    const item = this.#items.get(entry.name) ?? element("li", {}, link());
    lines.forEach((line, place) => setText(item.firstChild.children[place + 1], line));
    return item;
  }
}

const counts = new Map();

/** Note a stream's count, and return its points a second over the last few seconds, or null at the first look. */
export function rateOf({ name, seen }) {
  const time = performance.now();
  const recent = (counts.get(name) ?? []).filter((look) => time - look.time < RATE_MILLISECONDS && look.seen <= seen);
  // The list and the stream's own view both ask, and should show one figure.
  if (time - recent.at(-1)?.time < 0.9 * POLL_MILLISECONDS) return recent.at(-1).rate;
  const rate = recent.length ? (1000 * (seen - recent[0].seen)) / (time - recent[0].time) : null;
  counts.set(name, [...recent, { time, seen, rate }]);
  return rate;
}

export const streams = new Listing("streams", (stream) => {
  if (!stream.settings) return UNREADABLE;
  const { seen, changed, settings } = stream;
  const rate = rateOf(stream);
  return [rate ? perSecond(rate) : "", counted(seen, "point"), ago(changed), settingsInBrief(settings)];
});

const models = new Listing("models", (model) => {
  if (!model.trained) return UNREADABLE;
  const accuracy = model.accuracy == null ? "no held-out rows" : `${percent(model.accuracy)} accurate`;
  return ["", accuracy, ago(model.trained), [model.kernel, model.method].filter(Boolean).join(" · ")];
});

/** Fires `poll` after each successful look at the streams. */
export const polls = new EventTarget();

export function markCurrent() {
  for (const link of document.querySelectorAll("nav li a")) {
    link.ariaCurrent = link.hash === location.hash ? "page" : null;
  }
}

export function startPolling() {
  whileVisible(async (signal) => {
    for (let round = 0; !signal.aborted; round++) {
      try {
        await streams.load();
        polls.dispatchEvent(new Event("poll"));
        if (round % POLLS_PER_MODEL_POLL === 0) await models.load();
        showConnection(null);
      } catch (error) {
        showConnection(error.message);
      }
      await sleep(POLL_MILLISECONDS, signal);
    }
  }, new AbortController().signal);
}
