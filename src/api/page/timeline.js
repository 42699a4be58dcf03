// A VPA's story as a list, newest first, each entry with who made it and what it changed.

/** @type {Record<string, string | undefined>} */
const GAP_CAUSES = {
  WatchExpired: "the API server no longer had the events",
  ClusterRestored: "the cluster went back in time",
  DefinitionChanged: "the kind's definition changed",
  NotWatched: "it was not being watched",
  Reconciled: "a comparison found changes that the watch had not reported",
  NewSnapshot: "files show states, not what happened between them",
  StoreDamaged: "a damaged store was set aside",
};

/** @type {Record<string, ((entry: Entry) => boolean) | undefined>} */
const STRANDS = {
  edits: (it) => it.event !== undefined || ["TargetChanged", "ConstraintChanged"].includes(it.type) || (it.type === "Write" && it.object.kind !== "Pod"),
  pods: (it) => it.object.kind === "Pod" || it.type === "Gap",
  findings: (it) => it.type.startsWith("Finding"),
};

/** @param {LogEvent} event */
function gapText({ gap, time }) {
  if (!gap) return "";
  const length = gap.since ? `for ${duration(Date.parse(gap.until ?? time) - Date.parse(gap.since))}, since ${utc(gap.since)}` : "before this";
  return `Changes may have been missed ${length}: ${GAP_CAUSES[gap.reason] ?? gap.reason}.`;
}

/** A JSON Pointer as people write a field. @param {FieldChange} change */
function fieldName({ path, item }) {
  const parts = path.split("/").slice(1).map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  const index = item === undefined ? -1 : parts.findLastIndex((part) => /^\d+$/.test(part));
  return parts.map((part, at) => (at === index ? `[${item}]` : `${at > 0 ? "." : ""}${part}`)).join("");
}

/** Memory that is written in bytes is rounded, unless `isExact`.
 * @param {string} field @param {unknown} value @param {boolean} isExact @returns {string} */
function valueText(field, value, isExact) {
  if (Array.isArray(value)) return `[${value.map((it) => valueText(field, it, isExact)).join(", ")}]`;
  if (value && typeof value === "object") return `{${Object.entries(value).map(([name, it]) => `${name}: ${valueText(name, it, isExact)}`).join(", ")}}`;
  const text = value === "" ? '""' : String(value);
  return !isExact && field.endsWith("memory") && /^\d+k?$/.test(text) ? amount("memory", quantity(text)) : text;
}

/** @param {FieldChange} change */
function changeLine(change) {
  const { path, from, to } = change;
  const isExact = valueText(path, from, false) === valueText(path, to, false);
  const side = (/** @type {"del" | "ins"} */ tag, /** @type {unknown} */ value) =>
    value !== null && html(tag, { title: valueText(path, value, true) }, valueText(path, value, isExact));
  return html("div", { class: "change" }, muted(`${fieldName(change)} `), side("del", from), from !== null && to !== null && " → ", side("ins", to));
}

/** @param {User} user */
function author({ name, groups, impersonatedBy, via, certain }) {
  const source = via === "audit" ? "the audit log" : "the admission webhook";
  const title = `From ${source}${certain ? "" : ", by name and time alone"}. Groups: ${groups.join(", ") || "none"}.`;
  return muted(certain ? "by " : "probably by ", html("b", { title }, impersonatedBy ? `${impersonatedBy} as ${name}` : name));
}

/** How the store came to know of it, where that matters. @param {Entry} entry */
function provenance({ event, inferred, caughtUp, objectTime }) {
  const when = `It happened ${objectTime ? `at ${utc(objectTime)}` : "before this time"}.`;
  const compared = `Found by comparing lists, and may stand for several changes. ${when}`;
  const replayed = `Replayed after a break in the watch. ${when}`;
  const manager = event?.manager;
  return [
    manager && muted("with ", html("b", { title: "The field manager: a name that the client chose" }, manager)),
    inferred && dress(badge("inferred"), { title: compared }),
    caughtUp && dress(badge("caught up"), { title: replayed }),
  ];
}

/** @param {Entry[]} group of like entries, oldest first */
function particulars(group) {
  const [{ type, time, object, message, event, cause }] = group;
  const changes = event?.changes.filter((it) => !isOfStatus(it) && it.path !== "/metadata/generation") ?? [];
  if (changes.length > 0) return changes.map(changeLine);
  if (event?.gap) return html("p", { class: "muted" }, gapText(event));
  const pods = new Set(group.map((it) => it.object.name));
  const whom = object.kind === "Pod" ? (pods.size > 1 ? counted(pods.size, "pod") : object.name) : ["TargetChanged", "ConstraintChanged", "Write"].includes(type) && `${object.kind} ${object.name}`;
  const length = Date.parse(group[group.length - 1].time) - Date.parse(time);
  const times = [group.length > pods.size && `, ${number(group.length)} times`, length >= 1e3 && ` in ${duration(length)}`];
  const news = message.replace(/^(found:|cleared:|first seen|created) /, "");
  const because = cause && `, ${group.length > 1 ? "the first " : ""}because ${cause.message}`;
  return type !== "Deleted" && html("p", { class: "muted" }, whom && [whom, times, ": "], news, because);
}

/** @param {Entry[]} group */
function timelineEntry(group) {
  const [entry] = group;
  const title = "Show the VPA as it was then";
  return html("li", { class: entry.type },
    html("div", { class: "line" },
      momentLink(entry.seq, { class: "headline", title }, headline(entry)),
      momentLink(entry.seq, { class: "end", title, tabindex: -1 }, html("time", { datetime: entry.time }, utc(entry.time)))),
    html("div", { class: "line" }, entry.user && author(entry.user), provenance(entry)),
    particulars(group));
}

/** @param {string} name @param {Entry[]} entries oldest first */
function entryList(name, entries) {
  const list = html("ol", { class: "card timeline" });
  return [list, inSteps(name, folded(entries).reverse(), 50, list, timelineEntry)];
}

/** What came after the moment is folded away. @param {Page<Entry>} story @param {number} lastSeq */
function timeline(story, lastSeq) {
  const lists = html("div");
  const draw = (/** @type {string} */ strand) => {
    const entries = story.items.filter(Object.hasOwn(STRANDS, strand) && STRANDS[strand] || Boolean);
    const { true: earlier = [], false: later = [] } = Object.groupBy(entries, (it) => String(it.seq <= lastSeq));
    return fill(lists,
      later.length > 0 && fold("later", `${number(later.length)} after this moment`, entryList("later entries", later)),
      earlier.length > 0 ? entryList("entries", earlier) : nothing("Nothing within the retained history."));
  };
  const { show = "" } = here().params;
  const strands = choices("Entries", ["", ...Object.keys(STRANDS)].map((it) => [it, it || "all"]), show, (it) => (amend({ show: it }), draw(it)));
  return [html("div", { class: "legend" }, strands), draw(show), story.unknown?.map((cause) => html("p", { class: "muted" }, `Not known: ${cause}.`))];
}
