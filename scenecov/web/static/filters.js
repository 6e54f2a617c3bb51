// The side panel's categories, amounts and dates. The first two change the query's words, and show how they were read.

import { address, endGesture, go } from "./address.js";
import { colored, look } from "./colors.js";
import { $, fill, isPressed, make, press } from "./dom.js";
import { draw, onDraw } from "./drawing.js";
import { isCurrent, results } from "./results.js";
import { index } from "./server.js";
import { countText } from "./summary.js";
import { changeWords, isChangingWords } from "./words.js";

const NO = 2; // percent: less than this is none
let inHand = null; // the slider or date that is being changed, which drawing leaves alone

function amountText(low, high) {
  if (high >= 100) return low ? `≥ ${low}%` : "any";
  return low ? `${low}–${high}%` : `< ${high}%`;
}

function showAmount(row, low, high) {
  const [least, most] = row.querySelectorAll("input");
  [least.value, most.value] = [low, high];
  least.style.zIndex = low > 50 ? 1 : 0; // at either end of the track, the thumb that can move lies on top
  row.style.setProperty("--low", `${low}%`);
  row.style.setProperty("--high", `${high}%`);
  row.querySelector("output").textContent = amountText(low, high);
  press(row.querySelector("button"), !low && high <= NO);
}

function amountRow({ name: concept, color }) {
  const [least, most] = ["least", "most"].map((end) =>
    make("input", {
      type: "range",
      min: 0,
      max: 100,
      onblur: endGesture,
      "aria-label": `${concept}, at ${end} percent`,
    }),
  );
  const none = make("button", { "aria-label": `No ${concept}` }, "No");
  const track = colored(make("span", { className: "range" }, least, most), color);
  const row = make(
    "div",
    { className: "amount" },
    make("span", { title: concept }, concept),
    track,
    make("output"),
    none,
  );
  const slide = (low, high) => {
    inHand = row;
    showAmount(row, low, high);
  };
  const submit = (options) => {
    inHand = null;
    return changeWords({ amount: { concept, low: least.valueAsNumber, high: most.valueAsNumber } }, options);
  };
  least.oninput = () => slide(Math.min(least.valueAsNumber, most.valueAsNumber - 1), most.valueAsNumber);
  most.oninput = () => slide(least.valueAsNumber, Math.max(most.valueAsNumber, least.valueAsNumber + 1, NO));
  least.onchange = most.onchange = ({ target }) => submit({ gesture: target });
  none.onclick = () => {
    slide(0, isPressed(none) ? 100 : NO);
    return submit();
  };
  showAmount(row, 0, 100);
  return row;
}

function drawWordControls() {
  const choice = ([name, title]) =>
    make("button", { value: name, onclick: () => changeWords({ category: name }) }, title);
  const buttons = fill($("categories"), index.categories, choice);
  const rows = fill($("amounts"), index.concepts.map(look), amountRow);
  if (!isCurrent() || isChangingWords()) return; // they keep what the user set until the new words have been read
  for (const button of buttons)
    press(
      button,
      results.parts.some((part) => part.categories.includes(button.value)),
    );
  rows.forEach((row, place) => {
    const own = results.parts.filter((part) => part.concept === index.concepts[place]);
    const [low, high] = [Math.max(0, ...own.map((part) => part.low)), Math.min(100, ...own.map((part) => part.high))];
    if (row !== inHand) showAmount(row, Math.round(low), Math.round(high));
  });
}

function letGo() {
  inHand = null;
  endGesture();
  draw();
}

for (const key of ["after", "before"]) {
  const field = $(key);
  field.onkeydown = () => (inHand = field);
  field.onchange = () => field.validity.valid && go({ [key]: field.value }, { gesture: field }); // not the year 20
  field.onblur = letGo;
  onDraw(() => {
    const differs = field.value !== address.get(key) || field.validity.badInput;
    if (field !== inHand && differs) field.value = address.get(key);
  });
}

addEventListener("popstate", letGo);
$("toggle-side").onclick = () => go({ side: address.has("side") ? null : "1" }, { replace: true });
$("close-side").onclick = () => go({ side: null }, { replace: true });

onDraw(() => {
  $("side").inert = $("ask").inert = $("choose").disabled = !index.count;
  $("toggle-side").setAttribute("aria-expanded", address.has("side"));
  $("close-side").textContent = isCurrent() && countText() ? `Show ${countText()}` : countText() || "Close";
  drawWordControls();
});
