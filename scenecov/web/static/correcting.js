// Painting what is really there, on the open photo.

import { address, go } from "./address.js";
import { $, press, say, singleClick } from "./dom.js";
import { shownWords } from "./overlay.js";
import { Brushes, Regions } from "./regions.js";
import { api, index } from "./server.js";
import { recall, remember } from "./session.js";
import { labelsOf, saveStroke, savingText } from "./strokes.js";

const MOST_UNDONE = 200; // strokes
const brushes = new Brushes($("label-brushes"));
const regions = new Regions($("regions"), "The photo's regions", brushes, paint);
let undoable = recall("undoable", []); // for each stroke, the one that takes it back
let photo = null;

const lastStroke = () => undoable.findLast((stroke) => stroke.photo === photo?.id);

function setUndoable(strokes) {
  undoable = strokes.slice(-MOST_UNDONE);
  remember("undoable", undoable);
}

function paint(changes) {
  const [labels, where] = [labelsOf(photo), { photo: photo.id, grid: photo.grid }];
  const before = Object.fromEntries(Object.keys(changes).map((region) => [region, labels[region] ?? null]));
  setUndoable([...undoable, { ...where, regions: before, over: changes, undoes: true }]);
  saveStroke({ ...where, regions: changes, over: before });
}

function undoStroke() {
  const stroke = lastStroke();
  setUndoable(undoable.filter((other) => other !== stroke));
  saveStroke(stroke);
}

function clearLabels() {
  paint(Object.fromEntries(Object.keys(labelsOf(photo)).map((region) => [region, null])));
}

// False if no concept can be called that.
async function addBrush(typed) {
  const { name, error } = await api(`name?${new URLSearchParams({ name: typed, kind: "concept" })}`);
  say($("name-error"), error);
  if (!error) brushes.add(name);
  return !error;
}

async function addConcept(event) {
  event.preventDefault();
  if (await addBrush(event.target.elements.name.value)) event.target.reset();
}

// The words that the overlay showed are ready to be painted with.
async function switchEditing() {
  const words = address.has("edit") ? [] : shownWords();
  go({ edit: address.has("edit") ? null : "1" }, { replace: true });
  for (const word of words.toReversed()) await addBrush(word);
}

function brushHint(name) {
  if (!name || index.concepts.includes(name)) return "";
  if (!index.freeWords) return `“${name}” is a new concept. Paint all of it on about ten photos.`;
  return `Searches can use “${name}” already, as a free word. Your labels refine it: paint all of it on about five photos.`;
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

$("edit").onclick = switchEditing;
$("undo-stroke").onclick = undoStroke;
$("clear-labels").onclick = singleClick(clearLabels);
$("new-concept").onsubmit = addConcept;
$("to-teach").onclick = () => go({ photo: null, teach: "1" });
