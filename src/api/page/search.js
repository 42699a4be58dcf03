// Searching a list that has already been fetched.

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
      return words.every((word) => text.includes(word)) ? [{ item, rank: words.reduce((sum, word) => sum + distance(word, key), 0) }] : [];
    });
    return found.sort((a, b) => a.rank - b.rank).map((it) => it.item);
  };
}

/** A box that narrows a list as one types, and keeps its words in the address.
 * @param {string} label @param {(find: Find) => void} show */
function searchBox(label, show) {
  const box = html("input", { type: "search", "aria-label": label, placeholder: `${label}  ( / )`, value: here().params.q });
  box.addEventListener("input", () => {
    show(finder(box.value));
    amend({ q: box.value });
  });
  show(finder(box.value));
  return box;
}
