// JSON values in the browser's storage, under the report's location on disk. 0.1.0 used the same keys.

import { hashText } from "#lib/math.js";

/** A value that the browser refuses to store, because storage is blocked or full, is kept in memory. */
export class ReportStorage {
  #prefix = `octgauge ${hashText(location.pathname)} `;
  #area;
  #unstored = new Map();

  /** @param {"localStorage" | "sessionStorage"} area */
  constructor(area) {
    this.#area = area;
  }

  /** Whether closing the page would lose a value. */
  get hasUnstoredValues() {
    return this.#unstored.size > 0;
  }

  #accessStorage(operation) {
    try {
      return operation(window[this.#area]);
    } catch {
      return undefined;
    }
  }

  get(key) {
    return (
      this.#unstored.get(key) ?? this.#accessStorage((area) => JSON.parse(area.getItem(this.#prefix + key)))
    );
  }

  /** Return whether the browser stored the value. */
  set(key, value) {
    const isStored = this.#accessStorage(
      (area) => area.setItem(this.#prefix + key, JSON.stringify(value)) ?? true,
    );
    if (isStored) this.#unstored.delete(key);
    else this.#unstored.set(key, value);
    return Boolean(isStored);
  }

  remove(key) {
    this.#unstored.delete(key);
    this.#accessStorage((area) => area.removeItem(this.#prefix + key));
  }

  listKeys() {
    const stored = (this.#accessStorage(Object.keys) ?? []).filter((key) => key.startsWith(this.#prefix));
    return [...new Set([...stored.map((key) => key.slice(this.#prefix.length)), ...this.#unstored.keys()])];
  }

  /** Call `listener` when another tab changes a key of this report. */
  observeChanges(listener) {
    addEventListener("storage", ({ key }) => key?.startsWith(this.#prefix) && listener());
  }
}
