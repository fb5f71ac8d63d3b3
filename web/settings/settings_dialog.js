import { byId, element } from "../ui/dom.js";
import { clearNotice, showNotice } from "../ui/notices.js";
import { apiKey, loadSettings, samplingFields, saveSettings, settingsAreNewer } from "./settings.js";

const dialog = byId("settings", HTMLDialogElement);
const form = byId("settings-form", HTMLFormElement);
const forgetKey = byId("forget-key", HTMLButtonElement);

/** @param {string} name */
function field(name) {
  return /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
}

function applyTheme() {
  document.documentElement.dataset.theme = loadSettings().theme;
}

function reportUnstored() {
  const cause = settingsAreNewer()
    ? "The stored settings are from a newer version of Bramble, and are left as they are."
    : "The browser's storage is full or turned off.";
  showNotice("settings", { text: `${cause} Changes to the settings last only until this tab closes.` });
}

export function openSettings() {
  const { sampling, ...choices } = loadSettings();
  for (const [name, value] of Object.entries(choices)) field(name).value = value;
  for (const { name } of samplingFields) field(name).value = String(sampling[name] ?? "");
  forgetKey.hidden = !apiKey.get();
  dialog.showModal();
}

function save() {
  const filled = samplingFields.filter(({ name }) => field(name).value !== "");
  const isStored = saveSettings({
    system_prompt: field("system_prompt").value,
    thinking: field("thinking").value,
    theme: field("theme").value,
    sampling: Object.fromEntries(filled.map(({ name }) => [name, field(name).valueAsNumber])),
  });
  if (isStored) clearNotice("settings");
  else reportUnstored();
  applyTheme();
}

export function setUpSettings() {
  for (const { label, ...attributes } of samplingFields) {
    const input = element("input", { type: "number", placeholder: "Default", ...attributes });
    byId("sampling", HTMLElement).append(element("label", {}, label, input));
  }
  byId("open-settings", HTMLElement).addEventListener("click", openSettings);
  byId("cancel-settings", HTMLElement).addEventListener("click", () => dialog.close());
  forgetKey.addEventListener("click", () => {
    apiKey.set("");
    dialog.close();
  });
  form.addEventListener("submit", save);
  addEventListener("storage", applyTheme);
  applyTheme();
  if (settingsAreNewer()) reportUnstored();
}
