// Draws a run's transcript, from what messages.py makes of its messages.

// Makes an element that has one of two drawings, whichever the switch for raw text asks for.
function switchable(drawRendered, drawRaw) {
  const node = element("div", "switchable");
  node.redraw = () => node.replaceChildren(element("div", "", byId("raw").checked ? drawRaw() : drawRendered()));
  node.redraw();
  return node;
}

const isCall = (item) => "tool" in item;
const bracketed = (mark) => mark && element("span", "remark", `(${texts[mark]}) `);
const drawRemarks = (remarks = []) => remarks.map((remark) => element("p", "said remark", texts[remark]));
const heading = (message) => [message.role, message.label && ` · ${texts[message.label]}`];
const numberedHeading = (message, position) => [`[${position}] `, heading(message)];

// The raw view

function drawRawCall(call, withResult) {
  const hasResult = withResult && ("result" in call || call.outcome);
  return [
    element("pre", "", "→ ", bracketed(call.origin), element("b", "", texts[call.tool]), `(${texts[call.arguments]})`),
    hasResult && element("pre", "", "← ", bracketed(call.outcome), texts[call.result]),
  ];
}

function drawRawItem(item) {
  if (isCall(item)) return drawRawCall(item, !item.result_message);
  return element("pre", "", item.part && `(${item.part}) `, texts[item.text]);
}

function drawRawMessage(run, position) {
  const message = run.messages[position];
  return element(
    "div",
    "",
    element("h3", "", numberedHeading(message, position)),
    message.items.map(drawRawItem),
    drawRemarks(message.warnings),
    drawRemarks(message.remarks),
  );
}

// The rendered view

function drawPart(part) {
  if (part.attachment) return element("p", "", tag(texts[part.attachment]));
  return part.text ? fold(part.part, () => paragraph(texts[part.text])) : element("p", "dim small", part.part);
}

function drawResult(run, call) {
  if (!("result" in call)) return element("p", "dim small", "No result was recorded.");
  const parts = call.result_message ? run.messages[call.result_message].items.filter((item) => item.part) : [];
  const bodies = call.result_bodies ?? [];
  const isEmpty = bodies.length === 0 && parts.length === 0;
  return [
    element("p", "dim small", "← ", call.result_message && `[${call.result_message}] `, isEmpty ? "no output" : "result"),
    bodies.map(drawBody),
    parts.map(drawPart),
  ];
}

// Draws a call as a line that opens. `subAgents` go between what it asked for and its result.
function drawCall(run, call, { isOpen, subAgents }) {
  const json = texts[call.json ?? 0];
  const isJsonLong = json.length > MAX_JSON_LINE;
  const headline = [
    bracketed(call.origin),
    call.headline.map(([text, style]) => element("span", style, texts[text])),
    json && element("span", "dim", ` ${isJsonLong ? `${json.slice(0, MAX_JSON_LINE)}…` : json}`),
  ];
  const drawContents = () => [
    call.details && element("p", "dim small", texts[call.details]),
    isJsonLong && drawOutput(indentedIfJson(json)),
    call.bodies?.map(drawBody),
    subAgents,
    drawResult(run, call),
  ];
  return collapsible("call", headline, drawContents, isOpen);
}

function drawSubAgent({ title, summary, positions }, drawMessages) {
  const line = [element("b", "", texts[title]), element("span", "dim small", ` ${texts[summary]}`)];
  return collapsible("sub-agent", line, () => drawMessages(positions));
}

function drawItem(run, item) {
  if (item.part) return drawPart(item);
  if (!isCall(item)) return item.bodies.map(drawProse);
  const subAgents = item.sub_agents?.map((one) => drawSubAgent(one, (positions) => drawConversation(run, positions)));
  return drawCall(run, item, { isOpen: true, subAgents });
}

// Draws a message with its number, which gaps and reasons refer to. A system prompt is folded.
function drawMessage(run, position) {
  const message = run.messages[position];
  const title = numberedHeading(message, position);
  const drawItems = () => message.items.map((item) => drawItem(run, item));
  return element(
    "div",
    `message ${message.role}`,
    message.role === "system" ? fold(title, drawItems) : [element("h3", "", title), drawItems()],
    drawRemarks(message.warnings),
    drawRemarks(message.remarks),
  );
}

