// Searching a list, and drawing it again as its later pages come.

/** @typedef {<T>(items: T[], keyOf: (item: T) => Key, textOf: (item: T) => unknown[]) => T[]} Find */

/** Lower is better: the name itself, its start, a part of it, or only other text.
 * @param {string} word @param {Key} key */
function distance(word, key) {
  const [name, full] = [key.name, `${key.namespace}/${key.name}`].map((it) => it.toLowerCase());
  return [name === word || full === word, name.startsWith(word), name.includes(word), true].indexOf(true);
}

/** Takes the items that have every word, the best names first. @param {string} query @returns {Find} */
function finder(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  return (items, keyOf, textOf) => {
    if (words.length === 0) return items;
    const found = items.flatMap((item) => {
      const key = keyOf(item);
      const text = [`${key.namespace}/${key.name}`, ...textOf(item)].join(" ").toLowerCase();
      if (!words.every((word) => text.includes(word))) return [];
      return [{ item, rank: words.reduce((sum, word) => sum + distance(word, key), 0) }];
    });
    return found.sort((a, b) => a.rank - b.rank).map((it) => it.item);
  };
}

/** A box that narrows a list as one types, and keeps its words in the address.
 * @param {string} label @param {Listing<any>[]} listings that `draw` reads @param {(find: Find) => Child} draw
 * @returns the box, what qualifies the list, the list, and a way to draw it again */
function searchable(label, listings, draw) {
  const placeholder = `${label}  ( / )`;
  const box = html("input", { type: "search", "aria-label": label, placeholder, value: here().params.q });
  const [caveats, results, progress] = [html("div"), html("div"), html("span", { class: "progress" })];
  function show() {
    if (box.value.trim()) listings.forEach((listing) => listing.need(Infinity));
    fill(results, draw(finder(box.value)));
    const failure = listings.find((listing) => listing.failure)?.failure;
    const isReading = !failure && listings.some((listing) => listing.isBehind);
    fill(progress, isReading && dress(badge("Still reading the list…", "warning"), { "aria-busy": "true" }));
    fill(caveats,
      failure !== undefined && problemNotice(failure, " The list below is only a part."),
      unknownNotice({ unknown: [...new Set(listings.flatMap((listing) => listing.unknown))] }));
  }
  function refresh() {
    const restore = remember(results);
    show();
    restore();
  }
  listings.forEach((listing) => (listing.onChange = refresh));
  dress(box, { input: () => (show(), amend({ q: box.value })) });
  show();
  return { box: [progress, box], caveats, results, refresh };
}

/** Why a list is empty, in words that claim no more than was seen.
 * @param {Listing<unknown>} listing @param {string} noun in the plural @param {string | undefined} namespace */
function noneFound({ items, unknown, isWhole }, noun, namespace) {
  if (items.length > 0) return nothing(`No ${noun} match${isWhole ? "" : " so far"}.`);
  return nothing(`No ${noun} in ${namespace || "any namespace"}${unknown.length > 0 ? ", in what can be seen" : ""}.`);
}

/** `3 of 1,200 VPAs`. @param {number} found @param {number} all @param {string} noun */
const countOf = (found, all, noun) => `${found < all ? `${number(found)} of ` : ""}${counted(all, noun)}`;
