// What vpa-index can see, and how far back it remembers.

/** @type {Record<string, string | undefined>} */
const SOURCE_TONES = {
  Watching: "good", Loaded: "good",
  Connecting: "warning", Listing: "warning", Resuming: "warning", Forbidden: "warning",
  Failing: "error",
};

/** @param {Source} source */
function sourceRow({ kind, group, namespace, state, lastContact, error }) {
  return row([kind, muted(group && `.${group}`)], namespace || muted("all"), badge(state, SOURCE_TONES[state]), muted(ago(lastContact)), error);
}

/** @param {Client} client @returns {Promise<View>} */
async function statusView(client) {
  /** @type {Answer<Status>} */
  const { asOf, version, sources, unverified, config, store, retention } = await client.get(["status"]);
  const cap = store.maxDiskBytes === null ? "" : ` of ${amount("memory", store.maxDiskBytes)}`;
  const reaches = Object.entries(retention).flatMap(([name, { time, othersSince = time, cut = [] }]) => [
    row(name, utc(othersSince), muted(ago(othersSince))),
    ...cut.map((it) => row(`${name} in ${it.namespace || "no namespace"}`, utc(it.time), muted("cut short by the disk cap"))),
  ]);
  const losses = Object.entries(retention).flatMap(([name, { lost = [] }]) =>
    lost.map(({ since, until }) => notice("error", "Lost to damage:", `${name} from ${utc(since)} to ${utc(until)}.`)));
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Status"), muted(`vpa-index ${version}, ${amount("memory", store.diskBytes)}${cap} on disk`)),
    store.error && notice("error", "The store has a problem.", sentence(store.error)),
    losses,
    config.error && notice("error", "The ConfigMap is not in force.", config.error),
    (config.warnings ?? []).map((warning) => notice("warning", "ConfigMap:", warning)),
    unverified.map((caveat) => notice("warning", "Not verified:", caveat)),
    section("Sources", table(["Kind", "Namespace", "State", "Last contact", "Error"], html("tbody", {}, sources.map(sourceRow)))),
    section("History", table(["Class", "Reaches back to", ""], html("tbody", {}, reaches))),
  ];
  return { title: "Status", asOf, content };
}
