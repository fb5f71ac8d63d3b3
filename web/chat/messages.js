// The elements of one message.
import { foldedFile, removableFile } from "../attachments/attachment_views.js";
import { copyButton } from "../ui/clipboard.js";
import { button, element, setText } from "../ui/dom.js";
import { iconButton } from "../ui/icons.js";
import { count, number, rate } from "../ui/words.js";
import { fitToText, sendOnEnter } from "./composer.js";
import { Markdown } from "./markdown.js";
import { sending } from "./reply.js";

/** @typedef {import("../attachments/attachment.js").Attachment} Attachment */
/** @typedef {import("../history/conversation.js").Message} Message */

/**
 * @typedef {object} Situation
 * @property {number} index in the conversation
 * @property {number[]} versions the indices of this message and its alternatives
 * @property {boolean} isLast
 * @property {boolean} isContextFull the last reply has no room to go on, even without the earlier turns
 * @property {boolean} isModelLoading
 * @property {import("./reply.js").Reply} [reply] that is being written, into this message or another
 *
 * @typedef {object} Actions
 * @property {(message: Message, text: string, files: Attachment[]) => void} resend
 * @property {(message: Message) => void} regenerate
 * @property {() => void} continue
 * @property {(index: number, label: string) => void} showVersion label is that of the button to keep the focus on
 */

class VersionPicker {
  /** @type {number[]} */
  #neighbours = [];
  #position = element("span");
  #buttons;

