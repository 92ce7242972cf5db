import { json } from "./api.js";
import { $, count, counted, element, problem, show, span } from "./dom.js";
import { trace } from "./trace.js";

let source, shown;

// watchComparison shows the serving instance's last one. The owner makes those of the schedule.
export async function watchComparison(status, instance) {
  const name = status.source;
  if (name !== source) [source, shown] = [name, undefined];
  const result = await json(`sources/${name}/comparison`).catch(() => null);
  if (name !== source || $("compare").disabled) return;
  if (result) return present(result);
  const elsewhere = status.owner && status.owner !== instance ? ` Scheduled ones are on the console of ${status.owner}.` : "";
  show($("comparison"), element("p", { className: "quiet" }, "This instance has made no comparison yet." + elsewhere));
}

function present({ at, since, rows, records, differences, in_flight, filtered_out, past_retention, first, warnings, problem: failure }) {
  if (at === shown) return;
  shown = at;
  const kinds = Object.entries(differences).map(([kind, n]) => `${count(n)} ${kind}`);
  const scope = `${counted(rows, "row")} and ${counted(records, "record")} since ${new Date(since).toLocaleString()}`;
  const verdict = kinds.length
    ? problem("bad", "Differences", { cause: kinds.join(", ") + ", among " + scope, fix: `cdc reconcile ${source} lists them all, and with --resend sends what is missing` })
    : problem("good", "No differences", { cause: scope });
  $("comparison").replaceChildren(...(failure ? [problem("bad", "Error", failure)] : [
    verdict, ...(warnings ?? []).map((warning) => problem("warn", "Warning", warning)),
    element("p", { className: "quiet" }, `Compared at ${new Date(at).toLocaleString()}. Not counted: ${count(in_flight)} in flight, ` +
      `${count(filtered_out)} filtered out or discarded, ${count(past_retention)} past retention.`),
    element("div", { className: "list" }, ...first.map(({ id, kind, topic, receiver }) => element("div", { className: "line" },
      element("b", {}, kind), element("code", { className: "clip" }, id), span("clip quiet", receiver ?? topic ?? ""),
      element("button", { onclick: () => trace(id) }, "Trace")))),
  ]));
}

$("compare").onclick = async () => {
  const name = source;
  $("compare").disabled = true;
  try {
    const result = await json(`sources/${name}/comparison`, { method: "POST" });
    if (name === source) present(result);
  } catch (error) {
    show($("comparison"), problem("bad", "Error", error));
  }
  $("compare").disabled = false;
};
