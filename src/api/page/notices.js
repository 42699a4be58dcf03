// What the page says when it cannot show everything. An empty list is never left to speak for itself.

/** @param {Severity} tone @param {string} title @param {Child[]} children */
function notice(tone, title, ...children) {
  const role = tone === "error" ? "alert" : "note";
  return html("div", { class: `notice ${tone}`, role }, html("strong", {}, title), " ", children);
}

/** @param {Child[]} children */
const nothing = (...children) => html("p", { class: "card nothing" }, children);

/** @param {Page<unknown>} page */
function unknownNotice({ unknown = [] }) {
  const causes = html("ul", {}, unknown.map((cause) => html("li", {}, cause)));
  return unknown.length > 0 && notice("warning", "This may be incomplete.", causes);
}

/** @param {AsOf} asOf */
function momentNotices({ time, seq, synced }) {
  const status = html("a", { href: linkTo(["status"], { at: "" }) }, "See the sources.");
  const seen = Date.parse(time) > 0 ? `This is the cluster as last seen, at ${utc(time)}. ` : "The cluster has not answered yet. ";
  if (!here().params.at) return !synced && notice("warning", "Not synced.", seen, status);
  const back = html("a", { href: linkWith({ at: "" }) }, "Back to the present.");
  const doubt = !synced && "vpa-index was not synced then. ";
  return notice("info", "This is the past:", `${utc(time)}, event ${seq}. `, doubt, back);
}

/** @param {unknown} error */
function problemNotice(error) {
  if (!(error instanceof Problem)) return notice("error", "The page failed.", String(error));
  /** @type {Record<number, string | undefined>} */
  const titles = { 0: "Cannot reach vpa-index.", 403: "Not allowed.", 404: "Not found.", 410: "No longer retained.", 503: "No answer." };
  return notice("error", titles[error.status] ?? "Cannot answer.", sentence(error.message));
}

/** @param {string} detail */
const sentence = (detail) => detail.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/\.?$/, ".");

/** A part of a view that loads, and may fail, by itself. @param {Promise<Child>} content */
function later(content) {
  const part = html("div", { "aria-busy": "true" }, nothing("Loading…"));
  content.catch(problemNotice).then((child) => fill(part, child).removeAttribute("aria-busy"));
  return part;
}

/** @param {string} label @param {Attributes} attributes @param {Child} advice @param {(text: string) => void} then */
function askFor(label, attributes, advice, then) {
  const input = html("input", { required: true, autocomplete: "off", ...attributes });
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    then(input.value.trim());
  };
  const field = html("label", {}, html("strong", {}, label), input);
  return html("form", { class: "card ask", submit }, field, html("p", { class: "muted" }, advice), html("button", {}, "Continue"));
}

/** @param {() => void} retry */
function askForToken(retry) {
  const refused = token.get() !== "" && notice("error", "That token was refused.", "It may have expired.");
  const advice = "This server needs a bearer token. It is kept in this tab only, and is never part of a link.";
  const attributes = { type: "password", pattern: "\\s*[!-~]+\\s*", title: "Printable ASCII, without spaces" };
  return [refused, askFor("Token", attributes, advice, (text) => (token.set(text), retry()))];
}

function askForNamespace() {
  const advice = "Name a namespace in which you may list VPAs.";
  return askFor("Your namespace", {}, advice, (namespace) => location.assign(linkWith({ namespace })));
}
