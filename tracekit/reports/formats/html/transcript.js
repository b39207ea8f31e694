// Draws a run's transcript.
const MAX_RESULT_CHARACTERS = 200;
const DIFF_CLASSES = { "+": "diff pass", "-": "diff fail", "@": "dim" };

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
