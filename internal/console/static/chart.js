import { duration, element, span } from "./dom.js";

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// chart draws [milliseconds, value] points, on a scale from 0 to at least 1.
export function chart(title, points, spell, className = "") {
  const [first, [last, now]] = [points[0][0], points.at(-1)];
  const peak = Math.max(...points.map(([, value]) => value));
  const place = ([time, value]) => `${(100 * (time - first)) / (last - first || 1)},${100 - (92 * value) / Math.max(peak, 1)}`;
  const line = points.length > 1 ? points.map(place).join(" ") : "0,100 100,100";
  return element("figure", { className },
    element("figcaption", { className: "quiet" }, title),
    element("strong", {}, spell(now)),
    svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true },
      svg("polygon", { points: `0,100 ${line} 100,100` }), svg("polyline", { points: line })),
    element("div", { className: "row" }, span("quiet", "last " + duration(Math.round((last - first) / 1000))), span("quiet", "peak " + spell(peak))));
}
