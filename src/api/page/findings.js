// Findings, worst first, each with its fix.

/** @type {Severity[]} */
const SEVERITIES = ["error", "warning", "info"];

/** @param {Finding[]} findings */
const worstFirst = (findings) => SEVERITIES.flatMap((severity) => findings.filter((it) => it.severity === severity));

/** @param {Finding} finding */
function patchCommand({ id, object: { group, kind, namespace, name }, patch }) {
  const resource = [kind.toLowerCase(), group].filter(Boolean).join(".");
  const words = ["kubectl", "patch", `${resource}/${name}`, `--namespace=${namespace}`, "--type=merge", "-p", JSON.stringify(patch)];
  return fold(id, "As a command", html("pre", { class: "command" }, words.map(shellWord).join(" ")));
}

/** @param {Finding} finding @param {Moment} moment */
function findingCard(finding, moment) {
  const { severity, reason, object, message, fix, patch, since, accepted } = finding;
  const subject = objectLink(object, `${object.namespace}/${object.name}`);
  return html("article", { class: `card finding ${severity}` },
    html("div", { class: "line" },
      badge(severity, severity), html("strong", {}, reason), html("span", {}, object.kind !== UPSTREAM && muted(`${object.kind} `), subject),
      since && html("span", { class: "muted end" }, "first seen ", ago(since, moment))),
    html("p", {}, message),
    accepted !== undefined && html("p", {}, html("strong", {}, "Accepted: "), accepted),
    html("p", { class: "muted" }, html("strong", {}, "Fix: "), fix),
    patch !== undefined && patchCommand(finding));
}

/** @param {Finding[]} findings @param {Moment} moment */
function findingList(findings, moment) {
  const list = html("div", { class: "stack" });
  return [list, inSteps("findings", findings, 100, list, (it) => findingCard(it, moment))];
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function findingsView(client, { params: { namespace, at, severity = "" } }) {
  /** @type {Answer<Page<Finding>>} */
  const page = await client.list(["findings"], { namespace, at });
  offerNamespaces(page.items.map((it) => it.object.namespace));
  const [all, moment, results] = [worstFirst(page.items), momentOf(page.asOf, Boolean(at)), html("div")];
  const counts = ["", ...SEVERITIES].map((wanted) => ({ wanted, count: html("b") }));
  const severities = choices("Severity", counts.map((it) => [it.wanted, [it.wanted || "all", " ", it.count]]), severity, (it) => go(linkWith({ severity: it })));
  const where = namespace ? `in ${namespace}` : "in any namespace";
  const none = page.unknown?.length ? `No findings ${where}, in what can be seen.` : `No findings ${where}.`;

  const search = searchBox("Search findings", (find) => {
    const found = find(all, (it) => it.object, (it) => [it.id, it.message, it.fix, it.accepted]);
    const having = (/** @type {string} */ wanted) => found.filter((it) => !wanted || it.severity === wanted);
    counts.forEach(({ wanted, count }) => fill(count, number(having(wanted).length)));
    const shown = having(severity);
    fill(results, shown.length > 0 ? findingList(shown, moment) : nothing(all.length > 0 ? "No finding matches." : none));
  });
  const heading = html("div", { class: "line" }, html("h1", {}, "Findings"), severities, search);
  return { title: "Findings", asOf: page.asOf, content: [heading, unknownNotice(page), results] };
}
