// Export, import, and what the user must know about the browser's storage.
import { element } from "../ui/dom.js";
import { readText } from "../ui/files.js";
import { clearNotice, showNotice } from "../ui/notices.js";
import { count, messageOf } from "../ui/words.js";
import { parseExport, printExport } from "./formats.js";

/** @typedef {import("./store.js").Store} Store */

/** @param {Store} store */
export function exportAll(store) {
  const href = URL.createObjectURL(new Blob([printExport(store.all())], { type: "application/json" }));
  const day = new Date().toISOString().slice(0, 10);
  element("a", { href, download: `bramble-conversations-${day}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns the outcome in words.
 * @param {Store} store
 * @param {File} file
 */
export async function importFile(store, file) {
  try {
    const conversations = parseExport(await readText(file));
    const added = store.merge(conversations);
    const known = conversations.length - added;
    return `Imported ${count(added, "conversation")}${known ? `; ${known} already here` : ""}.`;
  } catch (error) {
    return `Nothing was imported from ${file.name}: ${messageOf(error)}.`;
  }
}

/** @param {Store} store */
function reportUnsaved(store) {
  if (store.unsaved.size === 0) return clearNotice("unsaved");
  showNotice("unsaved", {
    text: `The browser's storage is full or turned off, so ${count(store.unsaved.size, "conversation")} ` +
      "could not be saved. Before you close this tab, export, or delete old conversations to make room.",
    action: { label: "Export", run: () => exportAll(store) },
    lasting: true,
  });
}

/** @param {Store} store */
function describeUnreadable(store) {
  const causes = [...store.unreadable.values()];
  const newer = causes.filter((cause) => cause === "newer").length;
  const damaged = causes.length - newer;
  return [
    newer && `${count(newer, "conversation")} from a newer version of Bramble`,
    damaged && count(damaged, "damaged conversation"),
  ].filter(Boolean).join(" and ");
}

/** @param {Store} store */
export function watchStorage(store) {
  let reported = "";
  const report = () => {
    reportUnsaved(store);
    const unreadable = describeUnreadable(store);
    if (unreadable === reported) return; // or a dismissed notice would return
    reported = unreadable;
    if (!unreadable) return clearNotice("unreadable");
    showNotice("unreadable", {
      text: `This page cannot show ${unreadable}. The stored data is left untouched.`,
    });
  };
  report();
  store.addEventListener("change", report);
  store.addEventListener("copied", () => {
    showNotice("copied", {
      text: "Another tab changed this conversation too, so both versions are kept.",
      calm: true,
    });
  });
  addEventListener("beforeunload", (event) => {
    if (store.unsaved.size > 0) event.preventDefault();
  });
}
