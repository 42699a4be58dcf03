// One VPA. A deleted one is shown as it was while it still had its pods.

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
  /** @type {(at?: string | number) => Promise<Answer<VpaDetail> | Problem>} */
  const read = (at) => client.evenIfPruned((extra) => client.get(path, { kind, at, ...extra })).catch(asProblem);
  const found = await read(asked);
  const deletion = found instanceof Problem ? found.deleted : undefined;
  // At a moment before it was made, its story is still worth showing.
  if (found instanceof Problem && !(found.status === 404 && (deletion || asked))) throw found;
  const at = deletion?.withPodsAt ?? asked;
  const vpa = deletion ? await read(at) : found;
  if (mayPass(vpa)) throw vpa;
  // A 404 does not say which moment it is about, so a small list is asked for that.
  const smallList = { namespace, at: asked, limit: 1, recommendations: false };
  /** @type {AsOf} */
  const asOf = (found instanceof Problem ? await client.get(["vpas"], smallList) : found).asOf;
  const moment = vpa instanceof Problem ? momentOf(asOf, Boolean(asked)) : momentOf(vpa.asOf, Boolean(at));

  /** @type {Promise<Page<Entry>> | undefined} */
  let reading;
  const forget = (/** @type {unknown} */ error) => ((reading = undefined), Promise.reject(error));
  const story = () => (reading ??= readStory(client, path, kind).catch(forget));
  const charted = section("Recommendation", panel(client, () => recommendations(client, path, kind, story, moment)));
  const history = section("Timeline", panel(client, async () => timeline(await story(), asked ? asOf.seq : Infinity)));
  const heading = html("div", { class: "line" },
    html("h1", {}, html("a", { class: "muted", href: linkTo(["vpas"], { namespace }) }, namespace), muted(" / "), name),
    kind === KATALYST && badge("Katalyst"),
    !(vpa instanceof Problem) &&
      [modeBadge(vpa), learnedBadge(vpa.containers), vpa.created && muted("created ", ago(vpa.created, moment))]);
  const then = ` This is how it was at ${utc(moment.time)}, before it and its pods began to go.`;
  const content = [
    heading,
    deletion && notice("warning", "Deleted", `at ${utc(deletion.time)}.`, !(vpa instanceof Problem) && then),
    vpa instanceof Problem ? [problemNotice(vpa), charted, history] : [
      panel(client, () => findingsOn(client, vpa, at, moment)),
      // The model is of upstream's components, and a deleted VPA has no future.
      kind !== KATALYST && !deletion && section("What happens next", panel(client, () => outlook(client, vpa, at))),
      charted,
      html("div", { class: "columns" }, history, html("div", {},
        section("Pods", panel(client, () => controlledPods(client, path, { kind, at }, vpa))),
        section("Owner chain", ownerChain(vpa), panel(client, () => rivals(client, vpa, at))),
        fold("manifest", "Manifest", html("pre", {}, JSON.stringify(vpa.object, null, 2))))),
    ],
  ];
  return { title: `${namespace}/${name}`, asOf, content };
}

/** @param {Client} client @param {string[]} path @param {string | undefined} kind
 * @param {() => Promise<Page<Entry>>} story @param {Moment} moment */
async function recommendations(client, path, kind, story, moment) {
  const [{ containers, asOf }, told] = await Promise.all([readSeries(client, path, kind), story().catch(asProblem)]);
  if (mayPass(told)) throw told;
  if (containers.length === 0) return nothing("The retained history holds no recommendation for it.");
  const entries = told instanceof Problem ? [] : told.items;
  const last = entries.findLast((it) => it.type === "Created" || it.type === "Deleted");
  const known = Math.max(Date.parse((last?.type === "Deleted" ? last : asOf).time), moment.isPast ? moment.time : 0);
  const unmarked = told instanceof Problem && notice("warning", "Events are not marked.", sentence(told.message));
  return [unmarked, charts(containers, entries, moment, known)];
}

