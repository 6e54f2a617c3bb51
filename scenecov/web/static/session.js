// What is too long for the address, or no part of a bookmark, and must still outlive a reload.

export const recall = (key, otherwise) => JSON.parse(sessionStorage.getItem(key)) ?? otherwise;

export function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(key); // there is no room, and an older value would be wrong
  }
}
