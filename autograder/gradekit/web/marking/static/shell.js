// What both queues share: requests, the order of actions, messages, tabs and the undo stack.

export const $ = (selector, within = document) => within.querySelector(selector);
export const number = (value) => String(Math.round(value * 100) / 100);
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const namesShown = () => $("#names").checked;
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);

// With either decimal mark. A browser's own number box drops a comma, and reads 0,5 as 5.
export function readNumber(typed) {
  const plain = typed.trim().replace(",", ".").replace("−", "-");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)$/.test(plain)) throw new Error(`Not saved: "${typed}" is not a number.`);
  return Number(plain);
}

export function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

export function setBy({ marker, at }) {
  const when = at && new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return at ? `Saved by ${marker}, ${when}` : marker ? `Set in ${marker}` : "";
}

export async function api(path, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  let response;
  try {
    response = await fetch(`api/${path}`, body && { ...post, body: JSON.stringify(body) });
  } catch {
    throw new Error("Not saved: `gradekit mark` is not answering. Start it again, and open its new address.");
  }
  if (response.ok) return response.json();
  throw Object.assign(new Error(await response.text()), { conflict: response.status === 409 });
}

export function tell(message, tone = "bad") {
  Object.assign($("#alert"), { textContent: message, className: `notice ${tone}`, hidden: !message });
}

// Actions run one at a time, in the order typed. After one fails, those typed meanwhile are
// dropped: they were meant for a page that never came.
let last = Promise.resolve();
let failures = 0;
let running = 0;
export const busy = () => running > 0;

export function act(action) {
  const typedAfter = failures;
  document.body.ariaBusy = String(++running > 0);
  last = last
    .then(() => typedAfter === failures && action())
    .catch((error) => {
      failures += 1;
      tell(error.message);
    })
    .finally(() => (document.body.ariaBusy = String(--running > 0)));
}

// Sends a change. If someone else got there first, `reload` shows what they did.
export async function change(path, body, place, reload) {
  try {
    const reply = await api(path, body);
    tell("");
    undoStack((stack) => stack.push({ change: reply.change, place }));
    return reply;
  } catch (error) {
    if (error.conflict) await reload();
    throw error;
  }
}

// The stack is kept under this start's address, so it outlasts a reload of the page.
export function undoStack(edit) {
  const stack = JSON.parse(sessionStorage.getItem(location.pathname) ?? "[]");
  const result = edit(stack);
  sessionStorage.setItem(location.pathname, JSON.stringify(stack.slice(-500)));
  $("#undo").disabled = !stack.length;
  return result;
}

export function link(href, title, badge, tone) {
  const made = Object.assign(element("a", ""), { href });
  made.append(title, element("span", `badge ${tone}`, badge));
  return made;
}

export function setWaiting(href, count) {
  const badge = $(`#tabs a[href="${href}"] > .badge`);
  Object.assign(badge, { textContent: count || "✓", className: `badge ${count ? "part" : "good"}` });
}

export async function loadTabs() {
  const overview = await api("overview");
  const tabs = overview.questions.map(({ cell, title, waiting }) => [`#cell/${cell}`, title, waiting]);
  tabs.push(["#flagged", "Flagged", overview.flagged]);
  $("#tabs").replaceChildren();
  for (const [href, innerHTML, waiting] of tabs) {
    const title = Object.assign(element("span", ""), { innerHTML });
    $("#tabs").append(Object.assign(link(href, title, "", ""), { title: title.textContent }));
    setWaiting(href, waiting);
  }
  return overview;
}

export function showView(id, tab) {
  for (const view of document.querySelectorAll("main")) view.hidden = view.id !== id;
  for (const each of $("#tabs").children) each.ariaCurrent = String(each.hash === tab);
}
