// The frame: draws the view that the address names, or says why it cannot.

const TABS = { findings: "Findings", vpas: "VPAs", plans: "Plans", sizing: "Sizing", status: "Status" };

const theme = remembered(() => localStorage, "vpa-index-theme");
const [namespaceBox, momentBox] = /** @type {HTMLInputElement[]} */ (["namespace", "moment"].map(byId));
const tabs = Object.entries(TABS).map(([tab, label]) => ({ tab, link: html("a", {}, label) }));
/** @type {Set<string>} */
const knownNamespaces = new Set();
let current = new Client(showWaiting);
/** What was last drawn: its path and moment, its entry in the browser's history and, if that went well, its subject. */
let drawn = { path: "", at: "", visit: 0, subject: "" };
/** Words the header's badge as of now. @type {() => Child} */
let describeFreshness = () => null;

/** Completes the namespace box from what has been seen. @param {string[]} namespaces */
function offerNamespaces(namespaces) {
  const before = knownNamespaces.size;
  namespaces.forEach((it) => knownNamespaces.add(it));
  if (knownNamespaces.size === before) return;
  fill(byId("namespaces"), [...knownNamespaces].sort().map((value) => html("option", { value })));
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
  if (tab === "plans") return plansView(client, place);
  if (tab === "sizing") return sizingView(client, place);
  if (tab === "status") return statusView(client, place);
  throw new Problem(404, { detail: "This link names no view." });
}

/** @param {unknown} error @param {Place} place @returns {Child} */
function recover(error, { path, params }) {
  const status = error instanceof Problem ? error.status : undefined;
  if (status === 401) return askForToken(() => show());
  const takesNamespace = path.length === 1 && path[0] !== "status";
  if (status === 403 && takesNamespace) return [params.namespace && problemNotice(error), askForNamespace()];
  return problemNotice(error, [" ", status === 503 && mayPass(error) ? seeSources() : params.at && backToPresent()]);
}

/** Says at the box why a moment was not taken. @param {string} [complaint] none clears it */
function complainOfMoment(complaint) {
  fill(byId("complaint"), complaint).hidden = !complaint;
  momentBox.ariaInvalid = complaint ? "true" : null;
}

function renewFreshness() {
  const [next, shown] = [html("span", {}, describeFreshness()), byId("freshness")];
  // A screen reader reads each change aloud.
  if (next.textContent !== shown.textContent) fill(shown, [...next.children]);
  renewAges();
}

/** Keeps the last view where it is still of use, and otherwise puts the error in its place.
 * @param {unknown} error @param {Client} client @param {Place} place @param {typeof drawn} wanted
 * @param {Occasion} occasion */
async function showFailure(error, client, place, wanted, { typed }) {
  const main = byId("view");
  const isBadMoment = error instanceof Problem && !error.mayPass && [400, 410, 503].includes(error.status);
  if (typed && isBadMoment && wanted.path === drawn.path && drawn.subject) {
    amend({ at: drawn.at });
    arrive();
    momentBox.value = typed;
    return complainOfMoment(sentence(error.message));
  }
  describeFreshness = () => null;
  renewFreshness();
  const isStale = mayPass(error) && wanted.subject === drawn.subject;
  fill(byId("trouble"), isStale && problemNotice(error, "The view is from before."));
  main.classList.toggle("stale", isStale);
  if (isStale) return main.removeAttribute("aria-busy");
  if (!(await redraw(main, recover(error, place), client, wanted.path === drawn.path))) return;
  [drawn, document.title] = [{ ...wanted, subject: "" }, "vpa-index"];
  if (!(document.activeElement instanceof HTMLInputElement)) main.querySelector("input")?.focus();
}

