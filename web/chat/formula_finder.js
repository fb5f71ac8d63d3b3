// Tells TeX from prose and prices, in the forms that models write it.

/**
 * @typedef {object} Formula
 * @property {string} source as the model wrote it, with its delimiters
 * @property {string | null} tex null if it is never closed
 * @property {boolean} isDisplay stands on a line of its own
 */

// Commands that models also write without delimiters. Others, such as \textbf, may be what a reply is about.
const bareCommands = "boxed|[dt]?frac|binom|sqrt|(?:under|over)(?:brace|line)|vec|hat|bar|mathbb|mathcal";
const environments = "(?:align|alignat|equation|gather|[pbBvV]?matrix)\\*?|aligned|gathered|array|cases";

/** Matches where a formula may begin. */
export const formulaStart = new RegExp(
  String.raw`\$+|\\[(\[]|\\begin\{(?:${environments})\}|\\(?:${bareCommands})(?=[{\[])`,
);

// In characters. They bound the search for an end that never comes.
const longest = 8000;
const longestBare = 500;

// None reaches into code, or past the start of the next formula.
/** @type {Record<string, RegExp>} */
const delimited = {
  "$": /^\$((?:\\.|[^\\$`\n])+)\$/,
  "$$": /^\$\$((?:\\[^]|\$(?!\$)|[^\\$`])+)\$\$(?!\$)/,
  "\\(": /^\\\(((?:\\[^()]|\n(?!\s*\n)|[^\\`\n])+)\\\)/,
  "\\[": /^\\\[((?:\\[^[\]]|[^\\`])+)\\\]/,
};

/** @param {string} tex */
function hasSentence(tex) {
  const bare = tex.replace(/\\(?:text|math|operator)\w*\{[^}]*\}|\\[a-z]+/gi, "#");
  return /\b[a-z]{2,},? [a-z]{2,},? [a-z]{2,}|[\p{sc=Han}\p{sc=Hangul}]{2}/iu.test(bare);
}

/**
 * Single dollars also mark prices and the variables of a shell.
 * @param {string} tex what is between two of them
 * @param {string} before the line so far
 * @param {string} after the next character
 */
function isBetweenMathsDollars(tex, before, after) {
  if (/[a-z\d]/i.test(before.slice(-1)) || /[A-Z\d_{]/.test(after) || hasSentence(tex)) return false;
  const isPadded = /^\s/.test(tex);
  if (isPadded !== /\s$/.test(tex)) return false;
  if (/[\\^_=<>]/.test(tex)) return true;
  if (/[([{,/]$/.test(tex)) return false; // $a,$b
  if (isPadded) return /^\s+\w/.test(tex) && !/[a-z]{2}/.test(tex) && !/\d\s/.test(before.slice(-2)); // 1 $ and 2 $
  return !/^\d.*\s\p{L}{2}/u.test(tex); // $9 each or 20$
}

/**
 * Two dollars also rate a restaurant, and \[1\] is how Markdown escapes brackets.
 * @param {string} tex
 * @param {boolean} startsLine
 */
function isDisplayMaths(tex, startsLine) {
  if (/\n\s*\n/.test(tex) && hasSentence(tex)) return false;
  return startsLine ? /\S/.test(tex) : !/^(\d+|[\p{L}\s,.|]*(\p{L}{2}|[,|])[\p{L}\s,.|]*)$/u.test(tex);
}

/**
 * The length of a command with its arguments and scripts, or 0 if a brace stays open.
 * @param {string} text that begins with the command
 * @param {number} nameLength
 */
function commandLength(text, nameLength) {
  let end = nameLength + (/^\[\w+\]/.exec(text.slice(nameLength))?.[0].length ?? 0);
  for (let part; (part = /^(?:[_^]?\{|[_^][a-z\d](?![a-z\d]))/i.exec(text.slice(end))?.[0]);) {
    end += part.length;
    for (let depth = part.endsWith("{") ? 1 : 0; depth > 0; end++) {
      if (end >= text.length || text[end] === "\n") return 0;
      if (text[end] === "\\") end++;
      else if (text[end] === "{") depth++;
      else if (text[end] === "}") depth--;
    }
  }
  return end > nameLength ? end : 0;
}

/**
 * @param {string} text
 * @param {number} start
 * @param {string} opener what `formulaStart` matched there
 * @returns {Formula | null} null if it is ordinary text after all
 */
export function formulaAt(text, start, opener) {
  const rest = text.slice(start, start + longest);
  const lead = text.slice(text.lastIndexOf("\n", start) + 1, start);
  const startsLine = /^[\s>]*(?:[-*+] +|\d+[.)] +)?$/.test(lead);
  /** @type {(source: string, tex: string, isDisplay: boolean) => Formula} */
  const found = (source, tex, isDisplay) => ({
    source,
    tex: /^\s*>/.test(lead) ? tex.replace(/\n[ >]*/g, "\n") : tex, // without the marks of a quotation
    isDisplay,
  });

  if (opener.startsWith("\\begin")) {
    const closer = opener.replace("begin", "end");
    const source = rest.slice(0, rest.indexOf(closer) + closer.length);
    if (source.endsWith(closer) && !source.includes("`")) return found(source, source, true);
  } else if (opener in delimited) {
    const [source, tex] = delimited[opener].exec(rest) ?? [];
    if (opener === "$") {
      const isMaths = source && isBetweenMathsDollars(tex, lead, rest.charAt(source.length));
      return isMaths ? found(source, tex, false) : null;
    }
    if (source && opener === "\\(") return found(source, tex, false);
    if (source && isDisplayMaths(tex, startsLine)) return found(source, tex, true);
  } else {
    const source = opener.startsWith("$")
      ? ""
      : rest.slice(0, commandLength(rest.slice(0, longestBare), opener.length));
    return source ? found(source, source, false) : null;
  }
  // Until its end comes, Markdown must not read the lines of a formula as headings or lists.
  const isOpenBlock = startsLine && opener !== "\\(" && !/^\$\$ +\p{L}{3}/u.test(rest);
  return isOpenBlock ? { source: rest.split(/\n\s*\n|\n?`|\n$/, 1)[0], tex: null, isDisplay: false } : null;
}
