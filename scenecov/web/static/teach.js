// Training on the user's labels, previewing the lesson, and applying or undoing it.

import { go } from "./address.js";
import { api, index, loadIndex, thumbnail } from "./api.js";
import { $, make, percent, plural, toast } from "./dom.js";
import { Regions, newColors } from "./regions.js";
import { edit, saving } from "./viewer.js";

let draft = null;
let watching = null;

function duration(seconds) {
  if (seconds < 90) return plural(Math.max(1, Math.round(seconds)), "second");
  return seconds < 5400 ? plural(Math.round(seconds / 60), "minute") : `${(seconds / 3600).toFixed(1)} hours`;
}

// A photo that opens for labelling, with the regions that the lesson gives to a taught concept.
function card(id, regions = null) {
  const frame = make("div", { className: "frame" }, make("img", { src: thumbnail(id), alt: "Label this photo" }));
  if (regions) {
    const overlay = frame.appendChild(make("div", { className: "regions", "aria-hidden": true }));
    const taught = new Regions(overlay, "Taught regions");
    taught.setGrid(draft.grid);
    taught.show(regions.map((name) => (draft.taught.includes(name) ? name : null)));
  }
  const open = () => {
    $("teach").close();
    edit(true);
    go({ photo: id });
  };
  return make("li", {}, make("button", { onclick: open }, frame));
}

export async function refresh() {
  const { labelled, colors, categories, undoable, job } = await api("teaching");
  for (const [name, color] of Object.entries(colors)) newColors.set(name, color);
  const counts = Object.keys(colors).map((name) => `${name} on ${plural(Object.values(labelled).filter((names) => names.includes(name)).length, "photo")}`);
  $("label-counts").textContent = counts.join(" · ") || "None yet.";
  if ($("teach").open && !watching) $("labelled").replaceChildren(...Object.keys(labelled).map((id) => card(id)));
  $("train").disabled = !counts.length || job.running;
  $("export").hidden = !counts.length;
  $("undo-lesson").hidden = !undoable || job.running;
  $("own").hidden = !categories.length;
  $("own-categories").replaceChildren(...categories.map((name) => make("button", { onclick: () => forget(name), "aria-label": `Remove ${name}` }, name, " ✕")));
  showJob(job);
}

function showJob(job) {
  const [bar, text] = $("job").children;
  $("job").hidden = !job.running;
  $("job-badge").textContent = job.running ? percent(job.total ? job.done / job.total : 0) : "";
  bar.value = job.total ? job.done / job.total : 0;
  text.textContent = job.total ? `${job.done.toLocaleString()} of ${plural(job.total, "photo")}, about ${duration(job.left)} left. You can go on searching.` : "Starting…";
  const ended = watching && !job.running;
  clearTimeout(watching);
  watching = job.running ? setTimeout(refresh, 500) : null;
  if (ended) loadIndex().then(() => toast(job.error ?? "Done. Searches now use it."));
}

async function forget(name) {
  await api(`categories?${new URLSearchParams({ name })}`, "DELETE");
  await Promise.all([loadIndex(), refresh()]);
}

async function start(path) {
  $("draft").hidden = $("undo-lesson").hidden = true;
  await api(path, "POST");
  showJob({ running: true });
}

$("open-teach").onclick = $("to-teach").onclick = async () => {
  go({ photo: null });
  $("draft").hidden = true;
  $("teach").showModal();
  await saving;
  await refresh();
};

$("train").onclick = async ({ target }) => {
  const label = target.textContent;
  [target.textContent, target.disabled] = ["Training…", true];
  try {
    draft = await api("train", "POST");
  } finally {
    [target.textContent, target.disabled] = [label, false];
  }
  for (const key of ["preview", "unsure"]) $(key).replaceChildren(...draft[key].map(({ id, regions }) => card(id, regions)));
  if (!draft.preview.length) $("preview").append(make("li", { className: "hint" }, "None of the sampled photos changes."));
  $("unsure-title").hidden = !draft.unsure.length;
  $("estimate").textContent = `About ${duration(draft.seconds)} for ${plural(index.count, "photo")}, in the background. It can be undone.`;
  $("draft").hidden = false;
  $("apply").focus();
};
$("apply").onclick = () => start(`apply/${draft.draft}`);
$("undo-lesson").onclick = () => start("undo");
