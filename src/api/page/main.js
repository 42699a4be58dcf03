// The frame: draws the view that the address names, or says why it cannot.

const TABS = { findings: "Findings", vpas: "VPAs", status: "Status" };
const RETRY_MILLIS = 2000;

const theme = remembered(() => localStorage, "vpa-index-theme");
const namespaceBox = /** @type {HTMLInputElement} */ (byId("namespace"));
/** @type {Set<string>} */
const knownNamespaces = new Set();
let current = new Client();

/** Completes the namespace box from what has been seen. @param {Key[]} keys */
function offerNamespaces(keys) {
  keys.forEach((key) => knownNamespaces.add(key.namespace));
  fill(byId("namespaces"), [...knownNamespaces].sort().map((value) => html("option", { value })));
}

/** @param {Client} client @param {Place} place */
async function load(client, place) {
  const [tab, namespace, name] = place.path;
  if (tab === "findings") return findingsView(client, place);
  if (tab === "vpas") return namespace && name ? vpaView(client, place) : vpasView(client, place);
  if (tab === "status") return statusView(client);
  throw new Problem(404, "This link names no view.");
}

/** @param {unknown} error @param {Client} client @param {Place} place @returns {Child} */
function recover(error, client, { path, params }) {
  const status = error instanceof Problem ? error.status : undefined;
  if (status === 401) return askForToken(show);
  if (status === 403 && path.length === 1 && path[0] !== "status") return [params.namespace && problemNotice(error), askForNamespace()];
  if (status === 0 || status === 503) {
    setTimeout(() => client === current && show(), RETRY_MILLIS);
    return [problemNotice(error), muted("Trying again… "), html("a", { href: linkTo(["status"], { at: "" }) }, "See the sources.")];
  }
  return [problemNotice(error), params.at && html("a", { href: linkWith({ at: "" }) }, "Back to the present.")];
}

async function show() {
  current.end();
  const [client, place, main] = [(current = new Client()), here(), byId("view")];
  fill(byId("tabs"), Object.entries(TABS).map(([tab, label]) =>
    html("a", { href: linkTo([tab], tab === "status" ? { at: "" } : {}), "aria-current": tab === place.path[0] && "page" }, label)));
  byId("forget").hidden = token.get() === "";
  main.setAttribute("aria-busy", "true");

  const view = await load(client, place).catch((error) => ({ error }));
  if (client !== current) return;
  if ("error" in view) {
    document.title = "vpa-index";
    fill(byId("freshness"));
    fill(main, recover(view.error, client, place)).querySelector("input")?.focus();
  } else {
    const { synced, time } = view.asOf;
    const state = place.params.at ? badge("Past", "info") : synced ? badge("Synced", "good") : badge("Not synced", "warning");
    document.title = `${view.title} · vpa-index`;
    fill(byId("freshness"), state, Date.parse(time) > 0 && muted(` ${utc(time)}`));
    fill(main, momentNotices(view.asOf), view.content);
  }
  main.removeAttribute("aria-busy");
}

function arrive() {
  namespaceBox.value = here().params.namespace ?? "";
  scrollTo(0, 0);
  show();
}

function switchTheme() {
  const isDark = theme.get() ? theme.get() === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.set(isDark ? "light" : "dark");
  document.documentElement.dataset.theme = theme.get();
}

/** @param {Event} event */
function changeNamespace(event) {
  event.preventDefault();
  const [namespace, { path }] = [namespaceBox.value.trim(), here()];
  location.assign(path.length === 1 ? linkWith({ namespace }) : linkTo(["vpas"], { namespace }));
}

/** @param {KeyboardEvent} event */
function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (event.key !== "/" || event.target instanceof HTMLInputElement || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
}

document.documentElement.dataset.theme = theme.get();
dress(byId("scope"), { submit: changeNamespace, change: changeNamespace });
dress(byId("refresh"), { click: show });
dress(byId("theme"), { click: switchTheme });
dress(byId("forget"), { click: () => (token.set(""), location.reload()) });
addEventListener("keydown", focusSearch);
addEventListener("hashchange", arrive);
arrive();
