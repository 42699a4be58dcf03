// One resource of one container over time: the target and its bounds against the pods' request and limit.
//
// A recommendation holds until the next one, so the lines are steps. They break where there was
// none, and a gap is hatched, because what is drawn across it is only the last thing seen.

/** Each holds from one point to the next point or end: in time, and from `seq` to just before `endSeq`.
 * @param {ContainerSeries} container @param {Resource} resource @param {number} end @returns {Step[]} */
function stepsOf({ points, ends = [] }, resource, end) {
  let passed = 0;
  return points.map((point, index) => {
    while (ends[passed]?.seq < point.seq) passed++;
    const next = [points[index + 1], ends[passed]].filter(Boolean).sort((a, b) => a.seq - b.seq).at(0);
    const amounts = [point.target, point.lowerBound, point.upperBound, point.requests, point.templateRequests];
    const [target, lower, upper, request, template] = amounts.map((it) => quantity(it[resource]));
    const [{ seq, approximate, fromTemplate = false }, limit] = [point, quantity(point.limits?.[resource])];
    const [from, to, endSeq] = [Date.parse(point.time), next ? Date.parse(next.time) : end, next?.seq ?? Infinity];
    return { from, to, seq, endSeq, target, lower, upper, request, template, limit, approximate, fromTemplate };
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

/** @param {Resource} resource @param {Step} step */
function readout(resource, { target, lower, upper, request, template, limit, approximate, fromTemplate }) {
  /** @param {string} name @param {string} text */
  const value = (name, text) => html("span", {}, muted(`${name} `), html("b", {}, text));
  const [ofPods, ofTemplate] = [request, template].map((it) => percentOff(target, it));
  return [
    html("span", { class: "line" },
      value("target", (approximate ? "≈" : "") + amount(resource, target)),
      value(fromTemplate ? "template" : "request", amount(resource, request)),
      Number.isFinite(ofPods) && badge(signed(ofPods), Math.abs(ofPods) >= 25 ? "warning" : ""),
      !Number.isNaN(limit) && value("limit", amount(resource, limit))),
    html("span", { class: "line muted" },
      !Number.isNaN(lower + upper) &&
        html("span", {}, `bounds ${amount(resource, lower)} to ${amount(resource, upper)}`),
      Number.isFinite(ofTemplate) && template !== request &&
        html("span", {}, `template ${amount(resource, template)} (${signed(ofTemplate)})`)),
  ];
}

/** What a chart marks, by the entry's type: its style, and its name in the legend.
 * @type {Record<string, [string, string]>} */
const MARKS = {
  Created: ["mark Created", "created"],
  SpecChanged: ["mark SpecChanged", "spec change"],
  Deleted: ["mark Deleted", "deleted"],
  PodEvicted: ["evicted", "eviction"],
  OomKilled: ["oom", "OOM kill"],
  Gap: ["gap", "gap"],
};

/** A VPA that was there before the first list was not created then. @param {Entry} entry */
const hasMark = ({ type, event }) => Object.hasOwn(MARKS, type) && !(type === "Created" && event?.initial);

/** Edits and gaps across the whole height, and what befell pods on the line of their request.
 * @param {Entry[]} entries @param {Step[]} steps @param {Scales} scale */
function marks(entries, steps, { x, y, top, bottom }) {
  // One mark stands for all of its type that would be drawn on top of each other.
  const alike = Map.groupBy(entries, ({ type, seq, time }) =>
    type === "Gap" ? seq : `${type} ${Math.round(x(Date.parse(time)) / 7)}`);
  return [...alike.values()].map(([entry, ...others]) => {
    const [time, at] = [Date.parse(entry.time), x(Date.parse(entry.time))];
    const title = svg("title", {}, describe(entry), others.length > 0 && `\nAnd ${number(others.length)} more.`);
    if (entry.type === "Gap") {
      const from = x(Date.parse(entry.since ?? entry.time));
      const width = Math.max(3, at - from);
      return svg("rect", { class: "gap", x: from, width, y: top, height: bottom - top }, title);
    }
    const level = () => y(steps.findLast((it) => it.seq < entry.seq && time <= it.to)?.request ?? 0);
    if (entry.type === "PodEvicted") {
      return svg("path", { class: "evicted", d: `M${at},${level() + 3}l4.5,8h-9z` }, title);
    }
    if (entry.type === "OomKilled") return svg("circle", { class: "oom", cx: at, cy: level(), r: 3.5 }, title);
    return svg("path", { class: `mark ${entry.type}`, d: `M${at},${bottom}V${top}l-5,-9h10l-5,9` }, title);
  });
}

/** @param {Entry} entry @param {string} container @param {Resource} resource @param {Span} span */
function isMarked(entry, container, resource, span) {
  const { type, time, since, message } = entry;
  if (!hasMark(entry) || Date.parse(time) < span.from || Date.parse(since ?? time) > span.to) return false;
  return type !== "OomKilled" || (resource === "memory" && message.includes(` container ${container},`));
}

/** With one observation there is no time to show, so each line is named instead.
 * @param {Step} step @param {Resource} resource @param {Scales} scale */
function lineLabels({ target, request, limit, fromTemplate }, resource, { y, left, right }) {
  /** @param {string} name @param {string} text @param {number} value @param {Attributes} place */
  const label = (name, text, value, place) =>
    !Number.isNaN(value) &&
    svg("text", { class: `label of-${name}`, y: y(value) - 6, ...place }, `${text} ${amount(resource, value)}`);
  return [
    label("target", "target", target, { x: left + 8 }),
    label("request", fromTemplate ? "template" : "request", request, { x: right - 8, "text-anchor": "end" }),
    label("limit", "limit", limit, { x: (left + right) / 2, "text-anchor": "middle" }),
  ];
}

/** @param {ContainerSeries} container @param {Resource} resource @param {ChartFrame} frame */
function chart(container, resource, { entries, span, end, moment, isInstant, zoom }) {
  const all = stepsOf(container, resource, end);
  const atMoment = all.find((it) => it.seq <= moment.seq && moment.seq < it.endSeq && !Number.isNaN(it.target));
  const inSpan = all.filter((step) => step.from <= span.to && span.from <= step.to);
  const shown = isInstant ? (atMoment ? [{ ...atMoment, ...span }] : []) : inSpan;
  const values = html("span", { class: "readout" });
  const absent = moment.seq < container.points[0].seq ? "none known at this moment" : "no recommendation";
  const read = (/** @type {Step | undefined} */ step, absent = "no recommendation") =>
    fill(values, step && !Number.isNaN(step.target) ? readout(resource, step) : muted(absent));
  const name = html("strong", {}, container.name, muted(` ${RESOURCE_NAMES[resource]}`));
  const caption = html("figcaption", {}, name, read(atMoment, absent));
  const figure = (/** @type {Child[]} */ ...children) => html("figure", { class: "card" }, caption, children);
  if (shown.length === 0) return figure(html("p", { class: "nothing" }, "No recommendation in this period."));

  const ticks = valueTicks(shown, resource);
  const highest = Math.max(...ticks);
  const steps = shown.map((step) => (step.limit > highest ? { ...step, limit: NaN } : step));
  const scale = scales(span, highest);
  const { x, y, width, height, left, right, top, bottom } = scale;
  /** @param {Step} step */
  const ends = ({ from, to, endSeq }) =>
    [x(from), endSeq === Infinity ? Math.max(x(to), x(from) + NEWEST_WIDTH) : x(to)];
  /** @param {Step[]} run @param {"target" | "request" | "limit" | "lower" | "upper"} field */
  const corners = (run, field) => run.flatMap((step) => ends(step).map((at) => `${at},${y(step[field])}`));
  /** @param {"target" | "request" | "limit"} field */
  const line = (field) => stretches(steps, (step) => step[field])
    .map((run) => svg("polyline", { class: field, points: corners(run, field).join(" ") }));
  const band = stretches(steps, (step) => step.lower + step.upper)
    .map((run) => [...corners(run, "upper"), ...corners(run, "lower").reverse()].join(" "))
    .map((points) => svg("polygon", { class: "bounds", points }));
  const label = `${container.name} ${resource}: recommendation against request`;
  const plot = svg("svg", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    ticks.map((value) => [
      svg("path", { class: "grid", d: `M${left},${y(value)}H${right}` }),
      svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, amount(resource, value)),
    ]),
    band, line("limit"), line("target"), line("request"));
  if (isInstant) return figure(fill(plot, [...plot.children], lineLabels(steps[0], resource, scale)));

  const cursor = svg("rect", { class: "cursor", y: top, height: bottom - top, width: 0 });
  const hatch = { id: "hatch", width: 5, height: 5, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" };
  const isMomentShown = moment.isPast && span.from <= moment.time && moment.time <= span.to;
  fill(dress(plot, { class: "pointable" }), [...plot.children],
    svg("pattern", hatch, svg("path", { d: "M1,0V5" })),
    timeTicks(span, Math.floor(width / 80)).map(([time, text]) =>
      svg("text", { x: x(time), y: height - 4, "text-anchor": "middle" }, text)),
    marks(entries.filter((it) => isMarked(it, container.name, resource, span)), all, scale),
    isMomentShown && svg("path", { class: "moment", d: `M${x(moment.time)},${top - 10}V${bottom + 4}` }),
    cursor);
  const hint = html("span", { class: "muted pointed" });
  followPointer(plot, scale, zoom, (pointed) => {
    if (pointed) read(steps.findLast((it) => it.from <= pointed.to && pointed.to <= it.to));
    else read(atMoment, absent);
    fill(hint, pointed && utc(pointed.to));
    const [start, stop] = pointed ? [x(pointed.from), x(pointed.to)] : [0, 0];
    dress(cursor, { x: Math.min(start, stop), width: pointed ? Math.max(1, Math.abs(stop - start)) : 0 });
  });
  return figure(plot, hint);
}

/** Reports the time under the pointer or the stretch being dragged over. A drag zooms, and a click goes there.
 * @param {SVGSVGElement} plot @param {Scales} scale @param {(span: Span) => void} zoom
 * @param {(pointed?: Span) => void} show */
function followPointer(plot, scale, zoom, show) {
  /** @type {PointerEvent | undefined} */
  let pressed;
  const timeAt = (/** @type {PointerEvent} */ event) => {
    const box = plot.getBoundingClientRect();
    return scale.timeAt((event.clientX - box.left) / box.width);
  };
  dress(plot, {
    pointerdown: (event) => void (pressed = event.button === 0 ? event : undefined),
    pointermove: (event) => show({ from: timeAt(pressed ?? event), to: timeAt(event) }),
    pointerleave: () => show((pressed = undefined)),
    pointerup: (event) => {
      if (!pressed) return;
      const [from, to] = [pressed, event].map(timeAt).sort((a, b) => a - b);
      if (Math.abs(event.clientX - pressed.clientX) < 6) go(linkWith({ at: new Date(timeAt(event)).toISOString() }));
      else if (to - from > 1e3) zoom({ from, to });
      pressed = undefined;
    },
  });
}
