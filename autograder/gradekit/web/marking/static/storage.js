// What this tab remembers across a reload: its id, its undo stack, and text that is not saved yet.

const place = (key) => `${location.pathname} ${key}`;
export const recall = (key) => JSON.parse(sessionStorage.getItem(place(key)));
export const remember = (key, value) => sessionStorage.setItem(place(key), JSON.stringify(value));
export const forget = (key) => sessionStorage.removeItem(place(key));

export const pageId = recall("page") ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
remember("page", pageId);

// Keeps what is typed in a form until `saved` is called, and puts it back when the form is redrawn.
export function keepDraft(form, name) {
  const key = `draft ${name}`;
  const boxes = [...form.querySelectorAll("input:not([type=checkbox]), textarea")];
  const draft = recall(key);
  for (const box of boxes) box.value = draft?.[box.name] ?? box.value;
  form.oninput = () => remember(key, Object.fromEntries(boxes.map((box) => [box.name, box.value])));
  return { restored: Boolean(draft), saved: () => forget(key) };
}
