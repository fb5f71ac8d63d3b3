// The conversations, each under its own key of localStorage so that tabs do not overwrite each other's.
// Unlike IndexedDB, it can be written to while the page unloads.
import { newId } from "./conversation.js";
import { NewerVersion, parseRecord, printRecord } from "./formats.js";

/** @typedef {import("./conversation.js").Conversation} Conversation */

const prefix = "bramble:conversation:";

/** Fires "change", and "copied" when a conversation that two tabs changed has been kept twice. */
export class Store extends EventTarget {
  /** @type {Map<string, Conversation>} */
  #conversations = new Map();
  /** @type {Map<string, string>} The record of each, as this tab last read or wrote it. */
  #records = new Map();
  /** @type {Set<Conversation>} Those that the browser had no room for. */
  unsaved = new Set();
  /** @type {Set<Conversation>} Those that a reply is being written into, which no other tab may replace. */
  busy = new Set();
  /** @type {Map<string, "newer" | "damaged">} Records that are left untouched, by id. */
  unreadable = new Map();

  constructor() {
    super();
    this.#readAll();
    addEventListener("storage", ({ key }) => {
      if (key === null) this.#readAll(); // cleared
      else if (key.startsWith(prefix)) this.#read(key.slice(prefix.length));
      this.#changed();
    });
    // A page in the back-forward cache hears no storage events.
    addEventListener("pageshow", ({ persisted }) => {
      if (!persisted) return;
      this.#readAll();
      this.#changed();
    });
  }

  /** Newest first. */
  all() {
    return [...this.#conversations.values()].sort((a, b) => b.updated_ms - a.updated_ms);
  }

  /** @param {string} id */
  get(id) {
    return this.#conversations.get(id);
  }

  /** @param {Conversation} conversation */
  save(conversation) {
    this.#write(conversation);
    this.#changed();
  }

  /** @param {Conversation} conversation */
  remove(conversation) {
    const { id } = conversation;
    const record = this.#records.get(id);
    this.#conversations.delete(id);
    this.#records.delete(id);
    this.unsaved.delete(conversation);
    if (record !== undefined) {
      if (localStorage.getItem(prefix + id) === record) localStorage.removeItem(prefix + id);
      else this.#read(id); // another tab has just changed it
    }
    for (const waiting of [...this.unsaved]) this.#write(waiting);
    this.#changed();
  }

  /**
   * Adds those that are not here already, and returns how many. One that differs from its namesake gets a new id.
   * @param {Conversation[]} conversations
   */
  merge(conversations) {
    const essence = (/** @type {Conversation} */ { title, messages }) => JSON.stringify([title, messages]);
    const present = new Set(this.all().map(essence));
    const fresh = conversations.filter((conversation) => !present.has(essence(conversation)));
    for (const conversation of fresh) {
      if (this.#conversations.has(conversation.id) || this.unreadable.has(conversation.id)) {
        conversation.id = newId();
      }
      this.#write(conversation);
    }
    this.#changed();
    return fresh.length;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }

  #readAll() {
    let keys;
    try {
      keys = Object.keys(localStorage).filter((key) => key.startsWith(prefix));
    } catch {
      return; // storage is turned off, which the first write reports
    }
    const stored = keys.map((key) => key.slice(prefix.length));
    for (const id of new Set([...stored, ...this.#records.keys(), ...this.unreadable.keys()])) this.#read(id);
  }

  /** @param {string} id */
  #read(id) {
    const known = this.#conversations.get(id);
    if (known && (this.busy.has(known) || this.unsaved.has(known))) return;
    this.#conversations.delete(id);
    this.#records.delete(id);
    this.unreadable.delete(id);
    const record = localStorage.getItem(prefix + id);
    if (record === null) return;
    try {
      this.#conversations.set(id, Object.assign(known ?? {}, parseRecord(record), { id }));
      this.#records.set(id, record);
    } catch (error) {
      this.unreadable.set(id, error instanceof NewerVersion ? "newer" : "damaged");
    }
  }

  /** @param {Conversation} conversation */
  #write(conversation) {
    try {
      const stored = localStorage.getItem(prefix + conversation.id);
      if (stored !== null && stored !== this.#records.get(conversation.id)) this.#turnIntoCopy(conversation);
      const record = printRecord(conversation);
      localStorage.setItem(prefix + conversation.id, record);
      this.#records.set(conversation.id, record);
      this.unsaved.delete(conversation);
    } catch {
      this.unsaved.add(conversation);
    }
    this.#conversations.set(conversation.id, conversation);
  }

  /**
   * Leaves the id to what another tab has written there.
   * @param {Conversation} conversation
   */
  #turnIntoCopy(conversation) {
    this.#conversations.delete(conversation.id);
    this.#read(conversation.id);
    conversation.id = newId();
    conversation.title += " (copy)";
    this.dispatchEvent(new Event("copied"));
  }
}
