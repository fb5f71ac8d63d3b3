// A conversation is a tree: editing or regenerating adds a branch, so that the earlier text is kept.

/**
 * @typedef {object} Stats
 * @property {number} [prompt_tokens] the cached ones included
 * @property {number} [cached_tokens]
 * @property {number} [prompt_per_second]
 * @property {number} [reply_tokens]
 * @property {number} [reply_per_second]
 * @property {number} [draft_tokens]
 * @property {number} [accepted_draft_tokens]
 *
 * @typedef {object} Message
 * @property {number | null} parent the index of the message that it follows, which is below its own
 * @property {"user" | "assistant"} role
 * @property {string} content
 * @property {import("../attachments/attachment.js").Attachment[]} [attachments]
 * @property {number} [dropped_messages] how many of the oldest messages the model did not see for this reply
 * @property {string} [reasoning_content]
 * @property {string} [model]
 * @property {string} [finish_reason] the server's, or "cancelled"; absent if the reply never ended
 * @property {Stats} [stats]
 *
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} title
 * @property {number} updated_ms since 1970
 * @property {Message[]} messages
 * @property {number | null} current the index of the last message on show
 * @property {string} [model] the id of the one that is to answer; absent for the server's default
 */

/** crypto.randomUUID is withheld over plain HTTP. */
export function newId() {
  const random = crypto.getRandomValues(new Uint8Array(12));
  return Array.from(random, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** @returns {Conversation} */
export function newConversation() {
  return { id: newId(), title: "", updated_ms: Date.now(), messages: [], current: null };
}

/** @param {string} firstMessage */
export function titleFrom(firstMessage) {
  const characters = [...firstMessage.trim().slice(0, 400).replace(/\s+/g, " ")];
  return characters.length > 60 ? `${characters.slice(0, 60).join("")}…` : characters.join("");
}

/**
 * The indices of the messages on show, from the first.
 * @param {Conversation} conversation
 */
export function shownIndices({ messages, current }) {
  const indices = [];
  for (let index = current; index !== null; index = messages[index].parent) indices.push(index);
  return indices.reverse();
}

/** @param {Conversation} conversation */
export function shownMessages(conversation) {
  return shownIndices(conversation).map((index) => conversation.messages[index]);
}

/**
 * How many of the messages on show, from the first, the model did not see for its latest reply.
 * @param {Conversation} conversation
 */
export function droppedCount(conversation) {
  const told = shownMessages(conversation).filter(({ dropped_messages }) => dropped_messages !== undefined);
  return told.at(-1)?.dropped_messages ?? 0;
}

/**
 * The indices of the messages that follow `parent`, oldest first.
 * @param {Conversation} conversation
 * @param {number | null} parent
 */
export function childrenOf({ messages }, parent) {
  return [...messages.keys()].filter((index) => messages[index].parent === parent);
}

/**
 * Shows a message, and the newest branch that follows it.
 * @param {Conversation} conversation
 * @param {number} index
 */
export function showBranch(conversation, index) {
  for (let next = /** @type {number | undefined} */ (index); next !== undefined;) {
    conversation.current = next;
    next = childrenOf(conversation, next).at(-1);
  }
}

/**
 * @param {Conversation} conversation
 * @param {Message} message
 */
export function addMessage(conversation, message) {
  conversation.current = conversation.messages.push(message) - 1;
  conversation.updated_ms = Date.now();
}
