// Elements. A string only ever becomes a text node, so nothing from a cluster can become markup.

/** Controls, and the marks that make text read in another order than it is stored. */
const INVISIBLE = /[\u0000-\u0008\u000b-\u001f\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g;

/** @param {Child} child @returns {(Node | string)[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (typeof child !== "string") return child ? [child] : [];
  return [child.replace(INVISIBLE, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`)];
}

/** @template {Element} E @param {E} element @param {Child[]} children */
function fill(element, ...children) {
  element.replaceChildren();
  // One at a time: a long list would not fit in a call's arguments.
  for (const node of nodes(children)) element.append(node);
  return element;
}

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => void)>} Attributes */

/** A function among the attributes listens for the event of that name.
 * @template {Element} E @param {E} element @param {Attributes} attributes */
function dress(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  return element;
}

/** @template {keyof HTMLElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
function html(tag, attributes = {}, ...children) {
  return fill(dress(document.createElement(tag), attributes), children);
}

/** @template {keyof SVGElementTagNameMap} T @param {T} tag @param {Attributes} attributes @param {Child[]} children */
function svg(tag, attributes = {}, ...children) {
  return fill(dress(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes), children);
}

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
/** @param {Child[]} children */
const muted = (...children) => html("span", { class: "muted" }, children);
/** @param {string} text @param {string} [tone] */
const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);
/** @param {string} title @param {Child[]} children */
const section = (title, ...children) => html("section", { "aria-label": title }, html("h2", {}, title), children);
/** @param {Child[]} cells */
const row = (...cells) => html("tr", {}, cells.map((cell) => html("td", {}, cell)));

/** One of a row of exclusive buttons. @param {Child} label @param {boolean} isChosen @param {() => void} click */
const choice = (label, isChosen, click) => html("button", { "aria-pressed": String(isChosen), click }, label);

/** @param {string[]} headings @param {HTMLElement} body */
function table(headings, body) {
  const head = html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading))));
  return html("div", { class: "card scrolls" }, html("table", {}, head, body));
}

/** Draws a list a step at a time, so that its length costs nothing until someone asks for more.
 * @template T @param {T[]} items @param {number} step @param {HTMLElement} into @param {(item: T) => Node} draw
 * @returns the button that draws the next step */
function inSteps(items, step, into, draw) {
  const more = html("button", { class: "more", click: drawStep });
  function drawStep() {
    into.append(...items.slice(into.childElementCount, into.childElementCount + step).map(draw));
    const left = items.length - into.childElementCount;
    fill(more, `Show more (${number(left)} left)`).hidden = left === 0;
  }
  drawStep();
  return more;
}

/** A box that narrows a list as one types, and keeps its words in the address.
 * @param {string} label @param {(matches: (text: string) => boolean) => void} show */
function searchBox(label, show) {
  const box = html("input", { type: "search", "aria-label": label, placeholder: `${label}  ( / )`, value: here().params.q });
  const narrow = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    show((text) => words.every((word) => text.toLowerCase().includes(word)));
  };
  box.addEventListener("input", () => {
    narrow();
    amend({ q: box.value });
  });
  narrow();
  return box;
}
