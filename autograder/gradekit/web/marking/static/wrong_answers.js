// Failed answers to the tests, in groups. One comment and one score go to a whole group.

import { act, api, change, onSubmit, tell } from "./actions.js";
import { $, counted, element, fromTemplate, inert, link, namesShown, number, readScore, setBy, showView, someNames } from "./dom.js";
import { keepDraft } from "./storage.js";

const placeOf = (group) => `#wrong/${group.cell}/${group.members[0]}`;

export async function open(cell, alias) {
  const { groups, behind } = await api("wrong");
  const group = groups.find((each) => each.cell === Number(cell) && each.members.includes(alias)) ?? groups[0];
  const shown = group && (await api(`cells/${group.cell}/examples`, { ...naming(group), names: namesShown() }));
  history.replaceState(null, "", group ? placeOf(group) : "#wrong");
  $("#groups").replaceChildren(...groups.flatMap((each, n) => listRows(each, groups[n - 1], each === group)));
  $("#behind").hidden = !behind;
  $("#behind").textContent = `Left out until \`gradekit grade\` is run again: ${counted(behind, "submission")}.`;
  $("#no-groups").hidden = Boolean(group);
  $("#group-work").hidden = $("#group-card").hidden = !group;
  if (group) {
    drawExamples(group, shown);
    drawForm(group);
  }
  showView("wrong", "#wrong");
  $("#group-pane").scrollTop = 0;
}

const naming = ({ question, members }) => ({ question, members });

function listRows(group, previous, isCurrent) {
  const { mark, members } = group;
  const [tick, tone] = mark.waiting ? ["", "wait"] : mark.score === null ? ["", "none"] : [" ✓", "good"];
  const row = link(placeOf(group), inert(group.label), `${members.length}${tick}`, tone, isCurrent);
  if (previous?.cell === group.cell) return [row];
  const heading = inert(group.title, "h3");
  heading.append(" ", element("span", "soft", group.grade_id));
  return [heading, row];
}

function drawExamples(group, { brief, examples, more }) {
  $("#group-label").innerHTML = group.label;
  $("#group-basis").textContent = counted(group.members.length, "answer") + (group.members.length > 1 ? ` with ${group.basis}` : "");
  $("#group-brief").innerHTML = brief;
  const cards = examples.map(({ members, names, result, html }) => {
    const card = fromTemplate("#example");
    $("h3", card).textContent = someNames(names) || `Typed by ${counted(members.length, "student")}`;
    $("a", card).href = `#flagged/${members[0]}`;
    $(".work", card).innerHTML = html;
    const said = [`Automatic mark: ${number(result.score)} / ${number(result.points)}.`, result.message, result.hint];
    $(".message", card).textContent = said.filter(Boolean).join("\n");
    return card;
  });
  const rest = more ? [element("p", "soft", `The group has ${counted(more, "more way")} of typing it.`)] : [];
  $("#examples").replaceChildren(...cards, ...rest);
}

function drawForm(group) {
  const { cell, question, version, mark, members } = group;
  const form = $("#group-form");
  const { note, score, clear } = form.elements;
  [note.value, score.value, clear.hidden] = [mark.note, mark.score ?? "", mark.score === null];
  $(".most", form).textContent = `/ ${number(group.points)}`;
  $(".primary", form).textContent = `Give to ${counted(members.length, "answer")}`;
  $(".by", form).textContent = mark.score === null ? "" : setBy(mark);
  const draft = keepDraft(form, `group ${question} ${members[0]}`);
  const save = async (path, body, message) => {
    await change(path, { ...naming(group), ...body }, placeOf(group));
    draft.saved();
    await open(cell, members[0]);
    tell(message, "good");
  };
  onSubmit(form, () => () => {
    const body = { version, note: note.value, score: readScore(score.value) ?? 0 };
    return save(`cells/${cell}/credit`, body, `Saved for ${counted(members.length, "answer")}.`);
  });
  const marks = [{ cell, question, version, score: null }];
  clear.onclick = () => act(() => save("override", { marks, reason: "" }, "The automatic marks are back."));
}
