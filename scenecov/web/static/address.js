// The page's one state. Controls change it with go(), and are drawn from it, so Back and bookmarks work.

import { draw } from "./drawing.js";

const SEARCH = ["q", "paint", "grid", "like", "unlike", "folder", "after", "before"]; // these decide the results
const PHOTO = ["edit", "word"]; // these last while one photo is open
const KEYS = [...SEARCH, "typed", "open", "side", "teach", "photo", "show", ...PHOTO];

let current = new URLSearchParams(location.search);
let lastGesture = null;
let jumps = 0; // by Back or Forward

const only = (keys, parameters) =>
  new URLSearchParams(keys.flatMap((key) => parameters.getAll(key).map((value) => [key, value])));

export const address = {
  get: (key) => current.get(key) ?? "",
  all: (key) => current.getAll(key),
  has: (key) => Boolean(current.get(key)),
  search: () => only(SEARCH, current).toString(),
  words: () => current.get("typed") ?? current.get("q") ?? "", // what the box holds, whether submitted or not
};

function changed(parameters, changes) {
  const next = new URLSearchParams(parameters);
  for (const [key, values] of Object.entries(changes)) {
    next.delete(key);
    for (const value of [values].flat()) if (value) next.append(key, value);
  }
  return only(KEYS, next);
}

function write(method, parameters, place) {
  try {
    history[method](place, "", parameters.size ? `?${parameters}` : location.pathname);
  } catch {
    // Safari allows only so many changes a second. The next one writes the whole address again.
  }
}

// Each change is a value, a list of values, or null to remove the key. Any change of the search submits the box too.
// Changes that follow each other in one gesture, such as typing a date, are one step for Back.
// Back finds unsent words as they were, unless a search has taken them up; one that `setsAside` the box has not.
export function go(changes, { replace = false, gesture = null, setsAside = false } = {}) {
  const implied = {};
  if (SEARCH.some((key) => key in changes)) Object.assign(implied, { q: address.words().trim(), typed: null });
  if ("photo" in changes) for (const key of PHOTO) implied[key] = null;
  const [left, before, searchBefore] = [current, changed(current, { typed: null }), address.search()];
  current = changed(current, { ...implied, ...changes });
  const isNewSearch = address.search() !== searchBefore;
  if (isNewSearch) current.delete("open");

  const place = isNewSearch ? null : history.state;
  const isStep = changed(current, { typed: null }).toString() !== before.toString();
  if (isStep && !replace && !(gesture && gesture === lastGesture)) {
    write("replaceState", isNewSearch && !setsAside ? before : left, history.state);
    write("pushState", current, place);
  } else write("replaceState", current, place);
  if (isStep) lastGesture = gesture;
  draw();
}

// For work that waits for the server: the function tells whether the user has since left by Back or Forward.
export function watchLeaving() {
  const atStart = jumps;
  return () => jumps !== atStart;
}

export const endGesture = () => (lastGesture = null);

// How far down the results this step of the history is: { top, count }.
export const place = () => history.state ?? { top: 0, count: 0 };
export const setPlace = (place) => write("replaceState", current, place);

// Photos join the liked or the unliked ones, or with no verdict neither.
export function judge(ids, verdict) {
  const others = (key) => address.all(key).filter((id) => !ids.includes(id));
  const [like, unlike] = ["like", "unlike"].map((key) => [...others(key), ...(key === verdict ? ids : [])]);
  go({ like, unlike, photo: null, teach: null });
}

history.scrollRestoration = "manual";
addEventListener("popstate", () => {
  current = new URLSearchParams(location.search);
  jumps++;
  endGesture();
  draw();
});
