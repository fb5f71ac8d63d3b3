// Line drawings on a grid of 20 by 20.
import { button, svg } from "./dom.js";

/** @type {Record<string, string>} */
const paths = {
  attach:
    "M16 9.5l-6 6a3.9 3.9 0 0 1-5.5-5.5L11 3.5a2.6 2.6 0 0 1 3.7 3.7l-6.3 6.3a1.3 1.3 0 0 1-1.9-1.9L12 6",
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  continue: "M6 4.5v11l9-5.5z",
  copy:
    "M8.5 7h7q1.5 0 1.5 1.5v7q0 1.5-1.5 1.5h-7Q7 17 7 15.5v-7Q7 7 8.5 7zM13 4q0-1-1.5-1h-7Q3 3 3 4.5v7Q3 13 4 13",
  delete: "M3.5 5.5h13M8 5.5V3h4v2.5M5 5.5L6 17h8l1-11.5M8.5 9v4.5M11.5 9v4.5",
  down: "M10 4v12M5 11l5 5 5-5",
  edit: "M3.5 16.5l1-4 9-9 3 3-9 9zM11.5 5.5l3 3",
  expand: "M4 7.5l6 6 6-6",
  export: "M10 3v9.5M6.5 9l3.5 3.5L13.5 9M3.5 13v3.5h13V13",
  file: "M11.5 2.5h-7v15h11v-11zM11.5 2.5v4h4M7.5 10.5h5M7.5 13.5h5",
  import: "M10 12.5V3M6.5 6.5L10 3l3.5 3.5M3.5 13v3.5h13V13",
  next: "M8 5l5 5-5 5",
  plus: "M10 4v12M4 10h12",
  previous: "M12 5l-5 5 5 5",
  regenerate: "M16.5 11A6.5 6.5 0 1 1 15.5 6.5M16.5 2.5V7H12",
  search: "M14 9A5 5 0 1 1 4 9a5 5 0 0 1 10 0zM13 13l3.5 3.5",
  settings:
    "M3 6h7M14 6h3M3 14h3M10 14h7M14 6a2 2 0 1 1-4 0 2 2 0 0 1 4 0zM10 14a2 2 0 1 1-4 0 2 2 0 0 1 4 0z",
  sidebar: "M5 3.5h10q2.5 0 2.5 2.5v8q0 2.5-2.5 2.5H5q-2.5 0-2.5-2.5V6q0-2.5 2.5-2.5zM7.5 3.5v13",
  stop: "M6 6h8v8H6z",
  up: "M10 16V4M5 9l5-5 5 5",
};

/** @param {string} name */
export function icon(name) {
  return svg(
    "svg",
    { class: "drawing", viewBox: "0 0 20 20", "aria-hidden": "true" },
    svg("path", { d: paths[name] }),
  );
}

/**
 * @param {string} name
 * @param {string} label
 * @param {() => void} action
 */
export function iconButton(name, label, action) {
  const made = button("", action, "icon");
  made.setAttribute("aria-label", label);
  made.title = label;
  made.append(icon(name));
  return made;
}

/** Draws the icons that index.html asks for by name. */
export function drawIcons() {
  for (const target of document.querySelectorAll("[data-icon]")) {
    target.prepend(icon(target.getAttribute("data-icon") ?? ""));
    const label = target.getAttribute("aria-label");
    if (label) target.setAttribute("title", label);
  }
}
