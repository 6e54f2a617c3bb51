// Above the photos: how many there are, what the search was read as, and what to do at a dead end.

import { address, go, judge } from "./address.js";
import { $, fill, make, plural, say } from "./dom.js";
import { onDraw } from "./drawing.js";
import { isCurrent, results } from "./results.js";
import { index, refresh, thumbnail } from "./server.js";
import { recall } from "./session.js";
import { changeWords } from "./words.js";

function exampleChip(key, id) {
  if (id.includes(".")) return { text: `${key} ${recall(id, "your photo")}`, example: id };
  if (results.gone.includes(id)) return { text: `${key} a photo that has left the index`, example: id };
  return { text: key, example: id, picture: isCurrent() && !results.failure };
}

function chips() {
  const found = results.parts.map((part) => ({ text: part.reading, drop: part.text, free: part.isFree }));
  if (address.has("paint")) found.push({ text: "painted layout", clears: { paint: null, grid: null } });
  if (address.has("folder")) {
    found.push({ text: `in ${(isCurrent() && results.folder) || address.get("folder")}`, clears: { folder: null } });
  }
  for (const [key, words] of [
    ["after", "on or after"],
    ["before", "before"],
  ]) {
    if (address.has(key)) found.push({ text: `${words} ${address.get(key)}`, clears: { [key]: null } });
  }
  for (const key of ["like", "unlike"]) found.push(...address.all(key).map((id) => exampleChip(key, id)));
  return found;
}

function chip({ text, drop, clears, example, picture, free }) {
  const remove = () => {
    if (example) return judge([example], null);
    return clears ? go(clears) : changeWords({ drop });
  };
  const image = picture ? make("img", { src: thumbnail(example), alt: "" }) : null;
  return make("button", { onclick: remove, title: "Remove", className: free ? "free" : "" }, image, text, " ✕");
}

// Why there are no photos, if there are none.
function deadEnd() {
  if (!index.stamp) return null;
  if (!index.count) {
    const command = `scenecov index FOLDER --index "${index.index}"`;
    return {
      title: "No photos yet",
      text: "Index a folder of photos in a terminal. They appear here as they come in.",
      command,
    };
  }
  if (results.search === null || results.photos.length) return null;
  if (results.failure) return { title: "The search failed", text: results.failure, canRetry: true, canRestart: true };
  if (results.error)
    return { title: "That search did not work", text: results.error, fixes: results.fixes, canRestart: true };
  return { title: "No photo meets these conditions", text: "Remove one of them above, or widen an amount." };
}

function message({ title, text, command, fixes = [], canRetry, canRestart }) {
  const buttons = fixes.map(({ word, q }) =>
    make("button", { className: "primary", onclick: () => go({ q }, { setsAside: true }) }, `Use “${word}”`),
  );
  if (canRetry) buttons.push(make("button", { className: "primary", onclick: refresh }, "Try again"));
  if (canRestart) buttons.push(make("a", { className: "button", href: "./" }, "Start again"));
  const code = command ? make("code", {}, command) : null;
  return make(
    "div",
    {},
    make("h2", {}, title),
    make("p", {}, text),
    code,
    make("div", { className: "chips" }, ...buttons),
  );
}

export function countText() {
  if (index.count && !isCurrent()) return "Searching…";
  const hasFailed = results.error || (results.failure && !results.photos.length);
  return index.count && !hasFailed ? plural(results.total, "photo") : "";
}

function offlineText() {
  if (!index.offline.length) return "";
  return (
    `Not found: ${index.offline.join(", ")}. You can still search these photos, as thumbnails. ` +
    "Plug the drive in to see them in full. If they have moved, run scenecov index on their new folder."
  );
}

onDraw(() => {
  for (const notice of document.querySelectorAll(".trouble")) say(notice, index.trouble);
  say($("offline"), offlineText());
  say($("count"), countText());
  say($("notices"), results.notices.join(" "));
  fill($("reading"), chips(), chip);
  fill($("message"), [deadEnd()].filter(Boolean), message);
});
