// Findings, worst first, each with its fix.

/** @type {Severity[]} */
const SEVERITIES = ["error", "warning", "info"];

/** @param {Finding[]} findings */
const worstFirst = (findings) => SEVERITIES.flatMap((severity) => findings.filter((it) => it.severity === severity));

/** @param {Finding} finding */
function patchCommand({ id, object: { group, kind, namespace, name }, patch }) {
  const resource = [kind.toLowerCase(), group].filter(Boolean).join(".");
  const flags = [`--namespace=${namespace}`, "--type=merge", "-p", JSON.stringify(patch)];
  const words = ["kubectl", "patch", `${resource}/${name}`, ...flags];
  return fold(id, "As a command", html("pre", { class: "command" }, words.map(shellWord).join(" ")));
}

/** @param {Finding} finding @param {Moment} moment */
function findingCard(finding, moment) {
  const { severity, reason, object, message, fix, patch, since, accepted } = finding;
  const subject = objectLink(object, `${object.namespace}/${object.name}`);
  return html("article", { class: `card finding ${severity}` },
    html("div", { class: "line" },
      badge(severity, severity), html("strong", {}, reason),
      html("span", {}, object.kind !== UPSTREAM && muted(`${object.kind} `), subject),
      since && html("span", { class: "muted end" }, "first seen ", ago(since, moment))),
    html("p", {}, message),
    accepted !== undefined && html("p", {}, html("strong", {}, "Accepted: "), accepted),
    html("p", { class: "muted" }, html("strong", {}, "Fix: "), fix),
    patch !== undefined && patchCommand(finding));
}

/** @param {Finding[]} findings @param {Moment} moment */
function findingList(findings, moment) {
  const list = html("div", { class: "stack" });
  return [list, inSteps({ name: "findings", size: 100 }, findings, list, (it) => findingCard(it, moment))];
}

/** How many VPAs the findings cover. Each page has its own share. @param {Listing<Finding>} listing */
function coverageText({ pages }) {
  const [read, checked] = ["read", "checked"].map((count) => pages.reduce((sum, page) => sum + page.vpas[count], 0));
  return `${countOf(checked, read, "VPA")} checked`;
}

/** @param {Client} client @param {Place} place @returns {Promise<View>} */
async function findingsView(client, { params: { namespace, at, severity = "" } }) {
  /** @type {Listing<Finding>} */
  const listing = await firstPage(client, ["findings"], { namespace, at });
  listing.need(Infinity);
  // The list comes by namespace, so the first screen of a long one is asked for by itself.
  /** @type {Finding[]} */
  const worst = listing.isWhole ? [] :
    (await client.get(["findings"], { namespace, at, severity: severity || "error", limit: 100 })).items;
  const moment = momentOf(listing.asOf, Boolean(at));
  const counts = ["", ...SEVERITIES].map((wanted) => ({ wanted, count: html("b") }));
  const coverage = html("span", { class: "muted", id: "count" });

  const list = searchable("Search findings", [listing], (find) => {
    const known = new Map((listing.isWhole ? [] : worst).concat(listing.items).map((finding) => [finding.id, finding]));
    const all = worstFirst([...known.values()]);
    offerNamespaces(all.map((finding) => finding.object.namespace));
    const found = find(all, ({ object }) => object, ({ id, message, fix, accepted }) => [id, message, fix, accepted]);
    const having = (/** @type {string} */ wanted) => found.filter((finding) => !wanted || finding.severity === wanted);
    counts.forEach(({ wanted, count }) => fill(count, number(having(wanted).length), !listing.isWhole && "+"));
    fill(coverage, listing.isWhole && coverageText(listing));
    const shown = having(severity);
    return shown.length > 0 ? findingList(shown, moment) : noneFound(listing, "findings", namespace);
  });
  const heading = html("div", { class: "line" },
    html("h1", {}, "Findings"),
    pick("Severity", "severity", severity, counts.map(({ wanted, count }) => [wanted, [wanted || "all", " ", count]])),
    coverage, list.box, downloadButton(["findings"], { namespace, at, severity }));
  return { title: "Findings", asOf: listing.asOf, content: [heading, list.caveats, list.results] };
}
