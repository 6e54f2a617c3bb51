// The ticked photos, and what can be done with them.

import { address, go, judge, watchLeaving } from "./address.js";
import { $, fill, make, plural } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { hiddenPhotos, isCurrent, results, shownPhotos } from "./results.js";
import { api, index, send } from "./server.js";
import { recall, remember } from "./session.js";
import { toast } from "./toast.js";

const MOST_IN_A_CATEGORY = 1000;
const nameBox = $("new-category").elements.name;
let selected = new Map(recall("selected", [])); // id to path
let lastTicked = null;

export const isSelected = (id) => selected.has(id);

function select(pairs) {
  selected = new Map(pairs);
  remember("selected", [...selected]);
  draw();
}

// With Shift, every photo from the last ticked one to this follows it. A closed stack is ticked whole.
export function tick(id, isOn, withShift) {
  const photos = shownPhotos();
  const here = photos.findIndex((photo) => photo.id === id);
  const last = withShift ? photos.findIndex((photo) => photo.id === lastTicked) : -1;
  const range = last < 0 ? [photos[here]] : photos.slice(Math.min(here, last), Math.max(here, last) + 1);
  const [next, hidden] = [new Map(selected), hiddenPhotos()];
  const copies = range.flatMap((photo) => hidden.get(photo.id) ?? []);
  for (const photo of [...range, ...copies]) isOn ? next.set(photo.id, photo.path) : next.delete(photo.id);
  if (isOn && copies.length) toast(`Also ticked ${plural(copies.length, "more photo")}. Click + to see near-copies.`);
  lastTicked = id;
  select(next);
}

// Those that have not been scrolled to as well.
export async function selectAll() {
  const { photos, total } = await api(`paths?${address.search()}`);
  select([...selected, ...photos]);
  if (photos.length < total) toast(`Selected the first ${plural(photos.length, "photo")}.`);
}

function clear() {
  const before = selected;
  select([]);
  toast(`Unticked ${plural(before.size, "photo")}.`, () => select([...before, ...selected]));
}

async function copyPaths() {
  const text = [...selected.values()].join("\n");
  if (!navigator.clipboard) return prompt("Copy the paths:", text); // browsers keep the clipboard from plain http on a network
  await navigator.clipboard.writeText(text);
  toast(`Copied ${plural(selected.size, "path")}.`);
}

function searchLikeSelected() {
  if (selected.size > index.mostExamples) return toast(`A search takes at most ${index.mostExamples} examples.`);
  judge([...selected.keys()], "like");
}

export function showCategory(name) {
  const everywhere = { paint: null, grid: null, like: null, unlike: null, folder: null, after: null, before: null };
  go({ ...everywhere, q: `category ${name}`, teach: null }, { setsAside: true });
}

// A category's name as it will be stored, and a sentence to say if it takes the place of a free word.
export async function checkedName(typed) {
  const { name, error, isFreeWord } = await api(`name?${new URLSearchParams({ name: typed, kind: "category" })}`);
  if (error) throw new Error(error);
  return { name, meaning: isFreeWord ? ` Searches for “${name}” now find your category, and not the free word.` : "" };
}

async function makeCategory(event) {
  event.preventDefault();
  if (selected.size > MOST_IN_A_CATEGORY) return toast(`Tick at most ${MOST_IN_A_CATEGORY} photos for a category.`);
  const hasLeft = watchLeaving();
  const { name, meaning } = await checkedName(nameBox.value);
  const wasKnown = index.ownCategories.includes(name);
  const { examples } = await send("categories/add", { name, examples: [...selected.keys()] });
  nameBox.value = "";
  select([]);
  if (!hasLeft()) showCategory(name);
  toast(
    `“${name}” ${wasKnown ? "now has" : "is now a category, with"} ${plural(examples, "example")}.${meaning} Change it under Teach.`,
  );
}

$("select-all").onclick = selectAll;
$("unselect").onclick = clear;
$("copy").onclick = copyPaths;
$("like-selected").onclick = searchLikeSelected;
$("new-category").onsubmit = makeCategory;
nameBox.oninput = draw;

onDraw(() => {
  $("select-all").hidden = !isCurrent() || !results.photos.length;
  $("selection").hidden = !selected.size;
  $("selected").textContent = `${selected.size.toLocaleString("en")} selected`;
  $("make-category").textContent = index.ownCategories.includes(nameBox.value.trim().toLowerCase())
    ? "Add to it"
    : "Make";
  fill($("category-names"), index.ownCategories, (value) => make("option", { value }));
});