  /** @param {Actions} actions */
  constructor({ showVersion }) {
    this.#buttons = [["previous", "Previous version"], ["next", "Next version"]].map(([name, label], side) =>
      iconButton(name, label, () => showVersion(this.#neighbours[side], label))
    );
    this.element = element("span", { class: "versions" }, this.#buttons[0], this.#position, this.#buttons[1]);
  }

  /** @param {Situation} situation */
  update({ index, versions, reply }) {
    const position = versions.indexOf(index);
    this.#neighbours = [versions[position - 1], versions[position + 1]];
    this.#buttons.forEach((step, side) =>
      step.disabled = Boolean(reply) || this.#neighbours[side] === undefined
    );
    setText(this.#position, `${position + 1} / ${versions.length}`);
    this.element.hidden = versions.length < 2;
  }
}

export class UserMessage {
  #message;
  #files = element("div", { class: "attachments" });
  /** @type {Attachment[] | undefined} */
  #shownFiles;
  /** @type {Attachment[]} */
  #editedFiles = [];
  #editedFileList = element("ul", { class: "files", "aria-label": "Attached files" });
  #bubble = element("div", { class: "bubble verbatim", dir: "auto" });
  #field = element("textarea", { "aria-label": "Edited message", rows: 1, dir: "auto" });
  #edit = iconButton(
    "edit",
    "Edit",
    () => this.startEditing(this.#message.content, this.#message.attachments ?? []),
  );
  #resend = element("button", { class: "primary" }, "Resend");
  #editor;
  #versions;

  /**
   * @param {Message} message
   * @param {Actions} actions
   */
  constructor(message, actions) {
    this.#message = message;
    this.#versions = new VersionPicker(actions);
    const cancel = button("Cancel", () => this.#stopEditing(), "outlined");
    const buttons = element("div", { class: "buttons" }, cancel, this.#resend);
    this.#editor = element(
      "form",
      { class: "editor", hidden: "" },
      this.#editedFileList,
      this.#field,
      buttons,
    );
    this.#editor.addEventListener("submit", (event) => {
      event.preventDefault();
      if (!this.#field.value.trim() && this.#editedFiles.length === 0) return;
      this.#stopEditing();
      actions.resend(this.#message, this.#field.value, this.#editedFiles);
    });
    this.#field.addEventListener("input", () => fitToText(this.#field));
    sendOnEnter(this.#field, this.#resend, () => this.#stopEditing());

    const copy = copyButton("Copy message", () => this.#message.content);
    const tools = element("div", { class: "tools" }, this.#versions.element, copy, this.#edit);
    this.element = element(
      "article",
      { class: "user", "aria-label": "You" },
      this.#editor,
      this.#files,
      this.#bubble,
      tools,
    );
  }

  /**
   * @param {Message} message
   * @param {Situation} situation
   */
  update(message, situation) {
    this.#message = message;
    setText(this.#bubble, message.content);
    this.#bubble.hidden = !message.content.trim();
    if (message.attachments !== this.#shownFiles) {
      this.#shownFiles = message.attachments;
      this.#files.replaceChildren(...(message.attachments ?? []).map(foldedFile));
    }
    this.#versions.update(situation);
    this.#edit.disabled = this.#resend.disabled = Boolean(situation.reply);
  }

  /**
   * @param {string} text
   * @param {Attachment[]} files
   */
  startEditing(text, files) {
    this.#editedFiles = files;
    this.#editedFileList.replaceChildren(
      ...files.map((file) =>
        removableFile(
          file,
          () => this.startEditing(this.#field.value, files.filter((other) => other !== file)),
        )
      ),
    );
    this.#editor.hidden = false;
    this.#field.value = text;
    fitToText(this.#field);
    this.#field.focus();
  }

  #stopEditing() {
    this.#editor.hidden = true;
    this.#edit.focus();
  }
}

/** @param {Message} message */
function describeStats({ stats = {}, dropped_messages }) {
  const { reply_per_second, reply_tokens, prompt_per_second, draft_tokens, accepted_draft_tokens = 0 } =
    stats;
  const about = prompt_per_second === undefined ? "about " : ""; // counted by the page, and not the server
  return [
    reply_per_second && `${about}${rate(reply_per_second)} tokens/s`,
    reply_tokens && count(reply_tokens, "token"),
    prompt_per_second && `prompt at ${rate(prompt_per_second)} tokens/s`,
    draft_tokens && `${number(accepted_draft_tokens)} of ${number(draft_tokens)} drafted tokens accepted`,
    dropped_messages && `${count(dropped_messages, "earlier message")} left out`,
  ].filter(Boolean).join(" · ");
}

/** @param {Message} message */
function describeEnding({ finish_reason, content }) {
  if (finish_reason === undefined) return "This reply is unfinished.";
  if (finish_reason === "cancelled") return "Stopped.";
  if (finish_reason === "length") return "Cut short by the token limit or a full context.";
  return content.trim() ? "" : "The model gave an empty reply.";
}

export class AssistantMessage {
  #message;
  #isGrowing = false;
  #reasoningTitle = element("summary");
  #reasoning = new Markdown();
  #fold = element("details", { class: "reasoning" }, this.#reasoningTitle, this.#reasoning.element);
  #content = new Markdown();
  #waitText = element("span");
  #waitBar = element("progress", { "aria-label": "Progress" });
  #wait = element("div", { class: "wait" }, this.#waitText, this.#waitBar);
  #ending = element("p", { class: "ending" });
  #stats = element("span", { class: "stats" });
  #copy = copyButton("Copy reply", () => this.#message.content);
  #regenerate;
  #continue;
  #versions;

  /**
   * @param {Message} message
   * @param {Actions} actions
   */
  constructor(message, actions) {
    this.#message = message;
    this.#versions = new VersionPicker(actions);
    this.#regenerate = iconButton("regenerate", "Regenerate", () => actions.regenerate(this.#message));
    this.#continue = iconButton("continue", "Continue", actions.continue);
    this.#fold.addEventListener("toggle", () => this.#showReasoning());
    const buttons = [this.#versions.element, this.#copy, this.#regenerate, this.#continue];
    const tools = element("div", { class: "tools" }, ...buttons, this.#stats);
    const parts = [this.#fold, this.#content.element, this.#wait, this.#ending, tools];
    this.element = element("article", { class: "assistant", "aria-label": "Assistant" }, ...parts);
  }

  /** The reply as it reads, without Markdown's punctuation. */
  get text() {
    return this.#content.spokenText;
  }

  /**
   * @param {Message} message
   * @param {Situation} situation
   */
  update(message, situation) {
    const { reply, isLast, isModelLoading } = situation;
    const isOutOfRoom = isLast && situation.isContextFull;
    const isGrowing = reply?.message === message;
    this.#message = message;
    this.#isGrowing = isGrowing;
    this.element.setAttribute("aria-busy", String(isGrowing));
    this.#showReasoning();
    this.#content.update(message.content, isGrowing);
    const wait = isGrowing ? reply.wait : null;
    this.#showWait(wait === sending && isModelLoading ? { text: "Waiting for the model to load" } : wait);

    const ending = isOutOfRoom
      ? "This reply has filled the context, and cannot go on."
      : describeEnding(message);
    setText(this.#ending, isGrowing ? "" : ending);
    setText(this.#stats, describeStats(message));
    this.#stats.title = message.model ?? "";
    this.#versions.update(situation);
    this.#copy.hidden = isGrowing || !message.content;
    this.#regenerate.hidden = isGrowing;
    this.#regenerate.disabled = Boolean(reply);
    this.#continue.hidden = isGrowing || !isLast || isOutOfRoom || !message.content ||
      message.finish_reason === "stop";
  }

  #showReasoning() {
    const { reasoning_content = "", content } = this.#message;
    const isThinking = this.#isGrowing && !content;
    this.#fold.hidden = !reasoning_content.trim();
    this.#fold.classList.toggle("thinking", isThinking);
    setText(this.#reasoningTitle, isThinking ? "Thinking" : "Reasoning");
    if (this.#fold.open) this.#reasoning.update(reasoning_content, isThinking);
  }

  /** @param {import("./reply.js").Wait | null} wait */
  #showWait(wait) {
    this.#wait.hidden = !wait;
    setText(this.#waitText, wait?.text ?? "");
    this.#waitBar.hidden = wait?.progress === undefined;
    this.#waitBar.value = wait?.progress ?? 0;
  }
}
