// Controls change one part of the words in the box, and leave the others as the user wrote them.

import { address, go } from "./address.js";
import { draw } from "./drawing.js";
import { api } from "./server.js";

let queue = Promise.resolve();
let waiting = 0;

export const isChangingWords = () => waiting > 0;

async function rewrite(change, options) {
  const words = address.words();
  const { q } = await api("rewrite", "POST", { q: words, ...change });
  if (address.words() !== words) return rewrite(change, options); // the user typed on meanwhile
  go({ q }, options);
}

// The change is { drop }, { amount } or { category }. Quick clicks are taken in turn, so none is lost.
export function changeWords(change, options = {}) {
  waiting++;
  const done = queue
    .then(() => rewrite(change, options))
    .finally(() => {
      waiting--;
      draw();
    });
  queue = done.catch(() => {});
  return done;
}
