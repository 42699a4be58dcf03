// What workloads request beside what is recommended, one resource at a time: in all, by namespace, and one by one.

/** The parts of a namespace's bar, from left to right. All but the last add up to what is requested. */
const PARTS = /** @type {const} */ ([
  ["needed", "needed"], ["excess", "could be freed"], ["uncovered", "no VPA"], ["undetermined", "no recommendation"],
  ["shortfall", "short"],
]);
/** The figures that a list can be sorted by, with their headings. */
const FIGURES = { excess: "Could be freed", shortfall: "Short", uncovered: "No VPA" };
const OFF_BY = 25;

/** @typedef {keyof typeof FIGURES | "name"} Order */

/** @param {Balance} balance */
function partsOf(balance) {
  const { requested, excess, shortfall, uncovered, undetermined } =
    Object.fromEntries(Object.entries(balance).map(([name, figure]) => [name, figure ?? 0]));
  const needed = Math.max(0, requested - excess - uncovered - undetermined);
  return { needed, excess, uncovered, undetermined, shortfall };
}

/** @param {Totals} total @param {Resource} resource @param {boolean} hasVpas */
function sizingTiles(total, resource, hasVpas) {
  const balance = total[resource];
  /** @param {number | null} value */
  function figure(value) {
    const text = value === null ? "unknown" : amount(resource, value);
    return resource === "cpu" && Number(text) > 0 ? `${text} ${value === 1 ? "core" : "cores"}` : text;
  }
  /** @param {string} label @param {keyof Balance} field @param {string} [ifUnknown] */
  function share(label, field, ifUnknown = "") {
    const part = balance[field];
    const percent = balance.requested && `${number(Math.round((100 * (part ?? 0)) / balance.requested))}%`;
    return tile(label, field, figure(part), part === null ? ifUnknown : percent ? `${percent} of the requests` : "");
  }
  const pods = total.pods === null ? "no pods in sight" : `by ${counted(total.pods, "pod")}`;
  return html("div", { class: "tiles" },
    tile("Requested", "requested", figure(balance.requested), pods),
    hasVpas && [
      share(FIGURES.excess, "excess", "no target to go by"),
      share(FIGURES.shortfall, "shortfall", "no target to go by"),
      share(FIGURES.uncovered, "uncovered"),
      share("No recommendation", "undetermined"),
    ]);
}

/** Each namespace has the figure that they are ranked by, beside its requests.
 * @param {Totals[]} totals @param {Resource} resource @param {Order} order */
function namespaceChart(totals, resource, order) {
  const known = totals.filter((total) => total[resource].requested !== null);
  const bars = known.map(({ namespace = "", [resource]: balance }) =>
    ({ namespace, balance, parts: partsOf(balance) }));
  const longest = bars.reduce((most, bar) => Math.max(most, (bar.balance.requested ?? 0) + bar.parts.shortfall), 0);
  if (longest === 0) return null;
  const field = order === "name" ? "excess" : order;
  if (order !== "name") bars.sort((a, b) => b.parts[field] - a.parts[field]);
  const list = html("div", { role: "rowgroup" });
  const cell = (/** @type {Child} */ child) => html("div", { role: "cell" }, child);
  const more = inSteps({ name: "namespaces", size: 12 }, bars, list, ({ namespace, balance, parts }) => {
    let start = 0;
    const present = PARTS.filter(([part]) => parts[part] > 0);
    const words = present.map(([part, label]) => `${amount(resource, parts[part])} ${label}`);
    const pieces = present.map(([part], index) => {
      const [x, width] = [start, parts[part]].map((value) => `${(100 * value) / longest}%`);
      start += parts[part];
      return svg("rect", { class: part, x, width, height: "100%" }, svg("title", {}, words[index]));
    });
    return html("div", { role: "row" }, [
      named(html("a", { href: linkWith({ namespace }) }, namespace)),
      html("b", {}, amount(resource, balance[field] ?? NaN)),
      muted(amount(resource, balance.requested ?? NaN)),
      svg("svg", { role: "img", "aria-label": `${namespace}: ${words.join(", ")}` }, pieces),
    ].map(cell));
  });
  const legend = PARTS.filter(([part]) => bars.some((bar) => bar.parts[part] > 0))
    .map(([part, label]) => html("span", { class: `key part ${part}` }, label));
  const headings = ["Namespace", FIGURES[field], "Requested", html("div", { class: "line legend" }, legend)];
  const head = html("div", { role: "row" }, headings.map((heading, index) =>
    html("div", { role: "columnheader", "aria-sort": index === 1 && order !== "name" && "descending" }, heading)));
  const chart = html("div", { class: "bars", role: "table" }, head, list);
  return section("By namespace", html("div", { class: "card" }, chart, more));
}

