// The address. All that decides what is shown is in its fragment, so every view can be shared:
//
//   #/findings?namespace=&severity=&q=     #/vpas?namespace=&show=&q=     #/status
//   #/sizing?namespace=&resource=&sort=&show=&q=     #/plans?namespace=&mode=&q=
//   #/vpas/NAMESPACE/NAME?kind=&range=&from=&to=&show=
//
// `at` moves all but the status into the past. The token is never there.

const [UPSTREAM, KATALYST] = ["VerticalPodAutoscaler", "KatalystVerticalPodAutoscaler"];

/** @typedef {{path: string[], params: Record<string, string | undefined>}} Place */

/** @returns {Place} */
function here() {
  const [, path, query] = /^#?\/?([^?]*)\??(.*)$/s.exec(location.hash) ?? [];
  const decode = (/** @type {string} */ part) => new URLSearchParams(`part=${part}`).get("part") ?? "";
  return { path: (path || "findings").split("/").map(decode), params: Object.fromEntries(new URLSearchParams(query)) };
}

/** @param {string[]} path @param {Params} params of which the empty ones are left out */
function address(path, params) {
  const given = Object.entries(params).filter(([, value]) => value !== undefined && value !== "");
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return path.map(encodeURIComponent).join("/") + (query && `?${query}`);
}

/** Another view, of the same namespace and moment. @param {string[]} path @param {Params} [params] */
function linkTo(path, params = {}) {
  const { namespace, at } = here().params;
  return `#/${address(path, { namespace, at, ...params })}`;
}

/** This view, with other parameters. @param {Params} changes */
const linkWith = (changes) => linkTo(here().path, { ...here().params, ...changes });

/** Notes in the address what is already shown. @param {Params} changes */
const amend = (changes) => history.replaceState(history.state, "", linkWith(changes));

/** Unlike a link, it takes effect at once, and so before a click that may be under way.
 * @param {string} link @param {Occasion} [occasion] */
function go(link, occasion) {
  if (link === location.hash) return;
  history.pushState(null, "", link);
  arrive(occasion);
}

/** Buttons that set one parameter of the address. The view that comes of it has the new one pressed.
 * @param {string} label @param {string} parameter @param {string} chosen @param {[string, Child][]} options */
const pick = (label, parameter, chosen, options) =>
  choices(label, options, chosen, (value) => go(linkWith({ [parameter]: value })));

/** A link to this view at another moment, with whatever zoom and search it has by the time it is followed.
 * @param {string | number} at @param {Attributes} attributes @param {Child[]} children */
function momentLink(at, attributes, ...children) {
  const renew = () => void (link.href = linkWith({ at }));
  const link = html("a", { href: linkWith({ at }), pointerdown: renew, click: renew, ...attributes }, children);
  return link;
}

/** @param {Key} key */
const idOf = (key) => JSON.stringify([key.kind, key.namespace, key.name]);

/** A link if the object is a VPA, and otherwise just the text. @param {Key} key @param {Child} text */
function objectLink(key, text) {
  if (![UPSTREAM, KATALYST].includes(key.kind)) return text;
  const kind = key.kind === KATALYST ? KATALYST : undefined;
  return html("a", { href: linkTo(["vpas", key.namespace, key.name], { kind }) }, text);
}
