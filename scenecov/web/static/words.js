// Controls change one part of the words in the box, and leave the others as the user wrote them.

import { address, go, watchLeaving } from "./address.js";
import { draw } from "./drawing.js";
import { api } from "./server.js";
import { toast } from "./toast.js";

// The changes to one search. They are dropped once the user has gone on to another.
class Changes {
  waiting = 0;
  #q = address.get("q");
  #hasLeft = watchLeaving();
  #queue = Promise.resolve();

  get isWanted() {
    return !this.#hasLeft() && this.#q === address.get("q");
  }

  add(change, options) {
    this.waiting++;
    this.#queue = this.#queue
      .then(() => this.#rewrite(change, options))
      .catch((error) => this.isWanted && toast(`The search was not changed. ${error.message}`))
      .finally(() => {
        this.waiting--;
        draw();
      });
  }

  async #rewrite(change, options) {
    if (!this.isWanted) return;
    const words = address.words();
    const { q } = await api("rewrite", "POST", { q: words, ...change });
    if (!this.isWanted) return;
    if (address.words() !== words) return this.#rewrite(change, options); // the user typed on meanwhile
    go({ q }, options);
    this.#q = address.get("q");
  }
}

let changes = new Changes();

export const isChangingWords = () => changes.isWanted && changes.waiting > 0;

// The change is { drop }, { amount } or { category }. Quick clicks are taken in turn, so none is lost.
export function changeWords(change, options = {}) {
  if (!changes.isWanted) changes = new Changes();
  changes.add(change, options);
}
