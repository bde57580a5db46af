// The mark of the answer on show: rubric items, a typed score, and the mark on offer.

import { act, change, onSubmit } from "./actions.js";
import * as comment from "./comment.js";
import { $, $$, counted, element, fromTemplate, number, readNumber, readScore, setBy, signed, sum } from "./dom.js";
import { keepDraft } from "./storage.js";

const UNMARKED = { ticked: [], direct: null, score: null, override: null };

let where; // the question, and the group of students
let shown = null; // their mark and its version, and the rubric
let reopen;

const items = () => [...shown.rubric, shown.full];
// A mark that must be checked again is only on offer. Nothing builds on it until it is accepted.
const current = () => (shown.mark.waiting ? UNMARKED : shown.mark);

export function attach(question, answer, reload) {
  if (question.cell !== where?.cell) $("#item-form").hidden = true;
  [where, shown, reopen] = [question, answer, reload];
  const places = where.members.map((alias) => `${where.grade_id} ${alias}`);
  comment.attach(places, shown.mark.note, (note) => send("comment", { note }));
  $("#rubric").replaceChildren(...shown.rubric.map(itemRow), fullMarksRow());
  draw();
}

export const detach = () => (shown = null);

async function send(what, body) {
  const { cell, question, members, place } = where;
  const saved = await change(`cells/${cell}/${what}`, { question, members, version: shown.version, ...body }, place);
  Object.assign(shown, saved, { held_by: "" });
  draw();
}

function save(ticked, direct, note = shown.mark.note) {
  return send("mark", { items: items().filter((item) => ticked.includes(item.id)), direct, note });
}

function row(item, key) {
  const made = fromTemplate("#item");
  Object.assign($("kbd", made), { textContent: key, hidden: !key });
  $("b", made).textContent = signed(item.points);
  $(".tick", made).onclick = () => act(() => toggle(item));
  return made;
}

function itemRow(item, position) {
  const made = row(item, position < 9 ? position + 1 : "");
  $(".prose", made).innerHTML = item.html;
  $(".edit", made).onclick = () => edit(item);
  return made;
}

function fullMarksRow() {
  const made = row(shown.full, "F");
  $(".prose", made).textContent = shown.full.text;
  $(".edit", made).remove();
  return made;
}

function draw() {
  const { ticked, direct, score, override } = current();
  $("#score").replaceChildren(`${number(score)} `, element("small", "", `/ ${number(where.points)}`));
  const status = score === null ? "Not marked yet" : setBy(shown.mark);
  $("#status").textContent = status + (shown.extra ? `; extra credit ${shown.extra}` : "");
  if (document.activeElement !== $("#direct")) $("#direct").value = direct ?? "";
  $$("#rubric .tick").forEach((button, position) => {
    button.ariaPressed = String(ticked.includes(items()[position].id));
  });
  $("#rubric").lastChild.hidden = !ticked.includes(shown.full.id);
  $("#overridden").hidden = override === null;
  $("#overridden bdi").textContent = shown.mark.reason;
  const offer = offered();
  $("#offer").hidden = !offer;
  if (offer) $("#offer p").textContent = `${offer.why} ${counted(offer.mark.score, "mark")}.`;
}

// A mark that one key would confirm: the old one of a changed answer, or an identical answer's.
function offered() {
  const { mark } = shown;
  if (!mark.waiting) return null;
  if (mark.score !== null) return { mark, why: "The answer or its points changed after it was given" };
  return where.twin && { mark: where.twin, why: "An identical answer was given" };
}

async function acceptOffer() {
  const mark = offered()?.mark;
  if (!mark) return;
  const typed = mark.override ?? mark.direct;
  const note = [...new Set([mark.note, shown.mark.note, mark.reason])].filter(Boolean).join("\n");
  await save(mark.ticked, typed === null ? null : Math.min(typed, where.points), note);
  if (!comment.unsaved()) comment.replace(note);
}

// An item changes the score by its points, also where the score was typed.
function toggle(item) {
  if (!item) return;
  const { ticked, direct } = current();
  const had = ticked.includes(item.id);
  const others = ticked.filter((id) => id !== item.id);
  const startsAfresh = direct === null || (direct === 0 && item.points > 0);
  const moved = Math.round((direct + (had ? -item.points : item.points)) * 1e6) / 1e6;
  return save(had ? others : [...others, item.id], startsAfresh ? null : Math.min(Math.max(moved, 0), where.points));
}

function fullMarks() {
  const credit = shown.rubric.filter((item) => item.points > 0);
  const addUp = (some) => Math.abs(sum(some.map((item) => item.points)) - where.points) < 1e-6;
  const chosen = [credit, ...credit.map((item) => [item]), [shown.full]].find(addUp);
  return save(chosen.map((item) => item.id), null);
}

function zero() {
  const earnsNothing = (id) => items().find((item) => item.id === id).points <= 0;
  return save(current().ticked.filter(earnsNothing), 0);
}

function edit(item) {
  if (!shown) return;
  const form = $("#item-form");
  const { text, points, cancel, remove } = form.elements;
  [text.value, points.value, remove.hidden, form.hidden] = [item?.text ?? "", item?.points ?? 0, !item, false];
  const draft = keepDraft(form, `item ${where.grade_id} ${item?.id}`);
  const close = () => {
    draft.saved();
    document.activeElement.blur();
    form.hidden = true;
  };
  const store = (wanted) => async () => {
    // If someone else has edited the item, the marker has been shown that before this can run.
    const seen = item && (shown.rubric.find((each) => each.id === item.id) ?? null);
    const body = { question: where.question, seen, item: wanted && { ...wanted, points: readNumber(wanted.points) } };
    await change(`cells/${where.cell}/rubric`, body, where.place);
    close();
    await reopen();
  };
  onSubmit(form, () => store({ points: points.value, text: text.value }));
  cancel.onclick = close;
  remove.onclick = () => confirm("Take this item from everyone who has it?") && act(store(null));
  text.focus();
}

const whileShown = (action) => () => act(() => shown && action());

export const keys = {
  ...Object.fromEntries([..."123456789"].map((digit) => [digit, whileShown(() => toggle(shown.rubric[digit - 1]))])),
  0: whileShown(zero),
  f: whileShown(fullMarks),
  k: whileShown(acceptOffer),
  a: () => edit(null),
  c: () => $("#note").focus(),
  s: () => $("#direct").select(),
};

$("#direct").onchange = ({ target: { value } }) => whileShown(() => save(current().ticked, readScore(value)))();
