// One question across the class. All HTML that is set here was made inert by the server.

import {
  $, act, api, change, counted, element, fromTemplate, namesShown, number, readNumber, setBy,
  setWaiting, showView, tell,
} from "./shell.js";

const TYPING_PAUSE_MS = 400;

let cell; // the question's number
let queue; // its text, and its groups of identical answers
let index; // the group on show, or -1
let shown; // that group's answer, mark and version, and the rubric
let editing; // the rubric item in the form, or null for a new one
let savedNote; // the comment box as it was last filled or saved
let typing; // the timer that saves a comment as it is typed

const group = () => queue.groups[index];
const place = () => `#cell/${cell}/${group().members[0]}`;
const students = (groups) => groups.reduce((sum, each) => sum + each.members.length, 0);
const fetchAnswer = ({ members }) => api(`cells/${cell}/answer`, { members, names: namesShown() });

export async function open(wanted, alias) {
  [cell, shown] = [wanted, null];
  await loadQueue();
  index = queue.groups.findIndex((each) => each.members.includes(alias));
  if (index >= 0) await show(index);
  else {
    // Each marker starts at a place of their own, so that two seldom meet.
    const seed = [...$("#marker").textContent].reduce((h, c) => (h * 40503 + c.codePointAt(0)) % 65521, 0);
    await advance(Math.floor(((seed * 0.618034) % 1) * queue.groups.length));
  }
  showView("question", `#cell/${cell}`);
}

async function loadQueue() {
  queue = await api(`cells/${cell}`);
  $("#title").innerHTML = queue.title;
  $("#brief").innerHTML = queue.brief;
  $("#points").textContent = counted(queue.points, "mark");
}

async function show(wanted, answer) {
  try {
    answer ??= await fetchAnswer(queue.groups[wanted]);
  } catch (error) {
    [index, shown] = [wanted, null]; // an answer that cannot be shown can still be stepped over
    drawAnswer();
    showView("question", `#cell/${cell}`);
    throw error;
  }
  if (answer.regroup) return open(cell, queue.groups[wanted].members[0]);
  [index, shown] = [wanted, answer];
  drawAnswer();
}

const reload = () => show(index);

// Shows the first answer from `start` on that still waits. Others may be marking too.
async function advance(start, fresh = false) {
  const count = queue.groups.length;
  for (let step = 0; step < count; step++) {
    const wanted = (start + step) % count;
    if (!queue.groups[wanted].waiting) continue;
    const answer = await fetchAnswer(queue.groups[wanted]).catch(() => undefined);
    if (!answer || answer.regroup || answer.mark.waiting) return show(wanted, answer);
    if (!fresh) break;
  }
  if (!fresh) {
    await loadQueue();
    return advance(start, true);
  }
  [index, shown] = [-1, null];
  drawAnswer();
}

function drawAnswer() {
  for (const part of document.querySelectorAll(".answering")) part.hidden = !shown;
  history.replaceState(null, "", index < 0 ? `#cell/${cell}` : place());
  $("#item-form").hidden = true;
  $("#answer").innerHTML = shown?.html ?? "";
  if (!shown) return drawProgress();
  const [alias, ...copies] = group().members;
  const more = shown.names.length > 3 ? " and others" : "";
  $("#who").textContent = shown.names.slice(0, 3).join(", ") + more || `Answer ${alias.slice(0, 6)}`;
  $("#copies").textContent = `${copies.length + 1} identical, marked together`;
  $("#copies").hidden = !copies.length;
  $("#whole").href = `notebook/${alias}#cell-${cell}`;
  $("#all-marks").href = `#flagged/${alias}`;
  $("#answer").prepend(...shown.flags.map((flag) => element("div", "notice part small", flag)));
  $("#middle").scrollTop = 0;
  $("#note").value = shown.mark.note;
  savedNote = $("#note").value;
  $("#rubric").replaceChildren(...shown.rubric.map(itemRow));
  drawMark();
}

function itemRow(item, position) {
  const row = fromTemplate("#item");
  Object.assign($("kbd", row), { textContent: position + 1, hidden: position > 8 });
  $("b", row).textContent = `${item.points < 0 ? "−" : "+"}${number(Math.abs(item.points))}`;
  $(".prose", row).innerHTML = item.html;
  $(".tick", row).onclick = () => act(() => toggle(position));
  $(".edit", row).onclick = () => edit(item);
  return row;
}

// A mark that one key would confirm: the old one of a changed answer, or an identical answer's.
function offered() {
  const { mark } = shown;
  if (!mark.waiting) return null;
  if (mark.score !== null) return [mark, "The answer or its points changed after it was given"];
  return group().twin && [group().twin, "An identical answer was given"];
}

function drawMark() {
  const { mark, rubric, extra } = shown;
  const score = mark.score === null ? "–" : number(mark.score);
  $("#score").replaceChildren(`${score} `, element("small", "", `/ ${number(queue.points)}`));
  $("#status").textContent = (setBy(mark) || "Not marked yet") + (extra ? `; extra credit ${extra}` : "");
  $("#direct").value = mark.direct ?? "";
  document.querySelectorAll("#rubric .tick").forEach((button, position) => {
    button.ariaPressed = String(mark.ticked.includes(rubric[position].id));
  });
  const offer = offered();
  $("#offer").hidden = !offer;
  if (offer) $("#offer p").textContent = `${offer[1]} ${counted(offer[0].score, "mark")}.`;
  group().waiting = mark.waiting;
  drawProgress();
}

