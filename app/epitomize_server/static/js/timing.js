// Waiting, in ways that end when a view does.

/** Resolve after a time, or as soon as `signal` aborts. */
export function sleep(milliseconds, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, signal?.aborted ? 0 : milliseconds);
    signal?.addEventListener("abort", wake);
  });
}

/** Run `work(signal)` while the tab is in view, and abort it when it is not: a hidden tab costs the server nothing. */
export function whileVisible(work, signal) {
  let running = null;
  const follow = () => {
    running?.abort();
    running = new AbortController();
    if (!document.hidden) work(AbortSignal.any([running.signal, signal]));
  };
  document.addEventListener("visibilitychange", follow, { signal });
  follow();
}
