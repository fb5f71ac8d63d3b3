// Which conversation is open, and what the user can do to it. Touches no element.
import {
  addMessage,
  newConversation,
  showBranch,
  shownMessages,
  titleFrom,
} from "../history/conversation.js";
import { Reply } from "./reply.js";

/** @typedef {import("../history/conversation.js").Conversation} Conversation */
/** @typedef {import("../history/conversation.js").Message} Message */

/**
 * How a reply ended.
 * @typedef {object} Outcome
 * @property {Conversation} conversation
 * @property {Message} message
 * @property {boolean} undone nothing came, so the conversation is as it was before
 * @property {unknown} error null unless it failed
 */

const saveIntervalMs = 1000;

/** Fires "change", and between those "progress" whenever the open conversation's reply has moved on. */
export class Chat extends EventTarget {
  conversation = newConversation();
  #store;
  /** @type {string | undefined} New conversations begin with it. */
  #lastChosenModel;
  /** @type {Map<Conversation, {reply: Reply, ended: Promise<Outcome>}>} */
  #running = new Map();

  /** @param {import("../history/store.js").Store} store */
  constructor(store) {
    super();
    this.#store = store;
    store.addEventListener("change", () => {
      const isDeleted = this.conversation.messages.length > 0 && !store.get(this.conversation.id);
      if (isDeleted) this.conversation = this.#begin();
      this.dispatchEvent(new Event("change"));
    });
    const saveRunning = () => this.#running.forEach((_, conversation) => store.save(conversation));
    addEventListener("pagehide", saveRunning);
    // A phone may discard a hidden page without another word.
    document.addEventListener("visibilitychange", saveRunning);
  }

  /** The reply that is being written into the open conversation. */
  get reply() {
    return this.#running.get(this.conversation)?.reply;
  }

  /** @param {string} id of a stored conversation; any other begins a new one */
  open(id) {
    this.conversation = this.#store.get(id) ?? this.#begin();
    this.dispatchEvent(new Event("change"));
  }

  /** @param {string} id of the model that is to answer in the open conversation */
  chooseModel(id) {
    this.conversation.model = this.#lastChosenModel = id;
    if (this.conversation.messages.length > 0) this.#store.save(this.conversation);
    else this.dispatchEvent(new Event("change"));
  }

  /**
   * @param {string} content
   * @param {import("../attachments/attachment.js").Attachment[]} files
   * @param {number | null} parent the message that it follows
   */
  send(content, files, parent = this.conversation.current) {
    return this.#run((conversation) => {
      if (conversation.messages.length === 0) conversation.title = titleFrom(content.trim() || files[0].name);
      const attachments = files.length > 0 ? files : undefined;
      addMessage(conversation, { parent, role: "user", content, attachments });
      addMessage(conversation, { parent: conversation.current, role: "assistant", content: "" });
    });
  }

  /** @param {Message} message */
  regenerate({ parent }) {
    return this.#run((conversation) => addMessage(conversation, { parent, role: "assistant", content: "" }));
  }

  /** Has the model go on with the last reply. */
  continue() {
    return this.#run(() => {});
  }

  /** @param {number} index */
  showVersion(index) {
    showBranch(this.conversation, index);
    this.#store.save(this.conversation);
  }

  async stop(conversation = this.conversation) {
    const running = this.#running.get(conversation);
    running?.reply.stop();
    await running?.ended;
  }

  /** @returns {Conversation} */
  #begin() {
    return { ...newConversation(), model: this.#lastChosenModel };
  }

  /** @param {(conversation: Conversation) => void} prepare leaves the message to write into as the last on show */
  #run(prepare) {
    const { conversation } = this;
    const before = { ...conversation, messages: [...conversation.messages] };
    prepare(conversation);
    const shown = shownMessages(conversation);
    const message = shown[shown.length - 1];

    let savedAt = performance.now();
    const reply = new Reply(message.content ? shown : shown.slice(0, -1), message, conversation.model, () => {
      if (conversation === this.conversation) this.dispatchEvent(new Event("progress"));
      if (performance.now() - savedAt < saveIntervalMs) return;
      this.#store.save(conversation);
      savedAt = performance.now();
    });
    const ended = this.#finish(conversation, reply, before);
    this.#running.set(conversation, { reply, ended });
    this.#store.busy.add(conversation);
    this.#store.save(conversation);
    return ended;
  }

  /**
   * @param {Conversation} conversation
   * @param {Reply} reply
   * @param {Conversation} before
   * @returns {Promise<Outcome>}
   */
  async #finish(conversation, reply, { messages, current, model }) {
    const error = await reply.run().then(() => null, (failure) => failure);
    const undone = reply.wait !== null;
    if (undone) Object.assign(conversation, { messages, current });
    // The server says which model it took for the default, or for one that is gone.
    else if (conversation.model === model) conversation.model = reply.message.model ?? model;
    this.#running.delete(conversation);
    this.#store.busy.delete(conversation);
    if (conversation.messages.length > 0) this.#store.save(conversation);
    else this.#store.remove(conversation);
    return { conversation, message: reply.message, undone, error };
  }
}
