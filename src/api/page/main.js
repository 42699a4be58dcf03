// The frame: draws the view that the address names, or says why it cannot.

const TABS = { findings: "Findings", vpas: "VPAs", sizing: "Sizing", status: "Status" };

const theme = remembered(() => localStorage, "vpa-index-theme");
const [namespaceBox, momentBox] = /** @type {HTMLInputElement[]} */ (["namespace", "moment"].map(byId));
const tabs = Object.entries(TABS).map(([tab, label]) => ({ tab, link: html("a", {}, label) }));
/** @type {Set<string>} */
const knownNamespaces = new Set();
let current = new Client(showWaiting);
/** The path that was last drawn, and what it was drawn of if that went well. */
let drawn = { path: "", subject: "" };

/** Completes the namespace box from what has been seen. @param {string[]} namespaces */
function offerNamespaces(namespaces) {
  const before = knownNamespaces.size;
  namespaces.forEach((it) => knownNamespaces.add(it));
  if (knownNamespaces.size > before) fill(byId("namespaces"), [...knownNamespaces].sort().map((value) => html("option", { value })));
}

/** @param {boolean} isSlow */
function showWaiting(isSlow) {
  const text = `The server has not answered for ${SLOW_MILLIS / 1e3} s. It may be hung, or out of reach.`;
  fill(byId("waiting"), isSlow && notice("error", "Still waiting.", text));
}

/** @param {Client} client @param {Place} place */
async function load(client, place) {
  const [tab, namespace, name] = place.path;
  if (tab === "findings") return findingsView(client, place);
  if (tab === "vpas") return namespace && name ? vpaView(client, place) : vpasView(client, place);
  if (tab === "sizing") return sizingView(client, place);
  if (tab === "status") return statusView(client, place);
  throw new Problem(404, { detail: "This link names no view." });
}

/** @param {unknown} error @param {Place} place @returns {Child} */
function recover(error, { path, params }) {
  const status = error instanceof Problem ? error.status : undefined;
  if (status === 401) return askForToken(() => show());
  if (status === 403 && path.length === 1 && path[0] !== "status") return [params.namespace && problemNotice(error), askForNamespace()];
  return problemNotice(error, [" ", status === 503 && mayPass(error) ? seeSources() : params.at && backToPresent()]);
}

/** @param {number} failures in a row so far @param {Child} [remark] on the address */
async function show(failures = 0, remark) {
  current.end();
  const [client, place, main] = [(current = new Client(showWaiting)), here(), byId("view")];
  const { namespace, at, kind } = place.params;
  const [path, subject] = [place.path, [place.path, namespace, at, kind]].map((it) => JSON.stringify(it));
  byId("forget").hidden = token.get() === "";
  if (path !== drawn.path) opened.clear();
  if (failures === 0) main.setAttribute("aria-busy", "true");

  const view = await load(client, place).catch((error) => ({ error }));
  if (client !== current) return;
  if ("error" in view ? mayPass(view.error) : view.isIncomplete) client.retry(failures + 1, () => show(failures + 1));
  if ("error" in view) {
    fill(byId("freshness"));
    const isStale = mayPass(view.error) && subject === drawn.subject;
    fill(byId("trouble"), isStale && problemNotice(view.error, "The view below is from before."));
    if (isStale) return main.removeAttribute("aria-busy");
    if (!(await redraw(main, recover(view.error, place), client, path === drawn.path))) return;
    [drawn, document.title] = [{ path, subject: "" }, "vpa-index"];
    if (!(document.activeElement instanceof HTMLInputElement)) main.querySelector("input")?.focus();
    return;
  }
  const isPast = Boolean(at) && !view.isPresent;
  if (isPast && Date.parse(view.asOf.time) > serverNow()) {
    amend({ at: "" });
    return arrive(notice("info", "This is the present.", `${utc(view.asOf.time)} has not come yet.`));
  }
  if (!(await redraw(main, [remark, momentNotices(view.asOf, isPast), view.content], client, path === drawn.path))) return;
  [drawn, document.title] = [{ path, subject }, `${view.title} · vpa-index`];
  fill(byId("trouble"));
  fill(byId("freshness"), freshness(view.asOf, isPast));
}

/** Brings the header to the address, and then the view. @param {Child} [remark] */
function arrive(remark) {
  const { path, params } = here();
  tabs.forEach(({ tab, link }) => Object.assign(link, { href: linkTo([tab]), ariaCurrent: tab === path[0] ? "page" : null }));
  for (const [box, text] of /** @type {const} */ ([[namespaceBox, params.namespace ?? ""], [momentBox, momentText(params.at)]])) {
    // What someone is typing in one box outlasts a change of the other.
    if (box !== document.activeElement || box.value === box.defaultValue) box.value = text;
    box.defaultValue = text;
  }
  momentBox.classList.toggle("past", Boolean(params.at));
  byId("now").hidden = !params.at;
  show(0, remark);
}

function switchTheme() {
  const isDark = theme.get() ? theme.get() === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.set(isDark ? "light" : "dark");
  document.documentElement.dataset.theme = theme.get();
}

/** Follows a box when it is left or submitted. @param {HTMLInputElement} box @param {(text: string) => string} linkFor */
function steerBy(box, linkFor) {
  const follow = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (box.value === box.defaultValue) return;
    box.defaultValue = box.value;
    go(linkFor(box.value.trim()));
  };
  dress(/** @type {HTMLFormElement} */ (box.form), { submit: follow, change: follow });
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

document.documentElement.dataset.theme = theme.get();
fill(byId("tabs"), tabs.map((it) => it.link));
steerBy(namespaceBox, (namespace) => (here().path.length === 1 ? linkWith({ namespace }) : linkTo(["vpas"], { namespace })));
steerBy(momentBox, (typed) => linkWith({ at: parseMoment(typed) }));
dress(byId("now"), { click: () => go(linkWith({ at: "" })) });
dress(byId("refresh"), { click: () => show() });
dress(byId("theme"), { click: switchTheme });
dress(byId("forget"), { click: () => (token.set(""), location.reload()) });
holdRedrawsWhilePressed();
addEventListener("keydown", focusSearch);
addEventListener("hashchange", () => arrive());
arrive();
