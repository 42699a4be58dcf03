// The plans of many VPAs, the safe apart from the risky. It opens on the `Off` ones, as if they were turned on.

const MODES = [USUAL_MODE, "InPlaceOrRecreate", "InPlace", "Initial"];
/** In the place of a mode: every VPA, as it is. */
const CURRENT = "current";

/** The sum over some plans. A target that may be far off frees nothing for sure.
 * @param {Plan[]} plans @param {Resource} resource @returns {RequestChange} */
function totalChange(plans, resource) {
  const sum = (/** @type {(plan: Plan) => number | null} */ of) => plans.reduce((sum, it) => sum + (of(it) ?? 0), 0);
  const freed = sum((plan) => (plan.learning?.tentative ? 0 : plan[resource].freed));
  // Sums of thousandths pick up an error in their last digit.
  const [allFreed, allAdded] = [freed, sum((plan) => plan[resource].added)].map((it) => Math.round(it * 1e3) / 1e3);
  return { freed: allFreed, added: allAdded };
}

/** @param {string} title @param {Verdict} verdict @param {Plan[]} plans @param {boolean} isWhole */
function verdictTile(title, verdict, plans, isWhole) {
  const counts = plans.filter((plan) => plan.evictions && plan.resizes);
  const [evictions, resizes] = /** @type {const} */ (["evictions", "resizes"])
    .map((field) => counts.reduce((sum, plan) => sum + (plan[field]?.total ?? 0), 0));
  const remark = [
    counts.length > 0 && [
      counted(evictions, "eviction"), resizes > 0 && `, ${counted(resizes, "resize")}`,
      requestChanges((resource) => totalChange(counts, resource)),
    ],
    counts.length < plans.length && [counts.length > 0 && "; ", `${number(plans.length - counts.length)} not counted`],
  ];
  return tile(title, VERDICT_TONES[verdict], [counted(plans.length, "VPA"), !isWhole && " so far"], remark);
}

/** @param {Verdict} verdict @param {Plan[]} plans @param {boolean} withModes */
function planTable(verdict, plans, withModes) {
  return table([
    ["VPA", (plan) => [
      named(objectLink(plan.vpa, [muted(`${plan.vpa.namespace}/`), html("wbr"), plan.vpa.name])),
      html("div", {}, withModes && [modeBadge({ ...plan, active: plan.mode !== "Off" }), " "], learnedBadge([plan])),
    ]],
    ["Pods", ({ pods }) => (pods === null ? muted("unknown") : number(pods))],
    ["CPU", (plan) => requestChange("cpu", plan.cpu)],
    ["Memory", (plan) => requestChange("memory", plan.memory)],
    ["Disruption", disruption, "long"],
    ["What happens", (plan) => [objections(plan, true), nextPodLines(plan)], "long"],
  ], plans, { name: verdict, size: 20 });
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function plansView(client, { params: { namespace, at, mode: asked = "" } }) {
  const mode = [CURRENT, ...MODES].includes(asked) ? asked : USUAL_MODE;
  const isTrial = mode !== CURRENT;
  const query = { namespace, at, ...(isTrial && { currentMode: "Off", mode }) };
  /** @type {Listing<Plan>} */
  const listing = await firstPage(client, ["plan"], query);
  listing.need(Infinity);
  // What there is to do comes first: to turn on the safe, or to mend the risky.
  /** @type {[Verdict, string][]} */
  const verdicts = isTrial
    ? [["Safe", "Safe to turn on"], ["Risky", "Risky"], ["Unknown", "Unknown"]]
    : [["Risky", "Risky"], ["Unknown", "Unknown"], ["Safe", "Safe"]];

  const list = searchable("Search plans", [listing], (find) => {
    offerNamespaces(listing.items.map((plan) => plan.vpa.namespace));
    const found = find(listing.items, (plan) => plan.vpa,
      ({ verdict, mode, risks, findings }) => [verdict, mode, ...[...risks, ...findings].map((it) => it.reason)]);
    if (found.length === 0) return noneFound(listing, isTrial ? "Off VPAs" : "VPAs", namespace);
    const byVerdict = Object.groupBy(found, (plan) => plan.verdict);
    const groups = verdicts.map(([verdict, title]) => ({ verdict, title, plans: byVerdict[verdict] ?? [] }));
    return [
      html("div", { class: "tiles verdicts" },
        groups.map(({ title, verdict, plans }) => verdictTile(title, verdict, plans, listing.isWhole))),
      groups.map(({ title, verdict, plans }) => plans.length > 0 &&
        dress(section(title, planTable(verdict, plans, !isTrial)), { class: `plans ${VERDICT_TONES[verdict]}` })),
      assumptions(found),
    ];
  });
  /** @type {[string, string][]} */
  const options = MODES.map((name) => [name, name]);
  const content = [
    html("div", { class: "line" }, html("h1", {}, "Plans"), list.box, downloadButton(["plan"], query)),
    html("div", { class: "line" },
      muted("If the Off VPAs were turned to"), pick("Mode", "mode", mode, options),
      muted("or"), pick("No other mode", "mode", mode, [[CURRENT, "all VPAs as they are"]])),
    list.caveats,
    list.results,
  ];
  return { title: "Plans", asOf: listing.asOf, content };
}
