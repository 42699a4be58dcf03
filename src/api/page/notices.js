// What the page says when it cannot show everything. An empty list is never left to speak for itself.

/** @param {Severity | "past" | "good"} tone @param {string} title @param {Child[]} children */
function notice(tone, title, ...children) {
  const role = tone === "error" ? "alert" : "note";
  return html("div", { class: `notice ${tone}`, role }, html("strong", {}, title), " ", children);
}

/** @param {Child[]} children */
const nothing = (...children) => html("p", { class: "card nothing" }, children);

/** @param {{unknown?: string[]}} answer */
function unknownNotice({ unknown = [] }) {
  const causes = html("ul", {}, unknown.map((cause) => html("li", {}, cause)));
  return unknown.length > 0 && notice("warning", "This may be incomplete.", causes);
}

/** @param {unknown} error @param {Child} [advice] */
function problemNotice(error, advice) {
  if (!(error instanceof Problem)) return notice("error", "The page failed.", String(error));
  /** @type {Record<number, string | undefined>} */
  const titles = {
    0: "Cannot reach vpa-index.", 403: "Not allowed.", 404: "Not found.", 410: "No longer retained.", 503: "No answer.",
  };
  const title = titles[[502, 504].includes(error.status) ? 0 : error.status] ?? "Cannot answer.";
  return notice("error", title, sentence(error.message), error.mayPass && " Trying again… ", advice);
}

/** @param {string} detail */
const sentence = (detail) =>
  detail.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1)).replace(/(?<![.?!])$/, ".");

/** A part of a view that loads, fails and tries again by itself.
 * @param {Client} client @param {() => Promise<Child>} load */
function panel(client, load) {
  const part = html("div", { "aria-busy": "true" }, nothing("Loading…"));
  const attempt = async (failures = 0) => {
    try {
      fill(part, await load());
    } catch (error) {
      fill(part, problemNotice(error));
      if (mayPass(error)) client.retry(failures + 1, () => attempt(failures + 1));
    }
    part.removeAttribute("aria-busy");
  };
  client.panels.push(attempt());
  return part;
}

/** @param {string} label @param {Attributes} attributes @param {Child} advice
 * @param {(text: string) => void} then */
function askFor(label, attributes, advice, then) {
  const input = html("input", { required: true, autocomplete: "off", ...attributes });
  const submit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    then(input.value.trim());
  };
  const field = html("label", {}, html("strong", {}, label), input);
  return html("form", { class: "card ask", submit },
    field, html("p", { class: "muted" }, advice), html("button", {}, "Continue"));
}

/** @param {() => void} retry */
function askForToken(retry) {
  const refused = token.get() !== "" && notice("error", "That token was refused.", "It may have expired.");
  const advice = "This server needs a bearer token. It is kept in this tab only, and is never part of a link.";
  const attributes = { type: "password", pattern: "\\s*([!-~]+\\s+){0,2}[!-~]+\\s*", title: "Printable ASCII" };
  const bare = (/** @type {string} */ text) => text.replace(/^(authorization:\s*)?bearer\s+/i, "");
  return [refused, askFor("Token", attributes, advice, (text) => (token.set(bare(text)), retry()))];
}

function askForNamespace() {
  const advice = "Name a namespace in which you may list VPAs.";
  return askFor("Your namespace", {}, advice, (namespace) => go(linkWith({ namespace })));
}
