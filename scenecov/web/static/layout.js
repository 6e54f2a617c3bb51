// Painting where things should be. The address holds it as CONCEPT:BITS, with region 0 the lowest bit.

import { address, go } from "./address.js";
import { $ } from "./dom.js";
import { onDraw } from "./drawing.js";
import { Brushes, Regions } from "./regions.js";
import { index } from "./server.js";
import { onWord } from "./wordform.js";

// A layout keeps the grid that it was painted on, so a bookmark outlives a change of model.
function layoutGrid() {
  if (!address.has("paint")) return index.grid;
  const stated = address.get("grid").match(/^([1-9]\d{0,2})x([1-9]\d{0,2})$/);
  return stated ? stated.slice(1).map(Number) : index.defaultGrid;
}

export function paintedLayout() {
  const painted = {};
  for (const entry of address.all("paint")) {
    const [, name, digits = "0"] = entry.match(/^(.+):([0-9a-f]+)$/) ?? [];
    const bits = [...BigInt(`0x${digits}`).toString(2)].reverse();
    bits.forEach((bit, region) => bit === "1" && (painted[region] = name));
  }
  return painted;
}

function paint(changes) {
  const bits = new Map();
  for (const [region, name] of Object.entries({ ...paintedLayout(), ...changes })) {
    if (name) bits.set(name, (bits.get(name) ?? 0n) | (1n << BigInt(region)));
  }
  const grid = canvas.grid.join("x");
  const isOwnGrid = bits.size && grid !== index.defaultGrid.join("x");
  go({ paint: [...bits].map(([name, sum]) => `${name}:${sum.toString(16)}`), grid: isOwnGrid ? grid : null });
}

const brushes = new Brushes($("layout-brushes"));
const canvas = new Regions($("layout"), "Layout: arrows move, Space paints", brushes, paint);

$("clear-layout").onclick = () => go({ paint: null, grid: null });
onWord($("layout-word"), $("layout-word-error"), (word) => brushes.add(word));

onDraw(() => {
  const painted = paintedLayout();
  $("layout-word").hidden = !index.freeWords;
  brushes.show([...index.concepts, ...Object.values(painted)]);
  canvas.show({ grid: layoutGrid(), painted, editable: true });
});
