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

/** A name from the cluster, which may be longer than its column. @param {Child[]} children */
const named = (...children) => html("span", { class: "name" }, children);

/** A row of exclusive buttons.
 * @param {string} label @param {[string, Child][]} options by value @param {string | undefined} chosen
 * @param {(value: string) => void} choose */
function choices(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) => html("button", { value, click: () => (press(value), choose(value)) }, text));
  const press = (/** @type {string | undefined} */ value) => buttons.forEach((it) => (it.ariaPressed = String(it.value === value)));
  press(chosen);
  return Object.assign(html("nav", { class: "choices", "aria-label": label }, buttons), { press });
}

/** How far the reader has opened each list and fold of this view, by name, so that a redraw keeps that.
 * @type {Map<string, number>} */
const opened = new Map();

/** @param {string} name @param {Child} summary @param {Child[]} children */
function fold(name, summary, ...children) {
  const toggle = () => void opened.set(name, Number(details.open));
  const details = html("details", { open: Boolean(opened.get(name)), toggle }, html("summary", {}, summary), children);
  return details;
}

/** @param {string[]} headings @param {HTMLElement} body */
function table(headings, body) {
  const head = html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading))));
  return html("div", { class: "card scrolls" }, html("table", {}, head, body));
}

/** Draws a list a step at a time, so that its length costs nothing until someone asks for more.
 * @template T @param {string} name @param {T[]} items @param {number} step @param {HTMLElement} into
 * @param {(item: T) => Node} draw @returns the button that draws the next step */
function inSteps(name, items, step, into, draw) {
  const more = html("button", { class: "more", click: () => drawUpTo(into.childElementCount + step) });
  function drawUpTo(/** @type {number} */ count) {
    opened.set(name, count);
    items.slice(into.childElementCount, count).forEach((item) => into.append(draw(item)));
    const left = items.length - into.childElementCount;
    fill(more, `Show more (${number(left)} left)`).hidden = left === 0;
  }
  drawUpTo(opened.get(name) ?? step);
  return more;
}
