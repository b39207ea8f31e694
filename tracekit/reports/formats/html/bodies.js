// Renders recorded text by its kind: prose, Markdown, code, a diff or a harness's text. markup.py makes the nodes.
const END_LINES = 8; // a long output keeps this much of its head, and as much of its tail
const END_CHARACTERS = 1000;
const MAX_JSON_LINE = 100;
const MAX_JSON_INDENTS = 20;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]|\s+/g;
const LINK_ADDRESS = /(?<=\])(\([^\s()]+\))/;

// A Markdown link stays text, with its address dimmed so that the words around it can be read.
function drawWords(text) {
  return text.split(LINK_ADDRESS).map((piece, position) => (position % 2 ? element("span", "address", piece) : piece));
}

function drawNode(node) {
  if (typeof node === "string") return drawWords(node);
  const [tagName, style, ...children] = node;
  if (typeof style === "string") return element(tagName, style, children.map(drawNode));
  const numberedItem = element(tagName, "", children.map(drawNode));
  numberedItem.value = style;
  return numberedItem;
}

const spanText = (span) => (typeof span === "string" ? span : span[2]);

// Returns the words of an entry of `texts`, without their markup.
function plainText(nodes) {
  if (typeof nodes === "string") return nodes;
  return nodes.map((node) => (typeof node === "string" ? node : plainText(node.slice(2)))).join("");
}

// Draws the part of some spans that lies between two offsets in their text.
function drawSpansBetween(spans, start, stop) {
  let offset = 0;
  return spans.map((span) => {
    const text = spanText(span).slice(Math.max(start - offset, 0), Math.max(stop - offset, 0));
    offset += spanText(span).length;
    return text && (typeof span === "string" ? text : element("span", span[1], text));
  });
}

// Draws a text or its spans, with its own line breaks. The middle of a long one is behind a button.
function drawOutput(content, classes = "") {
  const spans = typeof content === "string" ? [content] : content;
  const text = plainText(spans).trimEnd();
  const head = text.slice(0, END_CHARACTERS).split("\n").slice(0, END_LINES).join("\n");
  const tail = text.slice(-END_CHARACTERS).split("\n").slice(-END_LINES).join("\n");
  const tailStart = text.length - tail.length;
  const middle = text.slice(head.length, tailStart);
  const hiddenLines = middle.split("\n").length - 2;
  const drawWhole = () => element("pre", classes, drawSpansBetween(spans, 0, text.length));
  if (hiddenLines < END_LINES && middle.length < END_CHARACTERS) return drawWhole();

  const hidden = hiddenLines > 1 ? plural(hiddenLines, "more line") : plural(middle.length, "more character");
  const more = element("button", "", `Show ${hidden}`);
  const node = element("pre", classes, drawSpansBetween(spans, 0, head.length), more);
  node.append(element("span", "", drawSpansBetween(spans, tailStart, text.length)));
  more.addEventListener("click", () => node.replaceWith(drawWhole()));
  return node;
}

function isJson(text) {
  try {
    return typeof JSON.parse(text) === "object";
  } catch {
    return false;
  }
}

// Indents a long line of JSON. It goes token by token, since parsing would round large numbers and drop repeated keys.
function indentedIfJson(text) {
  if (text.length <= MAX_JSON_LINE || text.trim().includes("\n") || !isJson(text)) return text;
  let depth = 0;
  const lineBreak = () => `\n${"  ".repeat(Math.min(depth, MAX_JSON_INDENTS))}`;
  return text.replace(JSON_TOKEN, (token) => {
    if (token === "{" || token === "[") {
      depth += 1;
      return token + lineBreak();
    }
    if (token === "}" || token === "]") {
      depth -= 1;
      return lineBreak() + token;
    }
    if (token === ",") return token + lineBreak();
    return token === ":" ? ": " : token.trim();
  });
}

// Draws a body of a call or of a result.
function drawBody([kind, label, content]) {
  if (kind === "harness") return fold(texts[label], () => drawOutput(texts[content]));
  const shown = kind === "text" ? indentedIfJson(texts[content]) : texts[content];
  return [label && element("p", "dim small", texts[label]), drawOutput(shown, kind)];
}

// Draws a body of a message, whose plain text is prose.
function drawProse(body) {
  const [kind, , content] = body;
  if (kind === "harness") return drawBody(body);
  if (kind === "text") return drawOutput(texts[content].trim(), "prose");
  if (typeof texts[content] === "string") return paragraph(drawWords(texts[content].trim()));
  return element("div", "markdown", texts[content].map(drawNode));
}
