// The data and the building blocks that the other scripts share. Recorded text only ever becomes text nodes.
// The data is made by data.py. A text in it is a position in `texts`, where 0 is the empty text.
"use strict";
const byId = (id) => document.getElementById(id);
const { texts, scenarios, older, subsets } = JSON.parse(byId("data").textContent);
const PAGE_SIZE = 200;
const SIGNS = { pass: "✓", fail: "✗", unknown: "?", error: "!" };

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

function link(address, classes, ...children) {
  const node = element("a", classes, children);
  node.href = address;
  return node;
}
