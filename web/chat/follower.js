import { byId } from "../ui/dom.js";

const slack = 4; // pixels, for the rounding of a zoomed page

/** Keeps the end of the thread in view as it grows, until the reader scrolls up. */
export class Follower {
  #scroller = byId("scroller", HTMLElement);
  #button = byId("latest", HTMLElement);
  #isFollowing = true;
  #lastTop = 0;

  constructor() {
    this.#scroller.addEventListener("scroll", () => this.#noteScrolling());
    // The wheel is heard before it has moved anything, so not even its first step is undone.
    this.#scroller.addEventListener("wheel", ({ deltaY }) => {
      if (deltaY < 0 && this.#scroller.scrollTop > 0) this.#isFollowing = false;
    }, { passive: true });
    // Unfolded reasoning, or a file, is read from its start.
    this.#scroller.addEventListener("click", ({ target }) => {
      if (target instanceof Element && target.closest("details:not(.thinking, [open]) > summary")) {
        this.#isFollowing = false;
      }
    });
    this.#scroller.addEventListener("focusin", ({ target }) => {
      if (target instanceof HTMLTextAreaElement) this.#isFollowing = false; // a message is being edited
    });
    this.#button.addEventListener("click", () => this.follow());
    const observer = new ResizeObserver(() => {
      this.#noteScrolling();
      if (this.#isFollowing) this.follow();
    });
    observer.observe(this.#scroller);
    observer.observe(byId("thread", HTMLElement));
  }

  follow() {
    this.#isFollowing = true;
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#lastTop = this.#scroller.scrollTop;
    this.#button.hidden = true;
  }

  #noteScrolling() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const isAtEnd = scrollHeight - scrollTop - clientHeight <= slack;
    if (isAtEnd && scrollTop >= this.#lastTop) this.#isFollowing = true;
    if (!isAtEnd && scrollTop < this.#lastTop) this.#isFollowing = false;
    this.#lastTop = scrollTop;
    this.#button.hidden = this.#isFollowing || isAtEnd;
  }
}
