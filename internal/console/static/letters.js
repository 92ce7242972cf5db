import { json } from "./api.js";
import { $, count, element, pairs, problem, show, span } from "./dom.js";

let source, seen, loading = false;

// watchLetters reads them again when the source has made more, as a reading goes through them all.
export function watchLetters(status) {
  if (status.source !== source) {
    [source, seen] = [status.source, undefined];
    for (const id of ["letters", "verdicts", "letter-count"]) $(id).replaceChildren();
    $("retry-all").hidden = true;
  }
  if (status.dead_letters !== seen && !loading) {
    seen = status.dead_letters;
    load(source);
  }
}

async function load(name) {
  loading = true;
  try {
    const { total, letters } = await json(`sources/${name}/dead-letters`);
    if (name !== source) return;
    $("letter-count").textContent = total > letters.length ? `the oldest ${letters.length} of ${count(total)}` : total || "none";
    $("letters").replaceChildren(...letters.map((letter) => row(name, letter)));
    Object.assign($("retry-all"), { hidden: total < 2, onclick: (click) => retry(click, name, letters) });
  } catch (error) {
    if (name === source) show($("letters"), problem("bad", "Error", error));
    seen = undefined;
  } finally {
    loading = false;
  }
}

function row(name, letter) {
  return element("details", {},
    element("summary", {},
      span("quiet", new Date(letter.committed).toLocaleDateString()), element("code", { className: "clip" }, letter.id),
      span("clip wide", letter.reason.cause), element("button", { onclick: (click) => retry(click, name, [letter]) }, "Retry")),
    problem("bad", "Reason", letter.reason),
    pairs([["table", letter.table], ["committed", letter.committed], ...letter.row]));
}

async function retry({ target: button }, name, letters) {
  button.disabled = true;
  try {
    const results = await json(`sources/${name}/dead-letters/retry`, { method: "POST", body: JSON.stringify(letters.map(({ place }) => place)) });
    const tally = Object.entries(Object.groupBy(results, ({ verdict }) => verdict)).map(([verdict, all]) => `${all.length} ${verdict}`);
    const { reason } = results.find((result) => result.reason) ?? {};
    const cause = (tally.join(", ") || "they were settled before") + (reason ? ": " + reason.cause : "");
    show($("verdicts"), problem(reason ? "warn" : "good", "Retried", { cause, fix: reason?.fix }));
    await load(name);
  } catch (error) {
    show($("verdicts"), problem("bad", "Error", error));
  }
  button.disabled = false;
}
