// In the Teach dialog: the user's own categories, and what was removed and can be restored.

import { address, go } from "./address.js";
import { card } from "./cards.js";
import { $, fill, make, plural, singleClick } from "./dom.js";
import { checkedName, showCategory } from "./selection.js";
import { send, thumbnail } from "./server.js";
import { toast } from "./toast.js";

async function restore(removal) {
  const { replaced } = await send(`restore/${removal}`);
  if (!replaced) return toast("Restored.");
  toast("Restored. The labels that were in their place are now under Recently removed.", () => restore(replaced));
}

// With no examples named, the whole category.
async function remove(name, examples = null) {
  const { removal } = await send("categories/remove", { name, examples });
  toast(examples ? `Removed an example of “${name}”.` : `Removed “${name}”.`, () => restore(removal));
}

async function rename(name, to) {
  const { meaning } = await checkedName(to);
  const shown = () => [address.get("q"), address.get("typed")];
  const queries = shown();
  const renamed = await send("categories/rename", { name, to, queries });
  const [q, typed] = renamed.queries;
  if (String(shown()) === String(queries)) go({ q, typed }, { replace: true });
  toast(`“${name}” is now called “${renamed.name}”.${meaning}`);
}

function category(name) {
  const nameBox = make("input", { value: name, maxLength: 60, required: true, "aria-label": `Name of ${name}` });
  const onsubmit = (event) => {
    event.preventDefault();
    return rename(name, nameBox.value);
  };
  const form = make(
    "form",
    { className: "chips", onsubmit },
    nameBox,
    make("button", { "aria-label": `Rename ${name}` }, "Rename"),
    make("button", { type: "button", onclick: () => showCategory(name), "aria-label": `Show ${name}` }, "Show"),
    make(
      "button",
      { type: "button", onclick: singleClick(() => remove(name)), "aria-label": `Remove ${name}` },
      "Remove",
    ),
    make("span", { className: "hint" }),
  );
  return make("li", { className: "category" }, form, make("ul", { className: "strip" }));
}

function example(name, photo) {
  const item = card({ ...photo, edit: false });
  const onclick = singleClick(() => remove(name, [photo.id]));
  item.append(make("button", { className: "remove", onclick, "aria-label": `Remove ${photo.name} from ${name}` }, "✕"));
  return item;
}

function removal({ id, what, photo }) {
  const button = make(
    "button",
    { onclick: singleClick(() => restore(id)), "aria-label": `Restore ${what}` },
    "Restore",
  );
  return make(
    "li",
    { className: "row" },
    make("img", { src: thumbnail(photo), loading: "lazy", alt: "" }),
    make("span", {}, what),
    button,
  );
}

export function drawCategories({ categories, removals, daysKept }) {
  fill(
    $("own-categories"),
    categories.map(({ name }) => name),
    category,
  ).forEach((element, place) => {
    const { name, examples } = categories[place];
    element.querySelector(".hint").textContent = plural(examples.length, "example");
    fill(element.querySelector(".strip"), examples, (photo) => example(name, photo));
  });
  $("removed").hidden = !removals.length;
  $("days-kept").textContent = `Each is kept for ${daysKept} days.`;
  fill($("removals"), removals, removal);
}
