import { fetchChatModels, fetchCluster, findModel, hasCode } from "../api.js";
import { messageOf } from "../ui/words.js";

const intervalMs = 1000;

/** Asks the server how it is, every second while the page is in view. Fires "change" after each answer. */
export class Monitor extends EventTarget {
  /** @type {import("../api.js").Cluster["state"] | "connecting" | "locked" | "unreachable"} */
  state = "connecting";
  message = "";
  /** @type {import("../api.js").Model[]} Those that can chat. */
  models = [];
  /** @type {import("../api.js").Cluster | null} Null if the latest request failed. */
  cluster = null;
  #timer = 0;
  #isAsking = false;
  #modelsListedAt = ""; // the cluster's state then

  constructor() {
    super();
    document.addEventListener("visibilitychange", () => this.refresh());
  }

  /** @param {{model?: string}} conversation */
  modelFor({ model }) {
    return findModel(this.models, model);
  }

  /**
   * In tokens, or 0 if unknown.
   * @param {{model?: string}} conversation
   */
  contextFor(conversation) {
    return this.modelFor(conversation)?.context_length ?? 0;
  }

  /** For when a model's status may have changed, though the cluster's has not. */
  refreshModels() {
    this.#modelsListedAt = "";
    this.refresh();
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
      const now = JSON.stringify([cluster.state, cluster.model, cluster.loads, cluster.switching]);
      if (now !== this.#modelsListedAt || this.models.some(({ status }) => status === "loading")) {
        this.#modelsListedAt = now;
        this.models = await fetchChatModels();
      }
      this.cluster = cluster;
      this.state = cluster.state;
      this.message = cluster.message ?? "";
    } catch (error) {
      this.cluster = null;
      this.#modelsListedAt = ""; // a server that was away may be back with other models
      this.message = messageOf(error);
      if (hasCode(error, "invalid_api_key")) this.state = "locked";
      else this.state = hasCode(error, "model_unavailable") ? "starting" : "unreachable";
    }
  }
}
