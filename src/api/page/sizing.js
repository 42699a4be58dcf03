// What workloads request beside what is recommended, one resource at a time: in all, by namespace, and one by one.

/** The parts of a namespace's bar, from left to right. All but the last add up to what is requested. */
const PARTS = /** @type {const} */ ([
  ["needed", "needed"], ["excess", "could be freed"], ["uncovered", "no VPA"], ["undetermined", "no recommendation"], ["shortfall", "short"],
]);
const OFF_BY = 25;

/** @param {Balance} balance */
function partsOf({ requested, excess, shortfall, uncovered, undetermined }) {
  const needed = (requested ?? 0) - (excess ?? 0) - (uncovered ?? 0) - (undetermined ?? 0);
  return { needed: Math.max(0, needed), excess: excess ?? 0, uncovered: uncovered ?? 0, undetermined: undetermined ?? 0, shortfall: shortfall ?? 0 };
}

/** @param {Totals} total @param {Resource} resource */
function tiles(total, resource) {
  const balance = total[resource];
  const figure = (/** @type {number | null} */ value) =>
    value === null ? "unknown" : amount(resource, value) + (resource === "cpu" && value >= 1 ? (value === 1 ? " core" : " cores") : "");
  /** @param {string} label @param {keyof Balance} field @param {string} remark */
  const tile = (label, field, remark) => html("div", { class: `card tile ${field}`, role: "group", "aria-label": label },
    muted(label), html("b", {}, figure(balance[field])), muted(remark));
  const share = (/** @type {number | null} */ part) =>
    part === null ? "no recommendation to go by" : balance.requested ? `${number(Math.round((100 * part) / balance.requested))}% of the requests` : "";
  return html("div", { class: "tiles" },
    tile("Requested", "requested", total.pods === null ? "no pods in sight" : `by ${counted(total.pods, "pod")}`),
    tile("Could be freed", "excess", share(balance.excess)),
    tile("Short", "shortfall", share(balance.shortfall)),
    tile("No VPA", "uncovered", balance.uncovered === null ? "" : share(balance.uncovered)));
}

/** @param {Totals[]} totals @param {Resource} resource @param {string} sort */
function namespaceChart(totals, resource, sort) {
  const bars = totals.filter((it) => it[resource].requested !== null).map((it) => ({ ...it, parts: partsOf(it[resource]) }));
  const length = (/** @type {typeof bars[0]} */ it) => (it[resource].requested ?? 0) + it.parts.shortfall;
  const longest = bars.reduce((most, it) => Math.max(most, length(it)), 0);
  if (longest === 0) return null;
  const figure = (/** @type {typeof bars[0]} */ it) => it.parts[PARTS.find(([part]) => part === sort)?.[0] ?? "needed"];
  if (sort !== "name") bars.sort((a, b) => figure(b) - figure(a));
  const list = html("div", { class: "bars" });
  const more = inSteps("namespaces", bars, 12, list, ({ namespace = "", parts, [resource]: balance }) => {
    let start = 0;
    const present = PARTS.filter(([part]) => parts[part] > 0);
    const words = present.map(([part, label]) => `${amount(resource, parts[part])} ${label}`);
    const pieces = present.map(([part], index) => {
      const [x, width] = [start, parts[part]].map((it) => `${(100 * it) / longest}%`);
      start += parts[part];
      return svg("rect", { class: part, x, width, height: "100%" }, svg("title", {}, words[index]));
    });
    return html("div", {},
      named(html("a", { href: linkWith({ namespace }) }, namespace)),
      svg("svg", { role: "img", "aria-label": `${namespace}: ${words.join(", ")}` }, pieces),
      muted(amount(resource, balance.requested ?? NaN)));
  });
  const legend = PARTS.filter(([part]) => bars.some((it) => it.parts[part] > 0)).map(([part, label]) => html("span", { class: `key part ${part}` }, label));
  return section("By namespace", html("div", { class: "card" }, html("div", { class: "line legend" }, legend), list, more));
}

