// Applying or undoing a lesson. It is reported as done only when the server says that this very job has succeeded.

import { $, percent, plural, say } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { api, index, onHeard, refresh } from "./server.js";
import { recall, remember } from "./session.js";
import { toast } from "./toast.js";

const DONE = { apply: "Done. Searches now use the lesson.", undo: "The lesson is undone. Its labels are still here." };
const NOT_DONE = { apply: "The lesson was not applied.", undo: "The lesson was not undone." };
let watched = recall("job", null); // { id, kind, model }, with the model that was in use before it
let isStarting = false;
let outcome = null; // { text, version }: it is shown until the index changes again

export const isBusy = () => Boolean(isStarting || watched || index.job?.running);

export function duration(seconds) {
  if (seconds < 90) return plural(Math.max(1, Math.round(seconds)), "second");
  return seconds < 5400 ? plural(Math.round(seconds / 60), "minute") : `${(seconds / 3600).toFixed(1)} hours`;
}

function watch(job) {
  watched = job;
  remember("job", job);
  draw();
}

export async function startJob(path) {
  const { model } = index;
  [isStarting, outcome] = [true, null];
  draw();
  try {
    watch({ ...(await api(path, "POST")), model });
  } finally {
    isStarting = false;
    draw();
    refresh(); // it also drops a poll that began before the job
  }
}

function outcomeOf({ id, kind, model }) {
  if (index.job?.id === id) return index.job.error ? `${NOT_DONE[kind]} ${index.job.error}` : DONE[kind];
  if (index.model === model) return `${NOT_DONE[kind]} The server was stopped before it was done.`;
  return "The server was started again, so how that ended is not known. Teach lists the lessons that are applied.";
}

onHeard(() => {
  const { job } = index;
  if (watched && !(job?.id === watched.id && job.running)) {
    outcome = { text: outcomeOf(watched), version: index.version };
    toast(outcome.text);
    watch(null);
  }
  if (job?.running && !watched) watch({ id: job.id, kind: job.kind, model: index.model }); // another tab's
});

function progressText({ done, total, left }) {
  if (index.trouble) return "Waiting for the server.";
  if (!total) return "Starting…";
  return `${done.toLocaleString("en")} of ${plural(total, "photo")}, about ${duration(left)} left. You can go on searching.`;
}

onDraw(() => {
  const job = index.job?.running ? index.job : {};
  const [bar, text] = $("job").children;
  $("job").hidden = !isBusy();
  bar.value = job.total ? job.done / job.total : 0;
  say(text, progressText(job));
  say($("job-badge"), isBusy() && percent(bar.value));
  say($("job-outcome"), !isBusy() && outcome?.version === index.version && outcome?.text);
});
