// The Teach dialog: the user's labels, the preview of a lesson, and the lessons that are applied.

import { address, go } from "./address.js";
import { card } from "./cards.js";
import { drawCategories } from "./categories.js";
import { $, fill, make, onLeaving, plural, say, showDialog, singleClick } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { duration, isBusy, startJob } from "./jobs.js";
import { Answer, index, refresh, send } from "./server.js";
import { hasUnsaved } from "./strokes.js";

const NOTHING = { labelled: [], lessons: [], categories: [], removals: [], unapplied: 0, away: 0, draft: null };
const teaching = new Answer();
let isTraining = false;
let wantsPreviewInView = false;

const onPhotos = (counts) => counts.map(([name, count]) => `${name} on ${plural(count, "photo")}`).join(" · ");

async function train() {
  isTraining = true;
  draw();
  try {
    await send("train");
    wantsPreviewInView = true;
  } finally {
    isTraining = false;
    draw();
  }
}

function drawLabels({ labelled, unapplied, unfinished }) {
  const names = [...new Set(labelled.flatMap(({ concepts }) => concepts))];
  const counts = names.map((name) => [name, labelled.filter(({ concepts }) => concepts.includes(name)).length]);
  $("label-counts").textContent =
    onPhotos(counts) || "None yet. Open a photo and choose Correct regions, to fix it or to paint a new concept.";
  const stopped = unfinished ? " The last lesson was stopped before it was applied." : "";
  say(
    $("unapplied"),
    unapplied && !isBusy() && `Not applied yet: your labels on ${plural(unapplied, "photo")}.${stopped}`,
  );
  fill(
    $("labelled"),
    labelled.map(({ id, name }) => ({ id, name })),
    card,
  );
  $("nothing-new").hidden = !labelled.length || unapplied > 0 || isBusy() || hasUnsaved();
  $("train").disabled = !labelled.length || !unapplied || isTraining || isBusy() || hasUnsaved();
  $("train").textContent = isTraining ? "Training…" : "Train and preview";
  $("export").hidden = !labelled.length;
}

function drawDraft({ draft, unapplied }) {
  $("draft").hidden = !draft || !unapplied || isBusy() || isTraining;
  if ($("draft").hidden) return;
  $("preview-title").textContent = `Preview: where the lesson newly finds ${draft.fresh.join(", ")}`;
  for (const key of ["preview", "unsure"])
    fill(
      $(key),
      draft[key].map((photo) => ({ ...photo, grid: draft.grid })),
      card,
    );
  $("no-change").hidden = draft.preview.length > 0;
  $("unsure-title").hidden = !draft.unsure.length;
  $("apply").disabled = !draft.isCurrent;
  $("apply").onclick = singleClick(() => startJob(`apply/${draft.id}`));
  $("estimate").textContent = draft.isCurrent
    ? `About ${duration(draft.seconds)} for ${plural(index.count, "photo")}, in the background. It can be undone.`
    : "Your labels have changed since this preview. Train again.";
  if (wantsPreviewInView && !teaching.isLoading) {
    wantsPreviewInView = false;
    $("apply").focus();
  }
}

function lessonText({ photos, newConcepts }) {
  return onPhotos(photos) || newConcepts.join(", ") || "changes to your earlier labels";
}

function undoText(lesson) {
  const names = lesson.newConcepts.join(", ");
  const loss = index.freeWords
    ? ` Searches will go back to the free word ${names}.`
    : ` Searches will lose the concept ${names}.`;
  return `Undo takes away the last one: ${lessonText(lesson)}.${names && loss} Your labels stay.`;
}

function drawLessons({ lessons }) {
  const last = lessons.at(-1);
  fill($("lessons"), lessons, (lesson) => make("li", {}, lessonText(lesson)));
  $("undo-text").textContent = last ? undoText(last) : "None. Searches use the model as it came.";
  $("undo-lesson").hidden = !last;
  $("undo-lesson").disabled = isBusy();
  $("undo-lesson").onclick = singleClick(() => startJob(`undo/${last.id}`));
}

function awayText({ away }) {
  return (
    away &&
    `The files of ${plural(away, "photo")} are not there now, so a lesson will use their thumbnails, ` +
      "which is less exact. Plug the drive in first if you can."
  );
}

$("open-teach").onclick = () => go({ teach: "1" });
$("train").onclick = train;
$("teach-retry").onclick = refresh;
onLeaving($("teach"), () => go({ teach: null }));

onDraw(() => {
  const isOpen = address.has("teach") && ($("teach").open || !address.has("photo")); // never above an open photo
  const { value, error } = teaching.follow(isOpen && index.model ? "teaching" : null);
  showDialog($("teach"), isOpen);
  say($("teach-error"), error?.message ?? (index.stamp && !index.model && "Index some photos first."));
  $("teach-retry").hidden = !error;
  $("teaching").hidden = !value;
  const facts = value ?? NOTHING;
  say($("away"), awayText(facts));
  for (const part of [drawLabels, drawDraft, drawLessons, drawCategories]) part(facts);
});
