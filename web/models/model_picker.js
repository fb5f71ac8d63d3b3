// The header's title, which names the open conversation's model, and the list from which another is chosen.
import { loadModel } from "../api.js";
import { announce, byId, element, setChildren, setText } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { clearNotice, showNotice } from "../ui/notices.js";
import { messageOf, number, percent, progressIn, sentence } from "../ui/words.js";

/** @typedef {import("../api.js").Model} Model */

const statusLabels = { loaded: "Loaded", loading: "Loading", unloaded: "Not loaded", failed: "Failed" };

class Choice {
  #state = element("span", { class: "state" });
  #problem = element("span", { class: "problem" });

  /**
   * @param {string} id
   * @param {() => void} onChoose
   */
  constructor(id, onChoose) {
    const words = element("span", {}, element("strong", {}, id), " ", this.#state, " ", this.#problem);
    const closesList = { popovertarget: "models", popovertargetaction: "hide" };
    this.element = element("button", closesList, words, icon("check"));
    this.element.addEventListener("click", onChoose);
  }

  /**
   * @param {Model} model
   * @param {string} status in words
   * @param {boolean} isChosen
   */
  update(model, status, isChosen) {
    const context = model.context_length ? ` · context of ${number(model.context_length)} tokens` : "";
    setText(this.#state, status + context);
    this.#state.dataset.state = model.status;
    setText(this.#problem, model.problem ? sentence(model.problem) : "");
    this.element.setAttribute("aria-current", String(isChosen));
  }
}

export class ModelPicker {
  #chat;
  #monitor;
  #button = byId("pick-model", HTMLButtonElement);
  #list = byId("models", HTMLElement);
  /** @type {Map<string, Choice>} */
  #choices = new Map();
  /** @type {AbortController | undefined} */
  #load;
  #reportedAsGone = "";

  /**
   * @param {import("../chat/chat.js").Chat} chat
   * @param {import("../cluster/monitor.js").Monitor} monitor
   */
  constructor(chat, monitor) {
    this.#chat = chat;
    this.#monitor = monitor;
    chat.addEventListener("change", () => this.#render());
    monitor.addEventListener("change", () => this.#render());
    this.#list.addEventListener("beforetoggle", () => {
      this.#list.style.setProperty("--left", `${this.#button.getBoundingClientRect().left}px`);
      monitor.refreshModels();
    });
  }

  /**
   * Loads the model at once, so that it may be ready when the message is.
   * @param {string} id
   */
  async #choose(id) {
    this.#chat.chooseModel(id);
    clearNotice("model");
    this.#load?.abort();
    const { signal } = this.#load = new AbortController();
    try {
      await loadModel(id, signal);
      announce(`${id} is loaded`);
    } catch (error) {
      if (!signal.aborted) showNotice("model", { text: sentence(messageOf(error)) });
    }
    this.#monitor.refreshModels();
  }

  #render() {
    const { models } = this.#monitor;
    const chosen = this.#monitor.modelFor(this.#chat.conversation);
    const [, owner = "", name] = /^([^/]*\/)?([^]*)$/.exec(chosen?.id ?? "Bramble") ?? [];
    setText(byId("model-owner", HTMLElement), owner);
    setText(byId("model-name", HTMLElement), name);
    this.#button.title = chosen?.id ?? "";
    this.#button.disabled = models.length < 2;
    this.#button.dataset.state = chosen?.status ?? "";

    const earlier = this.#choices;
    this.#choices = new Map();
    for (const model of models) {
      const choice = earlier.get(model.id) ?? new Choice(model.id, () => this.#choose(model.id));
      choice.update(model, this.#statusOf(model), model === chosen);
      this.#choices.set(model.id, choice);
    }
    setChildren(this.#list, [...this.#choices.values()].map((choice) => choice.element));
    this.#reportGone(chosen);
  }

  /** @param {Model} model */
  #statusOf({ status }) {
    const progress = status === "loading" ? progressIn(this.#monitor.message) : undefined;
    return statusLabels[status] + (progress === undefined ? "" : ` ${percent(progress)}`);
  }

  /** @param {Model | undefined} chosen */
  #reportGone(chosen) {
    const { model } = this.#chat.conversation;
    const isGone = chosen && model && model !== chosen.id;
    const text = isGone ? `The server no longer has ${model}, so ${chosen.id} will answer.` : "";
    if (text === this.#reportedAsGone) return; // or a dismissed notice would return
    this.#reportedAsGone = text;
    if (text) showNotice("model gone", { text, calm: true });
    else clearNotice("model gone");
  }
}
