// One submission: its flags and every mark, beside the notebook as it was run.

import {
  $, act, api, change, element, fromTemplate, link, namesShown, number, readNumber, setBy,
  setWaiting, showView,
} from "./shell.js";

const dealtWith = new Set(); // these stay in the list, so that they can be found again
let flagged = [];

export async function open(alias) {
  ({ flagged } = await api("flagged"));
  alias ??= flagged[0];
  const shown = alias && (await api(`students/${alias}?names=${namesShown()}`));
  drawList(alias);
  $("#verdicts").hidden = !shown;
  showView("review", "#flagged");
  history.replaceState(null, "", alias ? `#flagged/${alias}` : "#flagged");
  if (!shown) return $("#notebooks").replaceChildren(element("div", "notice good", "No flag is waiting."));

  $("#notebooks").innerHTML = shown.html; // made inert by the server
  $("#review-who").textContent = shown.names[0] ?? `Submission ${alias.slice(0, 6)}`;
  const flags = shown.raised && !shown.flags.length ? ["Flagged by a marker."] : shown.flags;
  $("#flags").replaceChildren(
    ...flags.map((flag) => element("div", `notice message ${shown.raised ? "part" : "none"}`, flag)),
    ...shown.notes.map((note) => element("p", "soft small", note)),
  );
  $("#marks").replaceChildren(...shown.marks.map((each) => markRow(alias, each)));
  $("#dealt").textContent = shown.raised ? "Dealt with" : "Flag";
  $("#dealt").onclick = () =>
    act(async () => {
      const body = { version: shown.version, raised: !shown.raised };
      await change(`students/${alias}/flag`, body, `#flagged/${alias}`, () => open(alias));
      dealtWith.add(alias);
      await open(shown.raised ? flagged.find((other) => other > alias) : alias);
    });
}

function drawList(current) {
  const rows = [...new Set([...flagged, ...dealtWith])].sort().map((alias) => {
    const [badge, tone] = flagged.includes(alias) ? ["open", "part"] : ["✓", "good"];
    const row = link(`#flagged/${alias}`, element("span", "", alias.slice(0, 6)), badge, tone);
    return Object.assign(row, { ariaCurrent: String(alias === current) });
  });
  $("#flagged").replaceChildren(...rows);
  setWaiting("#flagged", flagged.length);
}

function standing({ mark, result }) {
  const score = mark.score ?? result.score;
  const tone = mark.waiting ? "wait" : score >= result.points ? "good" : score > 0 ? "part" : "bad";
  const label = mark.score === null ? result.outcome : mark.waiting ? "check again" : "by hand";
  return { score, tone, label };
}

function markRow(alias, entry) {
  const { cell, mark, result, version } = entry;
  const { score, tone, label } = standing(entry);
  const row = fromTemplate("#override");
  const form = $("form", row);
  $(".title", row).innerHTML = entry.title;
  $(".name", row).textContent = result.grade_id;
  Object.assign($(".badge", row), { textContent: label, className: `badge ${tone}` });
  $("summary b", row).textContent = `${score === null ? "–" : number(score)} / ${number(result.points)}`;
  const automatic = result.score === null ? "" : `Automatic mark: ${number(result.score)}.`;
  $(".message", row).textContent = [automatic, result.goal, result.message, result.hint].filter(Boolean).join("\n");
  $(".by", row).textContent = mark.score === null ? "" : setBy(mark);
  form.elements.score.value = score ?? "";
  form.elements.reason.value = mark.comment || mark.note;
  form.elements.clear.hidden = mark.score === null;
  $("summary", row).onclick = () => $(`#cell-${cell}`)?.scrollIntoView({ block: "start" });

  const save = (typed, note) =>
    act(async () => {
      const direct = typed === null ? null : readNumber(typed);
      const body = { members: [alias], version, items: [], direct, note };
      await change(`cells/${cell}/mark`, body, `#flagged/${alias}`, () => open(alias));
      await open(alias);
    });
  form.onsubmit = (event) => {
    event.preventDefault();
    save(form.elements.score.value, form.elements.reason.value);
  };
  form.elements.clear.onclick = () => save(null, "");
  return row;
}
