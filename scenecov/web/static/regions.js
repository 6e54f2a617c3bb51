// Concepts on a grid, and painting them by pointer or keyboard. Regions are counted row by row.

import { colored, look, swatch } from "./colors.js";
import { fill, hasModifier, make, press } from "./dom.js";
import { draw } from "./drawing.js";
import { recall, remember } from "./session.js";

// Once the user has picked a brush, nothing else changes it: not a reload, and not the loss of its last label.
export class Brushes {
  chosen = undefined; // a concept, or null for the eraser
  #own; // { picked, added }, with the names that the user has typed

  constructor(element) {
    this.element = element;
    this.#own = recall(element.id, { added: [] });
  }

  choose(name) {
    this.#own.picked = name;
    remember(this.element.id, this.#own);
    draw();
  }

  add(name) {
    this.#own.added = [...new Set([...this.#own.added, name])];
    this.choose(name);
  }

  show(known) {
    const { picked = known[0], added } = this.#own;
    const names = [...new Set([...known, ...added, picked].filter(Boolean)), null];
    this.chosen = picked;
    const button = (brush) =>
      make(
        "button",
        { onclick: () => this.choose(brush && brush.name) },
        brush && swatch(brush),
        brush?.name ?? "Eraser",
      );
    const buttons = fill(
      this.element,
      names.map((name) => name && look(name)),
      button,
    );
    buttons.forEach((element, place) => press(element, names[place] === this.chosen));
  }
}

export class Regions {
  grid = [0, 0];
  cells = [];
  #painted = {};
  #beneath = [];
  #editable = false;
  #stroke = null; // the regions of the stroke under way, each with its new concept or null
  #pointer = null; // its last event

  // With brushes it can be painted, and onStroke(changes) then gets the regions that a stroke has changed.
  constructor(element, label, brushes = null, onStroke = null) {
    Object.assign(this, { element, brushes, onStroke });
    element.setAttribute("role", "grid");
    element.setAttribute("aria-label", label);
    element.onpointerdown = (event) => this.#startDrag(event);
    element.onpointermove = (event) => this.#stroke && event.isPrimary && this.#drag(event);
    element.onpointerup = () => this.#endStroke();
    element.onpointercancel = () => this.dropStroke(); // the finger was scrolling
    element.onkeydown = (event) => this.#editable && !hasModifier(event) && this.#key(event);
  }

  // `painted` maps regions to concepts, and `beneath` lists what the others show.
  show({ grid, painted = {}, beneath = [], editable = false }) {
    if (String(grid) !== String(this.grid) || editable !== this.#editable) this.#build(grid, editable);
    [this.#painted, this.#beneath] = [painted, beneath];
    this.#drawCells();
  }

  dropStroke() {
    this.#stroke = null;
    this.#drawCells();
  }

  #build([rows, cols], editable) {
    [this.grid, this.#editable, this.#stroke] = [[rows, cols], editable, null];
    this.cells = Array.from({ length: rows * cols }, () => make("div", { className: "cell", role: "gridcell" }));
    if (editable) this.cells.forEach((cell, place) => (cell.tabIndex = place ? -1 : 0));
    const row = (_, number) => make("div", { role: "row" }, ...this.cells.slice(cols * number, cols * (number + 1)));
    this.element.replaceChildren(...Array.from({ length: rows }, row));
    this.element.style.setProperty("--rows", rows);
    this.element.style.setProperty("--cols", cols);
    this.element.classList.toggle("editable", editable);
  }

  #drawCells() {
    const [painted, cols] = [{ ...this.#painted, ...this.#stroke }, this.grid[1]];
    const isRoomy = this.element.clientWidth / cols > 56;
    const looks = new Map(
      [...new Set([...Object.values(painted), ...this.#beneath])].map((name) => [name, name && look(name)]),
    );
    this.cells.forEach((cell, place) => {
      const { name, color, short = "" } = looks.get(painted[place] ?? this.#beneath[place]) ?? {};
      const text = isRoomy && name?.length < 10 ? name : short;
      if (cell.textContent !== text) cell.textContent = text;
      cell.classList.toggle("own", Boolean(painted[place]));
      cell.ariaLabel = `row ${Math.floor(place / cols) + 1}, column ${(place % cols) + 1}: ${name ?? "unpainted"}`;
      colored(cell, color);
    });
  }

  #startDrag(event) {
    if (!this.#editable || event.button || !event.isPrimary) return;
    this.element.setPointerCapture(event.pointerId);
    [this.#stroke, this.#pointer] = [{}, event];
    this.#drag(event);
  }

  // A quick drag skips cells, so those between two events are painted too.
  #drag(event) {
    const [box, [rows, cols]] = [this.element.getBoundingClientRect(), this.grid];
    const steps = 2 * Math.max(rows, cols);
    for (let step = 0; step <= steps; step++) {
      const along = (key) => this.#pointer[key] + ((event[key] - this.#pointer[key]) * step) / steps;
      const col = Math.floor((cols * (along("clientX") - box.left)) / box.width);
      const row = Math.floor((rows * (along("clientY") - box.top)) / box.height);
      if (row >= 0 && row < rows && col >= 0 && col < cols) this.#stroke[cols * row + col] = this.brushes.chosen;
    }
    this.#pointer = event;
    this.#drawCells();
  }

  #endStroke() {
    const changes = Object.entries(this.#stroke ?? {}).filter(
      ([place, name]) => name !== (this.#painted[place] ?? null),
    );
    this.#stroke = null;
    if (changes.length) this.onStroke(Object.fromEntries(changes));
  }

  // Arrows move, Space or Enter paints, Delete erases, and Shift with an arrow paints on the way.
  #key(event) {
    const [from, cols] = [this.cells.indexOf(event.target), this.grid[1]];
    const step = {
      ArrowLeft: from % cols ? -1 : 0,
      ArrowRight: (from + 1) % cols ? 1 : 0,
      ArrowUp: -cols,
      ArrowDown: cols,
    }[event.key];
    const erases = ["Delete", "Backspace"].includes(event.key);
    if (step === undefined && !erases && ![" ", "Enter"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    const to = this.cells[from + step] ? from + step : from;
    this.cells[from].tabIndex = -1;
    this.cells[to].tabIndex = 0;
    this.cells[to].focus();
    if (step !== undefined && !event.shiftKey) return;
    const name = erases ? null : this.brushes.chosen;
    this.#stroke = { [from]: name, [to]: name };
    this.#endStroke();
  }
}
