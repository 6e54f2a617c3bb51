// Painting what is really there, on the open photo.

import { address, go } from "./address.js";
import { $, press, say, singleClick } from "./dom.js";
import { Brushes, Regions } from "./regions.js";
import { api, index } from "./server.js";
import { labelsOf, saveStroke, savingText } from "./strokes.js";

const brushes = new Brushes($("label-brushes"));
const regions = new Regions($("regions"), "The photo's regions", brushes, paint);
const undoable = []; // for each stroke, the one that takes it back
let photo = null;

const lastStroke = () => undoable.findLast((stroke) => stroke.photo === photo?.id);

function paint(changes) {
  const [labels, where] = [labelsOf(photo), { photo: photo.id, grid: photo.grid }];
  const before = Object.keys(changes).map((region) => [region, labels[region] ?? null]);
  undoable.push({ ...where, regions: Object.fromEntries(before) });
  saveStroke({ ...where, regions: changes });
}

function undoStroke() {
  const [stroke] = undoable.splice(undoable.indexOf(lastStroke()), 1);
  saveStroke(stroke);
}

function clearLabels() {
  paint(Object.fromEntries(Object.keys(labelsOf(photo)).map((region) => [region, null])));
}

async function addConcept(event) {
  event.preventDefault();
  const { name, error } = await api(`name?${new URLSearchParams({ name: event.target.elements.name.value, kind: "concept" })}`);
  say($("name-error"), error);
  if (error) return;
  brushes.add(name);
  event.target.reset();
}

function brushHint(name) {
  if (!name || index.concepts.includes(name)) return "";
  if (!index.freeWords) return `“${name}” is a new concept. Paint all of it on about ten photos.`;
  return `Searches know the word “${name}” already, so your labels refine it. Paint all of it on about five photos.`;
}

// `details` is null until those of the open photo are here, so that no stroke lands on another.
export function drawCorrecting(details) {
  if (details?.id !== photo?.id) {
    regions.dropStroke();
    say($("name-error"), "");
  }
  photo = details;
  const isEditing = address.has("edit") && Boolean(photo);
  const labels = photo ? labelsOf(photo) : {};
  press($("edit"), address.has("edit"));
  $("editing").hidden = !isEditing;
  $("regions").hidden = !isEditing && !photo?.hasLeft;
  regions.show({ grid: photo?.grid ?? index.grid, painted: labels, beneath: photo?.regions, editable: isEditing });
  brushes.show([...index.concepts, ...index.painted]);
  say($("brush-hint"), brushHint(brushes.chosen));
  $("saved").textContent = savingText(photo?.id);
  $("undo-stroke").disabled = !lastStroke();
  $("clear-labels").disabled = !Object.keys(labels).length;
}

$("edit").onclick = () => go({ edit: address.has("edit") ? null : "1" }, { replace: true });
$("undo-stroke").onclick = undoStroke;
$("clear-labels").onclick = singleClick(clearLabels);
$("new-concept").onsubmit = addConcept;
$("to-teach").onclick = () => go({ photo: null, teach: "1" });
