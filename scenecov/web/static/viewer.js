// One photo, large: why it matched, and the user's own labels on it.

import { address, go, judge, searchPart } from "./address.js";
import { api, thumbnail } from "./api.js";
import { $, isPressed, make, percent, press, toast } from "./dom.js";
import { Brushes, Regions, colored, conceptNames, newColors, shortName, swatch } from "./regions.js";
import { shown } from "./results.js";

const brushes = new Brushes($("label-brushes"));
const regions = new Regions($("overlay"), "The photo's regions", brushes, (painted, before) => {
  strokes.push(before);
  save(painted);
});
let [current, strokes] = [null, []];
const latest = new Map(); // a save that a later stroke has overtaken is not sent
export let saving = Promise.resolve(); // saves go one at a time, so the last stroke is the one that stays

function save(painted) {
  const [id, labels] = [current, Object.fromEntries([...painted.entries()].filter(([, name]) => name))];
  const grid = regions.grid;
  regions.show(painted);
  $("saved").textContent = "Saving…";
  latest.set(id, labels);
  const send = () => latest.get(id) === labels && api(`photos/${id}/labels`, "PUT", { labels, grid });
  const mine = (saving = saving.then(send).then(
    () => mine === saving && ($("saved").textContent = "Saved."),
    (error) => toast(($("saved").textContent = `Not saved: ${error.message}`)),
  ));
}

export function edit(editing) {
  press($("edit"), editing);
  $("editing").hidden = !editing;
  $("overlay").hidden = !editing && !isPressed($("show-overlay"));
  regions.setEditable(editing);
  brushes.show(conceptNames());
}

function areaBar(shares, place, all) {
  const names = { 1: ["all"], 2: ["top", "bottom"], 3: ["top", "middle", "bottom"] }[all.length];
  const pieces = Object.entries(shares).filter(([, share]) => share >= 0.01).map(([name, share]) => {
    const text = share > 0.2 ? `${shortName(name)} ${percent(share)}` : share > 0.08 ? shortName(name) : "";
    const piece = colored(make("span", { title: `${name} ${percent(share)}` }, text), name);
    piece.style.flex = `${100 * share} 0 0`;
    return piece;
  });
  return make("div", { className: "area" }, names?.[place] ?? `area ${place + 1}`, make("div", {}, ...pieces));
}

function describe(photo) {
  $("viewer-name").textContent = $("picture").alt = photo.name;
  const away = photo.present ? null : "Its file is not there now, so this is the thumbnail. Plug its drive in to see it in full.";
  const small = photo.fromThumbnail ? "Its regions were named from its thumbnail." : null;
  $("facts").textContent = [photo.category ?? "no category", photo.taken, away, small].filter(Boolean).join(" · ");
  $("why").hidden = !photo.reasons.length && !address().has("like");
  const reasons = [...photo.reasons, ...(address().has("like") ? [["ranked by likeness to your examples", true, ""]] : [])];
  $("reasons").replaceChildren(...reasons.map(([text, met, value]) =>
    make("li", {}, make("span", { className: met ? "met" : "unmet", role: "img", "aria-label": met ? "met" : "not met" }, met ? "✓" : "✗"), text, make("span", {}, value))));
  const present = Object.entries(photo.concepts).filter(([name, share]) => share >= 0.01 || photo.regions.includes(name));
  $("legend").replaceChildren(...present.sort((a, b) => b[1] - a[1]).map(([name, share]) => make("li", {}, swatch(name), name, make("span", {}, percent(share)))));
  $("areas").replaceChildren(...photo.areas.map(areaBar));
  $("paths").replaceChildren(...photo.paths.map((path) => make("div", {}, path)));
  regions.setGrid(photo.grid);
  regions.show(photo.labels, photo.regions);
}

async function follow() {
  const id = address().get("photo")?.match(/^[0-9a-f]{32}$/)?.[0] ?? null;
  if (id === current) return;
  [current, strokes] = [id, []];
  if (!id) return $("viewer").close();
  $("picture").src = thumbnail(id);
  $("saved").textContent = "";
  regions.show([], []);
  regions.setEditable(false); // until its labels are here, a stroke would replace them
  if (!$("viewer").open) $("viewer").showModal();
  const large = make("img", { src: `api/photos/${id}/picture`, onload: () => id === current && ($("picture").src = large.src) });
  await saving;
  const photo = await api(`photos/${id}?${searchPart()}`);
  if (id !== current) return;
  edit(isPressed($("edit")));
  describe(photo);
}

function step(by) {
  const next = shown[shown.indexOf(current) + by];
  if (next) go({ photo: next }, true);
}

addEventListener("address", follow);
$("picture").onload = ({ target }) => {
  target.parentElement.style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
  regions.show(regions.painted);
};
$("viewer").onclose = () => !$("viewer").open && current && go({ photo: null });
$("viewer").onkeydown = ({ key, target }) => {
  if (target.tagName !== "INPUT") step({ ArrowLeft: -1, ArrowRight: 1 }[key]);
};
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("viewer-like").onclick = () => judge([current], "like");
$("viewer-unlike").onclick = () => judge([current], "unlike");
$("edit").onclick = () => edit(!isPressed($("edit")));
$("show-overlay").onclick = ({ target }) => {
  press(target, !isPressed(target));
  edit(false);
};
$("undo-stroke").onclick = () => strokes.length && save(strokes.pop());
$("clear-labels").onclick = () => {
  strokes.push(regions.painted);
  save([]);
};
$("new-concept").onsubmit = async (event) => {
  event.preventDefault();
  const { name, color, error } = await api(`name?${new URLSearchParams({ name: event.target[0].value })}`);
  if (error) return toast(error);
  newColors.set(name, color);
  brushes.chosen = name;
  brushes.show(conceptNames());
  event.target.reset();
};
