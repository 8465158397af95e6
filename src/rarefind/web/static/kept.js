// What a reload must not lose. It stays in this tab, and goes when the tab is closed.

import { scope } from "./channel.js";

/** A Map under this name. */
export class KeptMap extends Map {
  #key;

  constructor(name) {
    super();
    this.#key = `${scope} ${name}`;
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
