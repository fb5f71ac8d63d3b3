// One request to the model, whose answer is written into a message as it arrives.
import { ApiError, checkHealth, fetchChatModels, findModel, hasCode, streamChat } from "../api.js";
import { promptOf } from "../attachments/attachment.js";
import { loadSettings } from "../settings/settings.js";
import { count, duration, messageOf, number, progressIn, sentence } from "../ui/words.js";

/** @typedef {import("../history/conversation.js").Message} Message */
/** @typedef {{text: string, progress?: number}} Wait */

/** @type {Wait} Until the server has said anything. */
export const sending = { text: "Sending" };

/**
 * @param {Message[]} history
 * @param {string} model any name that the server does not know gets its default
 */
function requestFor(history, model = "any") {
  const { system_prompt, thinking, sampling } = loadSettings();
  const messages = history.map(({ role, content, attachments = [], reasoning_content }) => ({
    role,
    content: attachments.map(promptOf).join("") + content,
    reasoning_content,
  }));
  return {
    model,
    truncation: "auto",
    messages: system_prompt.trim() ? [{ role: "system", content: system_prompt }, ...messages] : messages,
    chat_template_kwargs: thinking === "default" ? undefined : { enable_thinking: thinking === "on" },
    ...sampling,
  };
}

/**
 * @param {import("../api.js").PromptProgress} progress
 * @returns {Wait}
 */
function prefillWait({ total, cache, processed, time_ms }) {
  const done = processed - cache;
  const secondsLeft = done > 0 ? (total - processed) * time_ms / done / 1000 : 0;
  const left = secondsLeft >= 2 ? `, about ${duration(secondsLeft)} left` : "";
  return {
    text: `Reading the prompt: ${number(processed)} of ${count(total, "token")}${left}`,
    progress: total > cache ? done / (total - cache) : 1,
  };
}

/**
 * @param {import("../api.js").Timings} timings
 * @returns {import("../history/conversation.js").Stats}
 */
function statsFrom(timings) {
  return {
    prompt_tokens: timings.cache_n + timings.prompt_n,
    cached_tokens: timings.cache_n,
    prompt_per_second: timings.prompt_per_second,
    reply_tokens: timings.predicted_n,
    reply_per_second: timings.predicted_per_second,
    draft_tokens: timings.draft_n,
    accepted_draft_tokens: timings.draft_n_accepted,
  };
}

export class Reply {
  /** @type {Wait | null} Why no text has come yet. */
  wait = sending;
  #request;
  #onChange;
  #abort = new AbortController();
  #tokens = 0;
  #firstTokenTime = 0;
  /** @type {number | undefined} */
  #promptTokens;

  /**
   * @param {Message[]} history what the model is given
   * @param {Message} message to write into
   * @param {string | undefined} model
   * @param {() => void} onChange
   */
  constructor(history, message, model, onChange) {
    this.message = message;
    this.#request = requestFor(history, model);
    this.#onChange = onChange;
  }

  stop() {
    this.#abort.abort();
  }

  /** Throws if the request fails, but not if it is stopped. */
  async run() {
    const { signal } = this.#abort;
    try {
      while (!await this.#attempt()) await this.#waitForModel();
    } catch (error) {
      if (!signal.aborted) throw error;
      if (!this.wait) this.message.finish_reason ??= "cancelled";
    }
  }

  /** Returns false if the model is not ready to begin. */
  async #attempt() {
    try {
      for await (const chunk of streamChat(this.#request, this.#abort.signal)) {
        this.#take(chunk);
        this.#onChange();
      }
      return true;
    } catch (error) {
      if (!this.wait || !hasCode(error, "model_unavailable")) throw error;
      // Waiting helps while the cluster starts or regroups, but not once the model has failed to load.
      const model = findModel(await fetchChatModels().catch(() => []), this.#request.model);
      if (model?.status === "failed") throw new ApiError(messageOf(error), "model_failed");
      this.#showUnavailable(error);
      return false;
    }
  }

  /** Also returns once stopped, which the next attempt then notices. */
  async #waitForModel() {
    while (!this.#abort.signal.aborted) {
      await new Promise((resolve) => setTimeout(resolve, 500));
      try {
        return await checkHealth();
      } catch (error) {
        if (!hasCode(error, "model_unavailable")) throw error;
        this.#showUnavailable(error);
      }
    }
  }

  /** @param {unknown} error */
  #showUnavailable(error) {
    this.wait = { text: sentence(messageOf(error)), progress: progressIn(messageOf(error)) };
    this.#onChange();
  }

  /** @param {import("../api.js").Chunk} chunk */
  #take({ model, choices, queue_position, prompt_progress, timings, dropped_messages }) {
    const { delta, finish_reason } = choices?.[0] ?? {};
    if (delta?.content || delta?.reasoning_content) {
      this.#addToken(delta);
    } else if (queue_position) {
      this.wait = { text: `In the queue, behind ${count(queue_position, "request")}` };
    } else if (prompt_progress) {
      this.wait = prefillWait(prompt_progress);
      this.#promptTokens = prompt_progress.total;
    }
    if (model) this.message.model = model;
    if (dropped_messages !== undefined) this.message.dropped_messages = dropped_messages;
    if (timings) this.message.stats = statsFrom(timings);
    if (finish_reason) {
      this.message.finish_reason = finish_reason;
      this.wait = null;
    }
  }

  /** @param {import("../api.js").Delta} delta */
  #addToken({ content, reasoning_content }) {
    const { message } = this;
    message.content += content ?? "";
    if (reasoning_content) message.reasoning_content = (message.reasoning_content ?? "") + reasoning_content;
    delete message.finish_reason; // of the reply that this one continues
    this.wait = null;

    // An estimate, with a chunk for a token, until the server's timings come.
    if (++this.#tokens === 1) this.#firstTokenTime = performance.now();
    const seconds = (performance.now() - this.#firstTokenTime) / 1000;
    message.stats = {
      prompt_tokens: this.#promptTokens,
      reply_tokens: this.#tokens,
      reply_per_second: seconds > 0.25 ? (this.#tokens - 1) / seconds : undefined,
    };
  }
}
