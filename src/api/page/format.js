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

/** @param {string} resource @param {number} value in cores or bytes */
function amount(resource, value) {
  if (Number.isNaN(value)) return "–";
  const short = (/** @type {number} */ it) => String(it >= 100 ? Math.round(it) : Number(it.toPrecision(3)));
  if (resource === "cpu") return value > 0 && value < 1 ? `${short(value * 1e3)}m` : short(value);
  const suffix = ["Ti", "Gi", "Mi", "Ki"].find((it) => value >= (SUFFIXES[it] ?? 1)) ?? "";
  return short(value / (SUFFIXES[suffix] ?? 1)) + suffix;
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

/** How far a target is from a request, in percent. NaN without either. @param {number} target @param {number} request */
const percentOff = (target, request) => (request > 0 ? Math.round((target / request - 1) * 100) : NaN);
/** @param {number} percent */
const signed = (percent) => `${percent > 0 ? "+" : ""}${number(percent || 0)}%`;

/** One word of a shell command, whatever it holds. @param {string} text */
const shellWord = (text) => (/^[\w./=-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
