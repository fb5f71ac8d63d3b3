// Conversations as JSON, in the browser's storage and in exported files. docs/chat-page.md describes both.

/** @typedef {import("./conversation.js").Conversation} Conversation */
/** @typedef {import("./conversation.js").Message} Message */

const version = 2;
const exportFormat = "bramble-conversations";

export class NewerVersion extends Error {}

/**
 * @param {unknown} condition
 * @param {string} fault
 * @returns {asserts condition}
 */
function need(condition, fault) {
  if (!condition) throw new Error(fault);
}

/**
 * @param {unknown} value
 * @param {string} what
 */
function asObject(value, what) {
  need(typeof value === "object" && value !== null && !Array.isArray(value), `${what} is not an object`);
  return /** @type {Record<string, unknown>} */ (value);
}

/**
 * @param {unknown} value
 * @param {number} limit
 * @returns {value is number}
 */
function isIndexBelow(value, limit) {
  return typeof value === "number" && Number.isInteger(value) && value >= 0 && value < limit;
}

/**
 * @param {unknown} value
 * @returns {value is import("../attachments/attachment.js").Attachment[]}
 */
export function isAttachmentList(value) {
  return Array.isArray(value) &&
    value.every((file) =>
      typeof file?.name === "string" && typeof file.text === "string" &&
      (file.tokens === undefined || isIndexBelow(file.tokens, Infinity))
    );
}

/**
 * @param {unknown} value
 * @param {number} index
 * @param {string} what
 */
function checkMessage(value, index, what) {
  const message = asObject(value, what);
  need(
    message.role === "user" || message.role === "assistant",
    `${what} is neither the user's nor the assistant's`,
  );
  need(message.parent === null || isIndexBelow(message.parent, index), `${what} follows no earlier message`);
  need(typeof message.content === "string", `${what} has no text`);
  for (const name of ["reasoning_content", "model", "finish_reason"]) {
    need(
      message[name] === undefined || typeof message[name] === "string",
      `the ${name} of ${what} is not text`,
    );
  }
  const { attachments = [], dropped_messages = 0 } = message;
  need(isAttachmentList(attachments), `the attachments of ${what} are not files with a name and a text`);
  need(isIndexBelow(dropped_messages, index + 1), `${what} leaves out messages that are not there`);
  const stats = Object.values(asObject(message.stats ?? {}, `the stats of ${what}`));
  need(stats.every(Number.isFinite), `the stats of ${what} are not all numbers`);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {Conversation}
 */
function readConversation(value, what) {
  const { id, title, updated_ms, messages, current, model } = asObject(value, what);
  need(typeof id === "string" && /^[\w-]{1,64}$/.test(id), `${what} has no valid id`);
  need(typeof title === "string", `${what} has no title`);
  need(typeof updated_ms === "number" && Number.isFinite(updated_ms), `${what} has no time`);
  need(Array.isArray(messages), `${what} has no messages`);
  messages.forEach((message, index) => checkMessage(message, index, `message ${index + 1} of ${what}`));
  need(isIndexBelow(current, messages.length), `${what} has no current message`);
  need(model === undefined || typeof model === "string", `the model of ${what} is not text`);
  return { id, title, updated_ms, messages, current, model };
}

/**
 * Version 1 had no choice of model, so such a conversation goes on with the one that last answered in it.
 * @param {Conversation} conversation
 * @param {unknown} found its version
 * @returns {Conversation}
 */
function migrate(conversation, found) {
  if (found !== 1) return conversation;
  return { ...conversation, model: conversation.messages.filter(({ model }) => model).at(-1)?.model };
}

/** @param {string} text */
function parseObject(text) {
  let value;
  try {
    value = JSON.parse(text);
  } catch {
    throw new Error("it is not JSON");
  }
  return asObject(value, "it");
}

/** @param {unknown} found */
function checkVersion(found) {
  if (typeof found === "number" && found > version) {
    throw new NewerVersion(
      `it has version ${found}, from a newer Bramble, and this page reads version ${version}`,
    );
  }
  need(found === 1 || found === version, "it has no known version");
}

/** @param {Conversation} conversation */
export function printRecord(conversation) {
  return JSON.stringify({ version, ...conversation });
}

/** @param {string} text */
export function parseRecord(text) {
  const record = parseObject(text);
  checkVersion(record.version);
  return migrate(readConversation(record, "it"), record.version);
}

/** @param {Conversation[]} conversations */
export function printExport(conversations) {
  return JSON.stringify({ format: exportFormat, version, conversations }, null, 1);
}

/**
 * Throws if any part is wrong, so that a file is imported whole or not at all.
 * @param {string} text
 */
export function parseExport(text) {
  const file = parseObject(text);
  need(file.format === exportFormat, "it is not an export of Bramble's conversations");
  checkVersion(file.version);
  need(Array.isArray(file.conversations), "it has no list of conversations");
  return file.conversations.map((value, index) =>
    migrate(readConversation(value, `conversation ${index + 1}`), file.version)
  );
}
