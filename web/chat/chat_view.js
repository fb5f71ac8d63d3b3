// Shows the open conversation, and passes on what the user does to it.
import { hasCode } from "../api.js";
import { childrenOf, droppedCount, shownIndices, shownMessages } from "../history/conversation.js";
import { announce, byId, element, setChildren, setText } from "../ui/dom.js";
import { clearNotice } from "../ui/notices.js";
import { count } from "../ui/words.js";
import { Composer } from "./composer.js";
import { reportFailure } from "./failures.js";
import { Follower } from "./follower.js";
import { AssistantMessage, UserMessage } from "./messages.js";

/** @typedef {import("../attachments/attachment.js").Attachment} Attachment */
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
  #horizon = element("p", { class: "horizon", role: "note" });
  /** @type {WeakMap<Message, number>} Replies that the server refused to continue, and the context's size then. */
  #refused = new WeakMap();
  #shownModel = "";

  /** @type {import("./messages.js").Actions} */
  #actions = {
    resend: (message, text, files) => this.#resend(message, text, files),
    regenerate: (message) => this.#watch(this.#chat.regenerate(message)),
    continue: () => this.#continue(),
    showVersion: (index, label) => this.#showVersion(index, label),
  };

  /**
   * @param {import("./chat.js").Chat} chat
   * @param {import("../cluster/monitor.js").Monitor} monitor
   */
  constructor(chat, monitor) {
    this.#chat = chat;
    this.#monitor = monitor;
    this.composer = new Composer((text, files) => this.#send(text, files), () => chat.stop());
    for (const starter of byId("starters", HTMLElement).children) {
      starter.addEventListener(
        "click",
        () => this.#send(starter.textContent?.trim() ?? "", this.composer.tray.take()),
      );
    }
    chat.addEventListener("change", () => this.#render());
    chat.addEventListener("progress", () => this.#renderSoon());
    monitor.addEventListener("change", () => this.#serverChanged());
  }

  /**
   * @param {string} text
   * @param {Attachment[]} files
   */
  async #send(text, files) {
    const { undone } = await this.#watch(this.#chat.send(text, files));
    if (undone) this.composer.restore(text, files);
  }

  /**
   * @param {Message} message
   * @param {string} text
   * @param {Attachment[]} files
   */
  async #resend(message, text, files) {
    const { undone, conversation } = await this.#watch(this.#chat.send(text, files, message.parent));
    if (!undone) return;
    const view = conversation === this.#shown && this.#views.get(conversation.messages.indexOf(message));
    if (view instanceof UserMessage) view.startEditing(text, files);
    else this.composer.restore(text, files);
  }

  async #continue() {
    const { error, conversation, message } = await this.#watch(this.#chat.continue());
    if (!hasCode(error, "context_length_exceeded")) return;
    this.#refused.set(message, this.#monitor.contextFor(conversation));
    this.#render();
  }

  /**
   * Follows a reply that has just begun, and says how it ended.
   * @param {Promise<Outcome>} ended
   */
  async #watch(ended) {
    clearNotice("reply");
    clearNotice("model");
    this.#follower.follow();
    this.composer.focus();
    const outcome = await ended;
    const { error, undone, conversation, message } = outcome;
    const view = conversation === this.#shown && this.#views.get(conversation.messages.indexOf(message));
    if (hasCode(error, "model_failed")) this.#monitor.refreshModels();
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

  #serverChanged() {
    const model = JSON.stringify(this.#monitor.modelFor(this.#chat.conversation)) ?? "";
    if (model === this.#shownModel) this.#showContext();
    else this.#render();
    this.#shownModel = model;
  }

  /** Whether the last reply has reached the end of the context, with no earlier turn left to give way. */
  #isContextFull() {
    const { conversation } = this.#chat;
    const shown = shownMessages(conversation);
    const last = shown.at(-1);
    const context = this.#monitor.contextFor(conversation);
    if (!last || context === 0) return false;
    if (this.#refused.get(last) === context) return true;
    const { prompt_tokens = 0, reply_tokens = 0 } = last.stats ?? {};
    return last.finish_reason === "length" && prompt_tokens + reply_tokens >= context &&
      droppedCount(conversation) >= shown.length - 2;
  }

  /** Shows the messages, and marks those that the model no longer sees. */
  #showThread() {
    /** @type {Element[]} */
    const elements = [...this.#views.values()].map((view) => view.element);
    const dropped = droppedCount(this.#chat.conversation);
    elements.forEach((shown, position) => shown.classList.toggle("dropped", position < dropped));
    setText(this.#horizon, `The model no longer sees the ${count(dropped, "message")} above`);
    if (dropped > 0) elements.splice(dropped, 0, this.#horizon);
    setChildren(byId("thread", HTMLElement), elements);
  }

  #render() {
    const { conversation, reply } = this.#chat;
    const isAnother = conversation !== this.#shown;
    const earlier = isAnother ? new Map() : this.#views;
    this.#shown = conversation;
    this.#views = new Map();
    const status = this.#monitor.modelFor(conversation)?.status;
    const common = { reply, isContextFull: this.#isContextFull(), isModelLoading: status === "loading" };
    for (const index of shownIndices(conversation)) {
      const message = conversation.messages[index];
      const View = message.role === "user" ? UserMessage : AssistantMessage;
      const view = earlier.get(index) instanceof View ? earlier.get(index) : new View(message, this.#actions);
      const versions = childrenOf(conversation, message.parent);
      view.update(message, { index, versions, isLast: index === conversation.current, ...common });
      this.#views.set(index, view);
    }
    this.#showThread();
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
    const { conversation } = this.#chat;
    const counted = shownMessages(conversation).filter(({ stats }) => stats?.prompt_tokens);
    const { prompt_tokens = 0, reply_tokens = 0 } = counted.at(-1)?.stats ?? {};
    const context = this.#monitor.contextFor(conversation);
    this.composer.showContext(prompt_tokens + reply_tokens, context);
    const model = this.#monitor.state === "ready" ? this.#monitor.modelFor(conversation) : undefined;
    this.composer.tray.countFor(model?.id ?? "", context);
  }
}
