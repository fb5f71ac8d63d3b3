import { fetchCluster, fetchModelName, hasCode } from "../api.js";
import { messageOf } from "../ui/words.js";

const intervalMs = 1000;

/** Asks the server how it is, every second while the page is in view. Fires "change" after each answer. */
export class Monitor extends EventTarget {
  /** @type {import("../api.js").Cluster["state"] | "connecting" | "locked" | "unreachable"} */
  state = "connecting";
  message = "";
  model = "";
  /** @type {import("../api.js").Cluster | null} Null if the latest request failed. */
  cluster = null;
  #timer = 0;
  #isAsking = false;

  constructor() {
    super();
    document.addEventListener("visibilitychange", () => this.refresh());
  }

  async refresh() {
    if (this.#isAsking || document.hidden) return;
    clearTimeout(this.#timer);
    this.#isAsking = true;
    await this.#ask();
    this.#isAsking = false;
    // Asking again with the same key would only fill the server's log.
    if (this.state !== "locked") this.#timer = setTimeout(() => this.refresh(), intervalMs);
    this.dispatchEvent(new Event("change"));
  }

  async #ask() {
    try {
      const cluster = await fetchCluster();
      // A server that was away may be back with another model.
      if (this.cluster === null || cluster.loads < this.cluster.loads) this.model = await fetchModelName();
      this.cluster = cluster;
      this.state = cluster.state;
      this.message = cluster.message ?? "";
    } catch (error) {
      this.cluster = null;
      this.message = messageOf(error);
      if (hasCode(error, "invalid_api_key")) this.state = "locked";
      else this.state = hasCode(error, "model_unavailable") ? "starting" : "unreachable";
    }
  }
}
