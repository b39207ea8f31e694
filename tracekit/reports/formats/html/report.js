// Draws the list of scenarios and their runs, each when it is opened, and follows the page's links.
const MAX_DOTS = 10;
const SHORT_ID = 8;
const RUN_LINK = "#run-";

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
    run.tags?.map(([name, note]) => note && paragraph(tag(`#${texts[name]}`, "first"), ` ${texts[note]}`)),
    transcript,
    run.verdict === "pass" && run.checks && fold("Checks", drawChecks),
  ];
}

function drawRun(run, { isOpen, namesScenario = false }) {
  const [scenario, mode, duration, model, recording, incomplete] = run.about.map((number) => texts[number]);
  const permalink = link(RUN_LINK + run.id, "id", run.id.slice(0, SHORT_ID));
  permalink.title = "A link to this run";
  const trial = namesScenario ? `${scenario}, trial ${run.trial}` : `Trial ${run.trial}`;
  const summary = [
    element("span", "verdict", `${SIGNS[run.verdict]} ${run.verdict}`),
    element("span", "", run.name ? texts[run.name] : trial),
    tag(mode),
    run.tags?.map(([name]) => tag(`#${texts[name]}`, "first")),
    run.score && tag(texts[run.score]),
    run.gap_count && tag(plural(run.gap_count, "gap"), "unknown"),
    element("span", "about dim small", [duration, model, recording].filter(Boolean).join(" · ")),
    permalink,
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
function drawScenario({ scenario, runs }, linkedRun, isOpen) {
  const hasLinkedRun = runs.includes(linkedRun);
  const firstNotPassing = runs.find((run) => run.verdict !== "pass");
  const openRun = hasLinkedRun ? linkedRun : (firstNotPassing ?? runs[0]);
  const drawBody = () => [
    scenario.why && titled("Why this scenario exists", [paragraph(texts[scenario.why])]),
    scenario.known_gap && titled("Known gap", [paragraph(texts[scenario.known_gap])]),
    scenario.gates.map(([verdict, description]) => verdictLine(verdict, texts[description])),
    paged(runs, (run) => drawRun(run, { isOpen: run === openRun }), linkedRun),
  ];
  return collapsible("scenario", drawScenarioSummary(scenario), drawBody, isOpen);
}

// Searching, filtering and links

let lowerCaseTexts; // made on the first search
let subset; // what a cause, a check or a cell has narrowed the list to, as `findLinkedSubset` gives it

// Returns a function that tells whether a run, or its scenario, has the query in any of its texts.
function matcher(query) {
  if (!query) return () => true;
  lowerCaseTexts ??= texts.map((text) => plainText(text).toLowerCase());
  const textMatches = lowerCaseTexts.map((text) => text.includes(query));
  function hasMatch(item) {
    if (Array.isArray(item)) return item.some(hasMatch);
    return typeof item === "number" && textMatches[item];
  }
  return (scenario, run) =>
    run.id.startsWith(query) ||
    hasMatch([scenario.category, scenario.why, scenario.known_gap]) ||
    hasMatch([run.about, run.name, run.checks, run.tags, searchedTexts(run)]);
}

// Returns each scenario that has runs which the subset, the search and the switch let through, with those runs.
function filteredScenarios() {
  const matches = matcher(byId("search").value.trim().toLowerCase());
  const onlyFailures = byId("failures").checked;
  const groups = [];
  for (const scenario of scenarios) {
    const runs = scenario.runs
      .filter((run) => !subset || subset.has(scenario, run))
      .filter((run) => !(onlyFailures && run.verdict === "pass") && matches(scenario, run));
    if (runs.length > 0) groups.push({ scenario, runs });
  }
  return groups;
}

// Draws the list of scenarios. A linked run that is in none of them is drawn above the list.
function drawList(linkedRun) {
  const groups = filteredScenarios();
  const linkedGroup = groups.find(({ runs }) => runs.includes(linkedRun));
  const openGroup = subset && groups.length === 1 ? groups[0] : linkedGroup;
  const drawGroup = (group) => drawScenario(group, linkedRun, group === openGroup);
  byId("scenarios").replaceChildren(...paged(groups, drawGroup, linkedGroup));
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

// Finds the subset that the address links to: #runs-SUBSET, #model-MODEL or #model-MODEL-SCENARIO, each a number.
function findLinkedSubset() {
  const [kind, ...rest] = location.hash.split("-");
  const [number, position] = rest.map(Number);
  if (kind === "#runs" && subsets[number]) {
    return { title: texts[subsets[number]], has: (_, run) => run.subsets?.includes(number) };
  }
  if (kind === "#model" && number in texts) {
    const only = scenarios[position];
    return {
      title: only ? `${texts[only.name]} with ${modelName(number)}` : modelName(number),
      has: (scenario, run) => modelOf(run) === number && (!only || scenario === only),
    };
  }
  return undefined;
}

function followLink() {
  const run = findLinkedRun();
  subset = findLinkedSubset();
  byId("subset").hidden = !subset;
  byId("subset").textContent = subset?.title;
  // Clear the filters that would hide what is linked.
  if (run || subset) byId("search").value = "";
  if (subset || run?.verdict === "pass") byId("failures").checked = false;
  drawList(run);
  if (run) {
    const node = byId(`run-${run.id}`);
    node.classList.add("linked");
    node.scrollIntoView();
  } else if (subset) {
    byId("list").scrollIntoView();
  }
}

byId("search").addEventListener("input", () => drawList());
byId("failures").addEventListener("change", () => drawList());
byId("raw").addEventListener("change", () => {
  for (const node of document.querySelectorAll(".switchable")) node.redraw();
});
addEventListener("hashchange", followLink);
// A link to the present address changes nothing, and so would not be followed a second time.
addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) followLink();
});
drawGrid();
followLink();
