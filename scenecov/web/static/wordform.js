// A form that takes the name of one thing. Text that a query would read as more, such as "no cow", is refused.

import { watchLeaving } from "./address.js";
import { say } from "./dom.js";
import { api } from "./server.js";

// `refusal` is the element that gives the reason.
export function onWord(form, refusal, use) {
  form.oninput = form.onreset = () => say(refusal, "");
  form.onsubmit = async (event) => {
    event.preventDefault();
    const [text, hasLeft] = [form.elements.word.value, watchLeaving()];
    const { word, error } = await api(`thing?${new URLSearchParams({ text: text.trim() })}`);
    if (hasLeft() || text !== form.elements.word.value) return;
    if (error) return say(refusal, error);
    form.reset();
    use(word);
  };
}
