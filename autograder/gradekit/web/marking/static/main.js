// Chooses the view from the address, and hands keys to it.

import * as question from "./question.js";
import * as review from "./review.js";
import { $, act, api, busy, loadTabs, tell, undoStack } from "./shell.js";

async function go(place) {
  await question.saveComment();
  const { questions, flagged } = await loadTabs();
  const [view, ...rest] = place.slice(1).split("/");
  if (view === "flagged") return review.open(rest[0]);
  if (view === "cell") return question.open(Number(rest[0]), rest[1]);
  const first = questions.find((each) => each.waiting) ?? (flagged ? null : questions[0]);
  return first ? question.open(first.cell) : review.open();
}

async function undo() {
  await question.saveComment();
  const last = undoStack((stack) => stack.at(-1));
  if (!last) return;
  try {
    await api("undo", { change: last.change });
    tell("Undone.", "wait");
  } catch (error) {
    if (!error.conflict) throw error;
    tell(error.message);
  }
  undoStack((stack) => stack.pop());
  await go(last.place);
}

document.addEventListener("keydown", (event) => {
  const key = event.key.toLowerCase();
  if (key === "escape") return event.target.blur();
  const typing = event.target.matches("textarea, input:not([type=checkbox])");
  if (typing || event.altKey || event.defaultPrevented) return;
  if (key === "enter" && event.target.matches("a, button, summary")) return;
  const modified = event.ctrlKey || event.metaKey;
  const undoes = modified ? key === "z" : key === "u";
  const action = undoes ? () => act(undo) : !modified && !$("#question").hidden && question.keys[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});

// After a click with the mouse, Enter should mean "next", not the same click again.
document.addEventListener("click", (event) => {
  if (event.detail) event.target.closest("a, button, summary")?.blur();
});

$("#undo").onclick = () => act(undo);
$("#names").onchange = () => act(() => go(location.hash));
$("#find").onsubmit = (event) => {
  event.preventDefault();
  const student = event.target.elements.student.value;
  act(async () => {
    location.hash = `#flagged/${(await api("find", { student })).alias}`;
    event.target.reset();
  });
};
window.onhashchange = () => {
  const place = location.hash;
  tell("");
  act(() => go(place));
};
window.onbeforeunload = (event) => {
  if (busy() || question.unsaved()) event.preventDefault();
};

undoStack(() => {});
act(() => go(location.hash));
