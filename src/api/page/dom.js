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

/** A name from the cluster, which may be longer than its column. @param {Child[]} children */
const named = (...children) => html("span", { class: "name" }, children);

/** A row of exclusive buttons. Whoever draws the choice calls `press`, so that the mark never runs ahead of the view.
 * @param {string} label @param {[string, Child][]} options by value @param {string | undefined} chosen
 * @param {(value: string) => void} choose */
function choices(label, options, chosen, choose) {
  const buttons = options.map(([value, text]) => html("button", { value, click: () => choose(value) }, text));
  /** @param {string | undefined} value */
  const press = (value) => buttons.forEach((button) => (button.ariaPressed = String(button.value === value)));
  press(chosen);
  return Object.assign(html("nav", { class: "choices", "aria-label": label }, buttons), { press });
}

/** One figure of a view's summary.
 * @param {string} label @param {string} tone @param {Child} figure @param {Child} remark */
function tile(label, tone, figure, remark) {
  const attributes = { class: `card tile ${tone}`, role: "group", "aria-label": label };
  return html("div", attributes, muted(label), html("b", {}, figure), muted(remark));
}
