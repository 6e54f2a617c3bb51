// Each concept's colour and short name.

import { make } from "./dom.js";
import { Answer, index } from "./server.js";

const asked = new Map(); // the colours of words that are no concept of the index

function colorOf(name) {
  if (Object.hasOwn(index.colors, name)) return index.colors[name];
  if (!asked.has(name)) asked.set(name, new Answer());
  return asked.get(name).follow(`color?${new URLSearchParams({ word: name })}`, "always").value?.color ?? "#888888";
}

// Colour alone does not tell concepts apart, so each has a short name of its own too.
function shortName(name) {
  const start = (text) => [...text].slice(0, 3).join("");
  const names = new Set([...Object.keys(index.colors), ...asked.keys(), name]);
  const place = [...names].filter((other) => start(other) === start(name)).indexOf(name);
  return place > 0 ? [...name].slice(0, 2).join("") + (place + 1) : start(name);
}

// What an element for a concept is built from.
export const look = (name) => ({ name, color: colorOf(name), short: shortName(name) });

export function colored(element, color = "") {
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  element.style.setProperty("--color", color);
  element.style.setProperty("--ink", 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? "#000" : "#fff");
  return element;
}

export const swatch = ({ color, short }) =>
  colored(make("span", { className: "swatch", "aria-hidden": true }, short), color);
