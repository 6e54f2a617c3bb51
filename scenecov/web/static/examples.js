// A photo that is dropped, pasted or chosen becomes an example for the search.

import { judge, watchLeaving } from "./address.js";
import { $ } from "./dom.js";
import { api, index } from "./server.js";
import { remember } from "./session.js";
import { toast } from "./toast.js";

async function searchLike(files) {
  const hasLeft = watchLeaving();
  for (const file of files) {
    if (file.size > index.maxUpload) return toast(`${file.name} is over the limit of ${index.maxUpload / 1e6} MB.`);
    toast(`Reading ${file.name}…`);
    const { example } = await api(`example?${new URLSearchParams({ name: file.name })}`, "POST", file);
    if (hasLeft()) return toast(`${file.name} was not added, since you have left that search.`);
    $("toast").togglePopover(false);
    remember(example, file.name);
    judge([example], "like");
  }
}

$("choose").onclick = () => $("upload").click();
$("upload").onchange = ({ target }) => searchLike([...target.files]).finally(() => (target.value = ""));
addEventListener("paste", ({ clipboardData }) => searchLike([...clipboardData.files]));
addEventListener("dragover", (event) => {
  event.preventDefault();
  $("drop").hidden = !event.dataTransfer.types.includes("Files");
});
addEventListener("dragleave", ({ relatedTarget }) => relatedTarget || ($("drop").hidden = true));
addEventListener("drop", (event) => {
  event.preventDefault();
  $("drop").hidden = true;
  searchLike([...event.dataTransfer.files]);
});
