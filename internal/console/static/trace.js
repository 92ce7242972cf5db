import { json } from "./api.js";
import { $, element, pairs, problem, span } from "./dom.js";

let source, asking;

export function traceIn(name) {
  if (name === source) return;
  source = name;
  asking?.abort();
  $("story").replaceChildren();
}

const tones = { processed: "good", "in flight": "warn", unprocessed: "bad", "dead-lettered": "bad" };
const step = (tone, title, ...details) => element("li", { className: tone ?? "" }, element("b", {}, title), ...details);

export async function trace(id) {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  $("trace-id").value = id;
  $("story").replaceChildren(span("quiet", "Looking…"));
  $("trace").scrollIntoView({ block: "nearest" });
  try {
    const { rows, records, receivers, dead_letter, problems } = await json(`sources/${source}/trace?` + new URLSearchParams({ id }), { signal });
    const steps = [
      ...rows.map(({ table, cells, filtered_out }) => step("good", `Written to ${table}${filtered_out ? ", and filtered out" : ""}`,
        pairs(cells.map(({ column, value }) => [column, value])))),
      ...(dead_letter ? [step("bad", "Dead-lettered", span("", dead_letter.cause))] : []),
      ...records.map(({ topic, partition, offset, sent, tier, redelivered }) => step("good", `${redelivered ? "Resent" : "Published"} to ${topic}`,
        span("quiet", `partition ${partition}, offset ${offset}, at ${sent}${tier === "hot" ? "" : " (archived)"}`))),
      ...receivers.map(({ receiver, state, at, reason }) => step(tones[state], `${receiver}: ${state}`, span("quiet", at ? "at " + at.join(" and ") : reason ?? ""))),
    ];
    $("story").replaceChildren(...(problems ?? []).map((p) => problem("bad", "Error", p)),
      steps.length ? element("ol", { className: "timeline" }, ...steps) : span("quiet", "This source has no such event."));
  } catch (error) {
    if (!signal.aborted) $("story").replaceChildren(problem("bad", "Error", error));
  }
}

$("trace").onsubmit = (submit) => {
  submit.preventDefault();
  trace($("trace-id").value.trim());
};
