// Putting a view in the place of the last, without taking anything from a reader who is in the middle of it.

/** A panel that takes longer than this is not waited for. */
const PANEL_PATIENCE_MILLIS = 1500;
const FOCUSABLE = "a, button, input, summary";

/** Settled while no button of the pointer is down. */
let released = Promise.resolve();

/** How often the reader has pressed, typed or scrolled. */
let readersMoves = 0;

/** Keeps `released` and `readersMoves`. An element that is replaced between a press and its release gets no click. */
function followReader() {
  for (const type of ["pointerdown", "keydown", "wheel"]) {
    addEventListener(type, () => readersMoves++, { capture: true, passive: true });
  }
  let release = () => {};
  addEventListener("pointerdown", () => {
    release();
    released = new Promise((resolve) => (release = resolve));
  }, true);
  // The click comes right after these. A menu swallows the release.
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) {
    addEventListener(type, () => setTimeout(release), true);
  }
}

/** The same in both drawings, although counts and ages may differ. @param {Element} element */
function signature(element) {
  const key = element.getAttribute("data-key") ?? element.ariaLabel ?? element.textContent?.replace(/[\d,]/g, "");
  return `${element.tagName} ${key}`;
}

/** Notes the focus and the scroll positions in a part of the view. @param {HTMLElement} part
 * @returns what brings them back */
function remember(part) {
  const [focused, top] = [part.contains(document.activeElement) ? document.activeElement : null, scrollY];
  const wanted = focused && signature(focused);
  const alike = () => (wanted ? [...part.querySelectorAll(FOCUSABLE)].filter((it) => signature(it) === wanted) : []);
  const [place, hadFocus] = [alike().findIndex((element) => element === focused), focused !== null];
  // Several links may have one key, and then any of them will do.
  const isKeyed = focused?.hasAttribute("data-key");
  const wasInSight = focused?.matches(":focus-visible") && isInSight(focused);
  const caret = focused instanceof HTMLInputElement ? [focused.selectionStart, focused.selectionEnd] : undefined;
  const sideways = [...part.querySelectorAll(".scrolls")].map((it) => it.scrollLeft);
  return () => {
    part.querySelectorAll(".scrolls").forEach((it, index) => (it.scrollLeft = sideways[index] ?? 0));
    scrollTo(scrollX, top);
    if (!hadFocus) return;
    // Where the element is gone, the next Tab still goes into the view, and not back to the top of the header.
    const heir = alike()[place] ?? (isKeyed ? alike()[0] : undefined) ?? byId("view");
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    if (heir instanceof HTMLInputElement && caret) heir.setSelectionRange(caret[0], caret[1]);
    if (wasInSight && heir !== byId("view") && !isInSight(heir)) heir.scrollIntoView({ block: "center" });
  };
}

/** @param {Element} element */
function isInSight(element) {
  const { top, bottom } = element.getBoundingClientRect();
  return top >= 0 && bottom <= innerHeight;
}

/** A search that was typed while the view loaded is in the address. @param {HTMLElement} main */
function catchUpWithSearch(main) {
  const [search, typed] = [main.querySelector("input[type=search]"), here().params.q ?? ""];
  if (!(search instanceof HTMLInputElement) || search.value === typed) return;
  search.value = typed;
  search.dispatchEvent(new Event("input"));
}

/** How the reader left each entry of the browser's history, by the id in its state. @type {Map<number, Visit>} */
const visits = new Map();

/** The id of the history's current entry. @returns {number} */
function visitId() {
  if (!history.state) history.replaceState({ id: Math.random() }, "");
  return history.state.id;
}

/** @param {number} id @param {HTMLElement} main */
const leaveVisit = (id, main) => void visits.set(id, { opened: new Map(opened), restore: remember(main) });

/** @param {HTMLElement} main @param {Child} content @param {Client} client whose view it is
 * @param {boolean} isSameView as the one that it replaces @param {Visit} [visit] that the reader has come back to
 * @returns whether it is still wanted */
async function redraw(main, content, client, isSameView, visit) {
  const [loaded, keepsPlace] = [Promise.all(client.panels), isSameView || visit !== undefined];
  if (keepsPlace) await Promise.race([loaded, new Promise((resolve) => setTimeout(resolve, PANEL_PATIENCE_MILLIS))]);
  await released;
  if (client.signal.aborted) return false;
  if (!keepsPlace && main.contains(document.activeElement)) main.focus({ preventScroll: true });
  const restore = visit?.restore ?? (isSameView ? remember(main) : () => scrollTo(0, 0));
  // A page that is shorter for a moment would lose its scroll position.
  main.style.minHeight = isSameView ? `${main.offsetHeight}px` : "";
  fill(main, content).removeAttribute("aria-busy");
  catchUpWithSearch(main);
  restore();
  const moves = readersMoves;
  Promise.all([loaded, ...client.laterPages]).then(() => {
    if (client.signal.aborted) return;
    // The place may be in a part that has only now come. A reader who has moved on is left where they are.
    const hasMoved = readersMoves !== moves || document.activeElement instanceof HTMLInputElement;
    main.style.minHeight = "";
    if (keepsPlace && !hasMoved) restore();
  });
  return true;
}
