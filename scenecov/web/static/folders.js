// The tree of the index's folders. A level is read when it is opened.

import { address, go } from "./address.js";
import { $, fill, make, press } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { Answer, index, refresh } from "./server.js";

const levels = new Map(); // a folder's code to the answer on what is in it
const unfolded = new Map(); // the user's own choices

function holdsChosen({ code }) {
  return ["/", "\\"].some((separator) => address.get("folder").startsWith(code + separator));
}

// The rows for what is in a folder, and in those of its folders that are open.
function rowsWithin(code, depth) {
  if (!levels.has(code)) levels.set(code, new Answer());
  const { value, error } = levels.get(code).follow(`folders?${new URLSearchParams({ within: code })}`);
  if (!value) return error ? [{ hasFailed: true, depth }] : [];
  return value.folders.flatMap((folder) => {
    const isOnlyRoot = !depth && value.folders.length === 1;
    const isOpen = folder.hasFolders && (unfolded.get(folder.code) ?? (isOnlyRoot || holdsChosen(folder)));
    return [{ ...folder, depth, isOpen }, ...(isOpen ? rowsWithin(folder.code, depth + 1) : [])];
  });
}

function row({ code, name, path, hasFolders, depth, isOpen, hasFailed }) {
  const item = make("li");
  item.style.setProperty("--depth", depth);
  if (hasFailed) {
    item.append(make("button", { className: "link", onclick: refresh }, "Not loaded. Try again"));
    return item;
  }
  const fold = () => {
    unfolded.set(code, !isOpen);
    draw();
  };
  const twisty = { className: "twisty", onclick: fold, "aria-expanded": isOpen, "aria-label": `Folders in ${name}` };
  const choose = () => go({ folder: address.get("folder") === code ? null : code });
  item.append(
    hasFolders ? make("button", twisty) : make("span"),
    make("button", { className: "folder", value: code, title: path, onclick: choose }, name),
  );
  return item;
}

onDraw(() => {
  fill($("folders"), index.count ? rowsWithin("", 0) : [], row);
  for (const button of $("folders").querySelectorAll(".folder")) press(button, button.value === address.get("folder"));
});
