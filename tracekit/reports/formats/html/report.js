// Draws the report's scenarios and runs, each when it is opened. Recorded text only ever becomes text nodes.
// The data is made by data.py. A text in it is a position in `texts`, where 0 is the empty text.
"use strict";
const byId = (id) => document.getElementById(id);
const { texts, scenarios, older } = JSON.parse(byId("data").textContent);
const PAGE_SIZE = 200;
const MAX_RESULT_CHARACTERS = 200;
const MAX_DOTS = 10;
const SHORT_ID = 8;
const RUN_LINK = "#run-";
const DIFF_CLASSES = { "+": "diff pass", "-": "diff fail", "@": "dim" };
const SIGNS = { pass: "✓", fail: "✗", unknown: "?", error: "!" };

// Building blocks

const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Makes an element. Children may be nested in arrays, and falsy ones are skipped, so `condition && child` works.
function element(tagName, classes, ...children) {
  const node = document.createElement(tagName);
  if (classes) node.className = classes;
  for (const child of children.flat(Infinity)) {
    if (child) node.append(child);
  }
  return node;
}

// Makes a <details> element whose body is drawn when it is first opened.
function collapsible(classes, summary, drawBody, isOpen = false) {
  const node = element("details", classes, element("summary", "", summary));
  function fillIfOpen() {
    const hasBody = node.children.length > 1;
    if (node.open && !hasBody) node.append(element("div", "body", drawBody()));
  }
  node.addEventListener("toggle", fillIfOpen);
  node.open = isOpen;
  fillIfOpen();
  return node;
}

// Draws the first page of a list, or as many items as it takes to show `wanted`, and a button for the next page.
function paged(items, drawItem, wanted) {
  const count = Math.max(PAGE_SIZE, items.indexOf(wanted) + 1);
  const nodes = items.slice(0, count).map(drawItem);
  if (items.length > count) {
    const more = element("button", "", `Show more (${(items.length - count).toLocaleString("en")} left)`);
    more.addEventListener("click", () => more.replaceWith(...paged(items.slice(count), drawItem)));
    nodes.push(more);
  }
  return nodes;
}

// These two draw nothing if they have nothing to show.
const tag = (text, tone = "") => text && element("span", `tag ${tone}`, text);
const titled = (title, nodes) => nodes.length > 0 && [element("h3", "", title), nodes];

const fold = (title, drawBody) => collapsible("fold", title, drawBody);
const paragraph = (...children) => element("p", "said", children);
const verdictLine = (verdict, ...words) => paragraph(element("span", `verdict ${verdict}`, `${SIGNS[verdict]} `), words);

// Transcripts

function drawMessage([label, ...contents], prefix = "") {
  return [element("h3", "", prefix, texts[label]), contents.map((content) => element("pre", "", texts[content]))];
}

// Draws a run's messages with their numbers, which gaps and conversations refer to, and with what is noted of each.
function drawConversation(run) {
  return run.messages.map((message, position) => [
    drawMessage(message, `[${position}] `),
    run.notes?.[position]?.map((note) => element("p", "said remark", texts[note])),
  ]);
}

function drawRequest(run, [ranges, tokens, tools], position) {
  const messages = ranges.flatMap(([start, stop]) => run.messages.slice(start, stop));
  const title = [`Call ${position + 1}`, plural(messages.length, "message")];
  if (tokens !== null) title.push(plural(tokens, "token"));
  return fold(title.join(" · "), () => [
    tools && titled("tools offered", [element("pre", "", texts[tools])]),
    messages.map((message) => drawMessage(message)),
  ]);
}

function drawCall([name, args, result, origin, outcome]) {
  const bracketed = (mark) => mark && element("span", "remark", `(${texts[mark]}) `);
  const node = element("pre", "", bracketed(origin), element("b", "", texts[name]), `(${texts[args]})`);
  let resultText = texts[result];
  if (resultText.length > MAX_RESULT_CHARACTERS) resultText = `${resultText.slice(0, MAX_RESULT_CHARACTERS)}…`;
  if (resultText || outcome) node.append(element("span", "dim", "\n← ", bracketed(outcome), resultText));
  return node;
}

function drawReading([claim, setting]) {
  return [verdictLine("unknown", texts[claim]), element("pre", "", texts[setting])];
}

