// What the status amounts to: what is wrong, and what is out of sight.

/** The states in which a kind is not watched, each with why.
 * @type {Record<string, string | undefined>} */
const UNWATCHED = {
  Forbidden: "vpa-index may not list them",
  NotInFiles: "The files hold none",
  NotServed: "The cluster does not serve them",
  NotScalable: "They have no scale subresource, so no VPA can target them",
};

/** @param {Source[]} sources */
function kindNames(sources) {
  const names = [...new Set(sources.map(({ kind, namespace }) => (namespace ? `${kind} in ${namespace}` : kind)))];
  return names.slice(0, 30).join(", ") + (names.length > 30 ? ` and ${number(names.length - 30)} more` : "");
}

/** @param {Status} status @returns {Trouble[]} worst first */
function troubles({ sources, unverified, config, store, clock, retention, installation, export: shipping, peers }) {
  /** @type {Trouble[]} */
  const found = [];
  /** @param {Trouble["severity"]} severity @param {string} title @param {string | false | null | undefined} text */
  const add = (severity, title, text) => text && found.push({ severity, title, text });
  const inState = (/** @type {string} */ state) => sources.filter((source) => source.state === state);
  add("error", "The store has a problem.", store.error);
  add("error", "A clock is off.", clock?.error);
  add("error", "The ConfigMap is not in force.", config.error);
  add("error", "The export is stuck.", shipping?.error);
  add("error", "Cannot be watched:", kindNames(inState("Failing")));
  for (const [name, { lost = [] }] of Object.entries(retention)) {
    lost.forEach(({ since, until }) => add("error", "Lost to damage:", `${name} from ${utc(since)} to ${utc(until)}`));
  }
  for (const { role, state, leaseLapsed } of installation?.components ?? []) {
    add("error", `VPA's ${role} is down.`, state === "Down" && "It has no ready replica");
    const lapse = leaseLapsed && `The admission controller's Lease was last renewed at ${utc(leaseLapsed)}`;
    add("error", "VPA's updater may be idle.", lapse);
  }
  for (const { url, state, error } of peers ?? []) {
    const isFailing = state === "Unreachable" || state === "Refused";
    add("warning", `The peer ${url} is ${state.toLowerCase()}.`, isFailing && (error ?? "It fills no gaps"));
  }
  const overtaken = shipping?.gaps ?? 0;
  add("warning", "The export has gaps.", overtaken > 0 && `Pruning has overtaken it ${counted(overtaken, "time")}`);
  add("warning", "May not be listed:", kindNames(inState("Forbidden")));
  const lacksVpa = inState("NotServed").some((source) => source.kind === UPSTREAM);
  add("warning", "VPA is not installed.", lacksVpa && "The cluster does not serve VerticalPodAutoscalers");
  config.warnings?.forEach((warning) => add("warning", "ConfigMap:", warning));
  unverified.forEach((caveat) => add("warning", "Not verified:", caveat));
  return found;
}

/** What the header says in the place of "Synced". @param {Trouble[]} found @returns {[string, string] | undefined} */
function alarmOf(found) {
  const errors = found.filter((trouble) => trouble.severity === "error").length;
  if (errors > 0) return [counted(errors, "problem"), "error"];
  return found.length > 0 ? [counted(found.length, "warning"), "warning"] : undefined;
}

/** The namespaces and kinds about which no answer can say anything. @param {Source[]} sources */
function notWatched(sources) {
  const scopes = sources.filter((source) => source.kind === UPSTREAM).map((source) => source.namespace);
  /** @param {string} what @param {string} detail */
  const line = (what, detail) => html("p", {}, html("b", {}, what), " ", muted(detail));
  const lines = [
    scopes.length > 0 && !scopes.includes("") && line("All other namespaces.", `It watches only ${scopes.join(", ")}.`),
    Object.entries(UNWATCHED).map(([state, why]) => {
      const unwatched = sources.filter((source) => source.state === state);
      return unwatched.length > 0 && line(`${why}:`, `${kindNames(unwatched)}.`);
    }),
  ];
  if (nodes(lines).length === 0) return nothing("Nothing: it reads every kind, in every namespace.");
  return html("div", { class: "card outlook" }, lines);
}
