// Talking to the server, and what it last said about the index.

export const index = { count: 0, grid: [0, 0], defaultGrid: [0, 0], concepts: {}, categories: [], words: {} };
export const thumbnail = (id) => `api/photos/${id}/thumbnail`;

export async function api(path, method = "GET", body = undefined) {
  const json = body !== undefined && !(body instanceof Blob);
  const options = json ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" }, keepalive: true } : { body };
  const response = await fetch(`api/${path}`, { method, ...options }).catch(() => {
    throw new Error("The server is not answering. Start it again with: scenecov serve");
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.error ?? `The server failed (${response.status}).`);
  return answer;
}

export async function loadIndex() {
  Object.assign(index, await api("state"));
  dispatchEvent(new Event("index"));
}
