// Strokes on their way to the index. One that fails waits, through a reload too, and is sent when the server answers.

import { $, plural, say } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { api, onHeard, refresh } from "./server.js";
import { recall, remember } from "./session.js";
import { toast } from "./toast.js";

// Each is { photo, grid, regions, over }. One that `undoes` another changes only regions that still hold its `over`.
let waiting = recall("strokes", []); // the oldest first
let isSending = false;
let failure = null;
const saved = new Map(); // each photo's labels, as the answer to its last stroke had them

export const hasUnsaved = () => waiting.length > 0;

// A photo's labels: the latest that the server has told, and over them the strokes that it does not have yet.
export function labelsOf(photo) {
  const later = saved.get(photo.id);
  const isOnItsGrid = ({ grid }) => String(grid) === String(photo.grid);
  const told = later?.version > photo.version && isOnItsGrid(later) ? later : photo;
  const own = waiting.filter((stroke) => stroke.photo === photo.id && isOnItsGrid(stroke));
  const labels = { ...told.labels };
  for (const { regions, over, undoes } of own) {
    for (const [region, name] of Object.entries(regions)) {
      if (!undoes || (labels[region] ?? null) === over[region]) labels[region] = name;
    }
  }
  return Object.fromEntries(Object.entries(labels).filter(([, name]) => name));
}

export function savingText(id) {
  if (!waiting.some((stroke) => stroke.photo === id)) return saved.has(id) ? "Saved." : "";
  return failure ? "Not saved yet." : "Saving…";
}

export function saveStroke(stroke) {
  setWaiting([...waiting, stroke]);
  sendWaiting();
}

function setWaiting(strokes) {
  waiting = strokes;
  remember("strokes", waiting);
  draw();
}

function tellWhatUndoLeft({ regions, grid }, answer) {
  const left = Object.keys(regions).filter((region) => (answer.labels[region] ?? null) !== regions[region]);
  if (left.length && String(grid) === String(answer.grid)) {
    toast(`Not undone: ${plural(left.length, "region")} that changed again after that stroke.`);
  }
}

// In order, since a later stroke may cover an earlier one. A photo whose stroke fails does not hold up the others.
async function sendWaiting() {
  if (isSending || !waiting.length) return;
  isSending = true;
  const failed = new Map();
  for (let stroke; (stroke = waiting.find(({ photo }) => !failed.has(photo)));) {
    try {
      saved.set(stroke.photo, await api(`photos/${stroke.photo}/labels`, "PATCH", stroke));
      if (stroke.undoes) tellWhatUndoLeft(stroke, saved.get(stroke.photo));
      setWaiting(waiting.filter((other) => other !== stroke));
    } catch (error) {
      failed.set(stroke.photo, error);
    }
  }
  [isSending, failure] = [false, [...failed.values()].at(-1) ?? null];
  if (!failure) refresh();
  draw();
}

function discard() {
  if (!confirm(`Discard ${plural(waiting.length, "stroke")} that could not be saved?`)) return;
  for (const { photo } of waiting) saved.delete(photo);
  failure = null;
  setWaiting([]);
}

const notices = [...document.querySelectorAll(".unsaved")];
for (const notice of notices) {
  notice.append($("unsaved-notice").content.cloneNode(true));
  notice.querySelector(".again").onclick = sendWaiting;
  notice.querySelector(".discard").onclick = discard;
}

onHeard(() => failure?.isRefusal || sendWaiting());
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());

onDraw(() => {
  for (const notice of notices) {
    notice.hidden = !failure;
    const reason = failure?.isRefusal ? failure.message : "The page keeps trying.";
    say(notice.querySelector("span"), failure && `Not saved yet: ${plural(waiting.length, "stroke")}. ${reason}`);
  }
});