/** @param {Workload} workload @param {Resource} resource */
function workloadRow(workload, resource) {
  const { vpa, vpaUnknown, mode, pods, fromTemplate, approximate, [resource]: balance } = workload;
  const cell = (/** @type {number | null} */ value) => (value === null ? muted("–") : (fromTemplate ? muted : nodes)(amount(resource, value)));
  const percent = percentOff(balance.recommended ?? NaN, balance.requested ?? NaN);
  const template = dress(badge("template"), { title: "No pod runs. The figures are for one pod of the template, and count in no total." });
  const noVpa = vpaUnknown ? dress(badge("unknown", "warning"), { title: vpaUnknown }) : muted("none");
  const partial = dress(badge("partial"), { title: "A container has no recommendation yet, and counts with what it requests." });
  // What is freed and what is short do not cancel out.
  const remark = balance.excess && balance.shortfall ? badge("both ways", "warning")
    : balance.undetermined && balance.recommended !== null ? partial
    : Number.isFinite(percent) && badge(signed(percent), Math.abs(percent) > OFF_BY ? "warning" : "");
  // The figures come early, as a phone shows few columns.
  return row(
    [named(muted(`${workload.namespace}/`), html("wbr"), workload.name), fromTemplate && [" ", template]],
    cell(balance.requested),
    [approximate && "≈", cell(balance.recommended), " ", remark],
    cell(balance.excess),
    cell(balance.shortfall),
    pods === null ? muted("unknown") : number(pods),
    named(muted(workload.kind)),
    vpa ? named(objectLink(vpa, vpa.name), mode === "Off" && [" ", badge(mode)], " ", learnedBadge(workload.containers)) : noVpa);
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function sizingView(client, { params }) {
  const { namespace, at, sort = "excess", show = "" } = params;
  const resource = params.resource === "memory" ? "memory" : "cpu";
  const filter = { withoutVpa: show === "without" || undefined, offBy: show === "off" ? OFF_BY : undefined };
  /** @type {Answer<Sizing>} */
  const page = await client.list(["workloads"], { namespace, at, sort: sort === "name" ? sort : `${resource}-${sort}`, ...filter });
  offerNamespaces(page.totals.map((it) => it.namespace ?? ""));
  const [results, count] = [html("div"), html("span", { class: "muted", id: "count", "aria-live": "polite" })];
  const none = `No ${show ? "such " : ""}workloads ${namespace ? `in ${namespace}` : "in any namespace"}${page.unknown?.length ? ", in what can be seen" : ""}.`;

  const search = searchBox("Search workloads", (find) => {
    const [found, body] = [find(page.items, (it) => it, (it) => [it.kind, it.vpa?.name, it.mode]), html("tbody")];
    fill(count, found.length < page.items.length && `${number(found.length)} of `, counted(page.items.length, "workload"));
    fill(results, found.length === 0 ? nothing(page.items.length > 0 ? "No workload matches." : none) : [
      table(["Workload", "Requested", "Recommended", "Could be freed", "Short", "Pods", "Kind", "VPA"], body),
      inSteps("workloads", found, 100, body, (it) => workloadRow(it, resource)),
    ]);
  });
  /** @param {string} label @param {string} name @param {string} chosen @param {[string, string][]} options */
  const pick = (label, name, chosen, options) => choices(label, options, chosen, (value) => go(linkWith({ [name]: value })));
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Sizing"),
      pick("Resource", "resource", resource, [["cpu", "CPU"], ["memory", "Memory"]]),
      html("span", { class: "end" }, pick("Which", "show", show, [["", "all"], ["off", `off by over ${OFF_BY}%`], ["without", "without a VPA"]]))),
    unknownNotice(page),
    page.totals.length > 0 && [tiles(page.total, resource), namespaceChart(page.totals, resource, sort)],
    section("Workloads",
      html("div", { class: "line legend" }, count, muted("sorted by"),
        pick("Order", "sort", sort, [["excess", "could be freed"], ["shortfall", "short"], ["uncovered", "no VPA"], ["name", "name"]]), search),
      results),
  ];
  return { title: "Sizing", asOf: page.asOf, content };
}
