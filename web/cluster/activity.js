// Turns the running totals of GET /cluster into the last minute's rates, and notices nodes come and go.

/** @typedef {import("../api.js").Cluster} Cluster */
/** @typedef {import("../api.js").ClusterNode} ClusterNode */

/**
 * @typedef {{start: number, end: number}} Span in seconds
 * @typedef {Span & {tokensPerSecond: number}} SpeedSample
 * @typedef {{compute: number, wait: number, sent: number}} Work seconds, seconds and bytes
 * @typedef {Span & {work: Work | null, isAbsent: boolean}} NodeSample
 * @typedef {{node: ClusterNode, samples: NodeSample[], recentWork: Work[]}} NodeActivity
 */

export const windowSeconds = 60;
const recentSamples = 5;

/**
 * The part of its latest work that a node spent computing, and its traffic meanwhile. Null if it has done none.
 * @param {Work[]} work
 */
export function summarize(work) {
  const sum = (/** @type {keyof Work} */ name) => work.reduce((total, part) => total + part[name], 0);
  const seconds = sum("compute") + sum("wait");
  return seconds > 0 ? { computing: sum("compute") / seconds, bytesPerSecond: sum("sent") / seconds } : null;
}

/**
 * @param {ClusterNode} node
 * @param {ClusterNode | null} before null if its totals have started again since
 * @returns {Work | null}
 */
function workSince(node, before) {
  const compute = node.compute_seconds - (before?.compute_seconds ?? 0);
  const wait = node.wait_seconds - (before?.wait_seconds ?? 0);
  const sent = node.bytes_sent - (before?.bytes_sent ?? 0);
  return Math.min(compute, wait, sent) >= 0 && compute + wait > 0 ? { compute, wait, sent } : null;
}

/**
 * @template {Span} T
 * @param {T[]} samples
 * @param {T} sample
 */
function appended(samples, sample) {
  return [...samples.filter(({ end }) => end > sample.end - windowSeconds), sample];
}

export class Activity {
  /** @type {SpeedSample[]} */
  speeds = [];
  /** @type {Map<string, NodeActivity>} By name. */
  nodes = new Map();
  /** @type {{cluster: Cluster, time: number} | null} */
  #last = null;
  /** @type {Set<string>} */
  #lost = new Set();

  /** For when the server is away: the one that returns may be another. */
  forget() {
    this.#last = null;
    this.nodes.clear();
    this.#lost.clear();
  }

  /**
   * Returns what has happened since the last report, in words.
   * @param {Cluster} cluster
   * @param {number} time in seconds
   */
  record(cluster, time) {
    const span = { start: this.#last?.time ?? time, end: time };
    const before = this.#last?.cluster ?? cluster;
    const tokens = Math.max(0, cluster.generated_tokens - before.generated_tokens);
    this.speeds = appended(this.speeds, {
      ...span,
      tokensPerSecond: tokens && tokens / (span.end - span.start),
    });

    const events = [];
    for (const node of [...cluster.nodes, ...this.#departed(cluster, time)]) {
      const known = this.nodes.get(node.name);
      if (this.#last) events.push(this.#describeChange(node, known?.node));
      const entry = known ?? { node, samples: [], recentWork: [] };
      const isReloaded = cluster.loads !== before.loads;
      const work = workSince(node, isReloaded ? null : entry.node);
      if (isReloaded) entry.recentWork = [];
      if (work) entry.recentWork = [...entry.recentWork, work].slice(-recentSamples);
      // Totals are renewed about as often as they are read, so a busy node's may not have moved.
      const isBusy = cluster.running > 0 && before.running > 0 && node.state === "active";
      const plotted = work ?? (isBusy ? entry.samples.at(-1)?.work ?? null : null);
      entry.samples = appended(entry.samples, { ...span, work: plotted, isAbsent: node.state === "absent" });
      entry.node = node;
      this.nodes.set(node.name, entry);
    }
    this.#last = { cluster, time };
    return events.filter(Boolean);
  }

  /**
   * What holds the others up: the name of the node that waits least, or the network if even that one mostly waits.
   * Stages take turns, so their parts of the time add up, and none of them waits for a slower one.
   * @returns {{node?: string, isNetwork?: boolean}}
   */
  bottleneck() {
    const busy = [...this.nodes.values()].filter(({ node }) => node.state === "active").flatMap((entry) => {
      const summary = summarize(entry.recentWork);
      return summary ? [{ name: entry.node.name, stage: entry.node.stage, ...summary }] : [];
    }).sort((a, b) => b.computing - a.computing);
    if (busy.length < 2) return {};
    const leaders = busy.filter((node) => node === busy.find(({ stage }) => stage === node.stage));
    if (leaders.reduce((sum, { computing }) => sum + computing, 0) < 0.5) return { isNetwork: true };
    if (leaders.length > 1) return {};
    return busy[0].computing - busy[busy.length - 1].computing >= 0.1 ? { node: busy[0].name } : {};
  }

  /**
   * A discovered worker that leaves is no longer reported. It is shown as absent for a minute.
   * @param {Cluster} cluster
   * @param {number} time
   * @returns {ClusterNode[]}
   */
  #departed(cluster, time) {
    const unreported = [...this.nodes.values()].filter(({ node }) =>
      !cluster.nodes.some(({ name }) => name === node.name)
    );
    return unreported.flatMap(({ node, samples }) => {
      const isRecent = samples.some(({ isAbsent, end }) => !isAbsent && end > time - windowSeconds);
      if (isRecent) return [{ ...node, state: "absent", problem: "it has left the cluster" }];
      this.nodes.delete(node.name);
      return [];
    });
  }

  /**
   * @param {ClusterNode} node
   * @param {ClusterNode} [before]
   */
  #describeChange({ name, state, spare }, before) {
    if (state === "absent" && (before?.state === "active" || before?.state === "waiting")) {
      this.#lost.add(name);
      return spare ? `${name} became a spare` : `${name} was lost`;
    }
    if (state !== "active" || before?.state === "active") return "";
    if (this.#lost.delete(name)) return `${name} is back`;
    return before?.state === "waiting" ? "" : `${name} joined`;
  }
}
