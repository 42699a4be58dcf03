// The moment that a view is about: as it is typed, as it is marked, and as ages count from it.

/** @param {AsOf} asOf @param {boolean} isPast @returns {Moment} */
const momentOf = ({ seq, time }, isPast) => ({ seq, isPast, time: isPast ? Date.parse(time) : serverNow() });

/** How long before the moment, with the time itself on hover. @param {string | null} time @param {Moment} moment */
function ago(time, moment) {
  if (!time) return "–";
  const text = `${duration(moment.time - Date.parse(time))} ${moment.isPast ? "before" : "ago"}`;
  return html("time", { datetime: time, title: utc(time) }, text);
}

/** What was typed, as `at`. A while becomes a time, so that the link stays true. The server judges the rest.
 * @param {string} typed */
function parseMoment(typed) {
  /** @type {Record<string, number>} */
  const units = { s: 1e3, m: MINUTE, h: HOUR, d: DAY, w: 7 * DAY };
  const text = typed.trim().replace(/^(now|event )|\s*(ago|UTC)$/gi, "");
  if (/^(\d{1,5}\s*[smhdw]\s*)+$/.test(text)) {
    const millis = [...text.matchAll(/(\d+)\s*(\w)/g)].reduce((sum, [, count, unit]) => sum + Number(count) * units[unit], 0);
    return new Date(Math.max(0, serverNow() - millis)).toISOString().replace(/\.\d+Z/, "Z");
  }
  const [, day, clock, seconds = ":00"] = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:[\d.]+)?$/.exec(text) ?? [];
  return day ? `${day}T${clock}${seconds}Z` : text;
}

/** The opposite. @param {string} at */
function momentText(at = "") {
  if (/^\d+$/.test(at)) return `event ${at}`;
  return /^\d{4}-.*T.*Z$/.test(at) && Date.parse(at) >= 0 ? utc(at) : at;
}

const backToPresent = () => momentLink("", {}, "Back to the present.");
const seeSources = () => html("a", { href: linkTo(["status"]) }, "See the sources.");

/** @param {AsOf} asOf @param {boolean} isPast */
function momentNotices({ time, seq, synced, example }, isPast) {
  const incident = html("a", { href: linkTo(["vpas", "shop", "web"]) }, "the incident on web");
  const label = example && notice("info", "Example data.", "This day in a small cluster is made up. Look into ", incident, ".");
  const seen = Date.parse(time) > 0 ? `This is the cluster as last seen, at ${utc(time)}. ` : "The cluster has not answered yet. ";
  if (!isPast) return [label, !synced && notice("warning", "Not synced.", seen, seeSources())];
  const doubt = !synced && "vpa-index was not synced then. ";
  return [label, notice("past", "This is the past:", `${utc(time)}, event ${seq}. `, doubt, backToPresent())];
}

/** For the header. @param {AsOf} asOf @param {boolean} isPast */
function freshness({ time, synced, example }, isPast) {
  const state = isPast ? badge("Past", "past") : example ? badge("Example", "info") : synced ? badge("Synced", "good") : badge("Not synced", "warning");
  return [state, Date.parse(time) > 0 && html("span", { class: "muted wide" }, ` ${utc(time)}`)];
}
