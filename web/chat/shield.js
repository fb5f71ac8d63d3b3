// Markdown takes for its own punctuation much that a model means literally: TeX, products, paths. Those parts are
// swapped for placeholders before it is parsed, and put back into the elements afterwards.
import { formulaElement } from "./formula.js";
import { formulaAt, formulaStart } from "./formula_finder.js";

// Unicode keeps these characters for a program's own use.
const placeholder = /\uFDD0(\d+)\uFDD1/g;
const reserved = /[\uFDD0\uFDD1]/;

const web = "(?:https?://|mailto:)";
const operand = String.raw`\p{sc=Latin}\p{sc=Greek}\p{N}`;
const afterOperand = String.raw`(?<=[${operand})\]}%!])`;
const beforeOperand = String.raw`(?=[${operand}(\[{$]|[-.]\d)`;

const literals = [
  String.raw`\\[^*_\x60#|$~\n]|\\$`, // a backslash, unless it escapes what models do escape
  String.raw`${afterOperand}\*${beforeOperand}|(?<=\^\{?)\*`, // 2*3*4 and x^*
  // 2**10, but not the end of **A**pple
  String.raw`${afterOperand}\*\*${beforeOperand}(?<!(?:^|[^${operand})\]}*])\*\*[^*\s][^*\n]*\*\*)`,
  String.raw`_(?=[{\\])|(?<=\})_|\b__[a-z][a-z\d_]*__\b`, // subscripts and __init__
  "(?<!~)~(?!~)", // 10~20
  String.raw`(?<=^ *)(?:==?|--?)$`, // too short to underline a heading
  String.raw`(?<=\])\((?!<?${web})|<(?!${web})(?=[a-z][\w+.\-]+:)`, // table[i](x) and <std::string> are no links
  reserved.source,
];

// Of those that match at one place, the first counts.
const parts = new RegExp(
  [
    String
      .raw`(?<block>^[ >]*(?:[\-*+] +|\d+[.)] +)?(?<fence>\x60{3,}|~{3,})[^\x60\n]*\n[^]*?(?:^[ >]*\k<fence>|(?![^])))`,
    String.raw`(?<span>(?<!\x60)(?<ticks>\x60+)[^\x60\n](?:.*?[^\x60\n])??\k<ticks>(?!\x60))`,
    String.raw`(?<kept>${web}[^\s<>|\x60\uFDD0\uFDD1]+|\\[*_\x60#|$~]|\\(?<=^ *\d+\\)\.)`,
    String.raw`(?<definition>\[(?<=^[ >]*\[)(?=(?<label>[^\]\n]+)\]:(?<target>.*)))`,
    `(?<opener>${formulaStart.source})`,
    ...literals,
  ].join("|"),
  "gmu",
);

export class Shield {
  /** @type {(import("./formula_finder.js").Formula | string)[]} */
  #hidden = [];

  /** @param {string} text */
  constructor(text) {
    /** What Markdown may read. */
    this.text = "";
    let end = 0;
    parts.lastIndex = 0;
    for (let match; (match = parts.exec(text));) {
      const opener = match.groups?.opener;
      const formula = opener ? formulaAt(text, match.index, opener) : null;
      this.text += text.slice(end, match.index) + (formula ? this.#hide(formula) : this.#cover(match, text));
      end = parts.lastIndex = match.index + (formula?.source ?? match[0]).length;
    }
    this.text += text.slice(end);
  }

  /**
   * Text with the source of each hidden part in its place.
   * @param {string} text
   */
  reveal(text) {
    return text.replace(placeholder, (_, index) => {
      const part = this.#hidden[index];
      return typeof part === "string" ? part : part.source;
    });
  }

  /**
   * Equal for two pieces of HTML only if `restore` makes the same of them.
   * @param {string} html
   */
  identify(html) {
    return html.replace(placeholder, (_, index) => `\uFDD0${JSON.stringify(this.#hidden[index])}`);
  }

  /** @param {DocumentFragment} fragment that was made of this text */
  restore(fragment) {
    for (const link of fragment.querySelectorAll("a")) link.title &&= this.reveal(link.title);
    const walker = document.createTreeWalker(fragment, NodeFilter.SHOW_TEXT);
    const texts = [];
    while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
    for (const text of texts.filter(({ data }) => reserved.test(data))) {
      if (text.parentElement?.closest("code")) text.data = this.reveal(text.data);
      else {text.replaceWith(
          ...text.data.split(placeholder).map((piece, at) => at % 2 ? this.#show(piece) : piece),
        );}
    }
    fragment.normalize();
    for (const formula of fragment.querySelectorAll(".formula.display")) dropBreaksAround(formula);
  }

  /** @param {string} index */
  #show(index) {
    const part = this.#hidden[Number(index)];
    return typeof part === "string" ? part : formulaElement(part);
  }

  /** @param {import("./formula_finder.js").Formula | string} part */
  #hide(part) {
    return `\uFDD0${this.#hidden.push(part) - 1}\uFDD1`;
  }

  /**
   * @param {RegExpExecArray} match of `parts`, and no formula
   * @param {string} text
   */
  #cover({ 0: part, groups = {} }, text) {
    const hide = (/** @type {string} */ literal) => this.#hide(literal);
    // marked turns leading tabs into spaces even in code, which would break a copied Makefile.
    if (groups.block) return part.replace(/\t+|[\uFDD0\uFDD1]/g, hide);
    // A table would end its cell at the bar.
    if (groups.span) return part.replace(/(?<!\\)\||[\uFDD0\uFDD1]/g, hide);
    if (groups.kept || part.startsWith("$")) return part;
    if (groups.definition) {
      // Markdown shows no definition, which is right only if a link shows its address.
      const label = `[${groups.label}]`;
      const isWeb = /^\s*<?(https?:|mailto:)/.test(groups.target);
      if (isWeb && text.indexOf(label) !== text.lastIndexOf(label)) return part;
    }
    return hide(part);
  }
}

/**
 * A displayed formula has a line of its own already.
 * @param {Element} formula
 */
function dropBreaksAround(formula) {
  for (const side of /** @type {const} */ (["previousSibling", "nextSibling"])) {
    if (formula[side] instanceof Text && !formula[side]?.textContent?.trim()) formula[side]?.remove();
    if (formula[side] instanceof HTMLBRElement) formula[side]?.remove();
  }
}