// Draws what may hide evidence in a run, and any doubt about how to read it.
function drawCaveats({ gaps = [], doubt, readings }) {
  return [
    titled("Gaps that may hide evidence", gaps.map((gap) => verdictLine("unknown", texts[gap]))),
    doubt && titled("Doubt", [paragraph(texts[doubt]), readings.map(drawReading)]),
  ];
}

// Draws a post, a fact, or how a conversation was read.
function drawNamedText([name, text]) {
  return element("pre", "", name && element("b", "", `${texts[name]}: `), texts[text]);
}

// Draws a changed file with its hunks, or a verifier with its output.
function drawPassage([title, text, isDiff]) {
  const lines = text ? texts[text].split("\n") : [];
  const drawLine = (line) => element("span", isDiff && DIFF_CLASSES[line[0]], `\n${line}`);
  return element("pre", "", element("b", "", texts[title]), lines.map(drawLine));
}

function drawTranscript(run) {
  const reply = run.reply ? paragraph(texts[run.reply]) : element("p", "dim", "Nothing was said.");
  const drawRequests = () => run.requests.map((request, position) => drawRequest(run, request, position));
  return [
    drawCaveats(run),
    titled(run.reply_source ? `Reply · ${texts[run.reply_source]}` : "Reply", [reply]),
    titled(`Tool calls (${run.calls.length})`, run.calls.map(drawCall)),
    titled(`Posted (${run.posts.length})`, run.posts.map(drawNamedText)),
    titled("How it was read", (run.conversations ?? []).map(drawNamedText)),
    fold(`Conversation · ${plural(run.messages.length, "message")}`, () => drawConversation(run)),
    run.requests.length > 0 && fold(`Assembled requests · ${plural(run.requests.length, "call")}`, drawRequests),
    run.workspace && fold("Workspace", () => run.workspace.map(drawPassage)),
    run.facts.length > 0 && fold("Facts", () => run.facts.map(drawNamedText)),
  ];
}

// Runs and scenarios

function drawCheck([verdict, name, reason]) {
  return verdictLine(verdict, element("b", "", texts[name]), ` ${texts[reason]}`);
}

// A run has no `checks`, or no `messages`, if there was no room for them in the file.
function drawRunBody(run, incomplete) {
  const drawChecks = () => (run.checks ?? []).map(drawCheck);
  const transcript = run.messages
    ? drawTranscript(run)
    : element("p", "dim", "Its transcript is left out: ", element("code", "", `tracekit show ${run.id}`));
  return [
    incomplete && verdictLine("unknown", `Incomplete: ${incomplete}`),
    run.verdict !== "pass" && drawChecks(),
    transcript,
    run.verdict === "pass" && run.checks && fold("Checks", drawChecks),
  ];
}

function drawRun(run, { isOpen, namesScenario = false }) {
  const [scenario, mode, duration, model, recording, incomplete] = run.about.map((number) => texts[number]);
  const link = element("a", "id", run.id.slice(0, SHORT_ID));
  link.href = RUN_LINK + run.id;
  link.title = "A link to this run";
  const summary = [
    element("span", "verdict", `${SIGNS[run.verdict]} ${run.verdict}`),
    element("span", "", namesScenario ? `${scenario}, trial ${run.trial}` : `Trial ${run.trial}`),
    tag(mode),
    run.score && tag(texts[run.score]),
    run.gap_count && tag(plural(run.gap_count, "gap"), "unknown"),
    element("span", "dim small", [duration, model, recording].filter(Boolean).join(" · ")),
    link,
  ];
  const node = collapsible(`run ${run.verdict}`, summary, () => drawRunBody(run, incomplete), isOpen);
  node.id = `run-${run.id}`;
  return node;
}

function drawScenarioSummary(scenario) {
  const [fraction, interval, undecided] = scenario.rate.map((number) => texts[number]);
  const dots = scenario.runs.length <= MAX_DOTS && scenario.runs.map((run) => element("i", `dot ${run.verdict}`));
  const figures = [element("span", "", dots), element("span", "", fraction), element("span", "dim small", interval)];
  const firstGateVerdict = scenario.gates[0]?.[0];
  return [
    element("b", "", texts[scenario.name]),
    tag(texts[scenario.category]),
    tag(texts[scenario.score]),
    scenario.known_gap && tag("known gap", "first"),
    scenario.flaky && tag("flaky", "unknown"),
    tag(undecided, "unknown"),
    firstGateVerdict && tag(`pass_if ${SIGNS[firstGateVerdict]}`, firstGateVerdict),
    element("span", "figures", figures),
  ];
}

