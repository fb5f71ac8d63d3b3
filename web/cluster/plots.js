// Plots of the last minute. x is in seconds, up to 0 for now, and y runs from 0 at the top to 1 at the bottom.
import { svg } from "../ui/dom.js";
import { summarize, windowSeconds } from "./activity.js";

/**
 * @param {string} label
 * @param {Node[]} shapes
 */
function plot(label, shapes) {
  const viewBox = `${-windowSeconds} 0 ${windowSeconds} 1`;
  return svg(
    "svg",
    { class: "plot", viewBox, preserveAspectRatio: "none", role: "img", "aria-label": label },
    ...shapes,
  );
}

/**
 * @param {import("./activity.js").SpeedSample[]} samples at least one
 * @param {number} peak in tokens per second
 */
export function speedPlot(samples, peak) {
  const now = samples[samples.length - 1].end;
  const top = 1.1 * peak || 1;
  const points = samples.map(({ end, tokensPerSecond }) => `${end - now},${1 - tokensPerSecond / top}`).join(
    " ",
  );
  return plot("Tokens per second over the last minute", [
    svg("polygon", { class: "area", points: `${samples[0].end - now},1 ${points} 0,1` }),
    svg("polyline", { class: "line", points }),
  ]);
}

/** @param {import("./activity.js").NodeSample[]} samples at least one */
export function workPlot(samples) {
  const now = samples[samples.length - 1].end;
  const bars = samples.flatMap(({ start, end, work, isAbsent }) => {
    const across = { x: start - now, width: Math.max(0, end - start - 0.2) };
    if (isAbsent) return [svg("rect", { class: "absent", ...across, y: 0.88, height: 0.12 })];
    const computing = work && summarize([work])?.computing;
    if (typeof computing !== "number") return [];
    return [
      svg("rect", { class: "waiting", ...across, y: 0, height: 1 - computing }),
      svg("rect", { class: "computing", ...across, y: 1 - computing, height: computing }),
    ];
  });
  return plot("Computing and waiting over the last minute", bars);
}
