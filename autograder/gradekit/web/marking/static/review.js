// One submission, as a flag, a regrade request or a search leads to it.

import { act, api, change, onSubmit } from "./actions.js";
import { $, element, fromTemplate, inert, isolated, link, namesShown, number, setBy, showView, someNames, when } from "./dom.js";
import { drawMarks } from "./overrides.js";
import { progress, refreshProgress } from "./progress.js";
import { keepDraft } from "./storage.js";

const dealtWith = new Set(); // these stay in the list, so that they can be found again
let notebooks = ""; // as last drawn, so that saving a mark does not lose the place in them

export async function openFlagged(alias, named = false) {
  await refreshProgress();
  alias ??= progress.flagged[0];
  const rows = [...new Set([...progress.flagged, ...dealtWith])].sort().map((each) => {
    const [badge, tone] = progress.flagged.includes(each) ? ["open", "part"] : ["✓", "good"];
    return link(`#flagged/${each}`, element("span", "", each.slice(0, 6)), badge, tone, each === alias);
  });
  const place = alias ? `#${named ? "student" : "flagged"}/${alias}` : "#flagged";
  const list = { tab: "#flagged", title: "Flagged submissions", empty: "No flag is waiting.", rows };
  await show(list, { alias, place, named, reload: () => openFlagged(alias, named) });
}

export async function openRequest(id) {
  const { requests } = await api("requests");
  const request = requests.find((each) => (id ? each.id === Number(id) : each.open));
  const rows = requests.map((each) => {
    const [badge, tone] = each.open ? ["open", "part"] : ["✓", "good"];
    return link(`#requests/${each.id}`, inert(each.title), badge, tone, each === request);
  });
  const place = request ? `#requests/${request.id}` : "#requests";
  const list = { tab: "#requests", title: "Regrade requests", empty: "No regrade request is waiting.", rows };
  await show(list, { alias: request?.alias, place, request, reload: () => openRequest(request.id) });
}

async function show(list, visit) {
  const { alias, place, named, request } = visit;
  history.replaceState(null, "", place);
  $("#list-title").textContent = list.title;
  $("#flagged").replaceChildren(...list.rows);
  let shown;
  try {
    shown = alias && (await api(`students/${alias}?names=${Boolean(named || namesShown())}`));
  } finally {
    $("#verdicts").hidden = !shown;
    const html = shown?.html ?? element("div", "notice good", alias ? "This submission cannot be shown." : list.empty).outerHTML;
    visit.isNew = `${place} ${html}` !== notebooks;
    if (visit.isNew) $("#notebooks").innerHTML = html;
    notebooks = `${place} ${html}`;
    if (shown) draw(shown, visit);
    showView("review", list.tab);
  }
  if (!visit.isNew) return;
  $("#notebooks").scrollTop = $("#verdicts").scrollTop = 0;
  $(`#cell-${request?.cells[0]}`)?.scrollIntoView({ block: "start" });
}

function draw(shown, visit) {
  $("#review-who").textContent = someNames(shown.names) || `Submission ${visit.alias.slice(0, 6)}`;
  $("#review-total").textContent = total(shown);
  $("#flags").replaceChildren(
    ...(shown.people > 1 ? [element("span", "badge wait", `A group of ${shown.people}, marked once`)] : []),
    ...shown.flags.map((flag) => element("div", `notice message ${shown.raised ? "part" : "none"}`, flag)),
    ...shown.notes.map((note) => element("p", "soft small", note)),
  );
  $("#requests").replaceChildren(...shown.requests.map((request) => requestCard(request, visit)));
  $("#files").hidden = !shown.files.length;
  $("#files span").replaceChildren(
    ...shown.files.map((name, n) => Object.assign(element("a", "", isolated(name)), { href: `file/${visit.alias}/${n}`, download: "" })),
  );
  drawMarks(shown, visit);
  $("#history").hidden = !shown.history.length;
  $("#history ol").replaceChildren(...shown.history.map(historyRow));
  drawFlagButton(shown, visit);
}

function total({ stale, total, points, penalty }) {
  if (stale) return "The work or the assignment has changed since this was graded. Run `gradekit grade`.";
  if (total === null) return "There is no total yet, as some marks are waiting.";
  return `Total: ${number(total)} / ${number(points)}${penalty ? `, after a late penalty of ${number(penalty)}` : ""}`;
}

function drawFlagButton({ raised, version }, { alias, place, reload }) {
  const isListed = raised || progress.flagged.includes(alias);
  Object.assign($("#dealt"), { textContent: isListed ? "Dealt with" : "Flag", className: isListed ? "primary" : "" });
  $("#dealt").onclick = () => {
    $("#dealt").disabled = true;
    act(async () => {
      await change(`students/${alias}/flag`, { version, raised: !isListed }, place);
      dealtWith.add(alias);
      const next = progress.flagged.find((other) => other > alias);
      await (isListed && place.startsWith("#flagged") ? openFlagged(next) : reload());
    }).then(() => ($("#dealt").disabled = false));
  };
}

function requestCard(request, visit) {
  const form = fromTemplate("#request");
  form.classList.add(request.open ? "wait" : "none");
  $(".title", form).innerHTML = request.title;
  $(".asked", form).textContent = `Asked ${when(request.asked_at)}`;
  $(".message", form).textContent = request.text;
  $(".by", form).textContent = setBy(request);
  $("button", form).textContent = request.open ? "Reply and close" : "Change the reply";
  form.elements.reply.value = request.reply;
  const draft = keepDraft(form, `reply ${request.id}`);
  if (draft.restored && request.reply) $(".by", form).append(`: ${isolated(request.reply)}`);
  onSubmit(form, () => async () => {
    await change(`requests/${request.id}/reply`, { text: form.elements.reply.value, seen: request.reply });
    draft.saved();
    await (visit.request?.id === request.id && request.open ? openRequest() : visit.reload());
  });
  return form;
}

function historyRow({ at, marker, what, before, after, comment }) {
  const row = element("li", "", `${when(at)}, ${isolated(marker)}: ${what}, ${number(before)} → ${number(after)}`);
  row.append(Object.assign(element("div", "message soft", comment), { dir: "auto" }));
  return row;
}
