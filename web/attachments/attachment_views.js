// An attached file as the page shows it.
import { element } from "../ui/dom.js";
import { icon, iconButton } from "../ui/icons.js";
import { count } from "../ui/words.js";

/** @typedef {import("./attachment.js").Attachment} Attachment */

/** @param {Attachment} attachment */
function label({ name, tokens }) {
  return [
    icon("file"),
    element("span", { class: "name", dir: "auto", title: name }, name),
    element("span", { class: "cost" }, tokens === undefined ? "" : count(tokens, "token")),
  ];
}

/**
 * In a message that is being written.
 * @param {Attachment} attachment
 * @param {() => void} onRemove
 */
export function removableFile(attachment, onRemove) {
  const remove = iconButton("close", `Remove ${attachment.name}`, onRemove);
  return element("li", { class: "file" }, ...label(attachment), remove);
}

/**
 * In a message that was sent.
 * @param {Attachment} attachment
 */
export function foldedFile(attachment) {
  const summary = element("summary", { class: "file" }, ...label(attachment));
  const text = element("pre", { tabindex: 0, dir: "auto" }, element("code", {}, attachment.text));
  return element("details", { class: "attachment" }, summary, text);
}
