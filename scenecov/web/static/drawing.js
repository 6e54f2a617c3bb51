// Every view is drawn from the address and from the server's answers. Whatever changes either of them calls draw().

const views = [];
let isDue = false;

export const onDraw = (view) => views.push(view);

export function draw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    for (const view of views) view();
  });
}
