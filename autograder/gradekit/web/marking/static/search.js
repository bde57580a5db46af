// The box that finds a student, and the list of those who match.

import { api, onSubmit } from "./actions.js";
import { $, counted, element, isolated } from "./dom.js";

export const closeMatches = () => ($("#matches").hidden = true);

function row({ name, id, email, alias, submitted }) {
  const who = element(alias ? "a" : "span", "", isolated(name));
  if (alias) Object.assign(who, { href: `#student/${alias}`, onclick: closeMatches });
  const made = element("li", "");
  made.append(who, " ", element("span", "soft small", [id === name ? "" : id, email].filter(Boolean).join(" · ")), " ");
  if (!alias) made.append(element("span", "badge none", submitted ? "has handed in, but is not graded" : "has handed in nothing"));
  return made;
}

onSubmit($("#find"), () => async () => {
  const box = $("#find").elements.student;
  const { matches, more } = await api("find", { student: box.value });
  if (matches.length === 1 && matches[0].exact && matches[0].alias) {
    closeMatches();
    box.blur();
    location.hash = `#student/${matches[0].alias}`;
    return $("#find").reset();
  }
  const count = matches.length + more;
  const found = count ? `Found ${counted(count, "student")}` : "Found no student";
  $("#matches p").textContent = `${found} for "${isolated(box.value)}".${more ? " Type more to see the rest." : ""}`;
  $("#matches ul").replaceChildren(...matches.map(row));
  $("#matches").hidden = false;
  $("#matches a")?.focus();
});

$("#matches button").onclick = closeMatches;
