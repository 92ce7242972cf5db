import { json } from "./api.js";
import { $, counted, element, problem, span } from "./dom.js";
import { trace } from "./trace.js";

let source, asking;

export function searchIn(name) {
  if (name === source) return;
  source = name;
  asking?.abort();
  $("found").replaceChildren();
}

const action = (text, onclick) => element("button", { className: "clip", onclick }, text);

function timeline(key) {
  $("search").reset();
  $("search").elements.key.value = key;
  search();
}

// One aggregate's events are drawn as its timeline, and any others as a list.
async function search() {
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const query = new URLSearchParams(new FormData($("search")));
  $("found").replaceChildren(span("quiet", "Searching…"));
  try {
    const { events, more, problems } = await json(`sources/${source}/search?` + query, { signal });
    const shown = query.get("key")
      ? element("ol", { className: "timeline" }, ...events.map(({ id, type, time, tier, payload }) => element("li", { className: "good" },
        span("row", span("", element("b", {}, type), span("quiet", ` ${time} · ${tier}`)), action("Trace", () => trace(id))), element("code", {}, payload))))
      : element("div", { className: "list" }, ...events.map(({ id, type, key, time, payload }) => element("div", { className: "line event" },
        span("quiet clip", time), element("b", { className: "clip" }, type), action(key, () => timeline(key)),
        element("code", { className: "clip quiet" }, payload), action("Trace", () => trace(id)))));
    $("found").replaceChildren(...(problems ?? []).map((p) => problem("bad", "Incomplete", p)),
      span("quiet", more ? `The first ${events.length}; narrow the search, or use cdc find.` : counted(events.length, "event")), shown);
  } catch (error) {
    if (!signal.aborted) $("found").replaceChildren(problem("bad", "Error", error));
  }
}

$("search").onsubmit = (submit) => {
  submit.preventDefault();
  search();
};
