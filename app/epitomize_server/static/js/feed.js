// Keeps a stream's picture current, at a small and bounded cost to the server.
//
// Events say when the exemplars have changed, and the stream's description when anything else has. Either makes the
// picture stale. It is fetched again only after a rest that is many times what the last fetch took.

import { listen, requestJson, showRefusal, streamPath } from "./api.js";
import { sleep } from "./timing.js";

const REST_PER_FETCH = 40;
const SHORTEST_REST_MILLISECONDS = 1000;
const LONGEST_REST_MILLISECONDS = 15_000;
const RETRY_MILLISECONDS = 1000;

export class Feed {
  #path;
  #handlers;
  #stale = true;
  #changed = null;
  #fetches = 0;
  #waiting = new AbortController();

  /** `handlers`: `query()` for the projection, `onStream`, `onPicture`, and `onProblem` with a message or null. */
  constructor(name, handlers) {
    this.#path = streamPath(name);
    this.#handlers = handlers;
  }

  async run(signal) {
    this.#stale = true;
    this.#listen(signal);
    await Promise.all([this.#describe(signal), this.#draw(signal)]);
  }

  /** Fetch the picture now, as after the user's own change. */
  async refresh(signal) {
    const fetches = ++this.#fetches;
    const picture = await requestJson(`${this.#path}/projection`, { query: this.#handlers.query(), signal });
    if (fetches === this.#fetches) this.#handlers.onPicture(picture);
  }

  #markStale() {
    this.#stale = true;
    this.#waiting.abort();
  }

  async #listen(signal) {
    while (!signal.aborted) {
      // The other requests report what is wrong.
      await listen(`${this.#path}/events`, { query: { vectors: false }, signal }, ({ reset }) => {
        if (!reset) this.#markStale();
      }).catch(() => sleep(RETRY_MILLISECONDS, signal));
    }
  }

  async #describe(signal) {
    while (!signal.aborted) {
      try {
        const stream = await requestJson(this.#path, { signal });
        this.#handlers.onStream(stream);
        if (stream.changed !== this.#changed) this.#markStale();
        this.#changed = stream.changed;
      } catch (error) {
        this.#fail(error);
      }
      await sleep(RETRY_MILLISECONDS, signal);
    }
  }

  async #draw(signal) {
    while (!signal.aborted) {
      this.#waiting = new AbortController();
      if (!this.#stale || this.#changed === null) {
        await sleep(LONGEST_REST_MILLISECONDS, AbortSignal.any([signal, this.#waiting.signal]));
        continue;
      }
      this.#stale = false;
      const started = performance.now();
      let rest = RETRY_MILLISECONDS;
      try {
        await this.refresh(signal);
        this.#handlers.onProblem(null);
        rest = REST_PER_FETCH * (performance.now() - started);
      } catch (error) {
        this.#fail(error);
      }
      await sleep(Math.min(Math.max(rest, SHORTEST_REST_MILLISECONDS), LONGEST_REST_MILLISECONDS), signal);
    }
  }

  #fail(error) {
    this.#stale = true;
    this.#changed = null;
    showRefusal(error, this.#handlers.onProblem);
  }
}
