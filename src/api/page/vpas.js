// The list of VPAs, and of those that are gone. All are fetched once and searched here; only the first matches are drawn.

/** @param {Vpa} vpa */
const modeBadge = ({ mode, active }) => (mode === null ? badge("Undecodable", "warning") : badge(mode, active ? "info" : ""));

/** How long a VPA has learned of the container that it knows least. @param {Learner[]} containers */
function learnedBadge(containers) {
  const [least] = containers.flatMap((it) => it.learning ?? []).sort((a, b) => Number(b.tentative) - Number(a.tentative) || a.seconds - b.seconds);
  if (!least) return null;
  const doubt = least.reset ? `It was reset at ${utc(least.reset)}.` : "That is under a day.";
  const title = `${counted(least.samples, "sample")}.${least.tentative ? ` ${doubt} Its target may be far off, so nothing counts as freed.` : ""}`;
  return dress(badge(`learned ${duration(1e3 * least.seconds)}`, least.tentative ? "warning" : ""), { title });
}

/** What one pod should ask for. @param {Vpa} vpa @param {string} resource */
function recommendedTotal({ recommendation }, resource) {
  const known = (recommendation?.containerRecommendations ?? []).map((it) => quantity(it.target[resource])).filter(Number.isFinite);
  return amount(resource, known.length > 0 ? known.reduce((sum, it) => sum + it) : NaN);
}

/** The name comes first, as a phone shows little more. @param {Vpa} vpa */
const vpaCells = (vpa) => [
  named(objectLink(vpa, vpa.name), vpa.kind === KATALYST && [" ", badge("Katalyst")]),
  named(muted(vpa.namespace)),
  vpa.target ? named(muted(`${vpa.target.kind} `), vpa.target.name) : "–",
  modeBadge(vpa),
];

/** @param {Vpa} vpa */
const vpaWords = (vpa) => [vpa.target?.kind, vpa.target?.name, vpa.mode];

/** @param {Vpa[]} vpas @param {(vpa: Vpa) => Finding[]} findingsOf @param {Moment} moment */
function vpaTable(vpas, findingsOf, moment) {
  const body = html("tbody");
  const more = inSteps("vpas", vpas, 100, body, (vpa) => row(
    ...vpaCells(vpa),
    ...RESOURCES.map((resource) => recommendedTotal(vpa, resource)),
    worstFirst(findingsOf(vpa)).map((it) => [badge(it.reason, it.severity), " "]),
    muted(ago(vpa.created, moment))));
  return [table(["Name", "Namespace", "Target", "Mode", "CPU target", "Memory target", "Findings", "Created"], body), more];
}

/** @param {Vpa[]} vpas @param {Moment} moment */
function deletedTable(vpas, moment) {
  const body = html("tbody");
  const more = inSteps("deleted", vpas, 100, body, (vpa) => row(...vpaCells(vpa), muted(ago(vpa.deleted?.time ?? null, moment))));
  return section("Deleted", table(["Name", "Namespace", "Target", "Mode", "Deleted"], body), more);
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function vpasView(client, { params: { namespace, at, show = "" } }) {
  /** @type {[Answer<Page<Vpa>>, Page<Finding> | Problem]} */
  const [page, findings] = await Promise.all([
    client.evenIfPruned((extra) => client.list(["vpas"], { namespace, at, ...extra })),
    client.list(["findings"], { namespace, at }).catch(asProblem),
  ]);
  offerNamespaces(page.items.map((it) => it.namespace));
  const moment = momentOf(page.asOf, Boolean(at));
  const byObject = Map.groupBy(findings instanceof Problem ? [] : findings.items, (it) => idOf(it.object));
  const findingsOf = (/** @type {Vpa} */ vpa) => byObject.get(idOf(vpa)) ?? [];
  const [living, gone] = [html("div", { hidden: show === "deleted" }), html("div")];
  const count = html("span", { class: "muted", id: "count", "aria-live": "polite", hidden: show === "deleted" });
  const none = `No VPAs ${namespace ? `in ${namespace}` : "in any namespace"}${page.unknown?.length ? ", in what can be seen" : ""}.`;

  /** @type {Vpa[]} */
  let deleted = [];
  const draw = (/** @type {Find} */ find) => {
    const found = find(page.items, (it) => it, (it) => [...vpaWords(it), ...findingsOf(it).map((finding) => finding.reason)]);
    fill(count, found.length < page.items.length && `${number(found.length)} of `, counted(page.items.length, "VPA"));
    fill(living, found.length > 0 ? vpaTable(found, findingsOf, moment) : nothing(page.items.length > 0 ? "No existing VPA matches." : none));
    const foundGone = find(deleted, (it) => it, vpaWords);
    const noneGone = deleted.length > 0 ? "No deleted VPA matches." : "No VPA was deleted within the retained history.";
    fill(gone, foundGone.length > 0 ? deletedTable(foundGone, moment) : show === "deleted" && nothing(noneGone));
  };
  const search = searchBox("Search VPAs", draw);
  // This reads the history, so the list does not wait for it.
  const deletedPanel = panel(client, async () => {
    /** @type {Page<Vpa>} */
    const { items } = await client.list(["vpas"], { namespace, at, deleted: true });
    deleted = items.sort((a, b) => (b.deleted?.seq ?? 0) - (a.deleted?.seq ?? 0));
    if (deleted.length > 0 || show === "deleted") draw(finder(search.value));
    return gone;
  });
  const which = choices("Which", [["", "all"], ["deleted", "deleted"]], show, (it) => go(linkWith({ show: it })));
  const content = [
    html("div", { class: "line" }, html("h1", {}, "VPAs"), which, count, search),
    unknownNotice({ items: [], unknown: [...new Set([page, findings].flatMap((it) => (it instanceof Problem ? [] : it.unknown ?? [])))] }),
    findings instanceof Problem && notice("warning", "Findings are not shown.", sentence(findings.message), findings.mayPass && " Trying again…"),
    living,
    deletedPanel,
  ];
  return { title: "VPAs", asOf: page.asOf, content, isIncomplete: mayPass(findings) };
}
