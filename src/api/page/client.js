// Requests to the API. The token lives in this tab's session storage and goes only into a header.

/** A refusal by the server, or with status 0 a failure to reach it. */
class Problem extends Error {
  /** @param {number} status @param {string} detail */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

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

  end() {
    this.#ending.abort();
  }

  /** @param {string[]} path under /v1 @param {Params} [params] @returns {Promise<any>} */
  async get(path, params = {}) {
    const headers = token.get() ? { authorization: `Bearer ${token.get()}` } : undefined;
    // Relative, so that the page also works under a proxy's path.
    const response = await fetch(`v1/${address(path, params)}`, { headers, signal: this.signal }).catch(() => {
      throw new Problem(0, "The server did not answer.");
    });
    const body = await response.json().catch(() => null);
    if (response.ok && body) return body;
    throw new Problem(response.status, body?.detail ?? `The answer, with status ${response.status}, is not vpa-index's.`);
  }

  /** @param {string[]} path @param {Params} params @returns {Promise<any[]>} every page */
  async pages(path, params) {
    /** @type {any[]} */
    const pages = [];
    do pages.push(await this.get(path, { ...params, limit: 5000, continue: pages.at(-1)?.continue }));
    while (pages.at(-1).continue);
    return pages;
  }

  /** A whole list, as one page. @param {string[]} path @param {Params} params
   * @returns {Promise<Answer<Page<any>>>} */
  async list(path, params) {
    const pages = await this.pages(path, params);
    const unknown = [...new Set(pages.flatMap((page) => page.unknown ?? []))];
    return { items: pages.flatMap((page) => page.items), unknown, asOf: pages[0].asOf };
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
