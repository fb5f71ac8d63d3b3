// What the user has chosen, kept in the browser. docs/chat-page.md describes the stored forms.

/**
 * @typedef {object} Settings
 * @property {string} system_prompt
 * @property {string} thinking "default", "on" or "off"
 * @property {string} theme "system", "light" or "dark"
 * @property {Record<string, number>} sampling only the fields that the user has filled in
 */

const settingsKey = "bramble:settings";
const version = 1;

/** The request's fields, with the ranges of docs/api.md. */
export const samplingFields = [
  { name: "temperature", label: "Temperature", min: 0, max: 2, step: "any" },
  { name: "top_p", label: "Top-p", min: 0, max: 1, step: "any" },
  { name: "top_k", label: "Top-k", min: 0, max: 1e6, step: 1 },
  { name: "min_p", label: "Min-p", min: 0, max: 1, step: "any" },
  { name: "repeat_penalty", label: "Repeat penalty", min: 0.01, max: 100, step: "any" },
  { name: "presence_penalty", label: "Presence penalty", min: -2, max: 2, step: "any" },
  { name: "frequency_penalty", label: "Frequency penalty", min: -2, max: 2, step: "any" },
  { name: "max_tokens", label: "Most tokens in a reply", min: 1, max: 1e9, step: 1 },
  { name: "seed", label: "Seed", min: 0, max: Number.MAX_SAFE_INTEGER, step: 1 },
];

/** @type {Settings | null} What could not be stored, which holds until the tab closes. */
let unstored = null;

/** Null if nothing is stored, or nothing readable. */
function readStored() {
  try {
    return JSON.parse(localStorage.getItem(settingsKey) ?? "null");
  } catch {
    return null;
  }
}

export function settingsAreNewer() {
  return readStored()?.version > version;
}

/**
 * Read afresh each time, since another tab may have changed them.
 * @returns {Settings}
 */
export function loadSettings() {
  if (unstored) return unstored;
  const stored = readStored();
  const known = stored?.version === version ? stored : {};
  const filled = samplingFields.filter(({ name }) => Number.isFinite(known.sampling?.[name]));
  return {
    system_prompt: typeof known.system_prompt === "string" ? known.system_prompt : "",
    thinking: ["on", "off"].includes(known.thinking) ? known.thinking : "default",
    theme: ["light", "dark"].includes(known.theme) ? known.theme : "system",
    sampling: Object.fromEntries(filled.map(({ name }) => [name, known.sampling[name]])),
  };
}

/**
 * Returns whether they will outlast this tab.
 * @param {Settings} settings
 */
export function saveSettings(settings) {
  unstored = settings;
  if (settingsAreNewer()) return false;
  try {
    localStorage.setItem(settingsKey, JSON.stringify({ version, ...settings }));
  } catch {
    return false;
  }
  unstored = null;
  return true;
}

/** A text that is kept in the browser if it allows that, and otherwise until the tab closes. */
class StoredText {
  #area;
  #key;
  /** @type {string | null} */
  #unstored = null;

  /**
   * @param {"localStorage" | "sessionStorage"} area
   * @param {string} name
   */
  constructor(area, name) {
    this.#area = area;
    // One proxy may have several servers under different paths, and each must get only its own key.
    this.#key = `bramble:${name}:${version}:${location.pathname}`;
  }

  get() {
    try {
      return this.#unstored ?? window[this.#area].getItem(this.#key) ?? "";
    } catch {
      return "";
    }
  }

  /** @param {string} text */
  set(text) {
    try {
      if (text) window[this.#area].setItem(this.#key, text);
      else window[this.#area].removeItem(this.#key);
      this.#unstored = null;
    } catch {
      this.#unstored = text;
    }
  }
}

export const apiKey = new StoredText("localStorage", "api-key");
export const draft = new StoredText("sessionStorage", "draft");
export const draftFiles = new StoredText("sessionStorage", "draft-files");
