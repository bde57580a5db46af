// The marks of one submission: a row to override each, one form for work that was not graded,
// and the adjustment to its total.

import { act, change, onSubmit } from "./actions.js";
import { $, $$, element, fromTemplate, number, readNumber, readScore, setBy, signed, sum } from "./dom.js";
import { keepDraft } from "./storage.js";

const isOverridden = ({ test, mark }) => (test ? mark.score !== null : mark.override !== null);
const reasonOf = ({ test, mark }) => (test ? mark.note : mark.reason);

export function drawMarks({ marks, adjustment }, visit) {
  drawAdjustment(adjustment, visit);
  const ungraded = marks.filter((entry) => entry.result.outcome === "no mark");
  const graded = marks.filter((entry) => !ungraded.includes(entry));
  $("#marks").replaceChildren(
    ...(ungraded.length ? [byHandForm(ungraded, visit)] : []),
    ...graded.map((entry) => markRow(entry, visit)),
  );
}

async function save(scores, reason, { alias, place, reload }, draft) {
  const marks = scores.map(([{ cell, question, version }, score]) => ({ cell, question, version, score }));
  await change("override", { members: [alias], marks, reason }, place);
  draft.saved();
  await reload();
}

function drawAdjustment(seen, { alias, place, reload }) {
  const form = $("#adjustment form");
  const { points, reason, clear } = form.elements;
  [points.value, reason.value, clear.hidden] = [seen?.points ?? "", seen?.reason ?? "", !seen];
  $("#adjustment summary b").textContent = seen ? signed(seen.points) : "none";
  $(".by", form).textContent = seen ? setBy(seen) : "";
  const draft = keepDraft(form, `adjustment ${alias}`);
  $("#adjustment").open = draft.restored;
  const adjust = async (wanted) => {
    await change(`students/${alias}/adjust`, { seen, ...wanted }, place);
    draft.saved();
    await reload();
  };
  onSubmit(form, () => () => adjust({ points: readNumber(points.value), reason: reason.value }));
  clear.onclick = () => act(() => adjust({ points: 0, reason: "" }));
}

function badge(entry) {
  const { mark, score, points, result } = entry;
  const tone = mark.waiting ? "wait" : score >= points ? "good" : score > 0 ? "part" : "bad";
  const byHand = mark.waiting ? "check again" : isOverridden(entry) ? "overridden" : "by hand";
  return { textContent: mark.score === null ? result.outcome : byHand, className: `badge ${tone}` };
}

function markRow(entry, visit) {
  const { cell, mark, result, score } = entry;
  const row = fromTemplate("#override");
  const form = $("form", row);
  $(".title", row).innerHTML = entry.title;
  $(".name", row).textContent = entry.grade_id;
  Object.assign($(".badge", row), badge(entry));
  $("summary b", row).textContent = `${number(score)} / ${number(entry.points)}`;
  const automatic = result.score === null ? "" : `Automatic mark: ${number(result.score)}.`;
  const said = [automatic, result.goal, result.message, result.hint, mark.comment];
  $(".message", row).textContent = said.filter(Boolean).join("\n");
  $(".by", row).textContent = mark.score === null ? "" : setBy(mark);
  form.elements.score.value = score ?? "";
  form.elements.reason.value = reasonOf(entry);
  form.elements.clear.hidden = !isOverridden(entry);
  $("summary", row).onclick = () => $(`#cell-${cell}`)?.scrollIntoView({ block: "start" });

  const draft = keepDraft(form, `override ${visit.alias} ${entry.question}`);
  row.open = draft.restored || (entry.test && mark.waiting) || Boolean(visit.request?.cells.includes(cell));
  onSubmit(form, () => () => save([[entry, readNumber(form.elements.score.value)]], form.elements.reason.value, visit, draft));
  form.elements.clear.onclick = () => act(() => save([[entry, null]], "", visit, draft));
  return row;
}

function byHandForm(entries, visit) {
  const form = fromTemplate("#by-hand");
  const most = sum(entries.map((entry) => entry.points));
  $(".rows", form).append(...entries.map(byHandRow));
  $(".most", form).textContent = `/ ${number(most)}`;
  const { total, reason } = form.elements;
  const boxes = $$(".rows input", form);
  const addUp = () => {
    const typed = boxes.filter((box) => box.value.trim());
    total.value = typed.length ? number(sum(typed.map((box) => numberOrZero(box.value)))) : "";
  };
  reason.value = entries.map(reasonOf).find(Boolean) ?? "";
  addUp();
  const draft = keepDraft(form, `by hand ${visit.alias}`);
  for (const box of boxes) box.oninput = addUp;
  total.oninput = () => share(numberOrZero(total.value) / most, entries).forEach((score, n) => (boxes[n].value = score));

  onSubmit(form, () => () => {
    const wanted = readScore(total.value);
    if (wanted < 0 || wanted > most + 0.005) throw new Error(`Not saved: the total must be from 0 to ${number(most)}.`);
    const scores = entries.map((entry, n) => [entry, readScore(boxes[n].value)]);
    return save(scores.filter(([entry, score]) => score !== null || entry.mark.score !== null), reason.value, visit, draft);
  });
  return form;
}

function byHandRow({ title, grade_id, cell, points, mark }) {
  const row = fromTemplate("#by-hand-row");
  $(".title", row).innerHTML = title;
  $(".name", row).textContent = grade_id;
  if (mark.waiting && mark.score !== null) $(".title", row).after(" ", element("span", "badge wait", "check again"));
  Object.assign($("input", row), { name: `score-${cell}`, value: mark.score ?? "" });
  $(".most", row).textContent = `/ ${number(points)}`;
  return row;
}

// Each cell's share of a total. The running sum is rounded, so that the shares add up to it.
function share(fraction, entries) {
  const cents = (value) => Math.round(value * 100);
  let before = 0;
  return entries.map(({ points }) => {
    const part = (cents((before + points) * fraction) - cents(before * fraction)) / 100;
    before += points;
    return fraction >= 1 ? points : Math.min(part, points);
  });
}

function numberOrZero(typed) {
  try {
    return readNumber(typed);
  } catch {
    return 0; // it is still being typed, and is checked when the form is sent
  }
}
