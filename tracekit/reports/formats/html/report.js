// Draws scenarios and runs as they are opened. Recorded text only ever becomes text nodes.
"use strict";
const byId = (id) => document.getElementById(id);
const { texts, scenarios, older } = JSON.parse(byId("data").textContent);
const PAGE = 200;
const SIGNS = { pass: "✓", fail: "✗", unknown: "?", error: "!" };

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function element(tag, classes, ...children) {
  const node = document.createElement(tag);
  if (classes) node.className = classes;
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}

function folded(classes, summary, body, open = false) {
  const node = element("details", classes, element("summary", "", summary));
  const fill = () => node.open && node.children.length === 1 && node.append(element("div", "body", body()));
  node.addEventListener("toggle", fill);
  node.open = open;
  fill();
  return node;
}

// The first page of a list, or as many as it takes to show `wanted`, and a button for the next.
function paged(items, draw, wanted) {
  const count = Math.max(PAGE, items.indexOf(wanted) + 1);
  const nodes = items.slice(0, count).map(draw);
  if (items.length > count) {
    const more = element("button", "", `Show more (${(items.length - count).toLocaleString("en")} left)`);
    more.addEventListener("click", () => more.replaceWith(...paged(items.slice(count), draw)));
    nodes.push(more);
  }
  return nodes;
}

const tag = (text, tone = "") => text && element("span", `tag ${tone}`, text);
const part = (title, nodes) => nodes.length > 0 && [element("h3", "", title), nodes];
const fold = (title, body) => folded("fold", title, body);
const judged = (verdict, ...words) =>
  element("p", "said", element("span", `verdict ${verdict}`, `${SIGNS[verdict]} `), words);

const drawMessage = ([who, ...said]) => [element("h3", "", texts[who]), said.map((one) => element("pre", "", texts[one]))];

function drawRequest(run, [ranges, tokens, tools], position) {
  const messages = ranges.flatMap(([start, stop]) => run.messages.slice(start, stop));
  const title = [`Call ${position + 1}`, plural(messages.length, "message"), tokens !== null && plural(tokens, "token")];
  return fold(title.filter(Boolean).join(" · "), () => [
    tools && part("tools offered", [element("pre", "", texts[tools])]),
    messages.map(drawMessage),
  ]);
}

function drawCall([name, args, result]) {
  const call = element("pre", "", element("b", "", texts[name]), `(${texts[args]})`);
  const gave = texts[result].length > 200 ? `${texts[result].slice(0, 200)}…` : texts[result];
  if (gave) call.append(element("span", "dim", `\n← ${gave}`));
  return call;
}

function drawTranscript(run) {
  const named = ([name, text]) => element("pre", "", name && element("b", "", `${texts[name]}: `), texts[text]);
  return [
    part("Reply", [element("p", run.reply ? "said" : "dim", texts[run.reply] || "Nothing was said.")]),
    part(`Tool calls (${run.calls.length})`, run.calls.map(drawCall)),
    part(`Posted (${run.posts.length})`, run.posts.map(named)),
    fold(`Conversation · ${plural(run.messages.length, "message")}`, () => run.messages.map(drawMessage)),
    run.requests.length > 0 &&
      fold(`Assembled requests · ${plural(run.requests.length, "call")}`, () =>
        run.requests.map((request, position) => drawRequest(run, request, position)),
      ),
    run.facts.length > 0 && fold("Facts", () => run.facts.map(named)),
  ];
}