const drawConversation = (run, positions) => paged(positions, (position) => drawMessage(run, position));

// Draws a line for each call of these messages, with their warnings. Edits and failed calls are open.
function drawCallList(run, positions) {
  const calling = new Set(run.calling);
  function drawLine(call) {
    const subAgents = call.sub_agents?.map((one) => drawSubAgent(one, (own) => drawCallList(run, own)));
    return [drawCall(run, call, { isOpen: Boolean(call.is_notable) }), subAgents];
  }
  function drawCallsOf(position) {
    const message = run.messages[position];
    return element("div", "", message.items.filter(isCall).map(drawLine), drawRemarks(message.warnings));
  }
  const listed = positions.filter((position) => calling.has(position));
  return listed.length > 0 ? paged(listed, drawCallsOf) : element("p", "dim small", "It made no calls.");
}

// The whole transcript

// Puts back the ranges that each request leaves out because an earlier one has them.
function unpackRequests(packed) {
  const requests = [];
  for (const [ownRanges, tokens, tools, repeat] of packed) {
    let ranges = ownRanges;
    if (repeat) {
      const [start, length, earlier, earlierStart] = repeat;
      const repeated = requests[earlier].ranges.slice(earlierStart, earlierStart + length);
      ranges = ownRanges.slice(0, start).concat(repeated, ownRanges.slice(start));
    }
    requests.push({ ranges, tokens, tools });
  }
  return requests;
}

function positionsIn([start, stop]) {
  return Array.from({ length: stop - start }, (_, step) => start + step);
}

function drawRequest(run, { ranges, tokens, tools }, number) {
  const count = ranges.reduce((sum, [start, stop]) => sum + stop - start, 0);
  const title = [`Call ${number + 1}`, plural(count, "message")];
  if (tokens !== null) title.push(plural(tokens, "token"));
  return fold(title.join(" · "), () => [
    tools && titled("tools offered", [element("pre", "", texts[tools])]),
    ranges.flatMap(positionsIn).map((position) => drawRawMessage(run, position)),
  ]);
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
function drawPassage([kind, title, content]) {
  return [element("p", "passage", texts[title]), content && drawOutput(texts[content], kind)];
}

function drawReply(run) {
  if (!run.reply) return element("p", "dim", "Nothing was said.");
  return switchable(() => run.reply_bodies.map(drawProse), () => paragraph(texts[run.reply]));
}

function drawTranscript(run) {
  const calls = run.calling.flatMap((position) => run.messages[position].items.filter(isCall));
  const drawRawCalls = () => paged(calls, (call) => element("div", "", drawRawCall(call, true)));
  const drawCalls = () => switchable(() => drawCallList(run, run.unnested), drawRawCalls);
  const drawRawMessages = () => paged([...run.messages.keys()], (position) => drawRawMessage(run, position));
  const drawMessages = () => switchable(() => drawConversation(run, run.unnested), drawRawMessages);
  const drawRequests = () => unpackRequests(run.requests).map((request, number) => drawRequest(run, request, number));
  return [
    drawCaveats(run),
    titled(run.reply_source ? `Reply · ${texts[run.reply_source]}` : "Reply", [drawReply(run)]),
    calls.length > 0 && collapsible("fold", `Tool calls (${calls.length})`, drawCalls, true),
    run.workspace && collapsible("fold", "Changes", () => run.workspace.map(drawPassage), true),
    titled(`Posted (${run.posts.length})`, run.posts.map(drawNamedText)),
    titled("How it was read", (run.conversations ?? []).map(drawNamedText)),
    fold(`Conversation · ${plural(run.messages.length, "message")}`, drawMessages),
    run.requests.length > 0 && fold(`Assembled requests · ${plural(run.requests.length, "call")}`, drawRequests),
    run.facts.length > 0 && fold("Facts", () => run.facts.map(drawNamedText)),
  ];
}

// Lists the numbers of the texts that a search looks for in a transcript.
function searchedTexts(run) {
  const ofCall = (call) => [call.tool, call.arguments, call.json, call.result, call.bodies, call.result_bodies];
  const ofItem = (item) => [item.text, ...ofCall(item)];
  const messages = run.messages?.map((message) => [message.label, message.items.map(ofItem)]);
  return [messages, run.posts, run.facts, run.reply, run.gaps, run.conversations, run.workspace];
}