/** How far the recommendation is from the requests. @param {Balance} balance */
function distanceBadge({ requested, recommended, excess, shortfall, undetermined }) {
  // What is freed and what is short do not cancel out.
  if (excess && shortfall) return badge("both ways", "warning");
  const title = "A container has no recommendation yet, and counts with what it requests.";
  if (undetermined && recommended !== null) return dress(badge("partial"), { title });
  const percent = percentOff(recommended ?? NaN, requested ?? NaN);
  return Number.isFinite(percent) && badge(signed(percent), Math.abs(percent) > OFF_BY ? "warning" : "");
}

/** Without a VPA nothing is recommended, and all that is requested is what the list is sorted by.
 * @param {Resource} resource @param {Order} order @param {boolean} hasVpas @returns {(Column<Workload> | false)[]} */
function workloadColumns(resource, order, hasVpas) {
  /** @param {Workload} workload @param {keyof Balance} field */
  function figure({ fromTemplate, [resource]: balance }, field) {
    const value = balance[field];
    return value === null || fromTemplate ? muted(amount(resource, value ?? NaN)) : amount(resource, value);
  }
  /** @param {keyof typeof FIGURES} field @returns {Column<Workload>} */
  const sortable = (field) => [FIGURES[field], (it) => figure(it, field), field === order ? "sorted" : undefined];
  const title = "No pod runs. The figures are for one pod of the template, and count in no total.";
  /** @param {Workload} workload */
  function vpaOf({ vpa, vpaUnknown, mode, containers }) {
    if (!vpa) return vpaUnknown ? dress(badge("unknown", "warning"), { title: vpaUnknown }) : muted("none");
    return named(objectLink(vpa, vpa.name), mode === "Off" && [" ", badge(mode)], " ", learnedBadge(containers));
  }
  return [
    ["Workload", ({ namespace, name, fromTemplate }) =>
      named(muted(`${namespace}/`), html("wbr"), name, fromTemplate && [" ", dress(badge("template"), { title })])],
    ["Requested", (it) => figure(it, "requested"), !hasVpas && order !== "name" ? "sorted" : undefined],
    hasVpas && ["Recommended", (it) => html("span", { class: "unbroken" },
      it.approximate && "≈", figure(it, "recommended"), " ", distanceBadge(it[resource]))],
    hasVpas && sortable("excess"),
    hasVpas && sortable("shortfall"),
    hasVpas && order === "uncovered" && sortable("uncovered"),
    ["Pods", ({ pods }) => (pods === null ? muted("unknown") : number(pods))],
    ["Kind", ({ kind }) => named(muted(kind))],
    hasVpas && ["VPA", vpaOf, "long"],
  ];
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function sizingView(client, { params }) {
  const { namespace, at, show = "" } = params;
  const resource = params.resource === "memory" ? "memory" : "cpu";
  const hasVpas = show !== "without";
  /** @type {[Order, string][]} */
  const orders = hasVpas
    ? [["excess", "could be freed"], ["shortfall", "short"], ["uncovered", "no VPA"], ["name", "name"]]
    : [["uncovered", "requested"], ["name", "name"]];
  const [order] = orders.find(([name]) => name === params.sort) ?? orders[0];
  const query = {
    namespace, at, sort: order === "name" ? order : `${resource}-${order}`,
    withoutVpa: !hasVpas || undefined, offBy: show === "off" ? OFF_BY : undefined,
  };
  // The server sorts and adds up, so the later pages are only fetched for a search or for a reader who gets that far.
  /** @type {Listing<Workload>} */
  const listing = await firstPage(client, ["workloads"], query);
  /** @type {Sizing} */
  const { totals, total } = listing.pages[0];
  offerNamespaces(totals.map((sum) => sum.namespace ?? ""));
  const count = html("span", { class: "muted", id: "count", "aria-live": "polite" });

  const list = searchable("Search workloads", [listing], (find) => {
    const found = find(listing.items, (workload) => workload, ({ kind, vpa, mode }) => [kind, vpa?.name, mode]);
    const all = listing.isWhole ? listing.items.length : total.workloads;
    const matches = found === listing.items ? all : found.length;
    fill(count, countOf(matches, all, "workload"));
    if (found.length === 0) return noneFound(listing, show ? "such workloads" : "workloads", namespace);
    const need = (/** @type {number} */ rows) => listing.need(rows);
    const steps = { name: "workloads", size: 100, total: matches, need };
    return table(workloadColumns(resource, order, hasVpas), found, steps);
  });
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Sizing"),
      pick("Resource", "resource", resource, [["cpu", "CPU"], ["memory", "Memory"]]),
      html("span", { class: "end" },
        pick("Which", "show", show, [["", "all"], ["off", `off by over ${OFF_BY}%`], ["without", "without a VPA"]])),
      downloadButton(["workloads"], query)),
    list.caveats,
    totals.length > 0 && [sizingTiles(total, resource, hasVpas), namespaceChart(totals, resource, order)],
    section("Workloads",
      html("div", { class: "line legend" }, count, muted("sorted by"), pick("Order", "sort", order, orders), list.box),
      list.results),
  ];
  return { title: "Sizing", asOf: listing.asOf, content };
}
