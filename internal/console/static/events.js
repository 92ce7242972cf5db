import { lines, sleep } from "./api.js";
import { $, clock, element, pairs, span } from "./dom.js";

const maxEvents = 100;
let source, following, paused = false;

export function followEvents(name) {
  if (name === source) return;
  source = name;
  $("events").replaceChildren();
  restart();
}

// A stream costs what a consumer does, so none runs while nobody looks.
async function restart() {
  following?.abort();
  const { signal } = (following = new AbortController());
  $("pause").textContent = paused ? "Resume" : "Pause";
  $("stream").textContent = paused ? "paused" : "connecting";
  while (source && !paused && !document.hidden && !signal.aborted) {
    try {
      for await (const { event, problem } of lines(`sources/${source}/events`, signal)) {
        if (problem) throw problem;
        $("stream").textContent = "up to 20 a second";
        if (event && !signal.aborted) add(event);
      }
    } catch (error) {
      if (!signal.aborted) $("stream").textContent = error.cause ?? error.message;
    }
    await sleep(2000);
  }
}

function add({ seen, topic, key, headers, value }) {
  $("events").prepend(element("details", {},
    element("summary", { onclick: () => paused || $("pause").click() }, // or it would scroll away
      span("quiet", clock(seen)), element("b", { className: "clip" }, headers.event_type ?? topic), span("clip", key),
      element("code", { className: "clip wide quiet" }, value)),
    pairs([["topic", topic], ["key", key], ...Object.entries(headers), ["value", value]])));
  $("events").children[maxEvents]?.remove();
}

$("pause").onclick = () => {
  paused = !paused;
  restart();
};
document.addEventListener("visibilitychange", restart);
