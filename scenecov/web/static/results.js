// The photos of the address's search, kept in step with the index, however far down they are wanted.

import { address, place } from "./address.js";
import { draw, onDraw } from "./drawing.js";
import { api, index } from "./server.js";

const PAGE = 60;
const NONE = { parts: [], gone: [], notices: [], fixes: [], photos: [], total: 0, error: null, isComplete: true };

// The answer for `search`. While a new search runs, that is still the one before.
export const results = { ...NONE, search: null, failure: null, isLoading: false };
let [asked, wanted, stamp, request] = [null, PAGE, null, null];

export const isCurrent = () => results.search === address.search();

// The photos in the grid: each stack's first, and the others of a stack that is opened out.
export function shownPhotos() {
  const opened = address.all("open");
  return results.photos.flatMap(({ stacked, ...top }) => [
    { ...top, others: stacked.length },
    ...(opened.includes(top.id) ? stacked.map((photo) => ({ ...photo, within: top.id })) : []),
  ]);
}

// By the id of each closed stack's first photo, the near-copies that lie under it.
export function hiddenPhotos() {
  const opened = address.all("open");
  return new Map(results.photos.filter(({ id }) => !opened.includes(id)).map(({ id, stacked }) => [id, stacked]));
}

export function wantMore() {
  if (!isCurrent() || results.isComplete || results.failure || wanted > results.photos.length) return;
  wanted = results.photos.length + PAGE;
  draw();
}

function take(answer, offset, count) {
  if (offset && answer.version !== results.version) {
    stamp = null; // the pages have shifted, so all of them are read again
    return;
  }
  const photos = [...results.photos.slice(0, offset), ...answer.photos];
  const held = photos.reduce((sum, photo) => sum + 1 + photo.stacked.length, 0);
  const isComplete = answer.photos.length < count || held >= answer.total;
  Object.assign(results, NONE, answer, { search: asked, photos, isComplete, failure: null });
}

// The photos that are there stay, unless they are those of another search.
function fail(error) {
  Object.assign(results, results.search === asked ? {} : NONE, { search: asked, failure: error.message });
}

async function load(offset) {
  const count = wanted - offset;
  const mine = (request = api(`search?${asked}&offset=${offset}&k=${count}`));
  [stamp, results.isLoading] = [index.stamp, true];
  const settle = await mine.then(
    (answer) => () => take(answer, offset, count),
    (error) => () => fail(error),
  );
  if (mine !== request) return;
  settle();
  [request, results.isLoading] = [null, false];
  draw();
}

onDraw(() => {
  if (!index.count) {
    Object.assign(results, NONE, { search: null, failure: null, isLoading: false });
    asked = request = null;
    return;
  }
  if (asked !== address.search()) {
    [asked, wanted, stamp, request] = [address.search(), Math.max(PAGE, place().count), null, null];
  }
  if (request) return;
  if (stamp !== index.stamp) load(0);
  else if (!results.failure && !results.isComplete && results.photos.length < wanted) load(results.photos.length);
});
