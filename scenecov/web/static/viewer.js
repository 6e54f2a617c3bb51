// One photo, large: what is in it, and why it matched.

import { address, go, judge } from "./address.js";
import { colored, look } from "./colors.js";
import { drawCorrecting } from "./correcting.js";
import { $, fill, hasModifier, make, onLeaving, percent, say, showDialog } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { focusPhoto } from "./grid.js";
import { drawOverlay } from "./overlay.js";
import { results, shownPhotos, wantMore } from "./results.js";
import { Answer, index, refresh, thumbnail } from "./server.js";

const AREA_NAMES = { 1: ["all"], 2: ["top", "bottom"], 3: ["top", "middle", "bottom"] };
const LOOKAHEAD = 10; // photos: nearer to the end than this, more are read
const details = new Answer();
let pictured = null; // what the picture was last asked for

const openId = () => address.get("photo").match(/^[0-9a-f]{32}$/)?.[0] ?? null;

// The thumbnail at once, and the whole picture when it has come.
function drawPicture(photo) {
  const wanted = photo && `api/photos/${photo.id}/picture?${new URLSearchParams({ away: index.offline.length })}`;
  $("frame").hidden = !photo;
  if (wanted === pictured) return;
  pictured = wanted;
  if (!wanted) return $("picture").removeAttribute("src");
  $("picture").src = thumbnail(photo.id);
  make("img", { src: wanted, onload: () => wanted === pictured && ($("picture").src = wanted) });
}

function reason([text, isMet, value]) {
  const mark = make(
    "span",
    { className: isMet ? "met" : "unmet", role: "img", "aria-label": isMet ? "met" : "not met" },
    isMet ? "✓" : "✗",
  );
  return make("li", {}, mark, make("span", {}, text), make("span", {}, value));
}

function areaBar([title, shares]) {
  const pieces = shares.map(([{ name, color, short }, share]) => {
    const text = share > 0.2 ? `${short} ${percent(share)}` : short;
    const piece = colored(make("span", { title: `${name} ${percent(share)}` }, share > 0.08 ? text : ""), color);
    piece.style.flex = `${100 * share} 0 0`;
    return piece;
  });
  return make("div", { className: "area" }, title, make("div", {}, ...pieces));
}

function drawFacts(photo) {
  const { name = "", facts = [], paths = [], reasons = [], areas = [], isApplied = true } = photo ?? {};
  $("viewer-name").textContent = $("picture").alt = name;
  $("facts").textContent = facts.join(" · ");
  const byExample = address.has("like") && areas.length ? [["ranked by likeness to your examples", true, ""]] : [];
  $("why").hidden = !fill($("reasons"), [...reasons, ...byExample], reason).length;
  const included = index.freeWords
    ? "The concepts here include your labels, and free words do not."
    : "The concepts here include your labels.";
  say($("corrected"), !isApplied && `${included} Searches use them once you apply a lesson, under Teach.`);
  const bars = areas.map((shares, place) => [
    AREA_NAMES[areas.length]?.[place] ?? `area ${place + 1}`,
    shares.filter(([, share]) => share >= 0.01).map(([concept, share]) => [look(concept), share]),
  ]);
  fill($("areas"), bars, areaBar);
  fill($("paths"), paths, (path) => make("div", {}, path));
  $("photo-details").hidden = !photo;
  for (const part of $("viewer").querySelectorAll(".indexed")) part.hidden = !photo || Boolean(photo.hasLeft);
}

// The photo that lies so many places on in the results, if there is one.
function neighbor(by) {
  const ids = address.has("teach") ? [] : shownPhotos().map(({ id }) => id);
  return ids.includes(openId()) ? ids[ids.indexOf(openId()) + by] : undefined;
}

function step(by) {
  if (neighbor(by)) go({ photo: neighbor(by) }, { replace: true });
}

function drawSteps() {
  $("previous").ariaDisabled = !neighbor(-1); // a disabled button would lose the focus, and with it the arrow keys
  $("next").ariaDisabled = !neighbor(1);
  if (neighbor(0) && !neighbor(LOOKAHEAD)) wantMore();
}

function leave() {
  const id = openId();
  go({ photo: null });
  queueMicrotask(() => id && !address.has("teach") && focusPhoto(id));
}

onLeaving($("viewer"), leave);
$("viewer").onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !hasModifier(event) && event.target.tagName !== "INPUT") step(by);
};
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("viewer-like").onclick = () => judge([openId()], "like");
$("viewer-unlike").onclick = () => judge([openId()], "unlike");
$("viewer-retry").onclick = refresh;
$("picture").onload = ({ target }) =>
  $("frame").style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
new ResizeObserver(draw).observe($("frame"));

onDraw(() => {
  const id = openId();
  const { value: photo, error } = details.follow(id && `photos/${id}?${address.search()}`);
  showDialog($("viewer"), Boolean(id));
  $("viewer").classList.toggle("editing", address.has("edit"));
  const moreFailed = id && results.failure && !neighbor(1) && neighbor(0);
  say($("viewer-error"), error?.message ?? (moreFailed && `The next photos could not be read. ${results.failure}`));
  $("viewer-retry").hidden = !(moreFailed || (error && !error.isRefusal));
  drawPicture(photo ?? (neighbor(0) && !error ? { id } : null));
  drawFacts(photo);
  drawOverlay(photo);
  drawCorrecting(photo);
  drawSteps();
});
