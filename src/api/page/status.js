// What vpa-index can see, and how far back it remembers.

/** @type {Record<string, string | undefined>} */
const SOURCE_TONES = {
  Watching: "good", Loaded: "good",
  Connecting: "warning", Listing: "warning", Resuming: "warning", Forbidden: "warning",
  Failing: "error",
};

/** @param {Source} source @param {Moment} now */
function sourceRow({ kind, group, namespace, state, lastContact, error }, now) {
  return row([kind, html("wbr"), muted(group && `.${group}`)], badge(state, SOURCE_TONES[state]), namespace || muted("all"), muted(ago(lastContact, now)), error);
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function statusView(client, { params: { at } }) {
  /** @type {Answer<Status>} */
  const { asOf, version, sources, unverified, config, store, clock, retention } = await client.get(["status"]);
  const now = momentOf(asOf, false);
  const cap = store.maxDiskBytes === null ? "" : ` of ${amount("memory", store.maxDiskBytes)}`;
  const reaches = Object.entries(retention).flatMap(([name, { time, othersSince = time, cut = [] }]) => [
    row(name, utc(othersSince), muted(ago(othersSince, now))),
    ...cut.map((it) => row(`${name} in ${it.namespace || "no namespace"}`, utc(it.time), muted("cut short by the disk cap"))),
  ]);
  const losses = Object.entries(retention).flatMap(([name, { lost = [] }]) =>
    lost.map(({ since, until }) => notice("error", "Lost to damage:", `${name} from ${utc(since)} to ${utc(until)}.`)));
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Status"), muted(`vpa-index ${version}, ${amount("memory", store.diskBytes)}${cap} on disk`)),
    at && notice("info", "This is the present.", "The status has no past. The other views keep the moment."),
    store.error && notice("error", "The store has a problem.", sentence(store.error)),
    clock?.error && notice("error", "A clock is off.", sentence(clock.error)),
    losses,
    config.error && notice("error", "The ConfigMap is not in force.", config.error),
    (config.warnings ?? []).map((warning) => notice("warning", "ConfigMap:", warning)),
    unverified.map((caveat) => notice("warning", "Not verified:", caveat)),
    section("Sources", table(["Kind", "State", "Namespace", "Last contact", "Error"], html("tbody", {}, sources.map((it) => sourceRow(it, now))))),
    section("History", table(["Class", "Reaches back to", ""], html("tbody", {}, reaches))),
  ];
  return { title: "Status", asOf, content, isPresent: true };
}
