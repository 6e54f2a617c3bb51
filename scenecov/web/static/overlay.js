// Over the open photo: where its concepts are, or where some words are, and the legend for that.

import { address, go } from "./address.js";
import { look, swatch } from "./colors.js";
import { $, fill, make, percent, press, say } from "./dom.js";
import { paintedLayout } from "./layout.js";
import { results } from "./results.js";
import { Answer, index, refresh } from "./server.js";
import { onWord } from "./wordform.js";

const LETTER = 7; // pixels that a letter of a name takes
const AREA_PER_NAME = 2500; // pixels: a smaller area is not named
const LOWEST_NAMED = 80; // pixels of a picture's height
const LEAST_LISTED = 0.02;
const drawing = new Answer();
let drawnFor = ""; // the open photo

// The free words of the search, typed or painted, and those that a lesson has refined.
function searchWords() {
  const isWord = (name) => index.refined.includes(name) || !index.concepts.includes(name);
  const painted = index.freeWords ? Object.values(paintedLayout()).filter(isWord) : [];
  return [...new Set([...results.parts.flatMap((part) => part.words), ...painted])];
}

// What is shown: "word" for one that was typed here, "search" for the search's, "concepts" or "none".
function choice() {
  if (address.has("word") && index.freeWords) return "word";
  if (["concepts", "none"].includes(address.get("show"))) return address.get("show");
  return searchWords().length ? "search" : "concepts";
}

// None if the overlay is of concepts, or is off.
export const shownWords = () => ({ word: [address.get("word")], search: searchWords() })[choice()] ?? [];

function choose(value) {
  const shown = value === "word" ? {} : { show: value === "search" ? null : value, word: null };
  go({ ...shown, edit: null }, { replace: true });
}

function drawChoices() {
  const choices = [
    ["concepts", "Concepts"],
    ["none", "No overlay"],
  ];
  if (searchWords().length) choices.unshift(["search", searchWords().join(", ")]);
  if (choice() === "word") choices.unshift(["word", address.get("word")]);
  const button = ([value, text]) => make("button", { value, onclick: () => choose(value) }, text);
  const pressed = address.has("edit") ? null : choice();
  for (const element of fill($("overlays"), choices, button)) press(element, element.value === pressed);
  $("overlay-word").hidden = !index.freeWords;
}

// Only those that fit, so that they never cover a small picture or a panorama.
function drawNames(names) {
  const { clientWidth: width, clientHeight: height } = $("frame");
  const fits = ({ name, room, area }) =>
    room * width >= LETTER * Math.max(name.length, 5) && area * width * height >= AREA_PER_NAME;
  fill($("names"), height < LOWEST_NAMED ? [] : names.filter(fits), ({ name, x, y }) => {
    const label = make("span", {}, name);
    Object.assign(label.style, { left: `${100 * x}%`, top: `${100 * y}%` });
    return label;
  });
}

// The shares are those that searches use. A concept can have one and yet lead nowhere, so that it is not `drawn`.
function drawLegend(shares, drawn = null) {
  const isListed = ([name, share]) => (drawn ? drawn.includes(name) : share >= LEAST_LISTED);
  const largestFirst = shares.toSorted((one, other) => other[1] - one[1]);
  const entries = largestFirst
    .filter(isListed)
    .map(([name, share]) => [look(name), share < 0.005 ? "<1%" : percent(share)]);
  fill($("legend"), entries, ([concept, share]) =>
    make("li", {}, swatch(concept), make("span", {}, concept.name), make("span", {}, share)),
  );
  const others = largestFirst.filter((entry) => !isListed(entry) && entry[1] >= LEAST_LISTED);
  const listing = others.map(([name, share]) => `${name} ${percent(share)}`).join(", ");
  say($("undrawn"), listing && `Too thinly spread to draw: ${listing}.`);
}

function namesInRegions(photo) {
  return photo?.regions?.map((name, region) => photo.labels[region] ?? name);
}

function statusText(words, { value, error, isLoading }) {
  if (error) return `The overlay could not be drawn. ${error.message}`;
  if (!value) return isLoading ? "Drawing…" : "";
  const missing = words.filter((word) => !value.drawn.includes(word));
  return missing.length ? `Not found in this photo: ${missing.join(", ")}.` : "";
}

// `photo` is null until the details of the open photo are here.
export function drawOverlay(photo) {
  if (drawnFor !== address.get("photo")) $("overlay-word").reset();
  drawnFor = address.get("photo");
  const isEditing = address.has("edit");
  const words = isEditing ? [] : shownWords();
  const isWanted = photo && !photo.hasLeft && !isEditing && choice() !== "none";
  const path = isWanted
    ? `photos/${photo.id}/overlay?${new URLSearchParams(words.map((word) => ["word", word]))}`
    : null;
  const { value } = drawing.follow(path, JSON.stringify([index.model, index.offline, photo?.labels]));

  $("overlay").hidden = !value;
  if (value && $("overlay").src !== value.image) $("overlay").src = value.image;
  drawNames(value?.names ?? []);
  drawChoices();
  say($("overlay-status"), statusText(words, drawing));
  $("overlay-retry").hidden = !drawing.error;
  const shares = (words.length ? value?.shares : photo?.shares) ?? [];
  const drawn = isEditing ? namesInRegions(photo) : value?.drawn;
  drawLegend(words.length ? shares.filter(([word]) => drawn.includes(word)) : shares, drawn);
}

$("overlay-retry").onclick = refresh;
onWord($("overlay-word"), $("overlay-word-error"), (word) => go({ word, edit: null }, { replace: true }));
