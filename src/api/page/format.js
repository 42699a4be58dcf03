// Numbers, quantities and times as people read them. Times are UTC, so a link reads the same to all.

const [MINUTE, HOUR, DAY] = [60e3, 3600e3, 86400e3];
const RESOURCES = /** @type {const} */ (["cpu", "memory"]);
const RESOURCE_NAMES = { cpu: "CPU", memory: "memory" };
/** @type {Record<string, number | undefined>} */
const SUFFIXES = {
  n: 1e-9, u: 1e-6, m: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15, E: 1e18,
  Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, Ti: 2 ** 40, Pi: 2 ** 50, Ei: 2 ** 60,
};

/** A Kubernetes quantity in cores or bytes; NaN if it is absent or is no quantity.
 * @param {string | undefined} text */
function quantity(text = "") {
  const [, digits, suffix] = /^([+-]?[\d.]+(?:[eE][+-]?\d+)?)([numkMGTPE]|[KMGTPE]i)?$/.exec(text) ?? [];
  const value = Number(digits) * (SUFFIXES[suffix] ?? 1);
  return Number.isFinite(value) ? value : NaN;
}

/** To the nearest whole number, and a half to the even one, as Rust rounds. @param {number} value */
const rounded = (value) => (value % 1 === 0.5 ? 2 * Math.round(value / 2) : Math.round(value));

/** As the command `sizing` prints it. @param {string} resource @param {number} value in cores or bytes */
function amount(resource, value) {
  if (Number.isNaN(value)) return "–";
  // `toFixed` would round an exact half up.
  const tenths = (/** @type {number} */ of) => (of % 0.5 === 0.25 ? rounded(10 * of) / 10 : of).toFixed(1);
  if (resource === "cpu") {
    if (Number.isInteger(value)) return String(value);
    return value >= 10 ? tenths(value) : `${rounded(value * 1e3)}m`;
  }
  const [ki, mi, gi] = [2 ** 10, 2 ** 20, 2 ** 30].map((unit) => value / unit);
  if (ki < 1) return String(rounded(value));
  if (mi < 1) return `${rounded(ki)}Ki`;
  if (Number.isInteger(gi)) return `${gi}Gi`;
  return gi >= 10 ? `${tenths(gi)}Gi` : `${rounded(mi)}Mi`;
}

/** @param {number} value */
const number = (value) => value.toLocaleString("en");
/** @param {number} count @param {string} noun */
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
/** @param {string | number} time */
const utc = (time) => `${new Date(time).toISOString().slice(0, 19).replace("T", " ")} UTC`;

/** @param {number} millis */
function duration(millis) {
  /** @type {[number, string][]} */
  const units = [[365 * DAY, "y"], [DAY, "d"], [HOUR, "h"], [MINUTE, "m"]];
  const [size, unit] = units.find(([size]) => millis >= 2 * size) ?? [1e3, "s"];
  return Math.floor(Math.max(0, millis) / size) + unit;
}

/** How far a target is from a request, in percent. NaN without either.
 * @param {number} target @param {number} request */
const percentOff = (target, request) => (request > 0 ? Math.round((target / request - 1) * 100) : NaN);
/** @param {number} percent */
const signed = (percent) => `${percent > 0 ? "+" : ""}${number(percent || 0)}%`;

/** One word of a shell command, whatever it holds. @param {string} text */
const shellWord = (text) => (/^[\w./=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
