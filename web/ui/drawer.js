import { element } from "./dom.js";

/** A side panel: beside the chat in a wide window, and over it, as a modal dialog, in a narrow one. */
export class Drawer {
  #panel;
  #toggle;
  #wide;
  #dialog;

  /**
   * @param {HTMLElement} panel
   * @param {HTMLElement} toggle
   * @param {string} minimumWidth of the window, for the panel to stand beside the chat
   */
  constructor(panel, toggle, minimumWidth) {
    this.#panel = panel;
    this.#toggle = toggle;
    this.#wide = matchMedia(`(min-width: ${minimumWidth})`);
    this.#dialog = element("dialog", {
      class: "drawer",
      "aria-label": panel.getAttribute("aria-label") ?? "",
    });
    panel.after(this.#dialog);

    toggle.addEventListener("click", () => this.#show(panel.hidden));
    panel.querySelector(".close")?.addEventListener("click", () => this.#show(false));
    this.#dialog.addEventListener("close", () => {
      if (this.#dialog.contains(panel) && !this.#dialog.open) this.#show(false);
    });
    this.#dialog.addEventListener("click", (event) => {
      if (event.target === this.#dialog) this.#show(false); // the backdrop
    });
    this.#wide.addEventListener("change", () => this.#show(this.#wide.matches));
    this.#show(this.#wide.matches);
  }

  /** Closes the panel if it covers the chat. */
  giveWay() {
    if (this.#dialog.open) this.#show(false);
  }

  /** @param {boolean} open */
  #show(open) {
    this.#panel.hidden = !open;
    this.#toggle.setAttribute("aria-expanded", String(open));
    if (open && !this.#wide.matches) {
      this.#dialog.append(this.#panel);
      this.#dialog.showModal();
    } else {
      this.#dialog.close();
      this.#dialog.before(this.#panel);
    }
  }
}
