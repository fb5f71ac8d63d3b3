import { announce, element } from "./dom.js";
import { icon, iconButton } from "./icons.js";
import { showNotice } from "./notices.js";

/**
 * Over plain HTTP there is no navigator.clipboard, but a selection can still be copied.
 * @param {string} text
 */
function copyBySelection(text) {
  const focused = document.activeElement;
  const field = element("textarea", { class: "unseen", readonly: "" }, text);
  document.body.append(field);
  field.select();
  const copied = document.execCommand("copy");
  field.remove();
  if (focused instanceof HTMLElement) focused.focus({ preventScroll: true });
  return copied;
}

/** @param {string} text */
async function copy(text) {
  if (!navigator.clipboard) return copyBySelection(text);
  return await navigator.clipboard.writeText(text).then(() => true, () => copyBySelection(text));
}

/**
 * @param {string} label
 * @param {() => string} text
 */
export function copyButton(label, text) {
  const made = iconButton("copy", label, async () => {
    if (!await copy(text())) {
      showNotice("copy", { text: "The browser refused to copy. Select the text and copy it yourself." });
      return;
    }
    announce("Copied");
    made.replaceChildren(icon("check"));
    setTimeout(() => made.replaceChildren(icon("copy")), 1500);
  });
  return made;
}