// Draws a scenario with `runs`, which are those of its runs that the filters let through. One of them is open.
function drawScenario({ scenario, runs }, linkedRun) {
  const hasLinkedRun = runs.includes(linkedRun);
  const firstNotPassing = runs.find((run) => run.verdict !== "pass");
  const openRun = hasLinkedRun ? linkedRun : (firstNotPassing ?? runs[0]);
  const drawBody = () => [
    scenario.why && titled("Why this scenario exists", [paragraph(texts[scenario.why])]),
    scenario.known_gap && titled("Known gap", [paragraph(texts[scenario.known_gap])]),
    scenario.gates.map(([verdict, description]) => verdictLine(verdict, texts[description])),
    paged(runs, (run) => drawRun(run, { isOpen: run === openRun }), linkedRun),
  ];
  return collapsible("scenario", drawScenarioSummary(scenario), drawBody, hasLinkedRun);
}

// Searching, filtering and links

let lowerCaseTexts; // made on the first search

// Returns a function that tells whether a run, or its scenario, has the query in any of its texts.
function matcher(query) {
  if (!query) return () => true;
  lowerCaseTexts ??= texts.map((text) => text.toLowerCase());
  const textMatches = lowerCaseTexts.map((text) => text.includes(query));
  function hasMatch(item) {
    if (Array.isArray(item)) return item.some(hasMatch);
    return typeof item === "number" && textMatches[item];
  }
  return (scenario, run) =>
    run.id.startsWith(query) ||
    hasMatch([scenario.category, scenario.why, scenario.known_gap]) ||
    hasMatch([run.about, run.checks, run.messages, run.posts, run.facts, run.reply, run.gaps, run.conversations]);
}

// Returns each scenario that has runs which the search and the switch let through, with those runs.
function filteredScenarios() {
  const matches = matcher(byId("search").value.trim().toLowerCase());
  const onlyFailures = byId("failures").checked;
  const groups = [];
  for (const scenario of scenarios) {
    const runs = scenario.runs.filter((run) => !(onlyFailures && run.verdict === "pass") && matches(scenario, run));
    if (runs.length > 0) groups.push({ scenario, runs });
  }
  return groups;
}

// Draws the list of scenarios. A linked run that is in none of them is drawn above the list.
function drawList(linkedRun) {
  const groups = filteredScenarios();
  const linkedGroup = groups.find(({ runs }) => runs.includes(linkedRun));
  byId("scenarios").replaceChildren(...paged(groups, (group) => drawScenario(group, linkedRun), linkedGroup));
  byId("linked").replaceChildren();
  if (linkedRun && !linkedGroup) byId("linked").append(drawRun(linkedRun, { isOpen: true, namesScenario: true }));
  const runCount = groups.reduce((sum, group) => sum + group.runs.length, 0);
  byId("count").textContent = `${plural(groups.length, "scenario")}, ${plural(runCount, "run")}`;
}

// Finds the run that the address links to. A link is #run- and then a run's id, or the start of one.
function findLinkedRun() {
  const prefix = location.hash.slice(RUN_LINK.length);
  if (!location.hash.startsWith(RUN_LINK) || !prefix) return undefined;
  const runs = scenarios.flatMap((scenario) => scenario.runs).concat(older);
  return runs.find((run) => run.id.startsWith(prefix));
}

function followLink() {
  const run = findLinkedRun();
  if (!run) {
    drawList();
    return;
  }
  // Clear the filters that would hide it.
  byId("search").value = "";
  if (run.verdict === "pass") byId("failures").checked = false;
  drawList(run);
  const node = byId(`run-${run.id}`);
  node.classList.add("linked");
  node.scrollIntoView();
}

byId("search").addEventListener("input", () => drawList());
byId("failures").addEventListener("change", () => drawList());
addEventListener("hashchange", followLink);
followLink();
