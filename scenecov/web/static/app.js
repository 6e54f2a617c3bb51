// Starts the page. The address (address.js) and the server's answers (server.js) are all that it is drawn from.

import "./results.js";
import "./querybox.js";
import "./summary.js";
import "./filters.js";
import "./layout.js";
import "./folders.js";
import "./grid.js";
import "./examples.js";
import "./teach.js";
import "./viewer.js";
import { draw } from "./drawing.js";
import { index, onHeard, refresh } from "./server.js";
import { toast } from "./toast.js";

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  toast(event.reason.message);
});

// A picture that failed is asked for again, once for each change of what the server says.
const failedPictures = new Set();
let triedAt = null;
addEventListener("error", ({ target }) => target instanceof HTMLImageElement && failedPictures.add(target), true);
onHeard(() => {
  if (triedAt === index.stamp) return;
  triedAt = index.stamp;
  for (const picture of failedPictures) if (picture.isConnected && picture.src) picture.src = picture.src;
  failedPictures.clear();
});

draw();
refresh();
