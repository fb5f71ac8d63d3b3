// The list of conversations, with search, renaming, deleting, export and import.
import { button, byId, element, isComposing, setChildren, setText } from "../ui/dom.js";
import { iconButton } from "../ui/icons.js";
import { exportAll, importFile } from "./transfer.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */
/** @typedef {import("./store.js").Store} Store */

/** @param {number} time in milliseconds since 1970 */
function periodOf(time) {
  const days = (new Date().setHours(0, 0, 0, 0) - time) / 86_400_000;
  return days <= 0 ? "Today" : days <= 1 ? "Yesterday" : days <= 7 ? "Past week" : "Earlier";
}

/**
 * @param {Conversation} conversation
 * @param {string} query in lower case
 */
function matches({ title, messages }, query) {
  const has = (/** @type {string} */ text) => text.toLowerCase().includes(query);
  return has(title) ||
    messages.some(({ content, attachments }) =>
      has(content) || attachments?.some(({ name, text }) => has(name) || has(text))
    );
}

class Row {
  #conversation;
  #link = element("a", { dir: "auto" });
  #rename;
  #delete;

  /**
   * @param {Conversation} conversation
   * @param {{open: () => void, save: () => void, remove: () => void}} actions
   */
  constructor(conversation, { open, save, remove }) {
    this.#conversation = conversation;
    this.#rename = iconButton("edit", "Rename", () => this.#startRenaming(save));
    this.#delete = iconButton("delete", "Delete", remove);
    this.#link.addEventListener("click", open);
    this.element = element("div", { class: "row" }, this.#link, this.#rename, this.#delete);
  }

  /**
   * @param {boolean} isCurrent
   * @param {boolean} isBusy
   */
  update(isCurrent, isBusy) {
    const title = this.#conversation.title || "Untitled";
    setText(this.#link, title);
    this.#link.href = `#${this.#conversation.id}`;
    this.#link.setAttribute("aria-current", isCurrent ? "page" : "false");
    this.#rename.setAttribute("aria-label", `Rename ${title}`);
    this.#delete.setAttribute("aria-label", `Delete ${title}`);
    this.element.classList.toggle("busy", isBusy);
  }

  /** @param {() => void} save */
  #startRenaming(save) {
    const input = element("input", {
      "aria-label": "Title",
      maxlength: 200,
      value: this.#conversation.title,
    });
    input.addEventListener("keydown", (event) => {
      if (isComposing(event) || !["Enter", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") input.value = "";
      input.blur();
      this.#link.focus();
    });
    input.addEventListener("blur", () => {
      const title = input.value.trim();
      input.remove();
      if (!title || title === this.#conversation.title) return;
      this.#conversation.title = title;
      save();
    }, { once: true });
    this.element.append(input);
    input.focus();
    input.select();
  }
}

export class Sidebar {
  #store;
  #chat;
  #onOpen;
  #search = byId("search", HTMLInputElement);
  #status = byId("sidebar-status", HTMLElement);
  /** @type {WeakMap<Conversation, Row>} */
  #rows = new WeakMap();

  /**
   * @param {Store} store
   * @param {import("../chat/chat.js").Chat} chat
   * @param {() => void} onOpen
   */
  constructor(store, chat, onOpen) {
    this.#store = store;
    this.#chat = chat;
    this.#onOpen = onOpen;
    const picker = byId("import-file", HTMLInputElement);
    byId("import", HTMLElement).addEventListener("click", () => picker.click());
    picker.addEventListener("change", async () => {
      const file = picker.files?.[0];
      if (file) this.#say(await importFile(store, file));
      picker.value = "";
    });
    byId("export", HTMLElement).addEventListener("click", () => exportAll(store));
    this.#search.addEventListener("input", () => this.#render());
    chat.addEventListener("change", () => this.#render());
    this.#render();
  }

  #render() {
    const query = this.#search.value.trim().toLowerCase();
    const found = this.#store.all().filter((conversation) => !query || matches(conversation, query));
    const children = [];
    let period = "";
    for (const conversation of found) {
      if (period !== periodOf(conversation.updated_ms)) {
        period = periodOf(conversation.updated_ms);
        children.push(element("h2", {}, period));
      }
      const row = this.#rowOf(conversation);
      row.update(conversation === this.#chat.conversation, this.#store.busy.has(conversation));
      children.push(row.element);
    }
    if (found.length === 0) {
      children.push(element("p", {}, query ? "Nothing matches." : "No conversations yet."));
    }
    setChildren(byId("conversations", HTMLElement), children);
  }

  /** @param {Conversation} conversation */
  #rowOf(conversation) {
    const row = this.#rows.get(conversation) ?? new Row(conversation, {
      open: this.#onOpen,
      save: () => this.#store.save(conversation),
      remove: () => this.#remove(conversation),
    });
    this.#rows.set(conversation, row);
    return row;
  }

  /** @param {Conversation} conversation */
  async #remove(conversation) {
    await this.#chat.stop(conversation);
    this.#store.remove(conversation);
    if (conversation.messages.length === 0) return; // its only message is back in the composer
    const undo = button("Undo", () => {
      this.#store.save(conversation);
      this.#dismiss();
    }, "outlined");
    this.#say(`Deleted “${conversation.title}”.`, undo);
    undo.focus();
  }

  /**
   * @param {string} text
   * @param {HTMLElement[]} buttons
   */
  #say(text, ...buttons) {
    const dismiss = iconButton("close", "Dismiss", () => this.#dismiss());
    this.#status.replaceChildren(element("p", {}, text), ...buttons, dismiss);
  }

  #dismiss() {
    this.#status.replaceChildren();
    byId("new-chat", HTMLElement).focus();
  }
}
