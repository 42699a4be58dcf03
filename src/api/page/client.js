// Requests to the API. The token lives in this tab's session storage and goes only into a header.

const [SLOW_MILLIS, TIMEOUT_MILLIS] = [10e3, 60e3];

/** A refusal by the server, or with status 0 a failure to reach it. */
class Problem extends Error {
  /** @param {number} status @param {ProblemBody} body @param {boolean} [isAboutPast] */
  constructor(status, { detail, code, deleted }, isAboutPast = false) {
    super(detail);
    this.status = status;
    this.deleted = deleted;
    // What could not be seen at a past moment never will be.
    const isSettled = isAboutPast && (code === "KindUnseen" || code === "KindForbidden");
    /** Whether asking again may give another answer. */
    this.mayPass = [0, 408, 429, 502, 503, 504].includes(status) && !isSettled;
  }
}

/** @param {unknown} error */
const mayPass = (error) => error instanceof Problem && error.mayPass;

/** For a part that a view can do without. @param {unknown} error */
function asProblem(error) {
  if (error instanceof Problem) return error;
  throw error;
}

let serverLead = 0;
/** The reader's clock may be wrong, and all times are the server's. */
const serverNow = () => Date.now() + serverLead;

/** One stored text. Where the browser forbids storage, it lasts as long as the page.
 * @param {() => Storage} storage @param {string} name */
function remembered(storage, name) {
  let value = "";
  try {
    value = storage().getItem(name) ?? "";
  } catch {}
  return {
    get: () => value,
    set(/** @type {string} */ text) {
      value = text;
      try {
        if (text) storage().setItem(name, text);
        else storage().removeItem(name);
      } catch {}
    },
  };
}

const token = remembered(() => sessionStorage, "vpa-index-token");

/** The requests of one view, which end when another view takes its place. */
class Client {
  #ending = new AbortController();
  signal = this.#ending.signal;

  /** The parts of the view that load by themselves, each until its first answer or failure.
   * @type {Promise<unknown>[]} */
  panels = [];
  #slow = 0;
  #onSlow;

  /** @param {(isSlow: boolean) => void} onSlow */
  constructor(onSlow) {
    this.#onSlow = onSlow;
  }

  end() {
    this.#ending.abort();
    this.#onSlow(false);
  }

  /** Waits longer with each failure. @param {number} failures @param {() => void} attempt */
  retry(failures, attempt) {
    setTimeout(() => this.signal.aborted || attempt(), Math.min(15e3, 500 * 2 ** failures));
  }

  /** @param {string} url */
  async #fetch(url) {
    const headers = token.get() ? { authorization: `Bearer ${token.get()}` } : undefined;
    const timeout = new AbortController();
    let isSlow = false;
    const count = (/** @type {number} */ change) => this.signal.aborted || this.#onSlow((this.#slow += change) > 0);
    const timers = [setTimeout(() => ((isSlow = true), count(1)), SLOW_MILLIS), setTimeout(() => timeout.abort(), TIMEOUT_MILLIS)];
    try {
      const response = await fetch(url, { headers, signal: AbortSignal.any([this.signal, timeout.signal]) });
      // The header counts whole seconds.
      serverLead = Date.parse(response.headers.get("date") ?? "") + 1e3 - Date.now() || 0;
      return { status: response.status, text: await response.text() };
    } catch {
      const detail = timeout.signal.aborted ? `The server did not answer in ${TIMEOUT_MILLIS / 1e3} s.` : "The connection failed.";
      throw new Problem(0, { detail });
    } finally {
      timers.forEach(clearTimeout);
      if (isSlow) count(-1);
    }
  }

  /** @param {string[]} path under /v1 @param {Params} [params] @returns {Promise<any>} */
  async get(path, params = {}) {
    // Relative, so that the page also works under a proxy's path.
    const { status, text } = await this.#fetch(`v1/${address(path, params)}`);
    let body;
    try {
      body = JSON.parse(text);
    } catch {}
    if (status === 200 && body?.asOf) return body;
    const foreign = { detail: `The answer, with status ${status}, is not vpa-index's.` };
    throw new Problem(status, typeof body?.detail === "string" ? body : foreign, Boolean(params.at));
  }

  /** @param {string[]} path @param {Params} params @returns {Promise<any[]>} every page */
  async pages(path, params) {
    /** @type {any[]} */
    const pages = [];
    // The later pages of a state's list are of the same state as the first.
    const pinned = () => ("at" in params && !params.at && pages.length > 0 ? { at: pages[0].asOf.seq } : {});
    do pages.push(await this.get(path, { ...params, ...pinned(), limit: 5000, continue: pages.at(-1)?.continue }));
    while (pages.at(-1).continue);
    return pages;
  }

  /** A whole list, as one page. @param {string[]} path @param {Params} params
   * @returns {Promise<any>} */
  async list(path, params) {
    const pages = await this.pages(path, params);
    const unknown = [...new Set(pages.flatMap((page) => page.unknown ?? []))];
    return { ...pages[0], items: pages.flatMap((page) => page.items), unknown };
  }

  /** Recommendations are pruned first, and the rest of an old answer is still worth having.
   * @template T @param {(extra: Params) => Promise<T>} ask */
  async evenIfPruned(ask) {
    try {
      return await ask({});
    } catch (error) {
      if (error instanceof Problem && error.status === 410) return ask({ recommendations: false });
      throw error;
    }
  }
}
