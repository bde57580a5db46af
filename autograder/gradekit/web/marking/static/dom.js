// Small helpers for reading and drawing the page.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const fromTemplate = (id) => $(id).content.firstElementChild.cloneNode(true);
export const namesShown = () => $("#names").checked;

export const number = (value) => (value === null ? "–" : String(Math.round(value * 100) / 100));
export const signed = (value) => `${value < 0 ? "−" : "+"}${number(Math.abs(value))}`;
export const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const when = (at) => new Date(at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const sum = (values) => values.reduce((total, value) => total + value, 0);

// A name in a sentence keeps its own direction, and does not reorder the words around it.
export const isolated = (name) => (/[\u0590-\u08ff]/.test(name) ? `\u2068${name}\u2069` : name);
export const someNames = (names) => names.slice(0, 3).map(isolated).join(", ") + (names.length > 3 ? " and others" : "");

export function setBy({ marker, at }) {
  return at ? `Saved by ${isolated(marker)}, ${when(at)}` : marker ? `Set in ${marker}` : "";
}

// With either decimal mark. A browser's own number box drops a comma, and reads 0,5 as 5.
export function readNumber(typed) {
  const plain = typed.trim().replace(",", ".").replace("−", "-");
  if (!/^[+-]?(\d+\.?\d*|\.\d+)$/.test(plain)) throw new Error(`Not saved: "${typed}" is not a number.`);
  return Number(plain);
}

export const readScore = (typed) => (typed.trim() ? readNumber(typed) : null);

export function element(tag, className, textContent = "") {
  return Object.assign(document.createElement(tag), { className, textContent });
}

// Only for HTML that the server has made inert.
export const inert = (innerHTML, tag = "span") => Object.assign(document.createElement(tag), { innerHTML });

export function link(href, title, badge, tone, current = false) {
  const made = Object.assign(element("a", ""), { href, ariaCurrent: String(current) });
  made.append(title, element("span", `badge ${tone}`, badge));
  return made;
}

export function showView(id, tab) {
  for (const view of $$("main > *")) view.hidden = view.id !== id;
  $("#tabs").dataset.current = tab;
  for (const each of $$("#tabs a")) each.ariaCurrent = String(each.hash === tab);
  // A table or formula that is too wide scrolls inside its own box, which the keyboard must reach.
  for (const box of $$(".prose, .outputs", $(`#${id}`))) {
    if (box.scrollWidth > box.clientWidth && !box.closest("button")) box.tabIndex = 0;
  }
}
