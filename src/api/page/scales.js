// Where times and amounts lie on a chart, and which of them its axes name.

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

/** @param {Span} span @param {number} most @returns {[number, string][]} */
function timeTicks({ from, to }, most) {
  const sizes = [1e3, 10e3, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY, 2 * DAY, 7 * DAY];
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
  const [height, left, right, top, bottom] = [200, 48, width - 8, 14, 178];
  const within = (/** @type {number} */ part) => Math.max(0, Math.min(1, part || 0));
  const rounded = (/** @type {number} */ value) => Math.round(10 * value) / 10;
  return {
    width, height, left, right, top, bottom,
    x: (/** @type {number} */ time) => rounded(left + (right - left) * within((time - span.from) / (span.to - span.from))),
    y: (/** @type {number} */ value) => rounded(bottom - (bottom - top) * within(value / highest)),
    /** From a share of the whole drawing's width. */
    timeAt: (/** @type {number} */ share) => Math.round(span.from + within((share * width - left) / (right - left)) * (span.to - span.from)),
  };
}

/** @typedef {ReturnType<typeof scales>} Scales */
