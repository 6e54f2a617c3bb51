// The endless grid of photos. It is one stop for Tab, and arrows move within it.

import { address, go, judge, place, setPlace } from "./address.js";
import { $, fill, hasModifier, make, plural, say } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { hiddenPhotos, isCurrent, results, shownPhotos, wantMore } from "./results.js";
import { isSelected, selectAll, tick } from "./selection.js";
import { index, refresh, thumbnail } from "./server.js";

const AHEAD = 1200; // pixels below the window that are filled
const PANORAMA = 2.5; // a photo so many times wider than high is not cropped
const list = $("photos");
let tabStop = null; // the photo that Tab reaches
let scrolledFor = null; // the search whose place has been restored
let scrollTimer = null;

function switchStack(id) {
  const opened = address.all("open");
  go({ open: opened.includes(id) ? opened.filter((other) => other !== id) : [...opened, id] }, { replace: true });
}

function tile({ id, name, about, others, within }) {
  const title = `${name}: ${about}`;
  const image = make("img", { loading: "lazy", src: thumbnail(id), alt: title, draggable: false });
  image.onload = () => image.classList.toggle("whole", image.naturalWidth > PANORAMA * image.naturalHeight);
  const onOpen = ({ shiftKey }) => (shiftKey ? tick(id, true, true) : go({ photo: id }));
  const onTick = ({ target, shiftKey }) => tick(id, target.checked, shiftKey);
  const stack = {
    className: "stack",
    title: "Near-copies",
    "aria-label": `${plural(others ?? 0, "more photo")} like ${name}`,
  };
  const verdicts = [
    ["like", "More"],
    ["unlike", "Less"],
  ].map(([verdict, word]) => make("button", { onclick: () => judge([id], verdict) }, `${word} like this`));
  return make(
    "li",
    { className: within ? "tile stacked" : "tile", "data-id": id },
    make("button", { className: "open", title, onclick: onOpen }, image),
    make("input", { type: "checkbox", onclick: onTick, "aria-label": `Select ${name}` }),
    others ? make("button", { ...stack, onclick: () => switchStack(id) }, `+${others}`) : null,
    make("div", { className: "actions" }, ...verdicts),
  );
}

function drawTiles() {
  const [photos, hidden, opened] = [shownPhotos(), hiddenPhotos(), address.all("open")];
  if (!photos.some(({ id }) => id === tabStop)) tabStop = photos[0]?.id;
  for (const element of fill(list, photos, tile)) {
    const { id } = element.dataset;
    const ticks = [{ id }, ...(hidden.get(id) ?? [])].map((photo) => isSelected(photo.id));
    const checked = ticks.every(Boolean);
    Object.assign(element.querySelector("input"), { checked, indeterminate: !checked && ticks.some(Boolean) });
    element.querySelector(".stack")?.setAttribute("aria-expanded", opened.includes(id));
    for (const control of element.querySelectorAll("button, input")) control.tabIndex = id === tabStop ? 0 : -1;
  }
}

function drawEnd() {
  const hasFailed = results.failure && results.photos.length;
  const text = results.isComplete ? "" : "Loading more…";
  say($("end-text"), hasFailed ? `These may not be all of the photos. ${results.failure}` : text);
  $("retry").hidden = !hasFailed;
}

function fillAhead() {
  if ($("end").getBoundingClientRect().top < innerHeight + AHEAD) wantMore();
}

function notePlace() {
  if (isCurrent() && scrolledFor === results.search) setPlace({ top: scrollY, count: results.photos.length });
}

export function focusPhoto(id) {
  list.querySelector(`[data-id="${CSS.escape(id)}"] .open`)?.focus();
}

list.onkeydown = (event) => {
  if (event.key === "a" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    return selectAll();
  }
  const across = getComputedStyle(list).gridTemplateColumns.split(" ").length;
  const step = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -across, ArrowDown: across }[event.key];
  if (!step || hasModifier(event)) return;
  event.preventDefault();
  const tiles = [...list.children];
  tiles[tiles.indexOf(event.target.closest(".tile")) + step]?.querySelector(".open").focus();
};

list.addEventListener("focusin", ({ target }) => {
  tabStop = target.closest(".tile").dataset.id;
  draw();
});

$("skip").onclick = () => tabStop && focusPhoto(tabStop);
$("retry").onclick = refresh;
addEventListener("resize", fillAhead);
addEventListener("click", notePlace, true); // before the click leaves this step of the history
addEventListener("scroll", () => {
  fillAhead();
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(notePlace, 100);
});

onDraw(() => {
  list.setAttribute("aria-busy", Boolean(index.count) && !isCurrent());
  drawTiles();
  drawEnd();
  if (isCurrent() && results.photos.length && scrolledFor !== results.search) {
    scrolledFor = results.search;
    scrollTo(0, place().top);
  }
  if (!results.photos.length) scrolledFor = null;
  fillAhead();
});
