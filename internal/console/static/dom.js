// Pieces of the page. Users' text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const span = (className, ...children) => element("span", { className }, ...children);

export const pairs = (entries) =>
  element("dl", {}, ...entries.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]));

export function problem(tone, label, { cause, message, fix }) {
  const line = (word, text) => element("p", {}, element("b", {}, word + ": "), text);
  return element("div", { className: "problem " + tone }, line(label, cause ?? message), fix ? line("Fix", fix) : "");
}

// show leaves alone what has not changed, so that a fix can be selected and copied.
export function show(parent, ...children) {
  const same = parent.childNodes.length === children.length && children.every((child, i) => child.isEqualNode(parent.childNodes[i]));
  if (!same) parent.replaceChildren(...children);
}

export const count = (n) => Math.round(n).toLocaleString();
export const counted = (n, thing) => `${count(n)} ${thing}${n === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString(undefined, { hour12: false });

function scaled(value, units) {
  const [size, name] = units.findLast(([size]) => value >= size) ?? units[0];
  return `${(value / size).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${name}`;
}

export const bytes = (n) => scaled(n, [[1, "B"], [2 ** 10, "KiB"], [2 ** 20, "MiB"], [2 ** 30, "GiB"]]);
export const duration = (seconds) => scaled(seconds, [[1, "s"], [60, "min"], [3600, "h"], [86400, "days"]]);
