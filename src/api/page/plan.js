// One VPA's plan in words, for the list of plans and for the VPA's own view.

const VERDICT_TONES = { Safe: "good", Unknown: "warning", Risky: "error" };
/** The mode in which an `Off` VPA is tried, unless the reader picks another. */
const USUAL_MODE = "Recreate";
/** How many VPAs on one target are asked for their plans. */
const MOST_RIVALS = 10;

/** @type {Record<string, [string, string] | undefined>} */
const ACTIONS = {
  Evict: ["to be evicted", "warning"],
  Resize: ["to be resized", "info"],
  Blocked: ["held up", "warning"],
  Unknown: ["unknown", "warning"],
  Keep: ["left alone", ""],
};

/** What the updater's next pass does, and why. @param {Next} next @param {number} [pods] to how many */
function nextStep({ action, reason, message }, pods) {
  // This VPA leaves such pods alone, but another one may not.
  const [text, tone] = reason === "AnotherVpa" ? ["under another VPA", ""] : (ACTIONS[action] ?? [action, ""]);
  return [badge(pods === undefined ? text : `${counted(pods, "pod")} ${text}`, tone), " ", sentence(message)];
}

/** `4 evictions, 2 at once`. @param {Plan} plan */
function disruption({ evictions, resizes }) {
  if (!evictions || !resizes) return "cannot be counted";
  /** @param {Tally} tally @param {string} noun */
  function inWords({ firstPass, total }, noun) {
    const pace = total === 1 ? "" : firstPass === total ? " at once" : `, ${number(firstPass)} at once`;
    return total > 0 ? [counted(total, noun) + pace] : [];
  }
  return [...inWords(evictions, "eviction"), ...inWords(resizes, "resize")].join("; ") || "none";
}

/** What is freed and what is added, which are not set off against each other.
 * @param {Resource} resource @param {RequestChange} change */
function requestChange(resource, { freed, added }) {
  if (!freed && !added) return muted(amount(resource, freed ?? NaN));
  /** @param {string} sign @param {number | null} value @param {string} style */
  const part = (sign, value, style) => value ? html("span", { class: style }, sign + amount(resource, value)) : null;
  return [part("−", freed, "freed"), Boolean(freed && added) && " ", part("+", added, "added")];
}

/** The end of a sentence, with each resource that changes. @param {(resource: Resource) => RequestChange} changeOf */
function requestChanges(changeOf) {
  return RESOURCES.map((resource) => {
    const change = changeOf(resource);
    return change.freed || change.added ? [`, ${RESOURCE_NAMES[resource]} `, requestChange(resource, change)] : null;
  });
}

/** `app: CPU 100m → 587m (limit 200m → 1174m)`, for each container that changes. @param {Plan} plan */
function nextPodLines({ containers, nextPod }) {
  return (nextPod?.containers ?? []).flatMap((next) => {
    const today = containers.find((container) => container.name === next.name);
    const changes = RESOURCES.flatMap((resource) => {
      const [request, limit] = /** @type {const} */ (["requests", "limits"]).map((field) => {
        const sides = [today, next].map((container) => quantity(container?.[field][resource]));
        return [...new Set(sides.map((value) => (Number.isNaN(value) ? "none" : amount(resource, value))))];
      });
      if (request.length === 1 && limit.length === 1) return [];
      const ofLimit = limit.join() === "none" ? "" : ` (limit ${limit.join(" → ")})`;
      return [`${RESOURCE_NAMES[resource]} ${request.join(" → ")}${ofLimit}`];
    });
    return changes.length > 0 ? [html("p", {}, muted(`Next pod's ${next.name}: `), changes.join(", "))] : [];
  });
}

/** Why it is not safe. @param {Plan} plan @param {boolean} withFindings */
function objections({ nextPod, risks, findings, unknown = [] }, withFindings) {
  /** @param {string} label @param {string} tone @param {string} text */
  const line = (label, tone, text) => html("p", {}, badge(label, tone), " ", sentence(text));
  const counting = findings.filter((finding) => withFindings && finding.accepted === undefined);
  return [
    risks.map(({ reason, message }) => line(reason, "error", message)),
    risks.length === 0 && nextPod?.refused && line("Refused", "error", nextPod.refused),
    worstFirst(counting).map(({ reason, severity, message }) => line(reason, severity, message)),
    unknown.map((cause) => line("Unknown", "warning", cause)),
  ];
}

/** @param {Plan[]} plans */
function assumptions(plans) {
  const assumed = [...new Set(plans.flatMap((plan) => plan.assumed ?? []))];
  const list = html("ul", { class: "muted" }, assumed.map((what) => html("li", {}, sentence(what))));
  return assumed.length > 0 && fold("assumed", `Rests on ${counted(assumed.length, "assumption")}`, list);
}

/** @param {Plan} plan */
const defersToRival = ({ next }) => next.some((step) => step.reason === "AnotherVpa");

/** The plan of the other VPA on the target that the updater goes by, which is what befalls the pods.
 * @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at
 * @returns {Promise<Plan | undefined>} */
async function rivalsPlan(client, { namespace, name, target }, at) {
  const onTarget = { namespace, at, kind: UPSTREAM, targetKind: target?.kind, targetName: target?.name };
  /** @type {Page<Vpa>} */
  const { items } = await client.get(["vpas"], { ...onTarget, recommendations: false, limit: MOST_RIVALS });
  const rivals = items.filter((vpa) => vpa.name !== name && vpa.active);
  const pages = await Promise.all(rivals.map((rival) => client.get(["plan"], { namespace, name: rival.name, at })));
  return pages.flatMap((page) => page.items).find((plan) => !defersToRival(plan));
}

/** What a VPA does next or, if it is `Off`, what it would do.
 * @param {Client} client @param {Vpa} vpa @param {string | number | undefined} at */
async function outlook(client, vpa, at) {
  const [{ namespace, name }, isOff] = [vpa, vpa.mode === "Off"];
  /** @type {Page<Plan>} */
  const page = await client.get(["plan"], { namespace, name, at, mode: isOff ? USUAL_MODE : undefined });
  const [plan] = page.items;
  if (!plan) return unknownNotice(page) || nothing("It has no plan.");
  const rival = !isOff && defersToRival(plan) ? await rivalsPlan(client, vpa, at) : undefined;
  const acting = rival ?? plan;
  const isMoving = Boolean(acting.evictions?.total || acting.resizes?.total);
  const verdict = badge(plan.verdict, VERDICT_TONES[plan.verdict]);
  const changes = requestChanges((resource) => acting[resource]);
  const lines = [
    rival && html("p", {}, "The updater goes by ", objectLink(rival.vpa, rival.vpa.name), ", on the same target."),
    acting.next.map((next) => html("p", {}, nextStep(next, next.pods))),
    nextPodLines(plan),
    isMoving && html("p", {}, muted("In all: "), disruption(acting), changes),
    // The findings of today's mode are above it already.
    objections(plan, isOff),
    rival && objections({ ...rival, nextPod: null, unknown: [] }, false),
  ];
  return html("div", { class: "card outlook" },
    isOff && html("p", {}, html("b", {}, "Nothing: it is off. "), `If it were turned to ${USUAL_MODE}: `, verdict),
    nodes(lines).length > 0 ? lines : html("p", { class: "muted" }, "No pod is changed."),
    assumptions([plan]));
}
