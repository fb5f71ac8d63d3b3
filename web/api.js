// Bramble's HTTP API, as docs/api.md describes it. Paths are relative, so that a proxy may add a prefix.
import { apiKey } from "./settings/settings.js";

/**
 * @typedef {object} ClusterNode
 * @property {string} name
 * @property {"active" | "waiting" | "joining" | "absent"} state
 * @property {string | null} problem
 * @property {boolean} spare
 * @property {boolean} slow
 * @property {boolean} throttled
 * @property {boolean} under_voltage
 * @property {number} share
 * @property {number | null} stage null if it has no layers
 * @property {number} first_layer
 * @property {number} layers
 * @property {string | null} kernels
 * @property {{name: string, first_layer: number, layers: number} | null} gpu null unless it runs layers
 * @property {number} memory_bytes
 * @property {number | null} temperature_celsius
 * @property {number} compute_seconds
 * @property {number} wait_seconds
 * @property {number} bytes_sent
 *
 * @typedef {object} Cluster
 * @property {"starting" | "ready" | "regrouping" | "stopping"} state
 * @property {boolean} stalled
 * @property {string | null} message
 * @property {string | null} model the id of the one on the nodes
 * @property {boolean} [switching]
 * @property {number} context
 * @property {number} loads
 * @property {number} running
 * @property {number} waiting
 * @property {number} generated_tokens
 * @property {string[]} warnings
 * @property {ClusterNode[]} nodes
 *
 * @typedef {object} Model
 * @property {string} id
 * @property {"chat" | "embedding" | "reranker"} kind
 * @property {"loaded" | "loading" | "unloaded" | "failed"} status
 * @property {string | null} problem
 * @property {number | null} context_length null until it has been loaded
 *
 * @typedef {{total: number, cache: number, processed: number, time_ms: number}} PromptProgress
 *
 * @typedef {object} Timings
 * @property {number} cache_n
 * @property {number} prompt_n
 * @property {number} prompt_per_second
 * @property {number} predicted_n
 * @property {number} predicted_per_second
 * @property {number} [draft_n]
 * @property {number} [draft_n_accepted]
 *
 * @typedef {{content?: string | null, reasoning_content?: string | null}} Delta
 *
 * @typedef {object} Chunk
 * @property {string} [model]
 * @property {{delta?: Delta, finish_reason?: string | null}[]} [choices]
 * @property {number} [queue_position]
 * @property {number} [dropped_messages]
 * @property {PromptProgress} [prompt_progress]
 * @property {Timings} [timings]
 */

export class ApiError extends Error {
  /**
   * @param {string} message
   * @param {string | null} code the server's, or "unreachable" if no answer of Bramble's came
   * @param {string | null} param
   */
  constructor(message, code, param = null) {
    super(message);
    this.code = code;
    this.param = param;
  }
}

/**
 * @param {unknown} error
 * @param {string} code
 */
export function hasCode(error, code) {
  return error instanceof ApiError && error.code === code;
}

/** @param {{message: unknown, code?: string | null, param?: string | null}} error */
function fromServer({ message, code, param }) {
  return new ApiError(String(message), code ?? null, param);
}

/**
 * @param {string} path
 * @param {RequestInit} options
 * @param {string} key
 */
async function request(path, options, key = apiKey.get()) {
  const headers = new Headers(options.headers);
  if (key) headers.set("Authorization", `Bearer ${key}`);
  const response = await fetch(path, { ...options, headers, cache: "no-store" }).catch(() => {
    throw new ApiError("the server cannot be reached", "unreachable");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => null);
  if (body?.error?.message) throw fromServer(body.error);
  if (typeof body?.error === "string") throw new ApiError(body.error, null); // as Ollama's routes put it
  throw new ApiError(`a proxy in front of the server answered with status ${response.status}`, "unreachable");
}

/**
 * @param {string} path
 * @param {string} [key]
 */
async function get(path, key) {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), 10_000);
  try {
    return await (await request(path, { signal: timeout.signal }, key)).json();
  } finally {
    clearTimeout(timer);
  }
}

/**
 * @param {string} path
 * @param {object} fields
 * @param {AbortSignal} [signal]
 */
function post(path, fields, signal) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(fields), signal });
}

/** Throws unless the server takes requests. */
export async function checkHealth() {
  await get("health");
}

/** @returns {Promise<Cluster>} */
export function fetchCluster() {
  return get("cluster");
}

/**
 * The default comes first.
 * @param {string} [key] to try, in place of the stored one
 */
export async function fetchChatModels(key) {
  /** @type {Model[]} */
  const models = (await get("v1/models", key)).data;
  return models.filter(({ kind }) => kind === "chat");
}

/**
 * The model that answers a request for this id.
 * @param {Model[]} models
 * @param {string | undefined} id
 * @returns {Model | undefined}
 */
export function findModel(models, id) {
  return models.find((model) => model.id === id) ?? models[0];
}

/**
 * Returns once it is loaded.
 * @param {string} model
 * @param {AbortSignal} signal
 */
export async function loadModel(model, signal) {
  const { error } = await (await post("api/generate", { model, stream: false }, signal)).json();
  if (error) throw new ApiError(String(error), null);
}

/**
 * @param {string} model
 * @param {string} content
 * @returns {Promise<number>}
 */
export async function countTokens(model, content) {
  return (await (await post("tokenize", { model, content, parse_special: false })).json()).tokens.length;
}

/**
 * The lines of a stream, until it ends or breaks.
 * @param {ReadableStream<Uint8Array>} body
 */
async function* readLines(body) {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  for (;;) {
    const part = await reader.read().catch(() => null);
    if (!part || part.done) return;
    const lines = (rest + decoder.decode(part.value, { stream: true })).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/**
 * @param {object} fields
 * @param {AbortSignal} signal
 * @returns {AsyncGenerator<Chunk>}
 */
export async function* streamChat(fields, signal) {
  const { body } = await post(
    "v1/chat/completions",
    { ...fields, stream: true, return_progress: true },
    signal,
  );
  for await (const line of body ? readLines(body) : []) {
    if (!line.startsWith("data:")) continue;
    const data = line.slice("data:".length).trim();
    if (data === "[DONE]") return;
    const event = JSON.parse(data);
    if (event.error) throw fromServer(event.error);
    yield event;
  }
  throw new ApiError("the connection broke before the reply was complete", "unreachable");
}
