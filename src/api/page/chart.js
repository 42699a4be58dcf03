// One resource of one container over time: the target and its bounds against the request.
//
// A recommendation holds until the next one, so the lines are steps. They break where there was
// none, and a gap is hatched, because what is drawn across it is only the last thing seen.

const PLOT = { width: 560, height: 200, left: 48, right: 552, top: 14, bottom: 178 };

/** @typedef {Span & {target: number, lower: number, upper: number, request: number, approximate: boolean}} Step */

/** @param {ContainerSeries} container @param {string} resource @param {Span} span @returns {Step[]} */
function stepsOf({ points, ends: breaks = [] }, resource, span) {
  const steps = points.map((point, index) => {
    const ends = [points[index + 1], breaks.find((end) => end.seq > point.seq)];
    const [target, lower, upper, request] = [point.target, point.lowerBound, point.upperBound, point.requests].map((it) => quantity(it[resource]));
    const to = Math.min(span.to, ...ends.flatMap((end) => (end ? [Date.parse(end.time)] : [])));
    return { from: Math.max(span.from, Date.parse(point.time)), to, target, lower, upper, request, approximate: point.approximate };
  });
  return steps.filter((step) => step.from <= step.to);
}

/** Round values from zero to the top of the chart. @param {Step[]} steps @param {string} resource */
function valueTicks(steps, resource) {
  const most = (/** @type {(step: Step) => number} */ of) => steps.reduce((top, step) => Math.max(top, of(step) || 0), 0);
  const lines = Math.max(most((it) => it.target), most((it) => it.request));
  // A young VPA's upper bound can be a thousand times its target, which would flatten the rest.
  const top = Math.max(lines * 1.1, Math.min(most((it) => it.upper), lines * 2.5)) || 1;
  const base = resource === "cpu" ? 10 : 2;
  const magnitude = base ** Math.floor(Math.log(top / 5) / Math.log(base));
  const size = magnitude * ([1, 2, 5].find((it) => it * magnitude >= top / 5) ?? 10);
  return Array.from({ length: Math.min(6, Math.ceil(top / size)) + 1 }, (_, index) => index * size);
}

