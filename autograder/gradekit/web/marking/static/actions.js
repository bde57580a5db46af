// Requests, the order of actions, what happens when one fails, and the undo stack.

import { $ } from "./dom.js";
import { pageId, recall, remember } from "./storage.js";

// The marker must acknowledge this before the page does anything else.
class Stop extends Error {}

const NO_ANSWER =
  "Not saved: the server is not answering. If `gradekit mark` has stopped, start it again and open its new address.";

export async function api(path, body, options = {}) {
  const headers = { "Content-Type": "application/json", "X-Marking-Page": pageId };
  const sent = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const response = await fetch(`api/${path}`, { headers, redirect: "error", ...sent, ...options }).catch(() => {
    throw new Stop(NO_ANSWER);
  });
  if (response.ok) return response.json();
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  const message = isPlain ? await response.text() : `Not saved: the server refused, with status ${response.status}.`;
  throw Object.assign(new (response.status === 400 ? Error : Stop)(message), { status: response.status });
}

let stopped = false;
export const isStopped = () => stopped;

export function tell(message, tone = "bad") {
  if (stopped) return;
  Object.assign($("#alert"), { className: `notice row ${tone}`, hidden: !message });
  $("#alert p").textContent = message;
  $("#acknowledge").hidden = true;
}

function stop(message) {
  tell(`${message} Marking is paused until you have read this. What you typed is kept.`);
  $("#acknowledge").hidden = false;
  stopped = true;
}

export function acknowledge() {
  stopped = false;
  tell("");
}

// Actions run one at a time, in the order typed. After one fails, those typed meanwhile are
// dropped: they were meant for a page that never came.
let last = Promise.resolve();
let failures = 0;
let queued = 0;
let afterwards = () => {};
export const busy = () => queued > 0;
export const whenIdle = (callback) => (afterwards = callback);

export function act(action) {
  const typedAfter = failures;
  queued += 1;
  document.body.ariaBusy = "true";
  last = last
    .then(() => typedAfter === failures && !stopped && action())
    .catch((error) => {
      failures += 1;
      (error instanceof Stop ? stop : tell)(error.message);
    })
    .then(() => queued === 1 && afterwards())
    .finally(() => (document.body.ariaBusy = String(--queued > 0)));
  return last;
}

// A form is sent once, however often Enter is pressed meanwhile. `read` takes what it holds now,
// and returns the action.
export function onSubmit(form, read) {
  let pending = false;
  form.onsubmit = (event) => {
    event.preventDefault();
    if (pending) return;
    pending = true;
    act(read()).then(() => (pending = false));
  };
}

// Sends a change, and notes where to go if it is undone.
export async function change(path, body, place) {
  const reply = await api(path, body);
  tell("");
  undoStack((stack) => {
    const isNew = reply.changes.length && String(stack.at(-1)?.changes) !== String(reply.changes);
    if (isNew) stack.push({ changes: reply.changes, place });
  });
  return reply;
}

export function undoStack(edit) {
  const stack = recall("undo") ?? [];
  const result = edit(stack);
  remember("undo", stack.slice(-500));
  $("#undo").disabled = !stack.length;
  return result;
}
