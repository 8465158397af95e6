// What a reload must not lose. It stays in this tab, and goes when the tab is closed.

/** A Map under this name. The address holds the run's secret, so another run on the same port starts afresh. */
export class KeptMap extends Map {
  #key;

  constructor(name) {
    super();
    this.#key = `${location.pathname} ${name}`;
    for (const [key, value] of JSON.parse(sessionStorage.getItem(this.#key) ?? "[]")) super.set(key, value);
  }

  set(key, value) {
    super.set(key, value);
    this.#store();
    return this;
  }

  delete(key) {
    const wasThere = super.delete(key);
    this.#store();
    return wasThere;
  }

  #store() {
    sessionStorage.setItem(this.#key, JSON.stringify([...this]));
  }
}
