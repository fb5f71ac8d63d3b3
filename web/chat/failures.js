// Says why a reply failed, and what to do about it.
import { ApiError, hasCode } from "../api.js";
import { askForKey } from "../settings/key_dialog.js";
import { samplingFields } from "../settings/settings.js";
import { showNotice } from "../ui/notices.js";
import { messageOf, sentence } from "../ui/words.js";

const adviceByCode = new Map([
  ["unreachable", "Check that Bramble is running and that this device is on its network, then try again."],
  ["invalid_api_key", "Enter the key, then try again."],
  ["context_length_exceeded", ""], // only the server knows what can help, and it says so
  ["body_too_large", "Shorten the message, or start a new chat."],
  ["model_failed", "Choose another model, or try again once that is mended."],
  ["queue_full", "Try again in a moment."],
  ["model_unavailable", "The cluster view shows each node's state. Try again once it is ready."],
]);

/** @param {unknown} error */
function adviceFor(error) {
  const { code, param } = error instanceof ApiError ? error : { code: null, param: null };
  const advice = adviceByCode.get(code ?? "");
  if (advice !== undefined) return advice;
  if (samplingFields.some(({ name }) => name === param)) return "Change it in the settings, then try again.";
  if (param === "messages") return "Try without a system prompt, or start a new chat.";
  return "Try again. If it keeps happening, the server's log says more.";
}

/** @param {unknown} error */
export function reportFailure(error) {
  const needsKey = hasCode(error, "invalid_api_key");
  const cause = needsKey ? "the server needs an API key" : messageOf(error);
  showNotice("reply", { text: `${sentence(cause)} ${adviceFor(error)}`.trim() });
  if (needsKey) askForKey();
}
