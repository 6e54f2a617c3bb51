// The query box and its suggestions.

import { address, go } from "./address.js";
import { index } from "./api.js";
import { $, make } from "./dom.js";

const GRAMMAR = ["no", "some", "lots of", "mostly", "at the top", "at the bottom", "on the left", "on the right", "in the middle"];
const box = $("query");
const list = $("suggestions");
let active = -1;

function offer(options) {
  active = -1;
  list.replaceChildren(...options);
  list.hidden = !options.length;
  box.setAttribute("aria-expanded", !list.hidden);
  box.removeAttribute("aria-activedescendant");
}

box.oninput = () => {
  const [typed] = box.value.match(/[\p{L}\p{N}]*$/u);
  const fitting = [...Object.keys(index.words), ...GRAMMAR].filter((word) => typed && word.toLowerCase().startsWith(typed.toLowerCase()));
  offer(fitting.slice(0, 7).map((word, place) => {
    const name = GRAMMAR.includes(word) ? null : index.words[word];
    const meaning = name && `${index.categories.includes(name) ? "category" : "concept"}${name === word ? "" : ` ${name}`}`;
    const option = make("li", { role: "option", id: `suggestion-${place}` }, word, meaning && make("small", {}, meaning));
    option.onmousedown = (event) => event.preventDefault(); // the box keeps the focus
    option.onclick = () => {
      box.value = `${box.value.slice(0, -typed.length)}${word} `;
      offer([]);
    };
    return option;
  }));
  if (!box.value) go({ q: null });
};

box.onkeydown = (event) => {
  const options = [...list.children];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!options.length) return;
  if (step) {
    active = (Math.max(active, step < 0 ? 0 : -1) + step + options.length) % options.length;
    options.forEach((option, place) => option.setAttribute("aria-selected", place === active));
    box.setAttribute("aria-activedescendant", options[active].id);
  } else if (event.key === "Escape") offer([]);
  else if (["Enter", "Tab"].includes(event.key) && active >= 0) options[active].click();
  else return;
  event.preventDefault();
};

box.onblur = () => offer([]);

$("ask").onsubmit = (event) => {
  event.preventDefault();
  offer([]);
  go({ q: box.value.trim() });
};

let shown;
addEventListener("address", () => {
  const words = address().get("q") ?? "";
  if (words !== shown) box.value = shown = words;
  document.title = words ? `${words} · scenecov` : "scenecov";
});