function drawRun(run, open, isNamed = false) {
  const [scenario, mode, took, model, recording, incomplete] = run.about.map((one) => texts[one]);
  const link = element("a", "id", run.id.slice(0, 8));
  link.href = `#run-${run.id}`;
  link.title = "A link to this run";
  const summary = [
    element("span", "verdict", `${SIGNS[run.verdict]} ${run.verdict}`),
    element("span", "", isNamed ? `${scenario}, trial ${run.trial}` : `Trial ${run.trial}`),
    tag(mode),
    element("span", "dim small", [took, model, recording].filter(Boolean).join(" · ")),
    link,
  ];
  const checks = () =>
    (run.checks ?? []).map(([verdict, name, reason]) => judged(verdict, element("b", "", texts[name]), ` ${texts[reason]}`));
  const body = () => [
    incomplete && judged("unknown", `Incomplete: ${incomplete}`),
    run.verdict !== "pass" && checks(),
    run.messages
      ? drawTranscript(run)
      : element("p", "dim", "Its transcript is left out: ", element("code", "", `tracekit show ${run.id}`)),
    run.verdict === "pass" && run.checks && fold("Checks", checks),
  ];
  const node = folded(`run ${run.verdict}`, summary, body, open);
  node.id = `run-${run.id}`;
  return node;
}

function drawScenario({ scenario, runs }, wanted) {
  const [fraction, interval, undecided] = scenario.rate.map((one) => texts[one]);
  const dots = scenario.runs.length <= 10 && scenario.runs.map((run) => element("i", `dot ${run.verdict}`));
  const summary = [
    element("b", "", texts[scenario.name]),
    tag(texts[scenario.category]),
    scenario.known_gap && tag("known gap", "first"),
    scenario.flaky && tag("flaky", "unknown"),
    tag(undecided, "unknown"),
    scenario.gates.slice(0, 1).map(([verdict]) => tag(`pass_if ${SIGNS[verdict]}`, verdict)),
    element("span", "figures", element("span", "", dots), element("span", "", fraction), element("span", "dim small", interval)),
  ];
  const isWanted = runs.includes(wanted);
  const first = isWanted ? wanted : (runs.find((run) => run.verdict !== "pass") ?? runs[0]);
  const body = () => [
    scenario.why && part("Why this scenario exists", [element("p", "said", texts[scenario.why])]),
    scenario.known_gap && part("Known gap", [element("p", "said", texts[scenario.known_gap])]),
    scenario.gates.map(([verdict, said]) => judged(verdict, texts[said])),
    paged(runs, (run) => drawRun(run, run === first), wanted),
  ];
  return folded("scenario", summary, body, isWanted);
}

let lowered;

function matcher(query) {
  if (!query) return () => true;
  lowered ??= texts.map((text) => text.toLowerCase());
  const hits = lowered.map((text) => text.includes(query));
  const has = (item) => (Array.isArray(item) ? item.some(has) : typeof item === "number" && hits[item]);
  return (scenario, run) =>
    run.id.startsWith(query) ||
    has([scenario.category, scenario.why, scenario.known_gap, run.about, run.checks, run.messages, run.posts, run.facts]);
}

function draw(wanted) {
  const matches = matcher(byId("search").value.trim().toLowerCase());
  const onlyFailures = byId("failures").checked;
  const shown = scenarios
    .map((scenario) => ({
      scenario,
      runs: scenario.runs.filter((run) => !(onlyFailures && run.verdict === "pass") && matches(scenario, run)),
    }))
    .filter(({ runs }) => runs.length > 0);
  const holder = shown.find(({ runs }) => runs.includes(wanted));
  byId("scenarios").replaceChildren(...paged(shown, (one) => drawScenario(one, wanted), holder));
  byId("linked").replaceChildren(...(wanted && !holder ? [drawRun(wanted, true, true)] : []));
  const runs = shown.reduce((sum, one) => sum + one.runs.length, 0);
  byId("count").textContent = `${plural(shown.length, "scenario")}, ${plural(runs, "run")}`;
}

// A link is #run- and then a run's id, or the start of one.
function follow() {
  const prefix = location.hash.startsWith("#run-") && location.hash.slice(5);
  const wanted = prefix && scenarios.flatMap((one) => one.runs).concat(older).find((run) => run.id.startsWith(prefix));
  if (!wanted) return draw();
  byId("search").value = "";
  byId("failures").checked &&= wanted.verdict !== "pass";
  draw(wanted);
  byId(`run-${wanted.id}`).classList.add("linked");
  byId(`run-${wanted.id}`).scrollIntoView();
}

byId("search").addEventListener("input", () => draw());
byId("failures").addEventListener("change", () => draw());
addEventListener("hashchange", follow);
follow();
