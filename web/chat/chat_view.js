// Shows the open conversation, and passes on what the user does to it.
import { childrenOf, shownIndices, shownMessages } from "../history/conversation.js";
import { announce, byId, setChildren } from "../ui/dom.js";
import { clearNotice } from "../ui/notices.js";
import { Composer } from "./composer.js";
import { reportFailure } from "./failures.js";
import { Follower } from "./follower.js";
import { AssistantMessage, UserMessage } from "./messages.js";

/** @typedef {import("./chat.js").Outcome} Outcome */
/** @typedef {import("../history/conversation.js").Message} Message */

export class ChatView {
  #chat;
  #monitor;
  #follower = new Follower();
  /** @type {Map<number, UserMessage | AssistantMessage>} By the message's index. */
  #views = new Map();
  /** @type {import("../history/conversation.js").Conversation | undefined} */
  #shown;
  #isRenderPending = false;
  #restMs = 0;
  #announcedWait = "";

  /** @type {import("./messages.js").Actions} */
  #actions = {
    resend: (message, text) => this.#resend(message, text),
    regenerate: (message) => this.#watch(this.#chat.regenerate(message)),
    continue: () => this.#watch(this.#chat.continue()),
    showVersion: (index, label) => this.#showVersion(index, label),
  };

  /**
   * @param {import("./chat.js").Chat} chat
   * @param {import("../cluster/monitor.js").Monitor} monitor
   */
  constructor(chat, monitor) {
    this.#chat = chat;
    this.#monitor = monitor;
    this.composer = new Composer((text) => this.#send(text), () => chat.stop());
    for (const starter of byId("starters", HTMLElement).children) {
      starter.addEventListener("click", () => this.#send(starter.textContent?.trim() ?? ""));
    }
    chat.addEventListener("change", () => this.#render());
    chat.addEventListener("progress", () => this.#renderSoon());
    monitor.addEventListener("change", () => this.#showContext());
  }

  /** @param {string} text */
  async #send(text) {
    const { undone } = await this.#watch(this.#chat.send(text));
    if (undone) this.composer.restore(text);
  }

  /**
   * @param {Message} message
   * @param {string} text
   */
  async #resend(message, text) {
    const { undone, conversation } = await this.#watch(this.#chat.send(text, message.parent));
    if (!undone) return;
    const view = conversation === this.#shown && this.#views.get(conversation.messages.indexOf(message));
    if (view instanceof UserMessage) view.startEditing(text);
    else this.composer.restore(text);
  }

  /**
   * Follows a reply that has just begun, and says how it ended.
   * @param {Promise<Outcome>} ended
   */
  async #watch(ended) {
    clearNotice("reply");
    this.#follower.follow();
    this.composer.focus();
    const outcome = await ended;
    const { error, undone, conversation, message } = outcome;
    const view = conversation === this.#shown && this.#views.get(conversation.messages.indexOf(message));
    if (error) reportFailure(error);
    else if (undone || message.finish_reason === "cancelled") announce("Stopped");
    else announce(view instanceof AssistantMessage ? view.text : `A reply is ready in ${conversation.title}`);
    return outcome;
  }

  /**
   * @param {number} index
   * @param {string} label
   */
  #showVersion(index, label) {
    this.#chat.showVersion(index);
    const steps = [...this.#views.get(index)?.element.querySelectorAll("button") ?? []]
      .filter((step) => step.matches(".versions :enabled"));
    (steps.find((step) => step.title === label) ?? steps[0])?.focus();
  }

  /** Tokens may come faster than a slow device can draw them, so drawing gets at most a fifth of the time. */
  #renderSoon() {
    if (this.#isRenderPending) return;
    this.#isRenderPending = true;
    const render = () => {
      const start = performance.now();
      this.#isRenderPending = false;
      this.#render();
      setTimeout(() => this.#restMs = Math.max(30, 4 * (performance.now() - start))); // after layout and paint
    };
    setTimeout(() => requestAnimationFrame(render), this.#restMs);
  }

  #render() {
    const { conversation, reply } = this.#chat;
    const isAnother = conversation !== this.#shown;
    const earlier = isAnother ? new Map() : this.#views;
    this.#shown = conversation;
    this.#views = new Map();
    for (const index of shownIndices(conversation)) {
      const message = conversation.messages[index];
      const View = message.role === "user" ? UserMessage : AssistantMessage;
      const view = earlier.get(index) instanceof View ? earlier.get(index) : new View(message, this.#actions);
      const versions = childrenOf(conversation, message.parent);
      view.update(message, { index, versions, isLast: index === conversation.current, reply });
      this.#views.set(index, view);
    }
    setChildren(byId("thread", HTMLElement), [...this.#views.values()].map((view) => view.element));
    byId("welcome", HTMLElement).hidden = this.#views.size > 0;
    this.composer.showReplying(Boolean(reply));
    this.#showContext();
    this.#announceWait(reply?.wait?.text ?? "");
    if (isAnother) {
      clearNotice("reply");
      this.#follower.follow();
    }
  }

  /** @param {string} text */
  #announceWait(text) {
    const stage = text.split(":")[0]; // without the numbers that keep changing
    if (stage && stage !== this.#announcedWait) announce(stage);
    this.#announcedWait = stage;
  }

  #showContext() {
    const counted = shownMessages(this.#chat.conversation).filter(({ stats }) => stats?.prompt_tokens);
    const { prompt_tokens = 0, reply_tokens = 0 } = counted.at(-1)?.stats ?? {};
    this.composer.showContext(prompt_tokens + reply_tokens, this.#monitor.cluster?.context ?? 0);
  }
}
