// Starts the page, and takes dropped or chosen photos as examples.

import { judge } from "./address.js";
import { api, index, loadIndex } from "./api.js";
import { $, toast } from "./dom.js";
import "./querybox.js";
import { refresh } from "./teach.js";

async function searchLike(files) {
  for (const file of files) {
    if (file.size > index.maxUpload) return toast(`${file.name} is over the limit of ${index.maxUpload / 1e6} MB.`);
    const { example } = await api(`example?${new URLSearchParams({ name: file.name })}`, "POST", file);
    sessionStorage.setItem(example, file.name);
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

for (const button of document.querySelectorAll("dialog .close")) button.onclick = () => button.closest("dialog").close();
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message);
});

loadIndex().then(refresh);
