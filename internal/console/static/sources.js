import { chart } from "./chart.js";
import { $, bytes, count, duration, element, problem, show, span } from "./dom.js";

const histories = new Map(); // of each source, for as long as the page has been open
const cards = new Map();
const maxPoints = 300;

const flows = (source) => ["streaming", "backfilling", "polling"].includes(source.state);
const toneOf = (source) => (flows(source) ? "good" : ["stopped", "unowned"].includes(source.state) ? "bad" : "warn");
const badge = (source) => span("state " + toneOf(source), source.state);

export function remember(sources) {
  for (const source of sources) {
    const history = histories.get(source.source) ?? [];
    histories.set(source.source, [...history.slice(1 - maxPoints), { at: Date.now(), ...source }]);
  }
}

// inOrder puts first the sources that need someone.
export const inOrder = (sources) => sources.toSorted((a, b) => flows(a) - flows(b));

export function showList(sources, chosen, choose) {
  const matching = inOrder(sources).filter(({ source }) => source.includes($("filter").value.trim().toLowerCase()));
  const list = matching.map((source) => {
    const name = source.source;
    if (!cards.has(name)) cards.set(name, element("button", { className: "source", value: name, onclick: () => choose(name) }));
    const card = cards.get(name);
    card.ariaCurrent = name === chosen;
    show(card,
      span("row", element("b", { className: "clip" }, name), badge(source)),
      span("row quiet", ...(source.reported ? [count(source.events_per_second) + " events/s", "lag " + duration(source.lag_seconds)] : []).map((text) => span("", text))),
      span("quiet clip", source.owner ? "on " + source.owner : "no owner"));
    return card;
  });
  show($("sources"), ...list);
  $("filter").hidden = sources.length < 8;
}

export function showDetail(source) {
  show($("name"), span("", source.source));
  show($("state"), badge(source));

  const problems = (source.warnings ?? []).map((warning) => problem("warn", "At risk", warning));
  if (source.problem) {
    const over = `Last error, now over (${new Date(source.problem_at).toLocaleString()})`;
    problems.unshift(flows(source) ? problem("good", over, source.problem) : problem("bad", "Error", source.problem));
  }
  show($("problems"), ...problems);

  const series = (key) => histories.get(source.source).map((point) => [point.at, point[key]]);
  show($("charts"), chart("Events a second", series("events_per_second"), count), chart("Lag", series("lag_seconds"), duration, "warn"));

  $("charts").hidden = $("facts").hidden = !source.reported; // zeros would look like health

  const facts = [
    ["Owner", source.owner, String], ["Published", source.events, count], ["Retries", source.retries, count],
    ["Unread log", source.lag_bytes, bytes], ["Retained WAL", source.retained_wal_bytes, bytes],
    ["Checkpoint expires in", source.checkpoint_expiry_seconds, duration],
  ].filter(([, value]) => value !== undefined);
  show($("facts"), ...facts.map(([name, value, spell]) => element("div", {}, element("dt", {}, name), element("dd", {}, spell(value)))));
}
