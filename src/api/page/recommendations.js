// A VPA's charts, one for each container and resource, over one period.

/** @type {Record<string, number | undefined>} */
const RANGES = { "1h": HOUR, "24h": DAY, "7d": 7 * DAY, all: Infinity };
const RESOURCES = ["cpu", "memory"];

/** The period that the address asks for, within what there is. @param {Span} whole @returns {Span} */
function chosenSpan(whole) {
  const { range = "all", from = "", to = "" } = here().params;
  if (Date.parse(from) < Date.parse(to)) return { from: Date.parse(from), to: Date.parse(to) };
  const length = RANGES[range] ?? Infinity;
  return { from: whole.to - (Number.isFinite(length) ? length : Math.max(MINUTE, whole.to - whole.from)), to: whole.to };
}

/** All that is retained, so that another period needs no request.
 * @param {Client} client @param {string[]} path @param {string | undefined} kind @param {number} lastSeq */
async function readSeries(client, path, kind, lastSeq) {
  /** @type {{containers: ContainerSeries[]}[]} */
  const pages = await client.pages([...path, "recommendations"], { kind });
  const byName = Map.groupBy(pages.flatMap((page) => page.containers), (it) => it.name);
  const isReached = (/** @type {{seq: number}} */ it) => it.seq <= lastSeq;
  return [...byName.values()]
    .map((parts) => ({ ...parts[0], points: parts.flatMap((it) => it.points).filter(isReached), ends: parts.flatMap((it) => it.ends ?? []).filter(isReached) }))
    .filter((it) => it.points.length > 0);
}

/** For a recommendation that is older than the retained history. @param {Vpa | undefined} vpa */
function withoutHistory(vpa) {
  const rows = (vpa?.recommendation?.containerRecommendations ?? []).map(({ containerName, target }) =>
    row(containerName, ...RESOURCES.map((resource) => amount(resource, quantity(target[resource])))));
  if (rows.length === 0) return nothing("The retained history holds no recommendation for it.");
  return [table(["Container", "CPU target", "Memory target"], html("tbody", {}, rows)), html("p", { class: "muted" }, "No change is retained up to this moment, so there is no chart.")];
}

/** @param {ContainerSeries[]} containers @param {LogEvent[]} events
 * @param {number} end in milliseconds */
function charts(containers, events, end) {
  const times = containers.flatMap((it) => [it.points[0], it.points[it.points.length - 1]]).map((it) => Date.parse(it.time));
  const whole = { from: Math.min(...times), to: Math.max(...times, end) };
  const [ranges, grid] = [html("nav", { class: "choices end", "aria-label": "Period" }), html("div", { class: "charts" })];
  const draw = (/** @type {Params} */ changes) => {
    amend(changes);
    const [span, { range = "all", from }] = [chosenSpan(whole), here().params];
    const zoom = (/** @type {Span} */ it) => draw({ range: "", from: new Date(it.from).toISOString(), to: new Date(it.to).toISOString() });
    fill(ranges, Object.keys(RANGES).map((it) => choice(it, !from && it === range, () => draw({ range: it, from: "", to: "" }))));
    fill(grid, containers.map((container) => RESOURCES
      .filter((resource) => container.points.some((point) => resource in point.target))
      .map((resource) => chart({ container, resource, events, span, zoom }))));
  };
  draw({});
  const keys = Object.entries({ target: "target", bounds: "bounds", request: "request", mark: "spec change", gap: "gap" });
  const legend = keys.map(([name, text]) => html("span", { class: `key ${name}` }, text));
  return [html("div", { class: "line legend" }, legend, muted("UTC; drag to zoom"), ranges), grid];
}
