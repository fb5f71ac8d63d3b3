// Numbers and phrases as the page shows them.

/**
 * @param {number} value
 * @param {number} digits
 */
export function number(value, digits = 0) {
  return value.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}

/**
 * @param {number} value
 * @param {string} noun
 */
export function count(value, noun) {
  return `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** @param {number} perSecond */
export function rate(perSecond) {
  return number(perSecond, perSecond < 100 ? 1 : 0);
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** @param {number} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), units.length - 1);
  const scaled = value / 1024 ** power;
  return `${number(scaled, power > 0 && scaled < 10 ? 1 : 0)} ${units[power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  return seconds < 90 ? `${Math.ceil(seconds)} s` : `${Math.round(seconds / 60)} min`;
}

/**
 * The server's messages are clauses in lower case. A first word that may be a field's name keeps its case.
 * @param {string} clause
 */
export function sentence(clause) {
  const text = clause.trim().replace(/^[a-z](?=[a-z]*\s)/, (letter) => letter.toUpperCase());
  return /[.!?%]$/.test(text) ? text : `${text}.`;
}

/**
 * The fraction in a message such as "loading the model: 40%".
 * @param {string} message
 */
export function progressIn(message) {
  const match = /(\d+)%/.exec(message);
  return match ? Number(match[1]) / 100 : undefined;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
