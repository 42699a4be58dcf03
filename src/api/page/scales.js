// Where times and amounts lie on a chart, and which of them its axes name.

/** The least width of the newest step, for which a chart has room on its right. That of a dump has no duration yet. */
const NEWEST_WIDTH = 20;
/** A limit that is more than so many times the target and the request would flatten them, and is not drawn. */
const FARTHEST_LIMIT = 4;

/** Round values from zero to the top of the chart. @param {Step[]} steps @param {string} resource */
function valueTicks(steps, resource) {
  /** @param {(step: Step) => number} value */
  const most = (value) => steps.reduce((top, step) => Math.max(top, value(step) || 0), 0);
  const lines = Math.max(most((step) => step.target), most((step) => step.request));
  const limit = most((step) => (step.limit <= FARTHEST_LIMIT * lines ? step.limit : 0));
  // A young VPA's upper bound can be a thousand times its target, which would flatten the rest.
  const top = Math.max(lines * 1.1, limit * 1.05, Math.min(most((step) => step.upper), lines * 2.5)) || 1;
  const base = resource === "cpu" ? 10 : 2;
  const magnitude = base ** Math.floor(Math.log(top / 5) / Math.log(base));
  // Less than a millicore has no name.
  const size = Math.max(1e-3, magnitude * ([1, 2, 5].find((it) => it * magnitude >= top / 5) ?? 10));
  return Array.from({ length: Math.min(6, Math.ceil(top / size)) + 1 }, (_, index) => index * size);
}

/** @param {Span} span @param {number} most @returns {[number, string][]} */
function timeTicks({ from, to }, most) {
  const sizes = [1e3, 10e3, MINUTE, 5 * MINUTE, 15 * MINUTE, ...[1, 3, 6, 12, 24, 48, 168].map((it) => it * HOUR)];
  const size = sizes.find((it) => (to - from) / it <= most) ?? Math.ceil((to - from) / most / DAY) * DAY;
  const first = Math.ceil(from / size);
  return Array.from({ length: Math.floor(to / size) - first + 1 }, (_, index) => {
    const time = (first + index) * size;
    const day = new Date(time).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
    return [time, time % DAY === 0 ? day : utc(time).slice(11, size < MINUTE ? 19 : 16)];
  });
}

/** In the units of the drawing, which has fewer on a phone so that its text stays legible.
 * @param {Span} span @param {number} highest */
function scales(span, highest) {
  const width = matchMedia("(max-width: 520px)").matches ? 340 : 560;
  const [height, left, right, top, bottom] = [200, 52, width - NEWEST_WIDTH, 14, 178];
  const within = (/** @type {number} */ part) => Math.max(0, Math.min(1, part || 0));
  const short = (/** @type {number} */ value) => Math.round(10 * value) / 10;
  return {
    width, height, left, right, top, bottom,
    /** @param {number} time */
    x: (time) => short(left + (right - left) * within((time - span.from) / (span.to - span.from))),
    /** @param {number} value */
    y: (value) => short(bottom - (bottom - top) * within(value / highest)),
    /** @param {number} share of the whole drawing's width */
    timeAt: (share) => Math.round(span.from + within((share * width - left) / (right - left)) * (span.to - span.from)),
  };
}

/** @typedef {ReturnType<typeof scales>} Scales */
