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
  edits: (it) => it.event !== undefined || ["TargetChanged", "ConstraintChanged"].includes(it.type) ||
    (it.type === "Write" && it.object.kind !== "Pod"),
  pods: (it) => it.object.kind === "Pod" || it.type === "Gap",
  findings: (it) => it.type.startsWith("Finding"),
};

/** @param {LogEvent} event */
function gapText({ gap, time }) {
  if (!gap) return "";
  const millis = Date.parse(gap.until ?? time) - Date.parse(gap.since ?? "");
  const length = gap.since ? `for ${duration(millis)}, since ${utc(gap.since)}` : "before this";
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
  if (value && typeof value === "object") {
    return `{${Object.entries(value).map(([name, it]) => `${name}: ${valueText(name, it, isExact)}`).join(", ")}}`;
  }
  const text = value === "" ? '""' : String(value);
  return !isExact && field.endsWith("memory") && /^\d+k?$/.test(text) ? amount("memory", quantity(text)) : text;
}

/** @param {FieldChange} change */
function changeLine(change) {
  const { path, from, to } = change;
  const isExact = valueText(path, from, false) === valueText(path, to, false);
  const side = (/** @type {"del" | "ins"} */ tag, /** @type {unknown} */ value) =>
    value !== null && html(tag, { title: valueText(path, value, true) }, valueText(path, value, isExact));
  return html("div", { class: "change" },
    muted(`${fieldName(change)} `), side("del", from), from !== null && to !== null && " → ", side("ins", to));
}

/** @param {User} user */
function author({ name, groups, impersonatedBy, via, certain }) {
  const source = via === "audit" ? "the audit log" : "the admission webhook";
  const title = `From ${source}${certain ? "" : ", by name and time alone"}. Groups: ${groups.join(", ") || "none"}.`;
  const who = impersonatedBy ? `${impersonatedBy} as ${name}` : name;
  return muted(certain ? "by " : "probably by ", html("b", { title }, who));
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

/** The object that an entry is about, unless that is the VPA. @param {Entry} entry */
function subjectOf({ type, object }) {
  if (object.kind === "Pod") return object.name;
  return ["TargetChanged", "ConstraintChanged", "Write"].includes(type) && `${object.kind} ${object.name}`;
}

/** Why the updater did it. @param {Entry} entry @param {string} [opening] */
const causeLine = ({ cause }, opening = "Because") =>
  cause && html("p", { class: "cause" }, badge(cause.reason, "warning"), ` ${opening} ${cause.message}.`);

/** @param {Entry[]} group of like entries, oldest first */
function particulars(group) {
  const newest = group[group.length - 1];
  const { type, time, message, event } = newest;
  const changes = event?.changes.filter((it) => !isOfStatus(it) && it.path !== "/metadata/generation") ?? [];
  if (changes.length > 0) return changes.map(changeLine);
  if (event?.gap) return html("p", { class: "muted" }, gapText(event));
  if (type === "Deleted") return null;
  const pods = new Set(group.map((entry) => entry.object.name));
  const whom = pods.size > 1 ? counted(pods.size, "pod") : subjectOf(newest);
  const length = Date.parse(time) - Date.parse(group[0].time);
  const repeats = group.length > pods.size && `, ${number(group.length)} times`;
  const times = [repeats, length >= 1e3 && ` in ${duration(length)}`];
  const news = message.replace(/^(found:|cleared:|first seen|created) /, "");
  return [
    html("p", { class: "muted" }, whom && [whom, times, ": "], news),
    causeLine(newest, group.length > 1 ? "The last because" : undefined),
  ];
}

/** The same link in every drawing, so that it keeps the focus when it has been followed.
 * @param {Entry} entry @param {Attributes} attributes @param {Child} text */
function entryLink(entry, attributes, text) {
  const key = attributes.tabindex ? undefined : `${entry.seq} ${entry.type} ${entry.object.name}`;
  return momentLink(entry.seq, { title: "Show the VPA as it was then", "data-key": key, ...attributes }, text);
}

/** @param {Entry} entry */
const entryTime = ({ time }) => html("time", { datetime: time }, utc(time));

/** The entries that a group stands for, newest first. @param {Entry[]} group */
function members(group) {
  const [name, list] = [`${group[0].seq} ${group[0].type}`, html("div", { class: "members" })];
  const more = inSteps({ name: `members of ${name}`, size: 20 }, group.toReversed(), list, (entry) => html("div", {},
    html("div", { class: "line" }, subjectOf(entry), entryLink(entry, { class: "end" }, entryTime(entry))),
    causeLine(entry)));
  return fold(name, `Each of the ${number(group.length)}`, list, more);
}

/** A group stands at the time of its newest entry. @param {Entry[]} group */
function timelineEntry(group) {
  const entry = group[group.length - 1];
  return html("li", { class: entry.type },
    html("div", { class: "line" },
      entryLink(entry, { class: "headline" }, headline(entry)),
      entryLink(entry, { class: "end", tabindex: -1 }, entryTime(entry))),
    html("div", { class: "line" }, entry.user && author(entry.user), provenance(entry)),
    particulars(group),
    group.length > 1 && members(group));
}

/** @param {string} name @param {Entry[]} entries oldest first */
function entryList(name, entries) {
  const list = html("ol", { class: "card timeline" });
  return [list, inSteps({ name, size: 50 }, folded(entries).reverse(), list, timelineEntry)];
}

/** What came after the moment is folded away. @param {Page<Entry>} story @param {number} lastSeq */
function timeline(story, lastSeq) {
  story.items.filter((entry) => entry.objectTime).forEach((entry) => loggedLate.set(utc(entry.time), entry.seq));
  const [lists, { show = "" }] = [html("div"), here().params];
  /** @type {[string, string][]} */
  const options = ["", ...Object.keys(STRANDS)].map((strand) => [strand, strand || "all"]);
  const strands = choices("Entries", options, show, (strand) => (amend({ show: strand }), draw(strand)));
  function draw(/** @type {string} */ strand) {
    strands.press(strand);
    const entries = story.items.filter((Object.hasOwn(STRANDS, strand) && STRANDS[strand]) || Boolean);
    const { true: earlier = [], false: later = [] } = Object.groupBy(entries, (it) => String(it.seq <= lastSeq));
    return fill(lists,
      later.length > 0 && fold("later", `${number(later.length)} after this moment`, entryList("later entries", later)),
      earlier.length > 0 ? entryList("entries", earlier) : nothing("Nothing within the retained history."));
  }
  const unknown = story.unknown?.map((cause) => html("p", { class: "muted" }, `Not known: ${cause}.`));
  return [html("div", { class: "legend" }, strands), draw(show), unknown];
}
