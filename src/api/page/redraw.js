// Putting a view in the place of the last, without taking anything from a reader who is in the middle of it.

/** A panel that takes longer than this is not waited for. */
const PANEL_PATIENCE_MILLIS = 1500;
const FOCUSABLE = "a, button, input, summary";

/** Settled while no button of the pointer is down. */
let released = Promise.resolve();

/** An element that is replaced between the press and the release gets no click. */
function holdRedrawsWhilePressed() {
  let release = () => {};
  addEventListener("pointerdown", () => {
    release();
    released = new Promise((resolve) => (release = resolve));
  }, true);
  // The click comes right after these. A menu swallows the release.
  for (const type of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(type, () => setTimeout(release), true);
}

/** The same in both drawings, although counts and ages may differ. @param {Element} element */
const signature = (element) => `${element.tagName} ${element.ariaLabel ?? element.textContent?.replace(/[\d,]/g, "")}`;

/** Notes the focus, typed text and scroll positions. @param {HTMLElement} main @returns what brings them back */
function remember(main) {
  const [focused, top] = [document.activeElement, scrollY];
  const alike = () => [...main.querySelectorAll(FOCUSABLE)].filter((it) => focused && signature(it) === signature(focused));
  const place = focused ? alike().indexOf(focused) : -1;
  const sideways = [...main.querySelectorAll(".scrolls")].map((it) => it.scrollLeft);
  return () => {
    const search = main.querySelector("input[type=search]");
    const typed = here().params.q ?? "";
    if (search instanceof HTMLInputElement && search.value !== typed) {
      search.value = typed;
      search.dispatchEvent(new Event("input"));
    }
    const heir = alike()[place];
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
    if (heir instanceof HTMLInputElement && focused instanceof HTMLInputElement) heir.setSelectionRange(focused.selectionStart, focused.selectionEnd);
    main.querySelectorAll(".scrolls").forEach((it, index) => (it.scrollLeft = sideways[index] ?? 0));
    scrollTo(scrollX, top);
  };
}

/** @param {HTMLElement} main @param {Child} content @param {Client} client whose view it is
 * @param {boolean} isSameView as the one that it replaces @returns whether it is still wanted */
async function redraw(main, content, client, isSameView) {
  const loaded = Promise.all(client.panels);
  if (isSameView) await Promise.race([loaded, new Promise((resolve) => setTimeout(resolve, PANEL_PATIENCE_MILLIS))]);
  await released;
  if (client.signal.aborted) return false;
  const restore = isSameView ? remember(main) : () => scrollTo(0, 0);
  // A page that is shorter for a moment would lose its scroll position.
  main.style.minHeight = isSameView ? `${main.offsetHeight}px` : "";
  fill(main, content).removeAttribute("aria-busy");
  restore();
  loaded.then(() => client.signal.aborted || (main.style.minHeight = ""));
  return true;
}