/** @param {Span} span @returns {[number, string][]} */
function timeTicks({ from, to }) {
  const sizes = [1e3, 10e3, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];
  const size = sizes.find((it) => (to - from) / it <= 7) ?? Math.ceil((to - from) / 7 / DAY) * DAY;
  const first = Math.ceil(from / size);
  return Array.from({ length: Math.floor(to / size) - first + 1 }, (_, index) => {
    const time = (first + index) * size;
    const day = new Date(time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
    return [time, time % DAY === 0 ? day : utc(time).slice(11, size < MINUTE ? 19 : 16)];
  });
}

/** Unbroken stretches in which some values are known. @param {Step[]} steps @param {(step: Step) => number} value */
function stretches(steps, value) {
  /** @type {Step[][]} */
  const found = [];
  for (const step of steps.filter((it) => !Number.isNaN(value(it)))) {
    const last = found.at(-1);
    if (last?.at(-1)?.to === step.from) last.push(step);
    else found.push([step]);
  }
  return found;
}

/** @param {string} resource @param {Step} step */
function readout(resource, { target, lower, upper, request, approximate }) {
  const percent = Math.round((target / request - 1) * 100);
  const value = (/** @type {string} */ name, /** @type {string} */ text) => html("span", {}, muted(`${name} `), html("b", {}, text));
  return [
    value("target", (approximate ? "≈" : "") + amount(resource, target)),
    value("request", amount(resource, request)),
    Number.isFinite(percent) && badge(`${percent > 0 ? "+" : ""}${number(percent)}%`, Math.abs(percent) >= 25 ? "warning" : ""),
    !Number.isNaN(lower + upper) && muted(`${amount(resource, lower)} to ${amount(resource, upper)}`),
  ];
}

/** @param {LogEvent[]} events @param {Span} span @param {(time: number) => number} x */
function eventMarks(events, span, x) {
  const { top, bottom } = PLOT;
  return events.map((event) => {
    const time = Date.parse(event.time);
    const from = event.gap?.since ? Date.parse(event.gap.since) : time;
    if (time < span.from || from > span.to || !isMilestone(event)) return null;
    const title = svg("title", {}, `${utc(time)}\n${describe(event)}`);
    if (event.gap) return svg("rect", { class: "gap", x: x(from), width: Math.max(3, x(time) - x(from)), y: top, height: bottom - top }, title);
    return svg("path", { class: `mark ${event.type}`, d: `M${x(time)},${bottom}V${top}l-5,-9h10l-5,9` }, title);
  });
}

/** @param {{container: ContainerSeries, resource: string, events: LogEvent[], span: Span, zoom: (span: Span) => void}} input */
function chart({ container, resource, events, span, zoom }) {
  const { width, height, left, right, top, bottom } = PLOT;
  const name = html("strong", {}, container.name, muted(` ${resource === "cpu" ? "CPU" : resource}`));
  const steps = stepsOf(container, resource, span);
  const last = steps.at(-1);
  if (!last) return html("figure", { class: "card" }, html("figcaption", {}, name), html("p", { class: "nothing" }, "No recommendation in this period."));

  const ticks = valueTicks(steps, resource);
  const share = (/** @type {number} */ part) => Math.max(0, Math.min(1, part));
  const x = (/** @type {number} */ time) => Math.round(10 * (left + (right - left) * share((time - span.from) / (span.to - span.from)))) / 10;
  const y = (/** @type {number} */ value) => Math.round(10 * (bottom - (bottom - top) * share(value / Math.max(...ticks)))) / 10;
  /** @param {Step[]} run @param {"target" | "request" | "lower" | "upper"} field */
  const corners = (run, field) => run.flatMap((step) => [step.from, step.to].map((time) => `${x(time)},${y(step[field])}`));
  const line = (/** @type {"target" | "request"} */ field) =>
    stretches(steps, (it) => it[field]).map((run) => svg("polyline", { class: field, points: corners(run, field).join(" ") }));
  const band = stretches(steps, (it) => it.lower + it.upper).map((run) =>
    svg("polygon", { class: "bounds", points: [...corners(run, "upper"), ...corners(run, "lower").reverse()].join(" ") }));

  const [cursor, values] = [svg("rect", { class: "cursor", y: top, height: bottom - top, width: 0 }), html("span", { class: "readout" })];
  const label = `${container.name} ${resource}: recommendation against request`;
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    svg("pattern", { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" }, svg("path", { d: "M1,0V5" })),
    ticks.map((value) => [
      svg("path", { class: "grid", d: `M${left},${y(value)}H${right}` }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, amount(resource, value)),
    ]),
    timeTicks(span).map(([time, text]) => svg("text", { x: x(time), y: height - 4, "text-anchor": x(time) > right - 20 ? "end" : "middle" }, text)),
    band, line("request"), line("target"), eventMarks(events, span, x), cursor);

  const hint = html("span", { class: "muted pointed" });
  followPointer(plot, span, zoom, (pointed) => {
    const step = pointed ? steps.findLast((it) => it.from <= pointed.to && pointed.to <= it.to) : last;
    fill(values, step ? readout(resource, step) : muted("no recommendation"));
    fill(hint, pointed && utc(pointed.to));
    const [start, end] = pointed ? [x(pointed.from), x(pointed.to)] : [0, 0];
    dress(cursor, { x: Math.min(start, end), width: pointed ? Math.max(1, Math.abs(end - start)) : 0 });
  });
  return html("figure", { class: "card" }, html("figcaption", { class: "line" }, name, values), plot, hint);
}

/** Reports the time under the pointer, or the stretch being dragged over, which becomes the new span.
 * @param {SVGSVGElement} plot @param {Span} span @param {(span: Span) => void} zoom @param {(pointed?: Span) => void} show */
function followPointer(plot, span, zoom, show) {
  /** @type {number | undefined} */
  let pressed;
  const timeAt = (/** @type {PointerEvent} */ event) => {
    const box = plot.getBoundingClientRect();
    const part = (((event.clientX - box.left) / box.width) * PLOT.width - PLOT.left) / (PLOT.right - PLOT.left);
    return Math.round(span.from + Math.max(0, Math.min(1, part)) * (span.to - span.from));
  };
  dress(plot, {
    pointerdown: (event) => void (pressed = event.button === 0 ? timeAt(event) : undefined),
    pointermove: (event) => show({ from: pressed ?? timeAt(event), to: timeAt(event) }),
    pointerleave: () => show((pressed = undefined)),
    pointerup: (event) => {
      const [from, to] = [pressed ?? timeAt(event), timeAt(event)].sort((a, b) => a - b);
      pressed = undefined;
      if (to - from > Math.max(1e3, (span.to - span.from) / 100)) zoom({ from, to });
    },
  });
  show();
}