/** @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at @param {Moment} moment */
async function findingsOn(client, vpa, at, moment) {
  /** @type {Page<Finding>} */
  const page = await wholeList(client, ["findings"], { namespace: vpa.namespace, vpa: vpa.name, at });
  const ids = [vpa, vpa.target].map((key) => key && idOf(key));
  const outage = vpa.kind === "VerticalPodAutoscaler" && "ComponentDown";
  const own = worstFirst(page.items.filter((it) => ids.includes(idOf(it.object)) || it.reason === outage));
  const none = muted(page.unknown?.length ? "No findings in what can be seen." : "No findings.");
  return [unknownNotice(page), own.length > 0 ? findingList(own, moment) : none];
}

/** @param {VpaDetail} vpa */
function ownerChain({ ownerChain, target }) {
  if (!target && ownerChain.length === 0) return nothing("It names no target.");
  if (ownerChain.length === 0) return nothing(`You may not read its target, ${target?.kind} ${target?.name}.`);
  return html("ol", { class: "card chain" }, ownerChain.map((link) => {
    const [state, tone] = LINK_STATES[link.state] ?? [link.state, ""];
    const relation = target && idOf(link) === idOf(target) ? "targets" : "owned by";
    return html("li", {},
      html("div", { class: "line" },
        muted(relation), html("span", {}, `${link.kind} `, html("b", {}, link.name)), badge(state, tone)),
      link.detail && html("p", { class: "muted" }, link.detail));
  }));
}

/** The other VPAs on its target. @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at */
async function rivals(client, vpa, at) {
  /** @type {Page<Overlap>} */
  const { items } = await wholeList(client, ["overlaps"], { namespace: vpa.namespace, at });
  const overlap = items.find((it) => it.vpas.some((key) => idOf(key) === idOf(vpa)));
  if (!overlap) return null;
  const others = overlap.vpas.filter((key) => idOf(key) !== idOf(vpa))
    .map((key, index) => [index > 0 && ", ", objectLink(key, key.name)]);
  const winner = overlap.winner ? [html("b", {}, overlap.winner.name), " sizes new pods."] : "None is active.";
  return html("p", {}, "Shares its target with ", others, ". ", winner);
}

/** @param {Client} client @param {string[]} path @param {Params} params @param {Vpa} vpa */
async function controlledPods(client, path, params, { mode }) {
  /** @type {Page<Pod>} */
  const page = await wholeList(client, [...path, "pods"], params);
  const none = mode === "Off" ? "It controls no pods while it is off." : "It controls no pods.";
  if (page.items.length === 0) return unknownNotice(page) || nothing(none);
  return [unknownNotice(page), table([
    [counted(page.items.length, "pod"), (pod) => [named(pod.name), " ", muted(named(pod.node ?? "no node"))]],
    ["State", (pod) => [pod.state ?? "–", pod.oomKilled.length > 0 && [" ", badge("OOM-killed", "error")]], "long"],
    ["Requests", containerSizes, "long"],
    ["Next", (pod) => nextStep(pod.next), "long"],
  ], page.items, { name: "pods", size: 5 })];
}

/** `app: CPU 100m, memory 256Mi (limit 512Mi)`, for each container. @param {Pod} pod */
function containerSizes({ requests, limits }) {
  return Object.entries(requests).map(([container, requested]) => {
    const sizes = RESOURCES.map((resource) => {
      const [request, limit] = [requested, limits[container] ?? {}].map((amounts) => quantity(amounts[resource]));
      const ofLimit = Number.isNaN(limit) ? "" : ` (limit ${amount(resource, limit)})`;
      return `${RESOURCE_NAMES[resource]} ${amount(resource, request)}${ofLimit}`;
    });
    return html("div", {}, html("b", {}, container), `: ${sizes.join(", ")}`);
  });
}
