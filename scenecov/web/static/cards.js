// Small photos in the Teach dialog.

import { go } from "./address.js";
import { make } from "./dom.js";
import { Regions } from "./regions.js";
import { thumbnail } from "./server.js";

// It opens on a click, with `edit` for labelling. It may show some `regions` of a `grid`.
export function card({ id, name = "this photo", edit = true, grid = null, regions = null }) {
  const frame = make(
    "div",
    { className: "frame" },
    make("img", { src: thumbnail(id), loading: "lazy", alt: `${edit ? "Label" : "Open"} ${name}` }),
  );
  if (regions) {
    const overlay = frame.appendChild(make("div", { className: "regions", "aria-hidden": true }));
    new Regions(overlay, "Taught regions").show({ grid, painted: { ...regions } });
  }
  return make(
    "li",
    { "data-id": id },
    make("button", { title: name, onclick: () => go({ photo: id, edit: edit ? "1" : null }) }, frame),
  );
}
