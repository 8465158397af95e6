// Which list the user is working through. It outlasts a look at one of its rows, and a reload.

import { KeptMap } from "./kept.js";

const kept = new KeptMap("listing");

export const listing = {
  /** The fields that ask the server for the list, or undefined for none. */
  get source() {
    return kept.get("source");
  },
  get unticked() {
    return kept.get("unticked") ?? [];
  },
  /** The unticked rows of the parts that have been answered, which the next part leaves out. */
  get passed() {
    return kept.get("passed") ?? [];
  },
  isOn: (source) => JSON.stringify(source) === JSON.stringify(listing.source),
  start(source) {
    kept.set("source", source).set("unticked", []).set("passed", []);
  },
  end() {
    for (const name of [...kept.keys()]) kept.delete(name);
  },
  tick(rows, isTicked) {
    const others = listing.unticked.filter((row) => !rows.includes(row));
    kept.set("unticked", isTicked ? others : [...others, ...rows]);
  },
  pass(rows) {
    kept.set("passed", [...listing.passed, ...rows]);
  },
  /** After an undo, the list is as it was before its last answer. */
  restore(source, unticked) {
    if (!listing.isOn(source)) listing.start(source);
    listing.tick(unticked, false);
    kept.set("passed", listing.passed.filter((row) => !unticked.includes(row)));
  },
};
