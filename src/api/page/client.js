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

/** @param {Response} response @returns {Promise<any>} undefined if it is no JSON */
async function readJson(response) {
  const text = await response.text();
  try {
    return JSON.parse(text);
  } catch {}
}

/** @param {Response} response @param {any} body @param {Params} params */
function refusal({ status }, body, params) {
  const foreign = { detail: `The answer, with status ${status}, is not vpa-index's.` };
  return new Problem(status, typeof body?.detail === "string" ? body : foreign, Boolean(params.at));
}

/** The requests of one view, which end when another view takes its place. */
class Client {
  #ending = new AbortController();
  signal = this.#ending.signal;

  /** The parts of the view that load by themselves, each until its first answer or failure.
   * @type {Promise<unknown>[]} */
  panels = [];
  /** The later pages that lists are waiting for. @type {Promise<unknown>[]} */
  laterPages = [];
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

  /** Unless the view has ended by then. @param {number} millis @param {() => void} work */
  after(millis, work) {
    setTimeout(() => this.signal.aborted || work(), millis);
  }

  /** Waits longer with each failure. @param {number} failures @param {() => void} attempt */
  retry(failures, attempt) {
    this.after(Math.min(15e3, 500 * 2 ** failures), attempt);
  }

  /** The time limits hold until `read` has finished.
   * @template T @param {string[]} path under /v1 @param {Params} params
   * @param {(response: Response) => Promise<T>} read */
  async #fetch(path, params, read) {
    const headers = token.get() ? { authorization: `Bearer ${token.get()}` } : undefined;
    const timeout = new AbortController();
    let isSlow = false;
    const count = (/** @type {number} */ change) => this.signal.aborted || this.#onSlow((this.#slow += change) > 0);
    const timers = [
      setTimeout(() => ((isSlow = true), count(1)), SLOW_MILLIS),
      setTimeout(() => timeout.abort(), TIMEOUT_MILLIS),
    ];
    try {
      const signal = AbortSignal.any([this.signal, timeout.signal]);
      // Relative, so that the page also works under a proxy's path.
      const response = await fetch(`v1/${address(path, params)}`, { headers, signal });
      // The header counts whole seconds.
      serverLead = Date.parse(response.headers.get("date") ?? "") + 1e3 - Date.now() || 0;
      return { response, content: await read(response) };
    } catch {
      const silence = `The server did not answer in ${TIMEOUT_MILLIS / 1e3} s.`;
      throw new Problem(0, { detail: timeout.signal.aborted ? silence : "The connection failed." });
    } finally {
      timers.forEach(clearTimeout);
      if (isSlow) count(-1);
    }
  }

  /** @param {string[]} path @param {Params} [params] @returns {Promise<any>} */
  async get(path, params = {}) {
    const { response, content } = await this.#fetch(path, params, readJson);
    if (response.status === 200 && content?.asOf) return content;
    throw refusal(response, content, params);
  }

  /** A whole list as CSV, which may take longer than the time limits once it has begun.
   * @param {string[]} path @param {Params} params */
  async sheet(path, params) {
    /** @param {Response} response */
    const fileName = (response) => /filename="(.+\.csv)"/.exec(response.headers.get("content-disposition") ?? "")?.[1];
    const readRefusal = async (/** @type {Response} */ response) => fileName(response) ?? readJson(response);
    const { response, content } = await this.#fetch(path, { ...params, format: "csv" }, readRefusal);
    const name = fileName(response);
    if (!name) throw refusal(response, content, params);
    const cut = () => Promise.reject(new Problem(0, { detail: "The connection ended before the last row." }));
    return new File([await response.blob().catch(cut)], name, { type: "text/csv" });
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
