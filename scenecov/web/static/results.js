// The endless grid of results, what the query was read as, and the selection.

import { address, go, judge, searchPart } from "./address.js";
import { api, index, loadIndex, thumbnail } from "./api.js";
import { $, make, percent, plural, toast } from "./dom.js";
import { follow, rewrite } from "./filters.js";

const PAGE = 60;
const selected = new Map(); // id to path
export const shown = []; // ids, in order
let asked = null;
let round = 0; // an answer to an earlier search is dropped
let offset = 0;

function tile(photo) {
  const main = Object.entries(photo.concepts).sort((a, b) => b[1] - a[1]).slice(0, 3);
  const about = `${photo.name}: ${main.map(([name, share]) => `${name} ${percent(share)}`).join(", ")}`;
  const image = make("img", { loading: "lazy", src: thumbnail(photo.id), alt: about, draggable: false });
  const tick = make("input", { type: "checkbox", checked: selected.has(photo.id), "aria-label": `Select ${photo.name}` });
  tick.onchange = () => {
    tick.checked ? selected.set(photo.id, photo.path) : selected.delete(photo.id);
    showSelection();
  };
  const verdicts = [["like", "More"], ["unlike", "Less"]].map(([verdict, word]) =>
    make("button", { onclick: () => judge([photo.id], verdict) }, `${word} like this`));
  const open = make("button", { className: "open", title: about, onclick: () => go({ photo: photo.id }) }, image);
  return make("li", { className: "tile", "data-id": photo.id }, open, tick, make("div", { className: "actions" }, ...verdicts));
}

function showSelection() {
  $("selection").hidden = !selected.size;
  $("selected").textContent = `${selected.size} selected`;
}

function unselect() {
  selected.clear();
  for (const tick of $("photos").querySelectorAll(":checked")) tick.checked = false;
  showSelection();
}

function showReading(parts) {
  const chip = (text, remove, image = null) => make("button", { onclick: remove, title: "Remove" }, image, text, " ✕");
  const chips = parts.map((part) => chip(part.reading, () => rewrite((other) => other.text === part.text)));
  if (address().has("paint")) chips.push(chip("painted layout", () => go({ paint: null, grid: null })));
  for (const [key, word] of [["folder", "in"], ["after", "on or after"], ["before", "before"]]) {
    if (address().has(key)) chips.push(chip(`${word} ${address().get(key)}`, () => go({ [key]: null })));
  }
  for (const key of ["like", "unlike"]) {
    for (const id of address().getAll(key)) {
      const dropped = id.includes(".");
      const image = dropped ? null : make("img", { src: thumbnail(encodeURIComponent(id)), alt: "" });
      chips.push(chip(dropped ? `${key} ${sessionStorage.getItem(id) ?? "your photo"}` : key, () => judge([id], null), image));
    }
  }
  $("reading").replaceChildren(...chips);
}

function message(title, ...body) {
  $("message").hidden = !title;
  $("message").replaceChildren(make("h2", {}, title), ...body.map((part) => (part instanceof Node ? part : make("p", {}, part))));
}

function explain({ error, word, suggestions = [] }) {
  const swap = (better) => {
    const words = address().get("q");
    const at = words.toLowerCase().indexOf(word);
    go({ q: at < 0 ? better : words.slice(0, at) + better + words.slice(at + word.length) });
  };
  const tries = suggestions.map((better) => make("button", { className: "primary", onclick: () => swap(better) }, `Use “${better}”`));
  message("That search did not work", error, make("div", { className: "chips" }, ...tries, make("a", { className: "button", href: "./" }, "Start again")));
}

async function loadPage() {
  const [mine, first] = [round, !offset];
  $("more").hidden = true;
  const found = await api(`search?${asked}&offset=${offset}&k=${PAGE}`).catch((error) => ({ error: error.message }));
  if (mine !== round) return;
  if (first) {
    const focused = $("photos").contains(document.activeElement) || $("reading").contains(document.activeElement);
    shown.length = 0;
    $("photos").replaceChildren();
    $("count").textContent = found.error ? "" : plural(found.total, "photo");
    $("notices").textContent = (found.notices ?? []).join(" ");
    follow(found.parts ?? []);
    showReading(found.parts ?? []);
    scrollTo(0, 0);
    if (focused) $("photos").focus({ preventScroll: true });
  }
  if (found.error) return explain(found);
  message(found.total ? "" : "No photo meets these conditions", "Remove one of them above, or widen an amount.");
  const fresh = found.photos.filter(({ id }) => !shown.includes(id)); // indexing may shift the pages
  shown.push(...fresh.map(({ id }) => id));
  $("photos").append(...fresh.map(tile));
  offset += PAGE;
  $("more").hidden = offset >= found.total;
}

function search() {
  if (asked === searchPart()) return;
  [asked, offset] = [searchPart(), 0];
  round++;
  if (index.count) return loadPage();
  const command = make("code", {}, `scenecov index FOLDER --index "${index.index}"`);
  message("No photos yet", "Index a folder of photos in a terminal. They appear here as they come in.", command);
  setTimeout(() => loadIndex().catch(() => {}), 3000);
}

addEventListener("address", search);
addEventListener("index", () => {
  $("offline").hidden = !index.offline.length;
  $("offline").textContent = `Not found: ${index.offline.join(", ")}. You can still search these photos, as thumbnails. ` +
    "Plug the drive in and reload. If they have moved, run scenecov index on their new folder.";
  asked = null;
  dispatchEvent(new Event("address"));
});

$("more").onclick = loadPage;
new IntersectionObserver((entries) => entries.at(-1).isIntersecting && !$("more").hidden && loadPage(), { rootMargin: "1200px" }).observe($("more"));

$("skip").onclick = () => $("photos").querySelector(".open")?.focus();
$("photos").onkeydown = (event) => {
  const tiles = [...$("photos").children];
  const across = getComputedStyle($("photos")).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step) return;
  event.preventDefault();
  const from = tiles.indexOf(event.target.closest(".tile"));
  tiles[from < 0 ? 0 : from + step]?.querySelector(".open").focus();
};

$("unselect").onclick = unselect;
$("like-selected").onclick = () => judge([...selected.keys()], "like");
$("copy").onclick = async () => {
  const text = [...selected.values()].join("\n");
  if (!navigator.clipboard) return prompt("Copy the paths:", text); // browsers keep the clipboard from plain http on a network
  await navigator.clipboard.writeText(text);
  toast(`Copied ${plural(selected.size, "path")}.`);
};
$("new-category").onsubmit = async (event) => {
  event.preventDefault();
  const { name } = await api("categories", "POST", { name: event.target[0].value, examples: [...selected.keys()] });
  event.target.reset();
  unselect();
  await loadIndex();
  go({ q: name, like: null, unlike: null, paint: null });
  toast(`“${name}” is now a category. You can remove it under Teach.`);
};
