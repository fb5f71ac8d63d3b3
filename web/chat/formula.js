// Typesets formulas with KaTeX. Each shows its source until then, and for good if KaTeX cannot read it.
import { element } from "../ui/dom.js";

// These would show nothing of their arguments, and definitions can expand without end.
const invisibleCommand = /\\([egx]?def|(future)?let|(new|renew|provide)command|(err)?message|show)(?![a-z])/i;

/** @type {WeakMap<Element, import("./formula_finder.js").Formula>} */
const waiting = new WeakMap();
/** @type {Promise<unknown> | undefined} */
let loading;
let isLoaded = false;

/** The library and its fonts are larger than the rest of the page, so they are fetched for the first formula. */
function loadKatex() {
  if (loading) return loading;
  const styles = element("link", { rel: "stylesheet", href: "page/vendor/katex.css" });
  const styled = new Promise((onload, onerror) => Object.assign(styles, { onload, onerror }));
  document.head.append(styles);
  return loading = Promise.all([import("../vendor/katex.js"), styled]).then(() => isLoaded = true);
}

/**
 * KaTeX gives a few nodes, such as the arrow of \vec, a style attribute, which the page's policy forbids. A script
 * may set the same properties.
 * @param {KatexNode} node
 */
function avoidStyleAttributes(node) {
  node.children?.forEach(avoidStyleAttributes);
  const style = node.attributes?.style;
  if (!style) return;
  delete node.attributes?.style;
  const made = node.toNode();
  made.style.cssText = style;
  node.toNode = () => made;
}

/** @param {import("./formula_finder.js").Formula} formula */
function render({ tex, isDisplay }) {
  // To a model, % is a percentage and not the start of a comment.
  const tree = katex.__renderToDomTree(
    (tex ?? "").replace(/\\[^]|%/g, (part) => part === "%" ? "\\%" : part),
    {
      displayMode: isDisplay,
      strict: "ignore",
      maxSize: 20,
      // Merely refused, \href and its like would lose their arguments.
      trust() {
        throw new Error("a formula may not link or load anything");
      },
    },
  );
  avoidStyleAttributes(tree);
  return tree.toNode();
}

/** @param {import("./formula_finder.js").Formula} formula */
export function formulaElement(formula) {
  const { source, tex, isDisplay } = formula;
  if (tex === null || invisibleCommand.test(tex)) return element("span", { class: "verbatim" }, source);
  const made = element("span", {
    class: isDisplay ? "formula display" : "formula",
    title: source,
    dir: "ltr",
  });
  made.append(source);
  waiting.set(made, formula);
  return made;
}

/** @param {Element} root whose new formulas to typeset */
export function typesetWithin(root) {
  for (const target of root.querySelectorAll(".formula")) {
    const formula = waiting.get(target);
    if (!formula) continue;
    if (!isLoaded) {
      loadKatex().then(() => typesetWithin(root), () => {});
      return;
    }
    waiting.delete(target);
    try {
      target.replaceChildren(render(formula));
    } catch {
      // The source stays.
    }
  }
}
