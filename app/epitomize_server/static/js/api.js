// The service's public API. The key travels only in a header, so events and downloads go through fetch too.

import { element } from "./dom.js";
import { askForKey } from "./notices.js";

const KEY = "epitomize.key";
const LONG_INTEGER = /[:,[]-?\d{16,}[,}\]]/;
let asking = null;

class ApiError extends Error {
  /** `status` is null if there was no answer. */
  constructor(message, status = null) {
    super(message);
    this.status = status;
  }
}

export const usesKey = () => Boolean(sessionStorage.getItem(KEY));
export const streamPath = (name) => `streams/${encodeURIComponent(name)}`;

export async function request(path, { query = {}, json, headers, timeout, ...options } = {}) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""));
  for (;;) {
    const key = sessionStorage.getItem(KEY);
    const response = await fetch(`v1/${path}?${search}`, {
      cache: "no-store",
      headers: { ...headers, ...(key && { Authorization: `Bearer ${key}` }) },
      body: json && JSON.stringify(json),
      signal: timeout && AbortSignal.timeout(timeout),
      ...options,
    }).catch(lost);
    if (response.ok) return response;
    if (response.status !== 401) throw await refusal(response);
    if (key === sessionStorage.getItem(KEY)) await (asking ??= replaceKey(key));
  }
}

export async function requestJson(path, options) {
  return parse(await (await request(path, options)).text().catch(lost));
}

/** Call `onEvent` with the data of each server-sent event. It ends only by throwing. */
export async function listen(path, options, onEvent) {
  const reader = (await request(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const { value, done } = await reader.read().catch(lost);
    if (done) throw new ApiError("The server ended the connection");
    const lines = (unfinished + value).split("\n");
    unfinished = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) onEvent(parse(line.slice(5)));
  }
}

/** For a request that is repeated anyway: `show` a refusal's message. A lost connection has its own banner. */
export function showRefusal(error, show) {
  if (error instanceof ApiError) {
    if (error.status) show(error.message);
  } else if (error.name !== "AbortError") reportError(error);
}

/** Pin, unpin or forget the point with exactly this id. */
export async function changePoint(stream, method, kind, id) {
  // A browser resolves dots in a path, however they are escaped, and an old one rounds long integers.
  if (id === "." || id === ".." || (typeof id === "number" && !Number.isSafeInteger(id))) {
    throw new Error(`This browser cannot put the id ${id} in an address. Use the Python client for it.`);
  }
  const query = { id_type: typeof id === "string" ? "string" : "integer" };
  await request(`${streamPath(stream)}/${kind}/${encodeURIComponent(id)}`, { method, query });
}

export async function download(path, filename, headers) {
  const href = URL.createObjectURL(await (await request(path, { headers })).blob());
  element("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function replaceKey(refused) {
  sessionStorage.setItem(KEY, await askForKey(Boolean(refused)));
  asking = null;
}

async function refusal(response) {
  const body = await response.json().catch(() => null);
  const message = body?.error?.message ?? `the server answered with status ${response.status}`;
  const sentence = message.replace(/^[a-z]+(?= )/, (word) => word[0].toUpperCase() + word.slice(1));
  return new ApiError(sentence, response.status);
}

function lost(error) {
  throw error.name === "AbortError" ? error : new ApiError("The connection to the server is lost");
}

/** Keep every digit of a 64-bit id. */
function parse(text) {
  const exact = (_, value, context) =>
    Number.isInteger(value) && !Number.isSafeInteger(value) && /^-?\d+$/.test(context?.source)
      ? BigInt(context.source)
      : value;
  return JSON.parse(text, LONG_INTEGER.test(text) ? exact : undefined);
}
