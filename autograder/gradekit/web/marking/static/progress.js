// Everyone's progress, kept fresh while the page is open, and the tabs that show it.

import { api } from "./actions.js";
import { $, element, inert, link } from "./dom.js";

export let progress;
const watchers = [];
let asked = 0;
let drawn = "";

export const watchProgress = (watcher) => watchers.push(watcher);

export async function refreshProgress() {
  const mine = ++asked;
  const fresh = await api("progress");
  if (progress && mine !== asked) return; // a later request knows better
  progress = fresh;
  drawTabs();
  for (const watcher of watchers) watcher();
}

function drawTabs() {
  const tabs = progress.questions.map(({ cell, title, waiting }) => [`#cell/${cell}`, title, waiting.length]);
  tabs.push(["#flagged", "Flagged", progress.flagged.length], ["#requests", "Regrade requests", progress.requests]);
  // The links are made again only when they differ, so that none is replaced under the pointer.
  const wanted = JSON.stringify(tabs.map(([href, title]) => [href, title]));
  if (wanted !== drawn) {
    drawn = wanted;
    const wrong = Object.assign(element("a", "", "Wrong answers"), { href: "#wrong" });
    const current = $("#tabs").dataset.current;
    $("#tabs").replaceChildren(...tabs.map(([href, title]) => link(href, inert(title), "", "", href === current)), wrong);
  }
  for (const [href, , count] of tabs) {
    const badge = $(`#tabs a[href="${href}"] > .badge`);
    Object.assign(badge, { textContent: count || "✓", className: `badge ${count ? "part" : "good"}` });
  }
}
