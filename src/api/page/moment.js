// The moment that a view is about: as it is typed, as it is marked, and as ages count from it.

/** @type {[RegExp, number][]} */
const UNITS = [
  [/^s(ec(ond)?s?)?$/, 1e3], [/^m(in(ute)?s?)?$/, MINUTE], [/^h((ou)?rs?)?$/, HOUR], [/^d(ays?)?$/, DAY],
  [/^w(ks?|eeks?)?$/, 7 * DAY],
];
/** From this age on, a view of the present no longer passes for it. */
const OLD_MILLIS = 2 * MINUTE;

/** The events that were logged later than the time which this view's timeline gives them, by that time.
 * @type {Map<string, number>} */
const loggedLate = new Map();

/** @param {AsOf} asOf @param {boolean} isPast @returns {Moment} */
const momentOf = ({ seq, time }, isPast) => ({ seq, isPast, time: isPast ? Date.parse(time) : serverNow() });

/** How long before the moment, with the time itself on hover. @param {string | null} time @param {Moment} moment */
function ago(time, moment) {
  if (!time) return "–";
  const text = `${duration(moment.time - Date.parse(time))} ${moment.isPast ? "before" : "ago"}`;
  return html("time", { datetime: time, title: utc(time), class: !moment.isPast && "ageing" }, text);
}

/** Brings the ages that count from the present up to date. */
function renewAges() {
  for (const age of document.querySelectorAll("time.ageing")) {
    const text = `${duration(serverNow() - Date.parse(age.getAttribute("datetime") ?? ""))} ago`;
    if (age.textContent !== text) fill(age, text);
  }
}

/** `2h30m`, `1.5 days` or `an hour and 5 minutes`, in milliseconds. NaN if it is no while. @param {string} text */
function parseWhile(text) {
  const spelled = text.toLowerCase().replace(/\ban?\b/g, "1").replace(/\band\b|,/g, " ").trim();
  const parts = [...spelled.matchAll(/(\d{1,7}(?:\.\d+)?)\s*([a-z]+)\s*/gy)];
  if (parts.length === 0 || parts.map(([part]) => part).join("") !== spelled) return NaN;
  const size = (/** @type {string} */ unit) => UNITS.find(([names]) => names.test(unit))?.[1] ?? NaN;
  return parts.reduce((sum, [, count, unit]) => sum + Number(count) * size(unit), 0);
}

/** In UTC, unless it names a zone. NaN if it is no time.
 *
 * Times are printed to the second, so such a time stands for the end of its second: an event has happened by then.
 * @param {string} text */
function parseTime(text) {
  const form = /^(\d{4}-\d\d-\d\d)(?:[ T]+(\d\d?:\d\d)(:\d\d)?(\.\d+)?)?\s*(?:UTC|Z|([+-]\d\d:\d\d))?$/i;
  const [, day, clock = "00:00", seconds, fraction, zone = "Z"] = form.exec(text) ?? [];
  // The parser would take February 30 for a day in March.
  if (!day || new Date(day).getUTCDate() !== Number(day.slice(-2))) return NaN;
  return Date.parse(`${day}T${clock.padStart(5, "0")}${seconds ? seconds + (fraction ?? ".999") : ":00"}${zone}`);
}

/** What was typed, as `at`. A while becomes a time, so that the link stays true.
 * @param {string} typed @returns {string | undefined} empty for the present, and undefined if it is no moment */
function parseMoment(typed) {
  if (/^(now)?$/i.test(typed)) return "";
  const seq = /^(?:event\s+)?(\d+)$/i.exec(typed)?.[1] ?? loggedLate.get(typed.replace(/( UTC)?$/, " UTC"));
  if (seq !== undefined) return String(seq);
  const length = parseWhile(typed.replace(/^(now\s*)?-|\s*ago$/gi, "").replace(/^yesterday$/i, "1d"));
  const time = Number.isNaN(length) ? parseTime(typed) : 1e3 * Math.floor((serverNow() - length) / 1e3);
  return Number.isNaN(time) ? undefined : new Date(Math.max(0, time)).toISOString().replace(".000Z", "Z");
}

/** Whether `at` stands for the same moment whenever the link is opened. @param {string} at */
const isFixed = (at) => /^(\d+$|\d{4}-)/.test(at);

/** The opposite of `parseMoment`. @param {string} at */
function momentText(at = "") {
  if (/^\d+$/.test(at)) return `event ${at}`;
  return /^\d{4}-.*T.*Z$/.test(at) && Date.parse(at) >= 0 ? utc(at) : at;
}

const backToPresent = () => momentLink("", {}, "Back to the present.");
const seeSources = () => html("a", { href: linkTo(["status"]) }, "See the sources.");

/** @param {AsOf} asOf @param {boolean} isPast */
function momentNotices({ time, seq, synced, example }, isPast) {
  const incident = html("a", { href: linkTo(["vpas", "shop", "web"]) }, "the incident on web");
  const label = example &&
    notice("info", "Example data.", "This day in a small cluster is made up. Look into ", incident, ".");
  const seen = Date.parse(time) > 0
    ? `This is the cluster as last seen, at ${utc(time)}. `
    : "The cluster has not answered yet. ";
  if (!isPast) return [label, !synced && notice("warning", "Not synced.", seen, seeSources())];
  const event = html("span", { class: "wide" }, `, event ${seq}`);
  const doubt = !synced && "vpa-index was not synced then. ";
  return [notice("past", "This is the past:", utc(time), event, ". ", doubt, backToPresent()), label];
}

/** What the header says of a view: the word, and its tone.
 * @param {View} view @param {boolean} isPast @param {number} age in milliseconds @returns {[string, string]} */
function standing({ asOf: { synced, example, fromFiles }, alarm }, isPast, age) {
  if (isPast) return ["Past", "past"];
  if (!synced) return ["Not synced", "warning"];
  if (alarm) return alarm;
  if (example || fromFiles) return [example ? "Example" : "From files", "info"];
  return age < OLD_MILLIS ? ["Synced", "good"] : [`${duration(age)} old`, "warning"];
}

/** For the header. @param {View} view @param {boolean} isPast @param {number} age */
function freshness(view, isPast, age) {
  const { time } = view.asOf;
  const today = utc(serverNow()).slice(0, "2026-03-01 ".length);
  const when = !isPast && Date.parse(time) > 0 &&
    html("span", { class: "muted wide" }, " ", utc(time).replace(today, ""));
  return [badge(...standing(view, isPast, age)), when];
}
