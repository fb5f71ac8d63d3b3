// The server's state where it is always in view: in the header, and above the composer while it is not ready.
import { askForKey } from "../settings/key_dialog.js";
import { byId, setText } from "../ui/dom.js";
import { clearNotice, showNotice } from "../ui/notices.js";
import { count, progressIn, sentence } from "../ui/words.js";

/** @typedef {import("./monitor.js").Monitor} Monitor */

const labels = {
  connecting: "Connecting",
  locked: "Locked",
  regrouping: "Regrouping",
  starting: "Starting",
  stopping: "Stopping",
  unreachable: "Offline",
};

/** @param {Monitor} monitor */
function showSummary({ state, cluster }) {
  const nodes = cluster?.nodes ?? [];
  const active = nodes.filter((node) => node.state === "active").length;
  const isWhole = active === nodes.length;
  const summary = byId("cluster-summary", HTMLElement);
  const label = state === "ready"
    ? ""
    : cluster?.stalled
    ? "Stuck"
    : cluster?.switching
    ? "Loading"
    : labels[state];
  setText(summary, label || `${isWhole ? "" : `${active} of `}${count(nodes.length, "node")}`);
  summary.dataset.state = state === "ready" && !isWhole ? "reduced" : state;
}

/** @param {Monitor} monitor */
function showState({ state, message }) {
  if (state === "ready" || state === "connecting") {
    clearNotice("server");
  } else if (state === "locked") {
    const action = { label: "Enter key", run: askForKey };
    showNotice("server", { text: "This server needs an API key.", action, lasting: true, calm: true });
  } else if (state === "unreachable") {
    showNotice("server", { text: `${sentence(message)} This page reconnects by itself.`, lasting: true });
  } else {
    showNotice("server", {
      text: sentence(message || state),
      progress: progressIn(message),
      lasting: true,
      calm: true,
    });
  }
}

/** @param {Monitor} monitor */
export function showServerStatus(monitor) {
  let wasLocked = false;
  monitor.addEventListener("change", () => {
    showSummary(monitor);
    showState(monitor);
    if (monitor.state === "locked" && !wasLocked) askForKey();
    wasLocked = monitor.state === "locked";
  });
}
