// The panel that shows each node and its work.
import { byId, element, setChildren, setText } from "../ui/dom.js";
import { bytes, percent, rate, sentence } from "../ui/words.js";
import { Activity, summarize } from "./activity.js";
import { speedPlot, workPlot } from "./plots.js";

const hotCelsius = 80; // where a Raspberry Pi begins to slow itself down
const mostEvents = 20;
const networkRemark = "Every node waits more than it computes, so the links set the pace. " +
  "A faster network, or fewer nodes, may be quicker.";

/** @param {import("../api.js").ClusterNode} node */
function layersOf({ first_layer: first, layers }) {
  return layers > 1 ? `${first + 1}–${first + layers}` : layers ? `${first + 1}` : "none";
}

/** @param {import("../api.js").ClusterNode} node */
function troublesOf(node) {
  return [
    node.slow && "It is much slower than it was measured to be.",
    node.throttled && "It is throttled; check its cooling.",
    node.under_voltage && "It is short of power; use a stronger supply.",
  ].filter(Boolean).join(" ");
}

class NodeCard {
  #name = element("h4");
  #state = element("span", { class: "state" });
  #problem = element("p", { class: "problem" });
  #facts = element("dl");
  #plot = element("div");
  #work = element("span");
  #pace = element("span", { class: "tag" }, "Sets the pace");
  element = element(
    "li",
    { class: "card" },
    element("div", { class: "card-head" }, this.#name, this.#state),
    this.#problem,
    this.#facts,
    this.#plot,
    element("div", { class: "axis" }, this.#work, this.#pace),
  );

  /**
   * @param {import("./activity.js").NodeActivity} activity
   * @param {boolean} setsPace
   * @param {boolean} hasStages
   */
  update({ node, samples, recentWork }, setsPace, hasStages) {
    const isMember = node.state === "active" || node.state === "waiting";
    const work = isMember ? summarize(recentWork) : null;
    setText(this.#name, node.name);
    this.#name.title = node.kernels ? `Kernels: ${node.kernels}` : "";
    const state = node.spare ? "spare" : node.state;
    setText(this.#state, state);
    this.element.dataset.state = this.#state.dataset.state = state;
    setText(this.#problem, node.problem ? sentence(node.problem) : troublesOf(node));
    const celsius = node.temperature_celsius;
    this.#showFacts({
      Share: isMember && percent(node.share),
      Layers: isMember && hasStages && layersOf(node),
      GPU: isMember && node.gpu !== null && `${node.gpu.name}, ${node.gpu.layers} of ${node.layers} layers`,
      Memory: isMember && node.memory_bytes > 0 && bytes(node.memory_bytes),
      Sends: work !== null && work.bytesPerSecond > 0 && `${bytes(work.bytesPerSecond)}/s`,
      CPU: isMember && celsius !== null && `${Math.round(celsius)} °C${celsius >= hotCelsius ? ", hot" : ""}`,
    });
    this.#plot.replaceChildren(workPlot(samples));
    const split = work && `${percent(work.computing)} computing, ${percent(1 - work.computing)} waiting`;
    setText(this.#work, split ?? (isMember ? "No work yet" : ""));
    this.#pace.hidden = !setsPace;
  }

  /** @param {Record<string, string | false>} facts false where one is unknown */
  #showFacts(facts) {
    const known = Object.entries(facts).filter(([, value]) => value);
    if (known.flat().join("") === this.#facts.textContent) return;
    this.#facts.replaceChildren(
      ...known.map(([name, value]) =>
        element("div", {}, element("dt", {}, name), element("dd", {}, value || ""))
      ),
    );
  }
}

export class ClusterView {
  #activity = new Activity();
  /** @type {Map<string, NodeCard>} */
  #cards = new Map();

  /** @param {import("./monitor.js").Monitor} monitor */
  constructor(monitor) {
    monitor.addEventListener("change", () => this.#update(monitor));
  }

  /** @param {import("./monitor.js").Monitor} monitor */
  #update({ cluster, message }) {
    if (cluster) {
      this.#activity.record(cluster, performance.now() / 1000).forEach((event) => this.#log(event));
    } else this.#activity.forget();

    const remark = byId("cluster-message", HTMLElement);
    remark.hidden = !message;
    setText(remark, message && sentence(message));
    const queue = cluster?.running || cluster?.waiting
      ? `${cluster.running} running, ${cluster.waiting} waiting`
      : "Idle";
    setText(byId("queue", HTMLElement), cluster ? queue : "");
    this.#showSpeed(cluster !== null);

    const { node: slowest, isNetwork } = this.#activity.bottleneck();
    this.#showNodes(slowest);
    const remarks = [...isNetwork ? [networkRemark] : [], ...cluster?.warnings.map(sentence) ?? []];
    const box = byId("remarks", HTMLElement);
    if (box.textContent === remarks.join("")) return;
    box.replaceChildren(...remarks.map((text) => element("p", { class: "remark" }, text)));
  }

  /** @param {boolean} isKnown */
  #showSpeed(isKnown) {
    const { speeds } = this.#activity;
    const peak = Math.max(0, ...speeds.map(({ tokensPerSecond }) => tokensPerSecond));
    setText(byId("speed", HTMLElement), isKnown ? rate(speeds[speeds.length - 1].tokensPerSecond) : "–");
    setText(byId("peak", HTMLElement), peak > 0 ? `peak ${rate(peak)}` : "");
    if (isKnown) byId("speed-plot", HTMLElement).replaceChildren(speedPlot(speeds, peak));
  }

  /** @param {string} [slowest] */
  #showNodes(slowest) {
    const earlier = this.#cards;
    const hasStages = [...this.#activity.nodes.values()].some(({ node }) => node.stage);
    this.#cards = new Map();
    for (const [name, activity] of this.#activity.nodes) {
      const card = earlier.get(name) ?? new NodeCard();
      card.update(activity, name === slowest, hasStages);
      this.#cards.set(name, card);
    }
    setChildren(byId("nodes", HTMLElement), [...this.#cards.values()].map((card) => card.element));
  }

  /** @param {string} event */
  #log(event) {
    const log = byId("events", HTMLElement);
    const time = new Date().toLocaleTimeString([], { hourCycle: "h23" });
    byId("events-section", HTMLElement).hidden = false;
    log.prepend(element("p", {}, element("time", {}, time), " ", element("span", {}, event)));
    log.children[mostEvents]?.remove();
  }
}
