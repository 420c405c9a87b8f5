// Messages and questions that stand above the page.

import { element, setMessage } from "./dom.js";

const NOTICE_MILLISECONDS = 8000;

/** Show a message. One with `details`, a heading and its lines, stays until it is dismissed, as a failure does. */
export function notify(message, { details = null, failure = false } = {}) {
  const content = element("div", {}, element("p", {}, message));
  if (details) {
    const [heading, ...lines] = details;
    const paragraphs = lines.map((line) => element("p", {}, line));
    content.append(element("details", {}, element("summary", {}, heading), ...paragraphs));
  }
  const dismiss = element("button", { ariaLabel: "Dismiss", onclick: () => notice.remove() }, "×");
  const notice = element("div", { className: failure ? "failure" : "" }, content, dismiss);
  const notices = document.getElementById("notices");
  notices.replaceChildren(...[...notices.children].slice(-2), notice);
  if (!details && !failure) setTimeout(() => notice.remove(), NOTICE_MILLISECONDS);
}

/** Wrap an action so that its failure is shown. */
export function reporting(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      if (error.name !== "AbortError") notify(error.message, { failure: true });
    }
  };
}

export function showConnection(problem) {
  setMessage(document.getElementById("connection"), problem && `${problem}. Trying again…`);
}

export async function confirmed(question, consequence, verb) {
  const dialog = document.getElementById("question");
  dialog.querySelector("h2").textContent = question;
  dialog.querySelector("p").textContent = consequence;
  dialog.querySelector(".danger").textContent = verb;
  await answered(dialog);
  return dialog.returnValue === "yes";
}

export async function askForKey(lastWasRefused) {
  const dialog = document.getElementById("key");
  const input = dialog.querySelector("input");
  dialog.querySelector(".problem").hidden = !lastWasRefused;
  await answered(dialog);
  const key = input.validity.valid ? input.value.trim() : "";
  input.value = "";
  return key;
}

function answered(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}
