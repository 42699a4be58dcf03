// Lists, tables and folds, which draw only as much as the reader has opened.

/** How far the reader has opened each list and fold of this view, by name, so that a redraw keeps that.
 * @type {Map<string, number>} */
let opened = new Map();

/** @param {string} name @param {Child} summary @param {Child[]} children */
function fold(name, summary, ...children) {
  const toggle = () => void (details.isConnected && opened.set(name, Number(details.open)));
  const heading = html("summary", { "data-key": name }, summary);
  const details = html("details", { open: Boolean(opened.get(name)), toggle }, heading, children);
  return details;
}

/** Draws a list a step at a time, so that its length costs nothing until someone asks for more.
 * @template T @param {Steps} steps @param {T[]} items @param {HTMLElement} into @param {(item: T) => Node} draw
 * @returns the button that draws the next step */
function inSteps({ name, size, total, need }, items, into, draw) {
  const more = html("button", { class: "more", "data-key": `more ${name}`, click: drawMore });
  function drawUpTo(/** @type {number} */ count) {
    opened.set(name, count);
    items.slice(into.childElementCount, count).forEach((item) => into.append(draw(item)));
    const left = (total ?? items.length) - into.childElementCount;
    fill(more, `Show more (${number(left)} left)`).hidden = left <= 0;
    need?.(count);
  }
  function drawMore() {
    const before = into.childElementCount;
    drawUpTo(before + size);
    // A button that hides would take the focus with it.
    const first = into.children[before];
    if (more.hidden && first instanceof HTMLElement) dress(first, { tabindex: -1 }).focus({ preventScroll: true });
  }
  drawUpTo(opened.get(name) ?? size);
  return more;
}

/** Where it is narrow, each row becomes a block with the headings inside, so that no column is out of sight.
 * @template T @param {(Column<T> | false)[]} wanted @param {T[]} items @param {Steps} steps */
function table(wanted, items, steps) {
  const [columns, body] = [wanted.filter((column) => column !== false), html("tbody")];
  const headings = columns.map(([heading, , style]) =>
    html("th", { scope: "col", class: style, "aria-sort": style === "sorted" && "descending" }, heading));
  const more = inSteps(steps, items, body, (item) => html("tr", {},
    columns.map(([heading, cell, style]) => html("td", { class: style, "data-heading": heading }, cell(item)))));
  const head = html("thead", {}, html("tr", {}, headings));
  return [html("div", { class: "card scrolls" }, html("table", {}, head, body)), more];
}