function drawProgress() {
  const all = students(queue.groups);
  const left = students(queue.groups.filter((each) => each.waiting));
  Object.assign($("#progress"), { max: all || 1, value: all ? all - left : 1 });
  const skipped = [[queue.blank, "blank"], [queue.unreadable, "unreadable"]].filter(([count]) => count);
  const parts = [`${all - left} of ${all} marked`, ...skipped.map((each) => each.join(" "))];
  $("#count").textContent = parts.join(" · ");
  $("#finished").hidden = left > 0;
  $("#finished").textContent =
    "Every answer to this question is marked. Choose another queue above, or look back with ← and →.";
  setWaiting(`#cell/${cell}`, left);
}

async function save(changes) {
  if (!shown) return;
  const { ticked, direct, note } = { ...shown.mark, note: $("#note").value, ...changes };
  const items = shown.rubric.filter((item) => ticked.includes(item.id));
  const body = { members: group().members, version: shown.version, items, direct, note };
  const reloadKeepingComment = async () => {
    const typed = unsaved() && $("#note").value;
    await reload();
    if (typed) throw new Error(`Not saved: this was changed while you had it open. You wrote:\n${typed}`);
  };
  Object.assign(shown, await change(`cells/${cell}/mark`, body, place(), reloadKeepingComment));
  savedNote = note;
  drawMark();
}

export async function saveComment() {
  clearTimeout(typing);
  if (unsaved()) await save({});
}

export const unsaved = () => Boolean(shown) && $("#note").value !== savedNote;

function toggle(position) {
  const id = shown?.rubric[position]?.id;
  if (!id) return;
  const { ticked } = shown.mark;
  return save({ ticked: ticked.includes(id) ? ticked.filter((t) => t !== id) : [...ticked, id], direct: null });
}

function fullMarks() {
  const credit = shown?.rubric.filter((item) => item.points > 0) ?? [];
  const adds = (items) => Math.abs(items.reduce((sum, item) => sum + item.points, 0) - queue.points) < 1e-6;
  const items = [credit, ...credit.map((item) => [item])].find(adds);
  return save({ ticked: items?.map((item) => item.id) ?? [], direct: items ? null : queue.points });
}

function zero() {
  const earnsNothing = (id) => shown.rubric.find((item) => item.id === id).points <= 0;
  return save({ ticked: shown?.mark.ticked.filter(earnsNothing), direct: 0 });
}

function acceptOffer() {
  const [mark] = (shown && offered()) || [];
  if (!mark) return;
  $("#note").value = mark.note;
  return save({ ticked: mark.ticked, direct: mark.direct });
}

async function move(step) {
  await saveComment();
  const count = queue.groups.length;
  tell("");
  if (count) await show((Math.max(index, step < 0 ? 0 : -1) + step + count) % count);
}

async function next() {
  await saveComment();
  tell("");
  await advance(index + 1);
}

function edit(item) {
  if (!shown) return;
  const form = $("#item-form");
  editing = item;
  form.elements.text.value = item?.text ?? "";
  form.elements.points.value = item?.points ?? 0;
  form.elements.delete.hidden = !item;
  form.hidden = false;
  form.elements.text.focus();
}

function saveItem(typed) {
  const seen = editing;
  act(async () => {
    const item = typed && { ...typed, points: readNumber(typed.points) };
    await saveComment();
    await change(`cells/${cell}/rubric`, { seen, item }, place(), reload);
    document.activeElement.blur();
    await open(cell, group().members[0]);
  });
}

export const keys = {
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, () => act(() => toggle(digit - 1))])),
  0: () => act(zero),
  f: () => act(fullMarks),
  k: () => act(acceptOffer),
  enter: () => act(next),
  arrowleft: () => act(() => move(-1)),
  arrowright: () => act(() => move(1)),
  a: () => edit(null),
  c: () => $("#note").focus(),
  s: () => $("#direct").select(),
  w: () => shown && $("#whole").click(),
};

for (const button of document.querySelectorAll("#question [data-key]")) {
  button.onclick = keys[button.dataset.key];
}

$("#note").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => act(saveComment), TYPING_PAUSE_MS);
};
$("#note").onblur = () => act(saveComment);
$("#direct").onchange = ({ target: { value } }) => act(() => save({ direct: value.trim() ? readNumber(value) : null }));
for (const field of [$("#note"), $("#direct")]) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.blur();
    keys.enter();
  };
}

const form = $("#item-form");
form.onsubmit = (event) => {
  event.preventDefault();
  saveItem({ points: form.elements.points.value, text: form.elements.text.value });
};
form.elements.cancel.onclick = () => (form.hidden = true);
form.elements.delete.onclick = () => {
  if (confirm("Take this item from everyone who has it?")) saveItem(null);
};
