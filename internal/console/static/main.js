import { json, setToken, sleep } from "./api.js";
import { $, counted, problem, show } from "./dom.js";
import { followEvents } from "./events.js";
import { watchLetters } from "./letters.js";
import { watchComparison } from "./reconcile.js";
import { searchIn } from "./search.js";
import { inOrder, remember, showDetail, showList } from "./sources.js";
import { traceIn } from "./trace.js";

// A link may bring a token, a source and a tab after the #, which is never sent to a server.
const link = new URLSearchParams(location.hash.slice(1));
if (link.has("token")) setToken(link.get("token"));
let sources = [], chosen, instance, tab = link.get("tab") ?? "live";

function choose(name) {
  followEvents(tab === "live" ? name : undefined);
  chosen = name;
  history.replaceState(null, "", `#source=${name}&tab=${tab}`);
  for (const button of $("tabs").children) button.ariaSelected = button.value === tab;
  for (const panel of document.querySelectorAll("[data-tab]")) panel.hidden = !panel.dataset.tab.split(" ").includes(tab);
  const source = sources.find(({ source }) => source === name);
  showList(sources, name, choose);
  showDetail(source);
  traceIn(name);
  searchIn(name);
  if (tab === "live") watchLetters(source);
  if (tab === "reconcile") watchComparison(source, instance);
}

async function refresh() {
  try {
    const status = await json("status");
    instance = status.instance;
    remember((sources = status.sources));
    const wanted = chosen ?? link.get("source");
    choose((sources.find(({ source }) => source === wanted) ?? inOrder(sources)[0]).source);
    $("summary").textContent = [`cluster ${status.cluster}`, counted(status.instances.length, "instance"), counted(sources.length, "source")].join(" · ");
    $("summary").title = `served by ${status.instance}, version ${status.version}`;
    show($("trouble"), ...(status.problem ? [problem("warn", "Only this instance", status.problem)] : []));
    [$("login").hidden, document.querySelector("main").hidden] = [true, false];
  } catch (error) {
    const locked = error.status === 401;
    if (locked) [$("login").hidden, document.querySelector("main").hidden] = [false, true];
    const said = error.status ? error : { cause: "cdc does not answer, so what is shown is out of date", fix: "see that this instance is running" };
    show($("trouble"), ...(locked && !sessionStorage.getItem("token") ? [] : [problem("bad", "Error", said)]));
  }
}

$("filter").oninput = () => choose(chosen);
for (const button of $("tabs").children) {
  button.onclick = () => {
    tab = button.value;
    choose(chosen);
  };
}
$("login").onsubmit = (submit) => {
  submit.preventDefault();
  setToken($("token").value.trim());
  refresh();
};

for (;; await sleep(1500)) {
  if (!document.hidden) await refresh();
}
