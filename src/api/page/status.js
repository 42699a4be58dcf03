// How vpa-index is doing, what it can see, and how far back it remembers.

const STATUS_RELOAD_MILLIS = 15e3;

/** Of a source, a component or a peer. @type {Record<string, string | undefined>} */
const STATE_TONES = {
  Watching: "good", Up: "good", Current: "good", Loaded: "info",
  Connecting: "warning", Listing: "warning", Resuming: "warning", Forbidden: "warning", Behind: "warning",
  Failing: "error", Down: "error", Unreachable: "error", Refused: "error",
};

/** @param {{state: string}} subject */
const stateBadge = ({ state }) => badge(state === "NotFound" ? "Not found" : state, STATE_TONES[state]);

/** @param {Source[]} sources @param {Moment} now */
function sourceTable(sources, now) {
  const shown = sources.filter(({ state, error }) => error || !UNWATCHED[state]);
  const isFine = (/** @type {Source} */ { state }) => Number(state === "Watching" || state === "Loaded");
  return table([
    ["Kind", ({ kind, group }) => [kind, html("wbr"), muted(group && `.${group}`)]],
    ["State", stateBadge],
    ["Namespace", ({ namespace }) => namespace || muted("all")],
    ["Last contact", ({ lastContact }) => muted(ago(lastContact, now))],
    shown.some(({ error }) => error) && ["Error", ({ error }) => error, "long"],
  ], shown.sort((a, b) => isFine(a) - isFine(b)), { name: "sources", size: 50 });
}

/** @param {Component[]} components */
function componentTable(components) {
  /** @param {Component} component */
  function flags({ role, deployment, settings }) {
    const bases = [...new Set(settings.map(({ basis }) => basis))].join(" and ");
    const lines = settings.map(({ name, value, basis }) =>
      html("div", { class: "change" }, `--${name}=${value} `, muted(basis)));
    return fold(`flags of ${role} ${deployment?.name}`, `${number(settings.length)} ${bases}`, lines);
  }
  return table([
    ["Component", ({ role }) => role],
    ["State", stateBadge],
    ["Version", ({ version }) => version ?? muted("–")],
    ["Deployment", ({ deployment: key }) => (key ? `${key.namespace}/${key.name}` : muted("–")), "long"],
    ["Flags", flags, "long"],
  ], components, { name: "components", size: 20 });
}

/** @param {Shipping} shipping @param {Moment} now */
function exportTable(shipping, now) {
  return table([
    ["As cluster", ({ clusterName }) => clusterName],
    ["State", ({ error, cause }) => (error ? badge(cause ?? "Stuck", "error") : badge("Shipping", "good"))],
    ["Up to event", ({ seq }) => number(seq)],
    ["Complete until", ({ time }) => (Date.parse(time) > 0 ? ago(time, now) : muted("nothing yet"))],
  ], [shipping], { name: "export", size: 1 });
}

/** @param {Peer[]} peers @param {Moment} now */
function peerTable(peers, now) {
  /** @param {Peer} peer */
  const taken = ({ seeded, events, claims }) =>
    `${seeded ? "its history, " : ""}${counted(events, "event")} and ${counted(claims, "reported write")}`;
  return table([
    ["Peer", ({ url }) => url],
    ["State", stateBadge],
    ["Last contact", ({ lastContact }) => muted(ago(lastContact, now))],
    ["Taken from it", taken, "long"],
  ], peers, { name: "peers", size: 20 });
}

/** One outage leaves a gap in each kind, and those that overlap are one row. @param {Client} client */
async function gapTable(client) {
  /** @type {Listing<LogEvent>} */
  const { items } = await wholeList(client, ["events"], { gaps: true, class: "changes" });
  /** @type {{since: number, until: number, reason: string, kinds: Set<string>}[]} */
  const outages = [];
  for (const { time, kind, gap } of items) {
    const [until, reason, last] = [Date.parse(gap?.until ?? time), gap?.reason ?? "", outages.at(-1)];
    const since = Date.parse(gap?.since ?? "") || 0;
    if (last?.reason === reason && since < last.until && !last.kinds.has(kind)) {
      Object.assign(last, { since: Math.min(last.since, since), until: Math.max(last.until, until) }).kinds.add(kind);
    } else {
      outages.push({ since, until, reason, kinds: new Set([kind]) });
    }
  }
  if (outages.length === 0) return nothing("None within the retained history.");
  /** @param {string[]} kinds */
  const some = (kinds) =>
    html("span", { title: kinds.join(", ") }, kinds.length > 3 ? counted(kinds.length, "kind") : kinds.join(", "));
  return table([
    ["Until", ({ until }) => html("time", {}, utc(until))],
    ["For", ({ since, until }) => (since > 0 ? duration(until - since) : "an unknown time")],
    ["In", ({ kinds }) => some([...kinds])],
    ["Why", ({ reason }) => GAP_CAUSES[reason] ?? reason, "long"],
  ], outages.reverse(), { name: "gaps", size: 5 });
}

/** @param {Status["retention"]} retention @param {Moment} now */
function reachTable(retention, now) {
  const reaches = Object.entries(retention).flatMap(([name, { time, othersSince = time, cut = [] }]) => [
    { name, time: othersSince, isCut: false },
    ...cut.map(({ namespace, time }) => ({ name: `${name} in ${namespace || "no namespace"}`, time, isCut: true })),
  ]);
  /** @param {typeof reaches[0]} reach */
  const when = ({ time, isCut }) =>
    [html("time", {}, utc(time)), " ", muted(isCut ? "cut short by the disk cap" : ago(time, now))];
  const steps = { name: "reaches", size: 20 };
  return table([["Class", ({ name }) => name], ["Reaches back to", when, "long"]], reaches, steps);
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function statusView(client, { params: { at } }) {
  /** @type {Answer<Status>} */
  const status = await client.get(["status"]);
  const { asOf, version, sources, store, retention, installation, peers } = status;
  const [now, found] = [momentOf(asOf, false), troubles(status)];
  const disk = [store.diskBytes, store.maxDiskBytes ?? []].flat().map((bytes) => amount("memory", bytes)).join(" of ");
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Status"),
      muted(`vpa-index ${version}, ${disk} on disk. Read `, ago(new Date(now.time).toISOString(), now), ".")),
    found.map(({ severity, title, text }) => notice(severity, title, sentence(text))),
    at && notice("info", "This is the present.", "The status has no past. The other views keep the moment."),
    asOf.fromFiles && notice("info", "No cluster is watched.", `These are files, as read at ${utc(asOf.time)}.`),
    section("Not watched", notWatched(sources)),
    section("VPA's components",
      installation ? componentTable(installation.components) : nothing("The store cannot be read.")),
    status.export && section("Export", exportTable(status.export, now)),
    peers && section("Peers", peerTable(peers, now)),
    section("Gaps", panel(client, () => gapTable(client))),
    section("History", reachTable(retention, now)),
    section("Sources", sourceTable(sources, now)),
  ];
  return { title: "Status", asOf, content, isPresent: true, alarm: alarmOf(found), reloadsAfter: STATUS_RELOAD_MILLIS };
}
