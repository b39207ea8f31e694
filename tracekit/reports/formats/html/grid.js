// Draws the grid of scenarios against models. Each cell links to its runs.
const MAX_GRID_MODELS = 24;
const MAX_NARROW_GRID_MODELS = 5;

const modelOf = (run) => run.about[3];
const modelName = (model) => texts[model] || "(none)";

// Draws the passes among some runs. They are those of one model, in the scenario at `position` or else in all.
function drawCell(runs, model, position) {
  const own = runs.filter((run) => modelOf(run) === model);
  if (own.length === 0) return element("td", "dim", "–");
  const count = (verdict) => own.filter((run) => run.verdict === verdict).length;
  const passed = count("pass");
  const undecided = own.length - passed - count("fail");
  let tone = "mixed";
  if (passed === own.length) tone = "pass";
  else if (count("fail") === 0) tone = "unknown";
  else if (passed === 0) tone = "fail";
  const address = position === undefined ? `#model-${model}` : `#model-${model}-${position}`;
  return element("td", "", link(address, `count ${tone}`, undecided > 0 && "?", `${passed}/${own.length}`));
}

function drawGrid() {
  const allRuns = scenarios.flatMap((scenario) => scenario.runs);
  const allModels = [...new Set(allRuns.map(modelOf))].sort((a, b) => modelName(a).localeCompare(modelName(b)));
  if (allModels.length < 2) return;
  const models = allModels.slice(0, MAX_GRID_MODELS);
  function drawRow(title, runs, position) {
    const heading = element("th", "", title);
    heading.scope = "row";
    const cells = models.map((model) => drawCell(runs, model, position));
    return element("tr", position === undefined && "total", heading, cells);
  }
  const table = element(
    "table",
    "",
    element("tr", "", element("th", "words", "scenario"), models.map((model) => element("th", "", modelName(model)))),
    drawRow("all", allRuns),
    paged([...scenarios.entries()], ([position, scenario]) => drawRow(texts[scenario.name], scenario.runs, position)),
  );
  const notes = ["Each cell links to its runs. ? marks runs that are unknown or in error."];
  if (models.length < allModels.length) notes.push(` ${plural(allModels.length - models.length, "model")} left out.`);
  const card = byId("grid");
  card.append(
    element("h2", "", "Passes by scenario and model"),
    element("div", "scroll tall", table),
    element("p", "dim small", notes),
  );
  card.classList.toggle("wide", models.length > MAX_NARROW_GRID_MODELS);
  card.hidden = false;
}
