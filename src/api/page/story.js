// A VPA's story: the items of its timeline, each with the event of its own history that it came from.

/** @type {Record<string, string | undefined>} */
const HEADLINES = {
  SpecChanged: "Spec changed", ConditionChanged: "Conditions changed", RecommendationMoved: "Recommended",
  LearningReset: "Learning reset", LearningRestored: "Learning restored",
  TargetChanged: "Workload changed", ConstraintChanged: "Constraint changed",
  PodAdmitted: "Pod admitted", PodNotAdmitted: "Pod not admitted", PodUnschedulable: "Pod unschedulable",
  PodEvicted: "Pod evicted", PodResized: "Pod resized", OomKilled: "OOM kill",
  FindingOpened: "Finding opened", FindingChanged: "Finding changed", FindingClosed: "Finding closed",
  Write: "Audited write",
};

/** @param {FieldChange} change */
const isOfStatus = ({ path }) => path.startsWith("/status");

/** @param {Client} client @param {string[]} path @param {string | undefined} kind
 * @returns {Promise<Page<Entry>>} oldest first */
async function readStory(client, path, kind) {
  const read = (/** @type {string} */ part) => wholeList(client, [...path, part], { kind });
  /** @type {[Page<TimelineItem>, Page<LogEvent>]} */
  const [timeline, history] = await Promise.all([read("timeline"), read("history")]);
  const untold = new Map(history.items.map((event) => [event.seq, event]));
  /** @type {Entry[]} */
  const told = timeline.items.map((item) => {
    const event = ["Created", "SpecChanged", "Deleted", "Gap"].includes(item.type) ? untold.get(item.seq) : undefined;
    if (event) untold.delete(item.seq);
    return { ...item, time: item.objectTime ?? item.time, event };
  });
  // The timeline leaves out labels, annotations and the like, which an audit needs.
  const others = [...untold.values()].filter((event) => !event.changes.every(isOfStatus))
    .map((event) => ({ ...event, type: "MetadataChanged", message: "", object: event, event }));
  // After a gap the timeline is not in the order of the log, so its own order is kept.
  /** @type {Entry[]} */
  const items = told.flatMap((entry) => {
    const later = others.findIndex((other) => other.seq > entry.seq);
    return [...others.splice(0, later < 0 ? others.length : later), entry];
  });
  return { items: [...items, ...others], unknown: timeline.unknown };
}

/** @param {Entry} entry */
function headline({ type, event }) {
  if (type === "Created" && event?.initial) return "First seen";
  if (type !== "MetadataChanged") return HEADLINES[type] ?? type;
  const fields = new Set(event?.changes.filter((it) => !isOfStatus(it)).map((it) => it.path.split("/")[2]));
  const only = ["Labels", "Annotations", "Finalizers"].find((it) => fields.size === 1 && fields.has(it.toLowerCase()));
  return fields.has("deletionTimestamp") ? "Deletion requested" : `${only ?? "Metadata"} changed`;
}

/** In plain text, for a tooltip. @param {Entry} entry */
function describe(entry) {
  const { time, user, object, message, cause } = entry;
  const by = user && `${user.certain ? "by" : "probably by"} ${user.name}`;
  const lines = [utc(time), headline(entry), object.kind === "Pod" && object.name, message, cause?.message, by];
  return lines.filter(Boolean).join("\n");
}

/** What befalls a pod may be the effect of all that comes earlier here, and of any type that is not here. */
const EFFECTS = [
  ["PodEvicted", "PodResized"], ["PodAdmitted", "PodNotAdmitted"], ["PodUnschedulable", "OomKilled"],
  ["FindingOpened", "FindingClosed"],
];

/** @param {Entry} entry @param {Entry} effect */
function mayCause(entry, effect) {
  const [earlier, later] = [entry, effect].map(({ type }) => EFFECTS.findIndex((types) => types.includes(type)));
  const isQuickOom = entry.type === "OomKilled" && effect.cause?.reason === "QuickOom";
  return earlier < later || entry.event !== undefined || isQuickOom;
}

/** Gathers what befell many pods alike, until something that may cause it or a quiet hour.
 * @param {Entry[]} entries oldest first @returns {Entry[][]} in the order of their newest entries */
function folded(entries) {
  /** @type {Entry[][]} */
  const groups = [];
  /** @type {Map<string, Entry[]>} */
  const open = new Map();
  for (const entry of entries) {
    const { type, object, message, cause, user, inferred, caughtUp } = entry;
    const likeness = JSON.stringify([type, object.kind, message, cause?.reason, user, inferred, caughtUp]);
    const group = open.get(likeness);
    if (group && Date.parse(entry.time) - Date.parse(group[group.length - 1].time) < HOUR) {
      group.push(entry);
      continue;
    }
    groups.push([entry]);
    for (const [other, [first]] of open) if (mayCause(entry, first)) open.delete(other);
    if (entry.object.kind === "Pod") open.set(likeness, groups[groups.length - 1]);
  }
  const byNewest = new Map(groups.map((group) => [group.at(-1), group]));
  return entries.map((entry) => byNewest.get(entry)).filter((group) => group !== undefined);
}
