// Chooses the view from the address, hands keys to it, and keeps the page in touch with the server.

import { acknowledge, act, api, busy, isStopped, tell, undoStack, whenIdle } from "./actions.js";
import * as comment from "./comment.js";
import { $ } from "./dom.js";
import { progress, refreshProgress } from "./progress.js";
import * as question from "./question.js";
import * as review from "./review.js";
import { closeMatches } from "./search.js";
import * as wrongAnswers from "./wrong_answers.js";

const REFRESH_MS = 2000;
const RENEW_MS = 30_000; // well within the two minutes that the server holds an answer
const IDLE_MS = 10 * 60_000; // a page that nobody has touched for this long lets its answer go
const SCROLL_KEYS = ["arrowup", "arrowdown", "pageup", "pagedown", "home", "end", " "];

async function go(place) {
  await question.close();
  await refreshProgress();
  const [view, ...rest] = place.slice(1).split("/");
  if (view === "flagged" || view === "student") return review.openFlagged(rest[0], view === "student");
  if (view === "requests") return review.openRequest(rest[0]);
  if (view === "wrong") return wrongAnswers.open(...rest);
  const { questions, flagged, requests } = progress;
  const wanted = questions.find(({ cell }) => view === "cell" && cell === Number(rest[0]));
  if (wanted) return question.open(wanted.cell, rest[1]);
  const first = questions.find((each) => each.waiting.length) ?? (flagged.length || requests ? null : questions[0]);
  if (first) return question.open(first.cell);
  return requests && !flagged.length ? review.openRequest() : review.openFlagged();
}

function visit(place) {
  comment.flush();
  act(() => go(place));
}

function undo() {
  comment.flush();
  act(async () => {
    const last = undoStack((stack) => stack.at(-1));
    if (!last) return;
    const drop = () => undoStack((stack) => stack.pop());
    await api("undo", { changes: last.changes }).catch((error) => {
      if (error.status === 409) drop(); // it can never be undone now
      throw error;
    });
    drop();
    await go(last.place);
    tell("Undone.", "wait");
  });
}

// Shows how things stand now. A comment that was not saved is offered again, not sent.
function carryOn() {
  comment.detach();
  acknowledge();
  act(() => go(location.hash));
}

function escape(target, isTyping) {
  if (isStopped() && !isTyping) carryOn();
  closeMatches();
  target.blur();
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  const isTyping = event.target.matches("textarea, input:not([type=checkbox])");
  if (key === "escape") return event.repeat || escape(event.target, isTyping);
  if (isTyping || event.altKey || event.defaultPrevented) return;
  if (key === "enter" && event.target.matches("a, button, summary")) return;
  // The browser scrolls what has the focus. With nothing else chosen, that is the student's work.
  if (SCROLL_KEYS.includes(key) && !event.target.closest(".work-pane, [tabindex]:focus, #matches")) {
    if (key !== " " || event.target === document.body) $("main > :not([hidden]) .work-pane")?.focus({ preventScroll: true });
  }
  const modified = event.ctrlKey || event.metaKey;
  const undoes = modified ? key === "z" : key === "u";
  const action = undoes ? undo : !modified && !$("#question").hidden && question.keys[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

// The second click of a double click would repeat the first, or land on what has taken its place.
function onClick(event) {
  const control = event.target.closest("a, button, summary");
  if (event.detail > 1 && control && !control.matches("[data-key^=arrow]")) {
    event.preventDefault();
    event.stopPropagation();
  }
  if (event.detail) control?.blur(); // so that Enter means "next", not the same click again
}
document.addEventListener("click", onClick, { capture: true });

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
  $("#theme").checked = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
}

$("#theme").onchange = ({ target }) => {
  localStorage.setItem("gradekit-theme", target.checked ? "dark" : "light");
  setTheme(localStorage.getItem("gradekit-theme"));
};
$("#acknowledge").onclick = carryOn;
$("#undo").onclick = undo;
$("#names").onchange = () => visit(location.hash);
window.onhashchange = () => {
  tell("");
  visit(location.hash);
};
window.onbeforeunload = (event) => {
  if (busy() || comment.unsaved()) event.preventDefault();
};
window.onpagehide = question.release;

// A failure in the background is not reported: the marker's next action will meet it too.
const quietly = (task) => task().catch(() => {});
let lastTouched = Date.now();
for (const touch of ["keydown", "pointerdown", "wheel"]) addEventListener(touch, () => (lastTouched = Date.now()));
setInterval(() => document.hidden || busy() || quietly(refreshProgress), REFRESH_MS);
setInterval(() => Date.now() - lastTouched < IDLE_MS && !busy() && quietly(question.renewHold), RENEW_MS);
whenIdle(() => quietly(refreshProgress));

setTheme(localStorage.getItem("gradekit-theme"));
undoStack(() => {});
visit(location.hash);
