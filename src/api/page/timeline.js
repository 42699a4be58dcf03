// A VPA's events, newest first, each with what it changed.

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

/** @param {LogEvent} event */
const changesSpec = (event) => event.changes.some((change) => change.path.startsWith("/spec"));

/** Whether a chart marks it. @param {LogEvent} event */
const isMilestone = (event) => (event.type === "Modified" ? changesSpec(event) : !event.initial);

/** @param {LogEvent} event */
function headline(event) {
  if (event.type === "Added") return event.initial ? "First seen" : "Created";
  if (event.type === "Modified") return changesSpec(event) ? "Spec changed" : "Changed";
  return event.type;
}

/** @param {LogEvent} event */
function gapText({ gap, time }) {
  if (!gap) return "";
  const length = gap.since ? `for ${duration(Date.parse(time) - Date.parse(gap.since))}, since ${utc(gap.since)}` : "before this";
  return `Changes may have been missed ${length}: ${GAP_CAUSES[gap.reason] ?? gap.reason}.`;
}

/** A JSON Pointer as people write a field. @param {FieldChange} change */
function fieldName({ path, item }) {
  const parts = path.split("/").slice(1).map((part) => part.replaceAll("~1", "/").replaceAll("~0", "~"));
  const index = item === undefined ? -1 : parts.findLastIndex((part) => /^\d+$/.test(part));
  return parts.map((part, at) => (at === index ? `[${item}]` : `${at > 0 ? "." : ""}${part}`)).join("");
}

/** @param {unknown} value */
const valueText = (value) => (typeof value === "string" && value !== "" ? value : JSON.stringify(value));

/** In plain text, for a tooltip. @param {LogEvent} event */
function describe(event) {
  const changes = event.changes.map((it) => `${fieldName(it)}: ${valueText(it.from)} → ${valueText(it.to)}`);
  return [headline(event), event.user && `${event.user.certain ? "by" : "probably by"} ${event.user.name}`, gapText(event), ...changes].filter(Boolean).join("\n");
}

/** @param {FieldChange} change */
function changeLine(change) {
  const { from, to } = change;
  return html("div", { class: "change" }, muted(`${fieldName(change)} `),
    from !== null && html("del", {}, valueText(from)), from !== null && to !== null && " → ", to !== null && html("ins", {}, valueText(to)));
}

/** @param {User} user */
function author({ name, groups, impersonatedBy, via, certain }) {
  const source = via === "audit" ? "the audit log" : "the admission webhook";
  const title = `From ${source}${certain ? "" : ", by name and time alone"}. Groups: ${groups.join(", ") || "none"}.`;
  return muted(certain ? "by " : "probably by ", html("b", { title }, impersonatedBy ? `${impersonatedBy} as ${name}` : name));
}

/** @param {LogEvent} event */
function timelineEntry(event) {
  const time = html("time", { datetime: event.time }, utc(event.time));
  const inferred = "Found by comparing lists. It happened at or before this time, and may stand for several changes.";
  const made = event.objectTime ? `at ${utc(event.objectTime)}` : "before this time";
  return html("li", { class: event.type },
    html("div", { class: "line" },
      html("strong", {}, headline(event)),
      event.user && author(event.user),
      event.manager && muted("with ", html("b", { title: "The field manager: a name that the client chose" }, event.manager)),
      event.inferred && !event.gap && dress(badge("inferred"), { title: inferred }),
      event.caughtUp && dress(badge("caught up"), { title: `Replayed after a break in the watch. It happened ${made}.` }),
      html("a", { class: "end", href: linkWith({ at: event.seq }), title: "Show the VPA as it was then" }, time)),
    event.gap && html("p", { class: "muted" }, gapText(event)),
    event.writes?.map((it) => html("div", { class: "change" }, muted(`${utc(it.time)} `), `${it.verb} `, author(it.user))),
    event.moreWrites !== undefined && html("p", { class: "muted" }, `And ${counted(event.moreWrites, "more write")}.`),
    event.type === "Modified" && event.message && html("p", { class: "muted" }, event.message),
    event.changes.map(changeLine));
}

/** @param {LogEvent[]} events oldest first */
function timeline(events) {
  if (events.length === 0) return nothing("Nothing has changed within the retained history.");
  const list = html("ol", { class: "card timeline" });
  return [list, inSteps(events.toReversed(), 50, list, timelineEntry)];
}
