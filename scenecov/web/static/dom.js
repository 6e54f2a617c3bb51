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

export const isPressed = (button) => button.getAttribute("aria-pressed") === "true";
export const press = (button, pressed) => button.setAttribute("aria-pressed", pressed);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const plural = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;

let toastTimer;
export function toast(text) {
  $("toast").textContent = text;
  $("toast").togglePopover(false); // shown afresh, it rises above an open dialog
  $("toast").togglePopover(true);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => $("toast").togglePopover(false), 3000 + 40 * text.length);
}
