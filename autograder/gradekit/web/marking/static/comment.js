// The comment box. What is typed is saved after a pause, and kept in the tab until it has been.

import { act } from "./actions.js";
import { $ } from "./dom.js";
import { forget, recall, remember } from "./storage.js";

const TYPING_PAUSE_MS = 400;
const box = $("#note");

let answer = null; // the answer on show: { places, saved, send }
let leftAs = ""; // the box when the last answer was closed
let timer;

const joined = (...texts) => texts.filter(Boolean).join("\n");
export const unsaved = () => Boolean(answer) && box.value !== answer.saved;

// `places` name the answer's students, and `send` saves a comment for them.
export function attach(places, stored, send) {
  // Whatever was typed while this answer was on its way was meant for it.
  const typedAhead = box.value.replace(answer?.saved ?? leftAs, "").trimStart();
  if (answer) forget(`typing ${answer.places[0]}`);
  box.value = stored;
  answer = { places, saved: box.value, send };
  box.value = joined(stored, typedAhead);
  if (typedAhead) typed();
  gatherLeftovers(typedAhead ? places.slice(1) : places);
}

export function detach() {
  clearTimeout(timer);
  if (answer) leftAs = box.value;
  answer = null;
}

// For a comment that was saved together with a mark.
export function replace(stored) {
  box.value = stored;
  answer.saved = box.value;
}

// Saves the comment as it is now, in its turn among the marker's actions.
export function flush() {
  clearTimeout(timer);
  const [typedFor, text] = [answer, box.value];
  if (unsaved()) act(() => save(typedFor === answer ? text : box.value));
}

async function save(text) {
  if (!answer || text === answer.saved) return;
  await answer.send(text);
  answer.saved = text;
  if (!unsaved()) forget(`typing ${answer.places[0]}`);
}

function typed() {
  if (!answer) return;
  remember(`typing ${answer.places[0]}`, box.value);
  clearTimeout(timer);
  timer = setTimeout(flush, TYPING_PAUSE_MS);
}

// Text that could not be saved is shown beside the box, and never put over someone else's comment.
function gatherLeftovers(places) {
  const key = `leftover ${answer.places[0]}`;
  const keys = [...answer.places.map((place) => `leftover ${place}`), ...places.map((place) => `typing ${place}`)];
  const text = joined(...keys.map(recall).filter((each) => each?.trim() !== answer.saved));
  keys.forEach(forget);
  if (text) remember(key, text);
  $("#leftover").hidden = !text;
  $("#leftover .message").textContent = text;
  $("#leftover [name=discard]").onclick = () => {
    forget(key);
    $("#leftover").hidden = true;
  };
  $("#leftover [name=add]").onclick = () => {
    box.value = text.includes(box.value) ? text : joined(box.value, text);
    $("#leftover [name=discard]").onclick();
    typed();
    flush();
  };
}

box.oninput = typed;
box.onblur = flush;
