// The files of the message that is being written, which come by button, drop or paste.
import { countTokens } from "../api.js";
import { isAttachmentList } from "../history/formats.js";
import { draftFiles } from "../settings/settings.js";
import { announce, byId, setChildren } from "../ui/dom.js";
import { clearNotice, showNotice } from "../ui/notices.js";
import { count, messageOf, number } from "../ui/words.js";
import { countUnreadable, promptOf, readAttachment } from "./attachment.js";
import { removableFile } from "./attachment_views.js";

/** @typedef {import("./attachment.js").Attachment} Attachment */

/** @returns {Attachment[]} */
function loadDraftFiles() {
  try {
    const stored = JSON.parse(draftFiles.get());
    return isAttachmentList(stored) ? stored : [];
  } catch {
    return [];
  }
}

export class Tray {
  attachments = loadDraftFiles();
  #onChange;
  #model = "";
  #context = 0;
  /** @type {WeakMap<Attachment, string>} The model whose count each has, or is waiting for. */
  #countedBy = new WeakMap();
  /** @type {WeakMap<Attachment, HTMLElement>} */
  #views = new WeakMap();

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    const picker = byId("attach-files", HTMLInputElement);
    byId("attach", HTMLElement).addEventListener("click", () => picker.click());
    picker.addEventListener("change", () => {
      this.#add([...picker.files ?? []]);
      picker.value = "";
    });
    byId("draft", HTMLElement).addEventListener("paste", (event) => {
      const files = [...event.clipboardData?.files ?? []];
      // Office programs copy a picture of the text along with it.
      const isText = event.clipboardData?.getData("text/plain") && files[0]?.type.startsWith("image/");
      if (files.length === 0 || isText) return;
      event.preventDefault();
      this.#add(files);
    });
    this.#acceptDrops();
    this.#render();
  }

  /** Empties the tray. */
  take() {
    const taken = this.attachments;
    clearNotice("files");
    this.#set([]);
    return taken;
  }

  /** @param {Attachment[]} attachments of a message that was not answered */
  restore(attachments) {
    this.#set([...attachments, ...this.attachments]);
  }

  /**
   * @param {string} model whose tokens count, or nothing while the server cannot count
   * @param {number} context in tokens, or 0 if unknown
   */
  countFor(model, context) {
    if (model === this.#model && context === this.#context) return;
    this.#model = model;
    this.#context = context;
    this.#render();
  }

  /** Anywhere on the page, or a near miss would make the browser leave it for the file. */
  #acceptDrops() {
    const mark = (/** @type {boolean} */ isOver) => document.body.classList.toggle("dropping", isOver);
    addEventListener("dragover", (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      mark(true);
    });
    addEventListener("dragleave", () => mark(false));
    addEventListener("drop", (event) => {
      mark(false);
      if (!event.dataTransfer?.files.length) return;
      event.preventDefault();
      this.#add([...event.dataTransfer.files]);
    });
  }

  /** @param {File[]} files */
  async #add(files) {
    clearNotice("files");
    const faults = [];
    for (const file of files) {
      try {
        const added = await readAttachment(file);
        if (this.attachments.some(({ name, text }) => name === added.name && text === added.text)) continue;
        this.#set([...this.attachments, added]);
        announce(`Attached ${file.name}`);
        const lost = countUnreadable(added.text);
        if (lost) faults.push(`${file.name} has ${count(lost, "unreadable character")}; save it as UTF-8.`);
      } catch (error) {
        faults.push(`${file.name} was not attached: ${messageOf(error)}.`);
      }
    }
    if (faults.length > 0) showNotice("files", { text: faults.join(" ") });
  }

  /** @param {Attachment[]} attachments */
  #set(attachments) {
    this.attachments = attachments;
    draftFiles.set(attachments.length > 0 ? JSON.stringify(attachments) : "");
    this.#render();
    this.#onChange();
  }

  /** @param {Attachment} attachment */
  async #count(attachment) {
    const model = this.#model;
    if (!model || this.#countedBy.get(attachment) === model) return;
    this.#countedBy.set(attachment, model);
    const tokens = await countTokens(model, promptOf(attachment)).catch(() => undefined);
    if (this.#countedBy.get(attachment) !== model) return;
    attachment.tokens = tokens;
    this.#views.delete(attachment);
    this.#draw();
    if (tokens === undefined) this.#countedBy.delete(attachment); // to be asked again at the next change
  }

  #render() {
    for (const attachment of this.attachments) this.#count(attachment);
    this.#draw();
  }

  #draw() {
    setChildren(byId("tray", HTMLElement), this.attachments.map((attachment) => this.#viewOf(attachment)));
    const total = this.attachments.reduce((sum, { tokens = 0 }) => sum + tokens, 0);
    if (this.#context === 0 || total < this.#context) return clearNotice("files too long");
    showNotice("files too long", {
      text: `The files have ${count(total, "token")}, and this model's context holds ${
        number(this.#context)
      }.`,
      lasting: true,
    });
  }

  /** @param {Attachment} attachment */
  #viewOf(attachment) {
    const view = this.#views.get(attachment) ?? removableFile(attachment, () => {
      this.#set(this.attachments.filter((other) => other !== attachment));
      byId("attach", HTMLElement).focus();
    });
    this.#views.set(attachment, view);
    return view;
  }
}
