import { fetchChatModels, hasCode } from "../api.js";
import { byId } from "../ui/dom.js";
import { messageOf, sentence } from "../ui/words.js";
import { apiKey } from "./settings.js";

const dialog = byId("key-dialog", HTMLDialogElement);
const input = byId("key", HTMLInputElement);
const problem = byId("key-problem", HTMLElement);

export function askForKey() {
  if (dialog.open) return;
  problem.textContent = apiKey.get() ? "The server no longer accepts the stored key." : "";
  dialog.showModal();
}

/**
 * What is wrong with a key, or nothing.
 * @param {string} key
 */
async function faultOf(key) {
  if (!/^[ -~]+$/.test(key)) return "A key has only ASCII letters, digits and punctuation.";
  try {
    await fetchChatModels(key);
  } catch (error) {
    if (hasCode(error, "invalid_api_key")) return "The server does not accept this key.";
    // A server that is still starting has checked the key before it says so.
    if (!hasCode(error, "model_unavailable")) return sentence(messageOf(error));
  }
  return "";
}

/** @param {() => void} onAccepted */
export function setUpKeyDialog(onAccepted) {
  byId("cancel-key", HTMLElement).addEventListener("click", () => dialog.close());
  byId("key-form", HTMLElement).addEventListener("submit", async (event) => {
    event.preventDefault();
    const key = input.value.trim();
    problem.textContent = "";
    const fault = await faultOf(key);
    problem.textContent = fault;
    if (fault) return;
    apiKey.set(key);
    input.value = "";
    dialog.close();
    onAccepted();
  });
}
