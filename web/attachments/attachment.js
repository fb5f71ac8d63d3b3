// A text file that goes with a message: how it is read, and how the model is given it.
import { readText } from "../ui/files.js";
import { bytes } from "../ui/words.js";

/**
 * @typedef {object} Attachment
 * @property {string} name
 * @property {string} text
 * @property {number} [tokens] what it adds to a prompt, if the server has counted that
 */

const largestBytes = 1024 * 1024; // a fifth of the browser's store, and more than most contexts hold

/**
 * How many characters were neither UTF-8 nor UTF-16.
 * @param {string} text
 */
export function countUnreadable(text) {
  return text.split("\uFFFD").length - 1;
}

/**
 * Throws a clause that says why the file will not do.
 * @param {File} file
 * @returns {Promise<Attachment>}
 */
export async function readAttachment(file) {
  if (file.size > largestBytes) {
    throw new Error(`it has ${bytes(file.size)}, and the limit is ${bytes(largestBytes)}`);
  }
  const text = await readText(file);
  if (!text) throw new Error("it is empty");
  if (text.includes("\0") || countUnreadable(text) > text.length / 10) {
    throw new Error("it is not text in UTF-8 or UTF-16");
  }
  return { name: file.name, text };
}

/**
 * What stands before the message in the prompt. The fence is longer than any in the file.
 * @param {Attachment} attachment
 */
export function promptOf({ name, text }) {
  const longestRun = (text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
  const fence = "`".repeat(longestRun + 1);
  return `File: ${name}\n${fence}\n${text.replace(/\n$/, "")}\n${fence}\n\n`;
}
