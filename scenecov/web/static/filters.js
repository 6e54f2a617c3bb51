// The side panel. Sliders and categories rewrite the query's words, and follow how the server read them.

import { address, go } from "./address.js";
import { index } from "./api.js";
import { $, isPressed, make, press } from "./dom.js";
import { Brushes, Regions, colored } from "./regions.js";

const brushes = new Brushes($("layout-brushes"));
const layout = new Regions($("layout"), "Layout: arrows move, Space paints", brushes, (painted) => {
  const bits = (name) => painted.reduce((sum, here, place) => (here === name ? sum | (1n << BigInt(place)) : sum), 0n);
  const paint = [...new Set(painted)].filter(Boolean).map((name) => `${name}:${bits(name).toString(16)}`);
  const grid = layout.grid.join("x");
  go({ paint, grid: paint.length && grid !== index.defaultGrid.join("x") ? grid : null });
});
const sliders = new Map();
let parts = [];

export function rewrite(dropped, part = null) {
  parts = [...parts.filter((old) => !dropped(old)), ...(part ? [part] : [])];
  go({ q: parts.map(({ text }) => text).join(", ") });
}

function slider(concept) {
  const ends = ["least", "most"].map((end) => make("input", { type: "range", min: 0, max: 100, "aria-label": `${concept}, at ${end} percent` }));
  const track = colored(make("span", { className: "range" }, ...ends), concept);
  const [value, none] = [make("output"), make("button", { "aria-label": `No ${concept}` }, "No")];
  const current = () => ends.map((end) => Number(end.value));
  const show = (low, high) => {
    [ends[0].value, ends[1].value] = [low, high];
    ends[0].style.zIndex = low > 50 ? 1 : 0; // at either end of the track, the thumb that can move lies on top
    track.style.setProperty("--low", `${low}%`);
    track.style.setProperty("--high", `${high}%`);
    value.textContent = high < 100 ? (low ? `${low}–${high}%` : `< ${high}%`) : low ? `≥ ${low}%` : "any";
    press(none, !low && high <= 2);
  };
  const send = (low, high) => {
    const below = low ? `${concept} = ${low}-${high}%` : high <= 2 ? `no ${concept}` : `${concept} < ${high}%`;
    const text = high < 100 ? below : low ? `${concept} > ${low}%` : null;
    rewrite((part) => part.concept === concept, text && { text, concept });
  };
  ends[0].oninput = () => show(Math.min(current()[0], current()[1] - 1), current()[1]);
  ends[1].oninput = () => show(current()[0], Math.max(current()[1], current()[0] + 1, 2));
  for (const end of ends) end.onchange = () => send(...current());
  none.onclick = () => send(0, isPressed(none) ? 100 : 2);
  sliders.set(concept, show);
  return make("div", { className: "amount" }, make("span", { title: concept }, concept), track, value, none);
}

function categoryChoice(name) {
  const button = make("button", { value: name }, name);
  button.onclick = () => {
    press(button, !isPressed(button));
    const categories = [...$("categories").children].filter(isPressed).map((chosen) => chosen.value);
    rewrite((part) => part.categories, categories.length ? { text: categories.join(" or "), categories } : null);
  };
  return button;
}

export function follow(read = parts) {
  parts = read;
  for (const [concept, show] of sliders) {
    const own = parts.filter((part) => part.concept === concept);
    show(Math.round(Math.max(0, ...own.map((part) => part.low ?? 0))), Math.round(Math.min(100, ...own.map((part) => part.high ?? 100))));
  }
  for (const button of $("categories").children) press(button, parts.some((part) => part.categories?.includes(button.value)));
}

// A layout keeps the grid that it was painted on, so a bookmark outlives a change of model.
function layoutGrid() {
  if (!address().has("paint")) return index.grid;
  const stated = address().get("grid")?.match(/^([1-9]\d{0,2})x([1-9]\d{0,2})$/);
  return stated ? stated.slice(1).map(Number) : index.defaultGrid;
}

function followAddress() {
  layout.setGrid(layoutGrid());
  const painted = layout.cells.map(() => null);
  for (const entry of address().getAll("paint")) {
    const [, name, bits] = entry.match(/^(.+):([0-9a-f]+)$/) ?? [];
    painted.forEach((_, place) => bits && (BigInt(`0x${bits}`) >> BigInt(place)) & 1n && (painted[place] = name));
  }
  layout.show(painted);
  for (const key of ["folder", "after", "before"]) if ($(key) !== document.activeElement) $(key).value = address().get(key) ?? "";
}

addEventListener("address", followAddress);
addEventListener("index", () => {
  sliders.clear();
  $("amounts").replaceChildren(...Object.keys(index.concepts).map(slider));
  $("categories").replaceChildren(...index.categories.map(categoryChoice));
  $("folders").replaceChildren(...index.folders.map((value) => make("option", { value })));
  $("side").inert = $("ask").inert = $("choose").disabled = !index.count;
  brushes.show(Object.keys(index.concepts));
  follow();
  followAddress();
});

layout.setEditable(true);
for (const key of ["folder", "after", "before"]) $(key).onchange = () => go({ [key]: $(key).value.trim() });
$("clear-layout").onclick = () => go({ paint: null, grid: null });
$("toggle-side").onclick = ({ target }) => {
  target.setAttribute("aria-expanded", target.getAttribute("aria-expanded") !== "true");
  scrollTo(0, 0);
};
