// The list of VPAs. All are fetched once and searched here; only the first matches are drawn.

/** @param {Vpa} vpa */
const modeBadge = ({ mode, active }) => (mode === null ? badge("Undecodable", "warning") : badge(mode, active ? "info" : ""));

/** What one pod should ask for. @param {Vpa} vpa @param {string} resource */
function recommendedTotal({ recommendation }, resource) {
  const known = (recommendation?.containerRecommendations ?? []).map((it) => quantity(it.target[resource])).filter(Number.isFinite);
  return amount(resource, known.length > 0 ? known.reduce((sum, it) => sum + it) : NaN);
}

/** @param {Vpa} vpa @param {Finding[]} findings */
function vpaRow(vpa, findings) {
  return row(
    muted(vpa.namespace),
    [objectLink(vpa, vpa.name), vpa.kind === KATALYST && [" ", badge("Katalyst")]],
    vpa.target ? [muted(`${vpa.target.kind} `), vpa.target.name] : "–",
    modeBadge(vpa),
    recommendedTotal(vpa, "cpu"),
    recommendedTotal(vpa, "memory"),
    worstFirst(findings).map((it) => [badge(it.reason, it.severity), " "]),
    muted(ago(vpa.created)));
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function vpasView(client, { params: { namespace, at } }) {
  /** @type {[Answer<Page<Vpa>>, Page<Finding> | Problem]} */
  const [page, findings] = await Promise.all([
    client.evenIfPruned((extra) => client.list(["vpas"], { namespace, at, ...extra })),
    client.list(["findings"], { namespace, at }).catch((problem) => problem),
  ]);
  offerNamespaces(page.items);
  const byObject = Map.groupBy(findings instanceof Problem ? [] : findings.items, (it) => idOf(it.object));
  const entries = page.items.map((vpa) => {
    const own = byObject.get(idOf(vpa)) ?? [];
    const words = [`${vpa.namespace}/${vpa.name}`, vpa.target?.kind, vpa.target?.name, vpa.mode, own.map((it) => it.reason)];
    return { vpa, own, text: words.join(" ") };
  });
  const [results, count] = [html("div"), html("span", { class: "muted", id: "count", "aria-live": "polite" })];
  const none = `No VPAs ${namespace ? `in ${namespace}` : "in any namespace"}${page.unknown?.length ? ", in what can be seen" : ""}.`;

  const search = searchBox("Search VPAs", (matches) => {
    const [found, body] = [entries.filter((it) => matches(it.text)), html("tbody")];
    fill(count, found.length < entries.length && `${number(found.length)} of `, counted(entries.length, "VPA"));
    fill(results, found.length === 0 ? nothing(entries.length > 0 ? "No VPA matches." : none) : [
      table(["Namespace", "Name", "Target", "Mode", "CPU target", "Memory target", "Findings", "Created"], body),
      inSteps(found, 100, body, (it) => vpaRow(it.vpa, it.own)),
    ]);
  });
  const content = [
    html("div", { class: "line" }, html("h1", {}, "VPAs"), count, search),
    unknownNotice({ items: [], unknown: [...new Set([page, findings].flatMap((it) => (it instanceof Problem ? [] : it.unknown ?? [])))] }),
    findings instanceof Problem && notice("warning", "Findings are not shown.", sentence(findings.message)),
    results,
  ];
  return { title: "VPAs", asOf: page.asOf, content };
}
