// Building elements. Text only ever becomes text nodes, so a name that holds markup stays a name.

export const $ = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  element.append(...children.filter((child) => child != null));
  return element;
}

const keys = new WeakMap();

// Gives an element a child for each item. The child of an unchanged item stays, and so keeps its focus and its place.
export function fill(element, items, build) {
  const children = [...element.children];
  const focused = children.findIndex((child) => child.contains(document.activeElement));
  const unused = new Map(children.map((child) => [keys.get(child), child]));
  const wanted = items.map((item) => {
    const key = JSON.stringify(item);
    const child = unused.get(key) ?? build(item);
    unused.delete(key);
    keys.set(child, key);
    return child;
  });
  const kept = new Set(wanted);
  for (const child of children) if (!kept.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const child of wanted) {
    if (child === next) next = child.nextElementSibling;
    else element.insertBefore(child, next);
  }
  if (focused >= 0 && !element.contains(document.activeElement)) focusWithin(wanted[focused] ?? wanted.at(-1));
  return wanted;
}

function focusWithin(element) {
  (element?.querySelector("button") ?? element)?.focus({ preventScroll: true });
}

// Shows a text, or hides the element if there is none. A screen reader hears it only when it changes.
export function say(element, text) {
  if (element.textContent !== (text || "")) element.textContent = text || "";
  element.hidden = !text;
}

// A button whose work takes something away. The second click of a double click may land on the next such button.
export const singleClick = (action) => (event) => (event.detail > 1 ? undefined : action());

// Opens or closes a dialog to follow the address.
export function showDialog(dialog, open) {
  if (open && !dialog.open) dialog.showModal();
  if (!open && dialog.open) dialog.close();
}

// Calls leave() when the user closes a dialog.
export function onLeaving(dialog, leave) {
  dialog.querySelector(".close").onclick = leave;
  dialog.oncancel = (event) => {
    event.preventDefault();
    leave();
  };
  dialog.onclose = () => dialog.open || leave(); // a browser may close it without asking
}

export const hasModifier = (event) => event.altKey || event.ctrlKey || event.metaKey;
export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
export const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
