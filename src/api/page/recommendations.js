// A VPA's charts, one for each container and resource, over one period. They show all that is
// retained whatever the moment, so that a click can go forward as well as back.

/** @type {Record<string, number | undefined>} */
const RANGES = { "1h": HOUR, "24h": DAY, "7d": 7 * DAY, all: Infinity };
/** A history this short is one observation. */
const INSTANT_MILLIS = 5e3;

/** The period that the address asks for. A range ends with the history, unless it would then miss the moment.
 * @param {Span} whole @param {Moment} moment @returns {Span} */
function chosenSpan(whole, moment) {
  const { range = "all", from = "", to = "" } = here().params;
  if (Date.parse(from) < Date.parse(to)) return { from: Date.parse(from), to: Date.parse(to) };
  const length = Number(RANGES[range]);
  if (!Number.isFinite(length)) return whole;
  const end = moment.time < whole.to - length ? moment.time + length / 2 : whole.to;
  return { from: end - length, to: end };
}

/** All that is retained, so that another period needs no request.
 * @param {Client} client @param {string[]} path @param {string | undefined} kind */
async function readSeries(client, path, kind) {
  /** @type {Answer<{containers: ContainerSeries[]}>[]} */
  const pages = (await wholeList(client, [...path, "recommendations"], { kind })).pages;
  const byName = Map.groupBy(pages.flatMap((page) => page.containers), (it) => it.name);
  const containers = [...byName].map(([name, parts]) =>
    ({ name, points: parts.flatMap((it) => it.points), ends: parts.flatMap((it) => it.ends ?? []) }));
  return { containers: containers.filter((it) => it.points.length > 0), asOf: pages[0].asOf };
}

/** @param {ContainerSeries[]} containers @param {Entry[]} entries @param {Moment} moment
 * @param {number} known up to when anything is known of the VPA */
function charts(containers, entries, moment, known) {
  const times = containers.flatMap((it) => [it.points[0], it.points[it.points.length - 1]])
    .map((it) => Date.parse(it.time));
  const whole = { from: Math.min(...times), to: Math.max(...times, known) };
  const grid = html("div", { class: "charts" });
  const keys = html("span", { class: "line keys" });
  /** The legend names what the charts have drawn, and nothing else. @param {Span} span */
  function drawAll(span, isInstant = false) {
    fill(grid, containers.map((container) => RESOURCES
      .filter((resource) => container.points.some((point) => resource in point.target))
      .map((resource) => chart(container, resource, { entries, span, end: whole.to, moment, isInstant, zoom }))));
    const lines = ["target", "bounds", "request", "limit"].map((name) => [name, name]);
    const drawn = [...lines, ...Object.values(MARKS), ["moment", "this moment"]]
      .filter(([style]) => grid.querySelector(`svg [class="${style}"]`));
    fill(keys, drawn.map(([style, name]) => html("span", { class: `key ${style}` }, name)));
    return grid;
  }
  if (whole.to - whole.from < INSTANT_MILLIS) {
    const remark = muted(`One observation, at ${utc(whole.to)}. Its history builds up while a cluster is watched.`);
    return [html("div", { class: "line legend" }, keys, remark), drawAll({ from: whole.to - 1, to: whole.to }, true)];
  }

  const { range = "all", from } = here().params;
  /** @type {[string, string][]} */
  const options = Object.keys(RANGES).map((name) => [name, name]);
  const ranges = choices("Period", options, from ? undefined : range, (range) => draw({ range, from: "", to: "" }));
  function draw(/** @type {{range: string, from: string, to: string}} */ period) {
    amend(period);
    ranges.press(period.range);
    drawAll(chosenSpan(whole, moment));
  }
  function zoom(/** @type {Span} */ span) {
    draw({ range: "", from: new Date(span.from).toISOString(), to: new Date(span.to).toISOString() });
  }
  const help = muted("UTC. Click to go there, drag to zoom.");
  const legend = html("div", { class: "line legend" }, keys, help, html("span", { class: "end" }, ranges));
  return [legend, drawAll(chosenSpan(whole, moment))];
}
