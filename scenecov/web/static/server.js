// Talking to the server, and following what it says of the index.

import { draw } from "./drawing.js";

const NO_NAMES = { concepts: [], refined: [], painted: [], colors: {}, categories: [], ownCategories: [] };
const NOTHING = { count: 0, offline: [], ...NO_NAMES };

// The last state that was heard. Its stamp changes whenever an earlier answer may be out of date.
export const index = { ...NOTHING, grid: [0, 0], defaultGrid: [0, 0], pollSeconds: 1, stamp: null, trouble: null };
export const thumbnail = (id) => `api/photos/${encodeURIComponent(id)}/thumbnail`;

// A failure has isRefusal if the server understood the request, so that sending it again is unlikely to help.
export async function api(path, method = "GET", body = undefined) {
  const options = { method, body, cache: "no-store" };
  if (body !== undefined && !(body instanceof Blob)) {
    Object.assign(options, { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } });
  }
  const silence = () => Promise.reject(new Error("The server is not answering. Is scenecov serve still running?"));
  const response = await fetch(`api/${path}`, options).catch(silence);
  if (response.ok) return response.json().catch(silence);
  const { error = `The server failed (${response.status}).` } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error), { isRefusal: response.status === 400 });
}

const listeners = [];
let [attempt, timer, latestPoll, lastHeard] = [0, null, null, null];

// For work that waits until the server answers.
export const onHeard = (listener) => listeners.push(listener);

function hear(state) {
  if (index.trouble) attempt++; // the server is back, so what failed is tried again
  const stamp = JSON.stringify([state.start, state.version, state.offline, state.job?.running, attempt]);
  Object.assign(index, NOTHING, state, { stamp, trouble: null });
  for (const listener of listeners) listener();
}

function poll() {
  clearTimeout(timer);
  const settle = (outcome) => (result) => {
    if (mine !== latestPoll) return latestPoll;
    timer = setTimeout(poll, 1000 * index.pollSeconds);
    outcome(result);
    if (lastHeard !== (lastHeard = JSON.stringify(index))) draw();
  };
  const mine = api("state").then(
    settle(hear),
    settle((error) => (index.trouble = error.message)),
  );
  return (latestPoll = mine);
}

// Asks for everything that is shown again: at the start, after a change, and to try again what failed.
export function refresh() {
  attempt++;
  return poll();
}

// Sends a change. It may have arrived even if its answer did not, so the page is refreshed either way.
export const send = (path, body = undefined) => api(path, "POST", body).finally(refresh);

// What the server says to one question. A view calls follow() each time that it is drawn.
export class Answer {
  value = null;
  error = null;
  #path = null;
  #request = null;
  #stamp = null;
  #failedAt = null;

  // It is asked again when the stamp changes. Until then the old value stays, unless the question is another.
  follow(path, stamp = index.stamp) {
    if (path !== this.#path) {
      this.#path = path;
      this.value = this.error = this.#request = this.#stamp = null;
    }
    const isDue = stamp !== this.#stamp || (this.error && this.#failedAt !== index.stamp);
    if (path && index.stamp && isDue && !this.#request) this.#ask(stamp);
    return this;
  }

  get isLoading() {
    return Boolean(this.#request);
  }

  async #ask(stamp) {
    [this.#stamp, this.#failedAt] = [stamp, index.stamp];
    const request = (this.#request = api(this.#path).then(
      (value) => ({ value }),
      (error) => ({ error }),
    ));
    const { value, error = null } = await request;
    if (request !== this.#request) return;
    [this.#request, this.error] = [null, error];
    if (!error || error.isRefusal) this.value = value ?? null;
    draw();
  }
}
