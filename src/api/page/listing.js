// A list of the API, fetched a page at a time, so that a view can be drawn from the first.

const [FIRST_PAGE, LATER_PAGE] = [1000, 5000];

/** @template T */
class Listing {
  /** The answers so far. @type {any[]} */
  pages = [];
  /** @type {T[]} */
  items = [];
  /** @type {string[]} */
  unknown = [];
  /** Why the next page is missing. @type {unknown} */
  failure;
  /** Called after each later page, and after each failure. */
  onChange = () => {};
  #wanted = 0;
  #isFetching = false;
  #request;

  /** @param {Client} client @param {string[]} path @param {Params} params */
  constructor(client, path, params) {
    this.#request = { client, path, params };
  }

  /** @returns {AsOf} */
  get asOf() {
    return this.pages[0].asOf;
  }

  get isWhole() {
    return !this.pages.at(-1).continue;
  }

  /** Whether it has fewer items than were asked of it. */
  get isBehind() {
    return !this.isWhole && this.items.length < this.#wanted;
  }

  /** @param {number} limit */
  async fetchPage(limit) {
    const { client, path, params } = this.#request;
    // The later pages of a state's list are of the same state as the first.
    const pinned = "at" in params && !params.at && this.pages.length > 0 ? { at: this.asOf.seq } : {};
    const page = await client.get(path, { ...params, ...pinned, limit, continue: this.pages.at(-1)?.continue });
    this.pages.push(page);
    this.items = this.items.concat(page.items ?? []);
    this.unknown = [...new Set(this.unknown.concat(page.unknown ?? []))];
    return this;
  }

  /** Fetches in the background until it has so many items. @param {number} count */
  need(count) {
    this.#wanted = Math.max(this.#wanted, count);
    if (this.isBehind && !this.#isFetching) this.#request.client.laterPages.push(this.#catchUp(0));
  }

  /** @param {number} failures in a row so far */
  async #catchUp(failures) {
    this.#isFetching = true;
    while (this.isBehind) {
      this.failure = await this.fetchPage(LATER_PAGE).then(() => undefined, (error) => error);
      await released;
      if (this.#request.client.signal.aborted) return;
      this.onChange();
      if (mayPass(this.failure)) this.#request.client.retry(failures + 1, () => this.#catchUp(failures + 1));
      if (this.failure) return;
    }
    this.#isFetching = false;
  }
}

/** @param {Client} client @param {string[]} path @param {Params} params @returns {Promise<Listing<any>>} */
const firstPage = (client, path, params) => new Listing(client, path, params).fetchPage(FIRST_PAGE);

/** @param {Client} client @param {string[]} path @param {Params} params @returns {Promise<Listing<any>>} */
async function wholeList(client, path, params) {
  const listing = new Listing(client, path, params);
  do await listing.fetchPage(LATER_PAGE);
  while (!listing.isWhole);
  return listing;
}
