// The box in which a message is written.
import { Tray } from "../attachments/tray.js";
import { draft } from "../settings/settings.js";
import { byId, isComposing, setText } from "../ui/dom.js";
import { number } from "../ui/words.js";

/** @typedef {import("../attachments/attachment.js").Attachment} Attachment */

const touchScreen = matchMedia("(pointer: coarse)");

/** @param {HTMLTextAreaElement} field */
export function fitToText(field) {
  field.style.height = "auto";
  field.style.height = `${field.scrollHeight}px`;
}

/**
 * A keyboard on a screen has no Shift+Enter, so there Enter makes a new line.
 * @param {HTMLTextAreaElement} field
 * @param {HTMLButtonElement} send
 * @param {() => void} onEscape
 */
export function sendOnEnter(field, send, onEscape) {
  field.addEventListener("keydown", (event) => {
    if (isComposing(event)) return;
    if (event.key === "Escape") onEscape();
    if (event.key !== "Enter" || event.shiftKey) return;
    if (touchScreen.matches && !event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    send.click();
  });
}

export class Composer {
  #field = byId("draft", HTMLTextAreaElement);
  #send = byId("send", HTMLButtonElement);
  #stop = byId("stop", HTMLButtonElement);
  tray = new Tray(() => this.#enableSend());

  /**
   * @param {(text: string, files: Attachment[]) => void} onSend
   * @param {() => void} onStop
   */
  constructor(onSend, onStop) {
    byId("composer", HTMLElement).addEventListener("submit", (event) => {
      event.preventDefault();
      const text = this.#field.value;
      this.#setText("");
      this.focus();
      onSend(text, this.tray.take());
    });
    this.#stop.addEventListener("click", onStop);
    this.#field.addEventListener("input", () => this.#textChanged());
    sendOnEnter(this.#field, this.#send, onStop);
    addEventListener("resize", () => fitToText(this.#field));
    this.#setText(draft.get());
  }

  /** Not on a touch screen, where the keyboard would cover the chat. */
  focus() {
    if (!touchScreen.matches) this.#field.focus();
  }

  /**
   * Gives back a message that was not answered, ahead of whatever has been typed since.
   * @param {string} text
   * @param {Attachment[]} files
   */
  restore(text, files) {
    this.tray.restore(files);
    this.#setText([text, this.#field.value].filter(Boolean).join("\n\n"));
  }

  /** @param {boolean} isReplying */
  showReplying(isReplying) {
    if (!isReplying && document.activeElement === this.#stop) this.focus();
    this.#stop.hidden = !isReplying;
    this.#send.hidden = isReplying;
    this.#enableSend();
  }

  /**
   * @param {number} used in tokens
   * @param {number} size in tokens, or 0 if unknown
   */
  showContext(used, size) {
    byId("context", HTMLElement).hidden = size === 0;
    Object.assign(byId("context-meter", HTMLMeterElement), { max: size, high: 0.85 * size, value: used });
    setText(byId("context-text", HTMLElement), `Context: ${number(used)} of ${number(size)} tokens`);
  }

  /** @param {string} text */
  #setText(text) {
    this.#field.value = text;
    this.#textChanged();
  }

  #textChanged() {
    draft.set(this.#field.value);
    fitToText(this.#field);
    this.#enableSend();
  }

  #enableSend() {
    this.#send.disabled = this.#send.hidden ||
      (!this.#field.value.trim() && this.tray.attachments.length === 0);
  }
}
