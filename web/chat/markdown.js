// A model's Markdown as elements. HTML in it stays text, an image becomes a link, and what marked makes of the rest
// still passes through DOMPurify.
import "../vendor/dompurify.js";
import "../vendor/marked.js";
import { element, setChildren } from "../ui/dom.js";
import { CodeBlock } from "./code_block.js";
import { typesetWithin } from "./formula.js";
import { Shield } from "./shield.js";

/**
 * Escapes the bars of a row's surplus cells, which marked would drop, so that they join its last.
 * @param {string} row
 * @param {number} columns
 */
function withoutSurplusCells(row, columns) {
  let bars = 0;
  return row.replace(/^\s*\||\|\s*$|\\.|(\|)/g, (part, inner) => inner && ++bars >= columns ? "\\|" : part);
}

marked.use({
  breaks: true,
  headerIds: false,
  mangle: false,
  tokenizer: {
    html() {},
    /** @param {string} source */
    table(source) {
      const read = marked.Tokenizer.prototype.table.bind(this);
      const table = read(source);
      if (!table) return undefined;
      const mended = table.raw.split("\n").map((row) => withoutSurplusCells(row, table.header.length)).join(
        "\n",
      );
      return mended === table.raw ? table : { ...read(mended), raw: table.raw };
    },
    /**
     * A table's cell has no other way to break a line.
     * @param {string} source
     */
    tag(source) {
      const raw = /^<br\s*\/?>/i.exec(source)?.[0];
      return raw ? { type: "br", raw } : undefined;
    },
  },
});

const allowed = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr input li ol p pre strong table tbody td th thead tr ul"
      .split(" "),
  ALLOWED_ATTR: ["align", "checked", "class", "disabled", "href", "start", "title", "type"],
  ALLOW_DATA_ATTR: false,
};

/**
 * The HTML of each paragraph, list, table and so on.
 * @param {string} text
 */
function blocksOf(text) {
  const tokens = marked.lexer(text);
  marked.walkTokens(tokens, (token) => {
    if (token.type !== "image") return;
    token.type = "link";
    token.tokens = [{ type: "text", raw: token.raw, text: token.text || "image" }];
  });
  return tokens.map((token) => marked.parser([token])).filter(Boolean);
}

/** @param {string} html */
function sanitize(html) {
  const fragment = DOMPurify.sanitize(html, { ...allowed, RETURN_DOM_FRAGMENT: true });
  for (const link of fragment.querySelectorAll("a")) {
    if (/^(https?:\/\/|mailto:)/i.test(link.getAttribute("href") ?? "")) {
      link.target = "_blank";
      link.rel = "noopener noreferrer";
    } else {
      link.replaceWith(...link.childNodes);
    }
  }
  for (const table of fragment.querySelectorAll("table")) {
    const frame = element("div", { class: "table-frame", tabindex: 0 });
    table.replaceWith(frame);
    frame.append(table);
  }
  return fragment;
}

/**
 * Makes a node equal to another, whose children it may take, unless they differ at the top. The rows and items that
 * are equal already stay, and need no new layout.
 * @param {Node} shown
 * @param {Node} wanted
 */
function patch(shown, wanted) {
  if (shown.isEqualNode(wanted)) return true;
  if (!shown.cloneNode().isEqualNode(wanted.cloneNode())) return false;
  if (shown instanceof Element && shown.matches(".formula")) return true; // its title is its source
  const [have, want] = [[...shown.childNodes], [...wanted.childNodes]];
  want.forEach((child, index) => {
    if (index >= have.length) shown.appendChild(child);
    else if (!patch(have[index], child)) have[index].replaceWith(child);
  });
  for (const extra of have.slice(want.length)) extra.remove();
  return true;
}

class Block {
  /** @type {Element[]} */
  elements = [];
  #identity = "";
  #isGrowing = false;
  /** @type {CodeBlock[]} */
  #code = [];

  /**
   * @param {string} html
   * @param {Shield} shield that hid parts of it
   * @param {boolean} isGrowing
   */
  update(html, shield, isGrowing) {
    const identity = shield.identify(html);
    if (identity === this.#identity && (isGrowing === this.#isGrowing || this.#code.length === 0)) return;
    this.#identity = identity;
    this.#isGrowing = isGrowing;
    const fragment = sanitize(html);
    shield.restore(fragment);
    const [shown] = this.elements;
    this.elements = [...fragment.children];
    fragment.querySelectorAll("pre").forEach((pre, index) => {
      const block = this.#code[index] ??= new CodeBlock();
      const language = pre.firstElementChild?.className.replace(/^language-/, "") ?? "";
      block.update((pre.textContent ?? "").replace(/\n$/, ""), language, isGrowing);
      const position = this.elements.indexOf(pre);
      if (position >= 0) this.elements[position] = block.element;
      else pre.replaceWith(block.element);
    });
    for (const made of this.elements) made.setAttribute("dir", "auto");
    if (shown && this.elements[0] && this.#code.length === 0 && patch(shown, this.elements[0])) {
      this.elements[0] = shown;
    }
    this.elements.forEach(typesetWithin);
  }
}

/** Rebuilds only the blocks that changed, so a long reply stays cheap and a selection in it stays put. */
export class Markdown {
  element = element("div", { class: "markdown" });
  #text = "";
  #isGrowing = false;
  /** @type {Block[]} */
  #blocks = [];

  /** As it reads: without Markdown's punctuation, and with each formula once, though KaTeX writes it twice. */
  get spokenText() {
    this.element.classList.add("spoken");
    const text = this.element.innerText;
    this.element.classList.remove("spoken");
    return text;
  }

  /**
   * @param {string} text
   * @param {boolean} isGrowing
   */
  update(text, isGrowing) {
    if (text === this.#text && isGrowing === this.#isGrowing) return;
    this.#text = text;
    this.#isGrowing = isGrowing;
    try {
      const shield = new Shield(`${text}\n`); // an open fence is not code until its line ends
      this.#blocks = blocksOf(shield.text).map((html, index, all) => {
        const block = this.#blocks[index] ?? new Block();
        block.update(html, shield, isGrowing && index === all.length - 1);
        return block;
      });
      setChildren(this.element, this.#blocks.flatMap((block) => block.elements));
    } catch {
      // Nesting thousands deep overflows marked's stack.
      this.#blocks = [];
      setChildren(this.element, [element("p", { class: "verbatim" }, text)]);
    }
  }
}
