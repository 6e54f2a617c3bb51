// The query box, and suggestions for the word at its cursor.

import { address, go } from "./address.js";
import { $, make } from "./dom.js";
import { onDraw } from "./drawing.js";
import { Answer, index, refresh } from "./server.js";

const GRAMMAR = [
  "no",
  "some",
  "lots of",
  "mostly",
  "at the top",
  "at the bottom",
  "on the left",
  "on the right",
  "in the middle",
];
const MOST = 7;
const [box, list] = [$("query"), $("suggestions")];
const vocabulary = new Answer();
let active = -1;
let hadVocabulary = false;

// Each known word, with a note on what it means.
function knownWords() {
  const { meanings = [], common = [] } = vocabulary.value ?? {};
  const titles = new Map(index.categories);
  const notes = new Map([...GRAMMAR, ...common].map((word) => [word, ""]));
  const builtIn = meanings
    .filter(([word]) => (titles.get(word) ?? word) === word)
    .map(([word, name]) => {
      const [kind, title] = titles.has(name) ? ["category", titles.get(name)] : ["concept", name];
      notes.delete(word);
      return [word, title === word ? kind : `${kind} ${title}`];
    });
  return [...builtIn, ...notes];
}

function wordAtCursor() {
  const [typed] = box.value.slice(0, box.selectionEnd).match(/[\p{L}\p{N}]*$/u);
  const [rest] = box.value.slice(box.selectionEnd).match(/^[\p{L}\p{N}]*/u);
  return { typed, start: box.selectionEnd - typed.length, end: box.selectionEnd + rest.length };
}

function use(word) {
  const { start, end } = wordAtCursor();
  box.setRangeText(end === box.value.length ? `${word} ` : word, start, end, "end");
  go({ typed: box.value });
  offer([]);
}

function suggest() {
  const typed = wordAtCursor().typed.toLowerCase();
  offer(
    typed
      ? knownWords()
          .filter(([word]) => word.toLowerCase().startsWith(typed))
          .slice(0, MOST)
      : [],
  );
}

function offer(words) {
  const option = ([word, note], place) =>
    make(
      "li",
      {
        role: "option",
        id: `suggestion-${place}`,
        onmousedown: (event) => event.preventDefault(), // the box keeps the focus
        onclick: () => use(word),
      },
      word,
      note ? make("small", {}, note) : null,
    );
  active = -1;
  list.replaceChildren(...words.map(option));
  list.hidden = !words.length;
  box.setAttribute("aria-expanded", !list.hidden);
  box.removeAttribute("aria-activedescendant");
}

function highlight(step) {
  const options = [...list.children];
  active = active < 0 && step < 0 ? options.length - 1 : (active + step + options.length) % options.length;
  options.forEach((option, place) => option.setAttribute("aria-selected", place === active));
  box.setAttribute("aria-activedescendant", options[active].id);
}

box.oninput = () => {
  go(box.value ? { typed: box.value } : { q: null });
  suggest();
};

box.onkeydown = (event) => {
  if (list.hidden) return;
  if (event.key === "ArrowDown") highlight(1);
  else if (event.key === "ArrowUp") highlight(-1);
  else if (event.key === "Escape") offer([]);
  else if (["Enter", "Tab"].includes(event.key) && active >= 0) list.children[active].click();
  else return;
  event.preventDefault();
};

box.onkeyup = ({ key }) => ["ArrowLeft", "ArrowRight", "Home", "End"].includes(key) && !list.hidden && suggest();
box.onclick = () => !list.hidden && suggest();
box.onblur = () => offer([]);

$("ask").onsubmit = (event) => {
  event.preventDefault();
  offer([]);
  if (box.value.trim() === address.get("q")) refresh();
  go({ q: box.value.trim() });
};

onDraw(() => {
  if (box.value !== address.words()) {
    box.value = address.words();
    offer([]);
  }
  box.placeholder = index.freeWords ? "a dog on a beach, no people" : "mountains with lots of foliage, no rocks";
  $("unsent").hidden = address.words().trim() === address.get("q").trim();
  document.title = address.has("q") ? `${address.get("q")} · scenecov` : "scenecov";
  vocabulary.follow(index.count ? "words" : null, JSON.stringify([index.model, index.categories]));
  if (vocabulary.value && !hadVocabulary && document.activeElement === box && address.has("typed")) suggest();
  hadVocabulary = Boolean(vocabulary.value); // the user may have typed before it came
});
