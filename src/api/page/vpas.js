// The list of VPAs, and of those that are gone. All are searched here; only the first matches are drawn.

/** @param {{mode: string | null, active?: boolean}} vpa */
const modeBadge = ({ mode, active }) =>
  mode === null ? badge("Undecodable", "warning") : badge(mode, active ? "info" : "");

/** How long a VPA has learned of the container that it knows least. @param {{learning?: Learning}[]} containers */
function learnedBadge(containers) {
  const known = containers.flatMap((container) => container.learning ?? []);
  const [least] = known.sort((a, b) => Number(b.tentative) - Number(a.tentative) || a.seconds - b.seconds);
  if (!least) return null;
  const cause = least.reset ? `It was reset at ${utc(least.reset)}.` : "That is under a day.";
  const doubt = least.tentative ? ` ${cause} Its target may be far off, so nothing counts as freed.` : "";
  const title = `${counted(least.samples, "sample")}.${doubt}`;
  return dress(badge(`learned ${duration(1e3 * least.seconds)}`, least.tentative ? "warning" : ""), { title });
}

/** What one pod should ask for. @param {Vpa} vpa @param {string} resource */
function recommendedTotal({ recommendation }, resource) {
  const containers = recommendation?.containerRecommendations ?? [];
  const known = containers.map((container) => quantity(container.target[resource])).filter(Number.isFinite);
  return amount(resource, known.length > 0 ? known.reduce((sum, target) => sum + target) : NaN);
}

/** @type {Column<Vpa>[]} */
const VPA_COLUMNS = [
  ["Name", (vpa) => named(objectLink(vpa, vpa.name), vpa.kind === KATALYST && [" ", badge("Katalyst")])],
  ["Namespace", (vpa) => named(muted(vpa.namespace))],
  ["Target", ({ target }) => (target ? named(muted(`${target.kind} `), target.name) : "–")],
  ["Mode", modeBadge],
];

/** @param {Vpa} vpa */
const vpaWords = (vpa) => [vpa.target?.kind, vpa.target?.name, vpa.mode];

/** @param {Vpa[]} vpas @param {(vpa: Vpa) => Finding[]} findingsOf @param {Moment} moment */
function vpaTable(vpas, findingsOf, moment) {
  return table([
    ...VPA_COLUMNS,
    ["CPU target", (vpa) => recommendedTotal(vpa, "cpu")],
    ["Memory target", (vpa) => recommendedTotal(vpa, "memory")],
    ["Created", (vpa) => muted(ago(vpa.created, moment))],
    ["Findings", (vpa) => worstFirst(findingsOf(vpa)).map((it) => [badge(it.reason, it.severity), " "]), "long"],
  ], vpas, { name: "vpas", size: 100 });
}

/** @param {Vpa[]} vpas @param {Moment} moment */
function deletedTable(vpas, moment) {
  /** @type {Column<Vpa>} */
  const when = ["Deleted", (vpa) => muted(ago(vpa.deleted?.time ?? null, moment))];
  return section("Deleted", table([...VPA_COLUMNS, when], vpas, { name: "deleted", size: 100 }));
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function vpasView(client, { params: { namespace, at, show = "" } }) {
  /** @type {[Listing<Vpa>, Listing<Finding> | Problem]} */
  const [vpas, findings] = await Promise.all([
    client.evenIfPruned((extra) => firstPage(client, ["vpas"], { namespace, at, ...extra })),
    firstPage(client, ["findings"], { namespace, at }).catch(asProblem),
  ]);
  const listings = findings instanceof Problem ? [vpas] : [vpas, findings];
  listings.forEach((listing) => listing.need(Infinity));
  const [moment, gone] = [momentOf(vpas.asOf, Boolean(at)), html("div")];
  const count = html("span", { class: "muted", id: "count", "aria-live": "polite", hidden: show === "deleted" });

  /** @type {Vpa[]} */
  let deleted = [];
  /** Each finding is filed once, however often the list is drawn. @type {Map<string, Finding[]>} */
  const byObject = new Map();
  let filed = 0;
  const findingsOf = (/** @type {Key} */ key) => byObject.get(idOf(key)) ?? [];
  const list = searchable("Search VPAs", listings, (find) => {
    for (const finding of findings instanceof Problem ? [] : findings.items.slice(filed)) {
      byObject.set(idOf(finding.object), [...findingsOf(finding.object), finding]);
      filed++;
    }
    offerNamespaces(vpas.items.map((vpa) => vpa.namespace));
    const foundGone = find(deleted, (vpa) => vpa, vpaWords);
    const noneGone = deleted.length > 0 ? "No deleted VPAs match." : "No VPA was deleted within the retained history.";
    fill(gone, foundGone.length > 0 ? deletedTable(foundGone, moment) : show === "deleted" && nothing(noneGone));
    if (show === "deleted") return null;
    const reasonsOf = (/** @type {Vpa} */ vpa) => findingsOf(vpa).map((finding) => finding.reason);
    const found = find(vpas.items, (vpa) => vpa, (vpa) => [...vpaWords(vpa), ...reasonsOf(vpa)]);
    fill(count, countOf(found.length, vpas.items.length, "VPA"), !vpas.isWhole && " so far");
    return found.length > 0 ? vpaTable(found, findingsOf, moment) : noneFound(vpas, "VPAs", namespace);
  });
  // This reads the history, so the list does not wait for it.
  const deletedPanel = panel(client, async () => {
    /** @type {Listing<Vpa>} */
    const { items } = await wholeList(client, ["vpas"], { namespace, at, deleted: true });
    deleted = items.sort((a, b) => (b.deleted?.seq ?? 0) - (a.deleted?.seq ?? 0));
    if (deleted.length > 0 || show === "deleted") await released.then(list.refresh);
    return gone;
  });
  const which = pick("Which", "show", show, [["", "all"], ["deleted", "deleted"]]);
  const content = [
    html("div", { class: "line" }, html("h1", {}, "VPAs"), which, count, list.box),
    list.caveats,
    findings instanceof Problem &&
      notice("warning", "Findings are not shown.", sentence(findings.message), findings.mayPass && " Trying again…"),
    list.results,
    deletedPanel,
  ];
  return { title: "VPAs", asOf: vpas.asOf, content, isIncomplete: mayPass(findings) };
}
