// Findings, worst first, each with its fix.

/** @type {Severity[]} */
const SEVERITIES = ["error", "warning", "info"];

/** @param {Finding[]} findings */
const worstFirst = (findings) => SEVERITIES.flatMap((severity) => findings.filter((it) => it.severity === severity));

/** @param {Finding} finding */
function patchCommand({ object: { group, kind, namespace, name }, patch }) {
  const resource = [kind.toLowerCase(), group].filter(Boolean).join(".");
  const words = ["kubectl", "patch", `${resource}/${name}`, `--namespace=${namespace}`, "--type=merge", "-p", JSON.stringify(patch)];
  return html("details", {}, html("summary", {}, "As a command"), html("pre", { class: "command" }, words.map(shellWord).join(" ")));
}

/** @param {Finding} finding */
function findingCard(finding) {
  const { severity, reason, object, message, fix, patch, since, accepted } = finding;
  const subject = objectLink(object, `${object.namespace}/${object.name}`);
  return html("article", { class: `card finding ${severity}` },
    html("div", { class: "line" },
      badge(severity, severity), html("strong", {}, reason), html("span", {}, object.kind !== UPSTREAM && muted(`${object.kind} `), subject),
      since && html("span", { class: "muted end" }, "first seen ", ago(since))),
    html("p", {}, message),
    accepted !== undefined && html("p", {}, html("strong", {}, "Accepted: "), accepted),
    html("p", { class: "muted" }, html("strong", {}, "Fix: "), fix),
    patch !== undefined && patchCommand(finding));
}

/** @param {Finding[]} findings */
function findingList(findings) {
  const list = html("div", { class: "stack" });
  return [list, inSteps(worstFirst(findings), 100, list, findingCard)];
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function findingsView(client, { params: { namespace, at, severity } }) {
  /** @type {Answer<Page<Finding>>} */
  const page = await client.list(["findings"], { namespace, at });
  offerNamespaces(page.items.map((it) => it.object));
  const [results, choices] = [html("div"), html("nav", { class: "choices", "aria-label": "Severity" })];
  const where = namespace ? `in ${namespace}` : "in any namespace";
  const none = page.unknown?.length ? `No findings ${where}, in what can be seen.` : `No findings ${where}.`;

  const search = searchBox("Search findings", (matches) => {
    const found = page.items.filter((it) => matches(`${it.id} ${it.message}`));
    const having = (/** @type {string | undefined} */ wanted) => found.filter((it) => !wanted || it.severity === wanted);
    fill(choices, [undefined, ...SEVERITIES].map((it) =>
      choice([it ?? "all", " ", html("b", {}, number(having(it).length))], it === severity, () => location.assign(linkWith({ severity: it })))));
    const shown = having(severity);
    fill(results, shown.length > 0 ? findingList(shown) : nothing(page.items.length > 0 ? "No finding matches." : none));
  });
  const heading = html("div", { class: "line" }, html("h1", {}, "Findings"), choices, search);
  return { title: "Findings", asOf: page.asOf, content: [heading, unknownNotice(page), results] };
}
