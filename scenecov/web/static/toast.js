// A passing message, with a way to undo what it reports.

import { $, make, singleClick } from "./dom.js";

const box = $("toast");
let timer;

export function toast(text, undo = null) {
  const hide = () => box.togglePopover(false);
  const undoOnce = singleClick(() => {
    hide();
    return undo();
  });
  box.replaceChildren(text, ...(undo ? [make("button", { onclick: undoOnce }, "Undo")] : []));
  ([...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body).append(box); // a dialog makes the rest inert
  box.togglePopover(true);
  clearTimeout(timer);
  timer = setTimeout(hide, (undo ? 10000 : 3000) + 40 * text.length);
}
