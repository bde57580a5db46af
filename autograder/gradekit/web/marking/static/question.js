// One written question across the class: which answer is on show, and who is marking what.

import { act, api, tell } from "./actions.js";
import * as comment from "./comment.js";
import { $, $$, counted, element, isolated, namesShown, showView, someNames } from "./dom.js";
import * as markCard from "./mark_card.js";
import { progress, refreshProgress, watchProgress } from "./progress.js";

const me = $("#marker").textContent;

let queue = null; // the question, and its groups of identical answers
let index = -1; // the group on show
let shown = null; // that group's answer, mark and version, and the rubric

const group = () => queue.groups[index];
const live = () => progress.questions.find((each) => each.cell === queue.cell);
const ask = (what, { members }, more) => api(`cells/${queue.cell}/${what}`, { question: queue.question, members, ...more });
const fetchAnswer = (wanted) => ask("answer", wanted, { names: namesShown() });

export async function open(cell, alias) {
  await loadQueue(cell);
  const wanted = queue.groups.findIndex((each) => each.members.includes(alias));
  if (wanted >= 0) return show(wanted);
  // Each marker starts at a place of their own, so that two seldom meet.
  const seed = [...me].reduce((h, c) => (h * 40503 + c.codePointAt(0)) % 65521, 0);
  return advance(Math.floor(((seed * 0.618034) % 1) * queue.groups.length));
}

export async function close() {
  const holding = shown && !shown.held_by;
  [queue, shown] = [null, null];
  comment.detach();
  markCard.detach();
  if (holding) await release();
}

export const release = () => api("release", {}, { keepalive: true }).catch(() => {});

export async function renewHold() {
  if (shown && !shown.held_by) await ask("hold", group(), { take_over: false });
}

async function loadQueue(cell) {
  queue = await api(`cells/${cell}`);
  $("#title").innerHTML = queue.title;
  $("#brief").innerHTML = queue.brief;
  $("#points").textContent = counted(queue.points, "mark");
}

async function show(wanted, answer) {
  try {
    answer ??= await fetchAnswer(queue.groups[wanted]);
  } catch (error) {
    if (error.status === 400) draw(wanted, null); // it cannot be shown, but it can be stepped over
    throw error;
  }
  return answer.regroup ? open(queue.cell, queue.groups[wanted].members[0]) : draw(wanted, answer);
}

// Shows the first answer from `start` on that still waits, and that nobody else has open.
async function advance(start) {
  for (const fresh of [false, true]) {
    if (fresh) await Promise.all([loadQueue(queue.cell), refreshProgress()]);
    const waiting = new Set(live().waiting);
    for (let step = 0; step < queue.groups.length; step++) {
      const wanted = (start + step) % queue.groups.length;
      if (!queue.groups[wanted].members.some((alias) => waiting.has(alias))) continue;
      const answer = await fetchAnswer(queue.groups[wanted]).catch(() => undefined);
      const isFree = !answer?.held_by || (fresh && answer.held_by === me);
      if (!answer || answer.regroup || (answer.mark.waiting && isFree)) return show(wanted, answer);
    }
  }
  await release();
  draw(-1, null);
}

function draw(wanted, answer) {
  [index, shown] = [wanted, answer];
  const place = index < 0 ? `#cell/${queue.cell}` : `#cell/${queue.cell}/${group().members[0]}`;
  history.replaceState(null, "", place);
  for (const part of $$(".answering")) part.hidden = !shown;
  $("#answer").innerHTML = shown?.html ?? "";
  if (shown) {
    drawHeading();
    markCard.attach({ ...queue, ...group(), place }, shown, () => open(queue.cell, group().members[0]));
  } else {
    comment.detach();
    markCard.detach();
  }
  drawProgress();
  showView("question", `#cell/${queue.cell}`);
  $("#middle").scrollTop = $("#rubric-card").scrollTop = 0;
}

function drawHeading() {
  const [alias, ...copies] = group().members;
  $("#who").textContent = someNames(shown.names) || `Answer ${alias.slice(0, 6)}`;
  $("#copies").textContent = copies.length ? `${copies.length + 1} identical, marked together` : `A group of ${shown.people}, marked once`;
  $("#copies").hidden = shown.people < 2;
  $("#whole").href = `notebook/${alias}#cell-${queue.cell}`;
  $("#all-marks").href = `#flagged/${alias}`;
  $("#answer").prepend(...shown.flags.map((flag) => element("div", "notice part small", flag)));
}

function drawProgress() {
  if (!queue || !live()) return;
  const { total, waiting, blank, unreadable, markers, held } = live();
  const marked = total - waiting.length;
  Object.assign($("#progress"), { max: total || 1, value: total ? marked : 1 });
  const skipped = [[blank, "blank"], [unreadable, "unreadable"]].filter(([count]) => count);
  $("#count").textContent = [`${marked} of ${total} marked`, ...skipped.map((each) => each.join(" "))].join(" · ");
  const others = [...new Set(Object.values(held))];
  const tallies = markers.map(([name, count]) => `${count} by ${isolated(name)}`);
  $("#team").textContent = [...tallies, ...(others.length ? [`also here: ${someNames(others)}`] : [])].join(" · ");

  const holder = shown && group().members.map((alias) => held[alias]).find(Boolean);
  $("#held").hidden = !holder;
  const elsewhere = holder === me ? " in another tab" : "";
  if (holder) $("#held p").textContent = `${isolated(holder)} has this answer open${elsewhere}. Press Enter for another.`;
  $("#finished").hidden = waiting.length > 0 && index >= 0;
  $("#finished").textContent = summary(waiting, held);
}

function summary(waiting, held) {
  if (!waiting.length) return "Every answer to this question is marked. Choose another queue above, or look back with ← and →.";
  if (waiting.every((alias) => held[alias])) return "Other markers have the remaining answers open. Choose another queue above.";
  return "Some answers are waiting. Press Enter for the next one.";
}

function move(step) {
  const count = queue.groups.length;
  return count && show((Math.max(index, step < 0 ? 0 : -1) + step + count) % count);
}

const leave = (go) => () => {
  comment.flush();
  act(() => {
    tell("");
    return queue && go();
  });
};

export const keys = {
  ...markCard.keys,
  enter: leave(() => advance(index + 1)),
  arrowleft: leave(() => move(-1)),
  arrowright: leave(() => move(1)),
  w: () => shown && $("#whole").click(),
};

for (const button of $$("#question [data-key]")) button.onclick = keys[button.dataset.key];

for (const field of [$("#note"), $("#direct")]) {
  field.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    field.blur();
    keys.enter();
  };
}

$("#held button").onclick = () =>
  act(async () => {
    await ask("hold", group(), { take_over: true });
    await show(index);
  });

watchProgress(drawProgress);
