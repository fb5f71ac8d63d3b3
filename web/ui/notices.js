// The messages above the composer. Each topic has at most one.
import { button, byId, element, setText } from "./dom.js";
import { iconButton } from "./icons.js";

/**
 * @typedef {object} Notice
 * @property {string} text
 * @property {boolean} [calm] news, and not a fault
 * @property {boolean} [lasting] cannot be dismissed
 * @property {number} [progress] from 0 to 1
 * @property {{label: string, run: () => void}} [action]
 */

/** @type {Map<string, {box: HTMLElement, text: HTMLElement, bar: HTMLProgressElement, form: string}>} */
const shown = new Map();

/**
 * @param {string} topic
 * @param {Notice} notice
 */
export function showNotice(topic, { text, calm, lasting, progress, action }) {
  const form = JSON.stringify([calm, lasting, action?.label]);
  let view = shown.get(topic);
  if (view?.form !== form) {
    clearNotice(topic);
    const box = element("div", { class: calm ? "notice calm" : "notice", role: calm ? "status" : "alert" });
    view = { box, form, text: element("p"), bar: element("progress", { "aria-label": "Progress" }) };
    box.append(element("div", {}, view.text, view.bar));
    if (action) box.append(button(action.label, action.run, "outlined"));
    if (!lasting) box.append(iconButton("close", "Dismiss", () => clearNotice(topic)));
    byId("notices", HTMLElement).append(box);
    shown.set(topic, view);
  }
  setText(view.text, text);
  view.bar.hidden = progress === undefined;
  view.bar.value = progress ?? 0;
}

/** @param {string} topic */
export function clearNotice(topic) {
  shown.get(topic)?.box.remove();
  shown.delete(topic);
}
