import { copyButton } from "../ui/clipboard.js";
import { element, setText } from "../ui/dom.js";

const longestHighlighted = 100_000; // characters
const pieceLength = 2000; // characters

/** @type {Promise<void> | undefined} */
let loading;
let isLoaded = false;

/** The library is larger than the rest of the page, so it is fetched when the first code appears. */
function loadHighlighter() {
  loading ??= import("../vendor/highlight.js").then(() => {
    hljs.configure({ hideUpgradeWarningAcceptNoSupportOrSecurityUpdates: true });
    isLoaded = true;
  });
  return loading;
}

/**
 * @param {string} text
 * @param {string} language
 */
function highlight(text, language) {
  if (!isLoaded || !hljs.getLanguage(language) || text.length > longestHighlighted) {
    return element("span", {}, text);
  }
  const html = `<span>${hljs.highlight(language, text, true).value}</span>`;
  return DOMPurify.sanitize(html, {
    ALLOWED_TAGS: ["span"],
    ALLOWED_ATTR: ["class"],
    RETURN_DOM_FRAGMENT: true,
  });
}

/**
 * While it grows, a long block is highlighted and laid out in pieces, of which only the last is redone. A piece may
 * begin inside a string or a comment, so the whole is highlighted again at the end.
 */
export class CodeBlock {
  #text = "";
  #language = "";
  #isGrowing = false;
  #settledText = ""; // of all pieces but the last
  #label = element("span");
  #code = element("code");

  element = element(
    "div",
    { class: "code-block" },
    element("div", { class: "code-head" }, this.#label, copyButton("Copy code", () => this.#text)),
    element("pre", { tabindex: 0, dir: "ltr" }, this.#code),
  );

  /**
   * @param {string} text
   * @param {string} language as the fence names it
   * @param {boolean} isGrowing
   */
  update(text, language, isGrowing) {
    if (!isGrowing || language !== this.#language || !text.startsWith(this.#settledText)) {
      this.#settledText = "";
    }
    // Without the library, the code stays plain.
    if (language && language !== this.#language && !isLoaded) {
      loadHighlighter().then(() => this.#repaint(), () => {});
    }
    this.#text = text;
    this.#language = language;
    this.#isGrowing = isGrowing;
    setText(this.#label, language || "text");
    this.#paint();
  }

  #repaint() {
    this.#settledText = "";
    this.#paint();
  }

  #paint() {
    if (this.#settledText) this.#code.lastChild?.remove();
    else this.#code.replaceChildren();
    let rest = this.#text.slice(this.#settledText.length);
    const cut = this.#isGrowing && rest.length > pieceLength ? rest.lastIndexOf("\n") + 1 : 0;
    if (cut > 0) {
      this.#code.append(highlight(rest.slice(0, cut), this.#language));
      this.#settledText += rest.slice(0, cut);
      rest = rest.slice(cut);
    }
    this.#code.append(highlight(rest, this.#language));
  }
}