/** @param {Occasion} [occasion] */
async function show(occasion = {}) {
  const { failures = 0, isQuiet = failures > 0, remark, visit } = occasion;
  current.end();
  const [client, place, main] = [(current = new Client(showWaiting)), here(), byId("view")];
  const { namespace, at, kind } = place.params;
  const [path, subject] = [place.path, [place.path, namespace, at, kind]].map((it) => JSON.stringify(it));
  const wanted = { path, at: at ?? "", visit: visitId(), subject };
  byId("forget").hidden = token.get() === "";
  if (visit || path !== drawn.path) opened = new Map(visit?.opened);
  if (path !== drawn.path) loggedLate.clear();
  if (!isQuiet) main.setAttribute("aria-busy", "true");

  const view = await load(client, place).catch((error) => ({ error }));
  if (client !== current) return;
  if ("error" in view ? mayPass(view.error) : view.isIncomplete) {
    client.retry(failures + 1, () => show({ failures: failures + 1 }));
  }
  if ("error" in view) return showFailure(view.error, client, place, wanted, occasion);
  const isPast = Boolean(at) && !view.isPresent;
  if (isPast && Date.parse(view.asOf.time) > serverNow()) {
    amend({ at: "" });
    return arrive({ remark: notice("info", "This is the present.", `${utc(view.asOf.time)} has not come yet.`) });
  }
  // A link with a while in it would show a colleague another moment.
  if (isPast && !isFixed(wanted.at)) {
    amend({ at: view.asOf.time });
    return arrive();
  }
  const content = [remark, momentNotices(view.asOf, isPast), view.content];
  if (!(await redraw(main, content, client, path === drawn.path, visit))) return;
  [drawn, document.title] = [wanted, `${view.title} · vpa-index`];
  main.classList.remove("stale");
  fill(byId("trouble"));
  const read = Date.now();
  describeFreshness = () => freshness(view, isPast, Date.now() - read);
  renewFreshness();
  if (view.reloadsAfter) reloadLater(client, view.reloadsAfter);
}

/** A redraw would take away the text that a reader has selected, so it waits for them.
 * @param {Client} client @param {number} millis */
function reloadLater(client, millis) {
  client.after(millis, () => (getSelection()?.toString() ? reloadLater(client, millis) : show({ isQuiet: true })));
}

/** Brings the header to the address, and then the view. @param {Occasion} [occasion] */
function arrive(occasion = {}) {
  const { path, params } = here();
  const isElsewhere = visitId() !== drawn.visit;
  if (isElsewhere) leaveVisit(drawn.visit, byId("view"));
  for (const { tab, link } of tabs) {
    Object.assign(link, { href: linkTo([tab]), ariaCurrent: tab === path[0] ? "page" : null });
  }
  setBox(namespaceBox, params.namespace ?? "");
  setBox(momentBox, momentText(params.at));
  complainOfMoment();
  momentBox.classList.toggle("past", Boolean(params.at));
  // A button that hides would take the focus with it.
  if (!params.at && document.activeElement === byId("now")) byId("refresh").focus();
  byId("now").hidden = !params.at;
  show({ ...occasion, visit: isElsewhere ? visits.get(visitId()) : undefined });
}

/** What someone is typing in one box outlasts a change of the other.
 * @param {HTMLInputElement} box @param {string} text */
function setBox(box, text) {
  if (box !== document.activeElement || box.value === box.defaultValue) box.value = text;
  box.defaultValue = text;
}

function switchTheme() {
  const isDark = theme.get() ? theme.get() === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.set(isDark ? "light" : "dark");
  document.documentElement.dataset.theme = theme.get();
}

/** Follows a box when it is left or submitted. @param {HTMLInputElement} box @param {(text: string) => void} follow */
function steerBy(box, follow) {
  const steer = (/** @type {Event} */ event) => {
    event.preventDefault();
    if (box.value === box.defaultValue) return;
    box.defaultValue = box.value;
    follow(box.value.trim());
  };
  dress(/** @type {HTMLFormElement} */ (box.form), { submit: steer, change: steer });
}

/** @param {string} namespace */
const goToNamespace = (namespace) =>
  go(here().path.length === 1 ? linkWith({ namespace }) : linkTo(["vpas"], { namespace }));

/** @param {string} typed */
function goToMoment(typed) {
  const at = parseMoment(typed);
  const forms = "Type a while such as 5 hours ago, a time in UTC such as 2026-03-01 03:00, or an event's number.";
  complainOfMoment(at === undefined ? `"${typed}" is not a moment. ${forms}` : undefined);
  if (at !== undefined) go(linkWith({ at }), { typed });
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
steerBy(namespaceBox, goToNamespace);
steerBy(momentBox, goToMoment);
dress(byId("now"), { click: () => go(linkWith({ at: "" })) });
dress(byId("refresh"), { click: () => show() });
dress(byId("theme"), { click: switchTheme });
dress(byId("forget"), { click: () => (token.set(""), location.reload()) });
followReader();
// The browser would scroll before the view is drawn.
history.scrollRestoration = "manual";
setInterval(renewFreshness, 5e3);
addEventListener("keydown", focusSearch);
addEventListener("hashchange", () => arrive());
arrive();
