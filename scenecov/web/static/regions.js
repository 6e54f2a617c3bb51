// Concepts on a grid: their colours and short names, and painting them by pointer or keyboard.

import { index } from "./api.js";
import { make, press } from "./dom.js";

export const newColors = new Map(); // of concepts that are painted but not yet taught
export const conceptNames = () => [...new Set([...Object.keys(index.concepts), ...newColors.keys()])];

// Colour alone does not tell concepts apart, so each has a short name of its own too.
export function shortName(name) {
  const start = (text) => [...text].slice(0, 3).join("");
  const place = conceptNames().filter((other) => start(other) === start(name)).indexOf(name);
  return place > 0 ? [...name].slice(0, 2).join("") + (place + 1) : start(name);
}

export function colored(element, name) {
  const color = Object.hasOwn(index.concepts, name) ? index.concepts[name] : newColors.get(name) ?? "";
  const [red, green, blue] = [1, 3, 5].map((at) => parseInt(color.slice(at, at + 2), 16));
  element.style.setProperty("--color", color);
  element.style.setProperty("--ink", 0.3 * red + 0.59 * green + 0.11 * blue > 125 ? "#000" : "#fff");
  return element;
}

export const swatch = (name) => colored(make("span", { className: "swatch", "aria-hidden": true }, shortName(name)), name);

export class Brushes {
  constructor(element) {
    this.element = element;
    this.chosen = undefined; // a concept, or null for the eraser
  }

  show(names) {
    if (this.chosen !== null && !names.includes(this.chosen)) this.chosen = names[0];
    const buttons = [...names, null].map((name) => {
      const button = make("button", { "aria-pressed": name === this.chosen }, name && swatch(name), name ?? "Eraser");
      button.onclick = () => {
        this.chosen = name;
        for (const other of buttons) press(other, other === button);
      };
      return button;
    });
    this.element.replaceChildren(...buttons);
  }
}

export class Regions {
  // With brushes it can be painted, and onStroke(painted, before) follows each stroke.
  constructor(element, label, brushes = null, onStroke = null) {
    Object.assign(this, { element, brushes, onStroke, grid: [0, 0], cells: [], painted: [], beneath: [], before: null });
    element.setAttribute("role", "grid");
    element.setAttribute("aria-label", label);
    element.onpointerdown = (event) => {
      if (!this.editable || event.button) return;
      element.setPointerCapture(event.pointerId);
      this.before = [...this.painted];
      this.last = event;
      this.drag(event);
    };
    element.onpointermove = (event) => this.before && this.drag(event);
    element.onpointerup = element.onpointercancel = () => this.endStroke();
    element.addEventListener("keydown", (event) => this.editable && this.key(event));
  }

  // Regions are counted row by row.
  setGrid([rows, cols]) {
    if (rows === this.grid[0] && cols === this.grid[1]) return;
    this.grid = [rows, cols];
    this.cells = Array.from({ length: rows * cols }, () => make("div", { className: "cell", role: "gridcell" }));
    const row = (_, number) => make("div", { role: "row" }, ...this.cells.slice(cols * number, cols * (number + 1)));
    this.element.replaceChildren(...Array.from({ length: rows }, row));
    this.element.style.setProperty("--rows", rows);
    this.element.style.setProperty("--cols", cols);
    this.setEditable(Boolean(this.editable));
    this.show([], []);
  }

  setEditable(editable) {
    this.editable = editable;
    this.element.classList.toggle("editable", editable);
    this.cells.forEach((cell, place) => (editable ? (cell.tabIndex = place ? -1 : 0) : cell.removeAttribute("tabindex")));
  }

  show(painted, beneath = this.beneath) {
    Object.assign(this, { painted: this.cells.map((_, place) => painted[place] ?? null), beneath });
    const cols = this.grid[1];
    const roomy = this.element.clientWidth / cols > 56;
    this.cells.forEach((cell, place) => {
      const name = painted[place] ?? beneath[place];
      cell.textContent = name ? (roomy && name.length < 10 ? name : shortName(name)) : "";
      cell.classList.toggle("own", Boolean(painted[place]));
      cell.ariaLabel = `row ${Math.floor(place / cols) + 1}, column ${(place % cols) + 1}: ${name ?? "unpainted"}`;
      colored(cell, name);
    });
  }

  // A quick drag skips cells, so those between two events are painted too.
  drag(event) {
    const box = this.element.getBoundingClientRect();
    const [rows, cols] = this.grid;
    const steps = 2 * Math.max(rows, cols);
    for (let step = 0; step <= steps; step++) {
      const along = (key) => this.last[key] + ((event[key] - this.last[key]) * step) / steps;
      const col = Math.floor((cols * (along("clientX") - box.left)) / box.width);
      const row = Math.floor((rows * (along("clientY") - box.top)) / box.height);
      if (row >= 0 && row < rows && col >= 0 && col < cols) this.painted[cols * row + col] = this.brushes.chosen;
    }
    this.last = event;
    this.show(this.painted);
  }

  endStroke() {
    const before = this.before;
    this.before = null;
    if (before?.some((name, place) => name !== this.painted[place])) this.onStroke([...this.painted], before);
  }

  // Arrows move, Space or Enter paints, Delete erases, and Shift with an arrow paints on the way.
  key(event) {
    const from = this.cells.indexOf(event.target);
    const cols = this.grid[1];
    const step = { ArrowLeft: from % cols ? -1 : 0, ArrowRight: (from + 1) % cols ? 1 : 0, ArrowUp: -cols, ArrowDown: cols }[event.key];
    const erases = ["Delete", "Backspace"].includes(event.key);
    if (step === undefined && !erases && ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    const to = this.cells[from + step] ? from + step : from;
    this.cells[from].tabIndex = -1;
    this.cells[to].tabIndex = 0;
    this.cells[to].focus();
    if (step !== undefined && !event.shiftKey) return;
    this.before = [...this.painted];
    this.painted[from] = this.painted[to] = erases ? null : this.brushes.chosen;
    this.show(this.painted);
    this.endStroke();
  }
}
