// The address is the page's whole state, so Back and bookmarks work.

export const address = () => new URLSearchParams(location.search);

export function searchPart() {
  const parameters = address();
  parameters.delete("photo");
  return parameters.toString();
}

// Each change is a value, a list of values, or null to remove the key.
export function go(changes, replace = false) {
  const parameters = address();
  for (const [key, values] of Object.entries(changes)) {
    parameters.delete(key);
    for (const value of [values].flat()) if (value) parameters.append(key, value);
  }
  if (parameters.toString() !== address().toString()) {
    history[replace ? "replaceState" : "pushState"](null, "", parameters.size ? `?${parameters}` : location.pathname);
  }
  dispatchEvent(new Event("address"));
}

// Photos join the liked or the unliked ones, and leave the other list.
export function judge(ids, verdict) {
  const [like, unlike] = ["like", "unlike"].map((key) => [
    ...address().getAll(key).filter((id) => !ids.includes(id)),
    ...(key === verdict ? ids : []),
  ]);
  go({ like, unlike, photo: null });
}

addEventListener("popstate", () => dispatchEvent(new Event("address")));
