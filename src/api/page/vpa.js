// One VPA. A deleted one is shown as it was just before its deletion.

/** @type {Record<string, [string, string] | undefined>} */
const LINK_STATES = {
  Followed: ["has an owner", "warning"],
  Top: ["top controller", "good"],
  Skipped: ["skipped", "warning"],
  Broken: ["broken", "error"],
  Unknown: ["unknown", "warning"],
};

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function vpaView(client, { path: [, namespace, name], params: { kind, at: asked } }) {
  const path = ["namespaces", namespace, "vpas", name];
  /** @type {(at?: string | number) => Promise<Answer<VpaDetail>>} */
  const read = (at) => client.evenIfPruned((extra) => client.get(path, { kind, at, ...extra }));
  /** @type {[Answer<Page<LogEvent>>, Answer<VpaDetail> | Problem]} */
  const [log, found] = await Promise.all([client.list([...path, "history"], { kind }), read(asked).catch((problem) => problem)]);

  // A 404 does not say which moment it is about, so a small list is asked for that.
  const isAbsent = found instanceof Problem && found.status === 404;
  if (found instanceof Problem && !isAbsent) throw found;
  /** @type {AsOf} */
  const asOf = !(found instanceof Problem) ? found.asOf
    : asked ? (await client.get(["vpas"], { namespace, at: asked, limit: 1, recommendations: false })).asOf : log.asOf;
  const deletion = isAbsent ? log.items.findLast((it) => it.type === "Deleted" && it.seq <= asOf.seq) : undefined;
  const at = deletion ? deletion.seq - 1 : asked;
  const vpa = deletion ? await read(at).catch((/** @type {Problem} */ problem) => problem) : found;

  const heading = html("div", { class: "line" },
    html("h1", {}, html("a", { class: "muted", href: linkTo(["vpas"], { namespace }) }, namespace), muted(" / "), name),
    kind === KATALYST && badge("Katalyst"),
    !(vpa instanceof Problem) && [modeBadge(vpa), vpa.created && muted("created ", ago(vpa.created))]);
  const recommendation = section("Recommendation", later(readSeries(client, path, kind, asOf.seq).then((series) =>
    series.length === 0
      ? withoutHistory(vpa instanceof Problem ? undefined : vpa)
      : charts(series, log.items, Date.parse((deletion ?? asOf).time)))));
  const history = section("Timeline", timeline(log.items));
  const content = [
    heading,
    deletion && notice("warning", "Deleted", `at ${utc(deletion.time)}. This is how it was just before.`),
    vpa instanceof Problem ? [problemNotice(vpa), recommendation, history] : [
      later(findingsOn(client, vpa, at)),
      recommendation,
      html("div", { class: "columns" }, history, html("div", {},
        section("Owner chain", ownerChain(vpa), later(rivals(client, vpa, at))),
        section("Pods", later(controlledPods(client, path, { kind, at }))),
        html("details", {}, html("summary", {}, "Manifest"), html("pre", {}, JSON.stringify(vpa.object, null, 2))))),
    ],
  ];
  return { title: `${namespace}/${name}`, asOf, content };
}

/** @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at */
async function findingsOn(client, vpa, at) {
  /** @type {Page<Finding>} */
  const page = await client.list(["findings"], { namespace: vpa.namespace, at });
  const ids = [vpa, vpa.target].map((key) => key && idOf(key));
  const own = page.items.filter((it) => ids.includes(idOf(it.object)));
  return [unknownNotice(page), own.length > 0 ? findingList(own) : muted(page.unknown?.length ? "No findings in what can be seen." : "No findings.")];
}

/** @param {VpaDetail} vpa */
function ownerChain({ ownerChain, target }) {
  if (ownerChain.length === 0) return nothing(target ? `You may not read its target, ${target.kind} ${target.name}.` : "It names no target.");
  return html("ol", { class: "card chain" }, ownerChain.map((link) => {
    const [state, tone] = LINK_STATES[link.state] ?? [link.state, ""];
    const relation = target && idOf(link) === idOf(target) ? "targets" : "owned by";
    return html("li", {},
      html("div", { class: "line" }, muted(relation), html("span", {}, `${link.kind} `, html("b", {}, link.name)), badge(state, tone)),
      link.detail && html("p", { class: "muted" }, link.detail));
  }));
}

/** The other VPAs on its target. @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at */
async function rivals(client, vpa, at) {
  /** @type {Page<Overlap>} */
  const { items } = await client.list(["overlaps"], { namespace: vpa.namespace, at });
  const overlap = items.find((it) => it.vpas.some((key) => idOf(key) === idOf(vpa)));
  if (!overlap) return null;
  const others = overlap.vpas.filter((key) => idOf(key) !== idOf(vpa)).map((key, index) => [index > 0 && ", ", objectLink(key, key.name)]);
  const winner = overlap.winner ? [html("b", {}, overlap.winner.name), " sizes new pods."] : "None is active.";
  return html("p", {}, "Shares its target with ", others, ". ", winner);
}

/** @param {Client} client @param {string[]} path @param {Params} params */
async function controlledPods(client, path, params) {
  /** @type {Page<Pod>} */
  const page = await client.list([...path, "pods"], params);
  if (page.items.length === 0) return unknownNotice(page) || nothing("It controls no pods.");
  const body = html("tbody");
  const more = inSteps(page.items, 10, body, (pod) => row(pod.name, muted(pod.node ?? "–"), pod.phase ?? "–"));
  return [unknownNotice(page), table([counted(page.items.length, "pod"), "Node", "Phase"], body), more];
}
