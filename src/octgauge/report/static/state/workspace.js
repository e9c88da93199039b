// The current reviewer's work. It is stored per scan and name, so that two tabs cannot overwrite each other.

import { groupBy } from "#lib/arrays.js";
import { normalizeReviewerName } from "#state/definitions.js";

/**
 * @typedef {object} Correction One unit of the corrections table, which is replaced as a whole.
 * @property {string} boundary a boundary's name, or one of the schema's correction targets
 * @property {number} [bscan]
 * @property {string} [slab]
 * @property {[number, number][][]} segments (x, y) in the coordinates of the table; empty once withdrawn
 * @property {string} time
 */

export const EMPTY_REVIEW = Object.freeze({
  decision: "",
  note: "",
  fields: [],
  grades: {},
  blind: false,
  audit: false,
  time: "",
});
const WORK_KEY = /^(review|corrections|seen) (\S+) (.*)$/s;

export const hasJudgement = ({ decision, fields, grades }) =>
  Boolean(decision || fields.length || Object.keys(grades).length);

/** Identify the unit that a correction replaces. The grid's `bscan` is a coordinate, not part of its key. */
export const getCorrectionKey = ({ boundary, bscan, slab }) =>
  boundary === "grid_centre" ? boundary : `${boundary} ${bscan ?? ""} ${slab ?? ""}`;

const getTimestamp = () => new Date().toISOString();
const pickLater = (current, incoming) => (current && current.time > incoming.time ? current : incoming);

function mergeCorrections(current, incoming) {
  const merged = new Map(current.map((correction) => [getCorrectionKey(correction), correction]));
  for (const correction of incoming) {
    const key = getCorrectionKey(correction);
    merged.set(key, pickLater(merged.get(key), correction));
  }
  return [...merged.values()];
}

export class Workspace {
  reviewer;
  /** Scan ID to review. */
  reviews;
  /** Scan ID to an array of corrections. */
  corrections;
  /** The reviewer's current audit sample as {scanIds, seed}, if any. */
  audit;
  #storage;
  #tabStorage;
  #seenScanIds;
  #savedAt;

  /** A tab keeps its reviewer through a reload, whoever has typed their name in another tab since. */
  constructor(storage, tabStorage) {
    [this.#storage, this.#tabStorage] = [storage, tabStorage];
    this.reviewer = tabStorage.get("reviewer") || storage.get("reviewer") || this.#getGeneratedName();
    tabStorage.set("reviewer", this.reviewer);
    // 0.1.0 stored unnamed work under an empty name, and saved it under the generated one.
    for (const { key, kind, scanId } of this.#listEntries().filter(({ name }) => name === "")) {
      const target = `${kind} ${scanId} ${this.#getGeneratedName()}`;
      if (storage.set(target, pickLater(storage.get(target), storage.get(key)))) storage.remove(key);
    }
    this.reloadWork();
  }

  /** The author of the work done in this browser before anybody types a name. */
  #getGeneratedName() {
    const suffix = Math.random().toString(36).slice(2, 8);
    if (!this.#storage.get("alias")) this.#storage.set("alias", `reader-${suffix}`);
    return this.#storage.get("alias");
  }

  get hasGeneratedName() {
    return this.reviewer === this.#storage.get("alias");
  }

  #listEntries() {
    return this.#storage.listKeys().flatMap((key) => {
      const [, kind, scanId, name] = WORK_KEY.exec(key) ?? [];
      return kind ? [{ key, kind, scanId, name }] : [];
    });
  }

  #listEntriesOf(reviewer) {
    return this.#listEntries().filter(
      ({ name }) => normalizeReviewerName(name) === normalizeReviewerName(reviewer),
    );
  }

  isCurrentReviewer(name) {
    return normalizeReviewerName(name) === normalizeReviewerName(this.reviewer);
  }

  /** Read the reviewer's work from storage, under every spelling of their name. */
  reloadWork() {
    [this.reviews, this.corrections, this.#seenScanIds] = [new Map(), new Map(), new Set()];
    for (const { key, kind, scanId } of this.#listEntriesOf(this.reviewer)) {
      const value = this.#storage.get(key);
      if (kind === "seen") this.#seenScanIds.add(scanId);
      else if (kind === "review") this.reviews.set(scanId, pickLater(this.reviews.get(scanId), value));
      else this.corrections.set(scanId, mergeCorrections(this.getCorrections(scanId), value));
    }
    this.#savedAt = this.#storage.get(`saved ${this.reviewer}`) ?? "";
    this.audit = this.#storage.get(`audit ${normalizeReviewerName(this.reviewer)}`);
  }

  /** Continue as another person. No work changes its author. */
  switchReviewer(name) {
    this.reviewer = name;
    for (const storage of [this.#storage, this.#tabStorage]) storage.set("reviewer", name);
    this.reloadWork();
  }

  /** Return {name, scanCount} for each other person with work in this browser. */
  listOtherReviewers() {
    const entries = this.#listEntries().filter(
      ({ kind, name }) => kind !== "seen" && !this.isCurrentReviewer(name),
    );
    return [...groupBy(entries, ({ name }) => [normalizeReviewerName(name)]).values()].map((group) => ({
      name: group[0].name,
      scanCount: new Set(group.map(({ scanId }) => scanId)).size,
    }));
  }

  /** Make the work stored under `formerName` the reviewer's own. Of two versions the later is kept. */
  adoptWork(formerName) {
    const mergeAdopted = (own, adopted) => {
      const names = [own?.renamedFrom, adopted.renamedFrom, formerName].flat();
      const renamedFrom = [...new Set(names)].filter((name) => name && !this.isCurrentReviewer(name));
      return { ...pickLater(own, adopted), renamedFrom };
    };
    for (const { key, kind, scanId } of this.#listEntriesOf(formerName)) {
      const value = this.#storage.get(key);
      if (kind === "seen") this.markVerdictSeen(scanId);
      else if (kind === "review") this.#storeReview(scanId, mergeAdopted(this.reviews.get(scanId), value));
      else {
        const own = new Map(this.getCorrections(scanId).map((unit) => [getCorrectionKey(unit), unit]));
        this.importCorrections(
          scanId,
          value.map((unit) => mergeAdopted(own.get(getCorrectionKey(unit)), unit)),
        );
      }
      if (!this.#storage.hasUnstoredValues) this.#storage.remove(key);
    }
    const audit = this.#storage.get(`audit ${normalizeReviewerName(formerName)}`);
    if (audit && !this.audit) this.setAudit(audit);
    this.#setSavedAt("");
  }

  getReview(scanId) {
    return this.reviews.get(scanId) ?? EMPTY_REVIEW;
  }

  #storeReview(scanId, review) {
    this.reviews.set(scanId, review);
    this.#storage.set(`review ${scanId} ${this.reviewer}`, review);
  }

  /** Whether a judgement of this scan made now, with the verdict hidden, would count as blind. */
  canReadBlind(scanId) {
    const review = this.getReview(scanId);
    return !this.#seenScanIds.has(scanId) && (review.blind || !hasJudgement(review));
  }

  markVerdictSeen(scanId) {
    if (this.#seenScanIds.has(scanId)) return;
    this.#seenScanIds.add(scanId);
    this.#storage.set(`seen ${scanId} ${this.reviewer}`, true);
  }

  updateReview(scanId, changes) {
    const previous = this.getReview(scanId);
    // Clearing a judgement must not make the next one blind.
    if (!this.canReadBlind(scanId)) this.markVerdictSeen(scanId);
    const changesOnlyNote = "note" in changes && hasJudgement(previous);
    const blind = changesOnlyNote ? previous.blind : this.canReadBlind(scanId);
    const audit = this.audit?.scanIds.includes(scanId) ?? previous.audit;
    this.#storeReview(scanId, { ...previous, ...changes, blind, audit, time: getTimestamp() });
  }

  /** Take a review from a file, unless this browser has a later one. Return whether it was taken. */
  importReview(scanId, review) {
    const isTaken = pickLater(this.reviews.get(scanId), review) === review;
    if (isTaken) this.#storeReview(scanId, review);
    return isTaken;
  }

  /** Replace the audit sample. Earlier decisions in it count, since leaving them out would bias the rate. */
  setAudit(audit) {
    this.audit = audit;
    this.#storage.set(`audit ${normalizeReviewerName(this.reviewer)}`, audit);
    const sample = new Set(audit.scanIds);
    for (const [scanId, review] of this.reviews) {
      if (review.audit === sample.has(scanId)) continue;
      this.#storeReview(scanId, { ...review, audit: sample.has(scanId), time: getTimestamp() });
    }
  }

  getCorrections(scanId) {
    return this.corrections.get(scanId) ?? [];
  }

  isCorrected(scanId) {
    return this.getCorrections(scanId).some(({ segments }) => segments.length);
  }

  /** Merge corrections that carry their time; each replaces its unit unless that is later. */
  importCorrections(scanId, corrections) {
    this.corrections.set(scanId, mergeCorrections(this.getCorrections(scanId), corrections));
    this.#storage.set(`corrections ${scanId} ${this.reviewer}`, this.corrections.get(scanId));
  }

  updateCorrections(scanId, corrections) {
    const previous = new Map(this.getCorrections(scanId).map((unit) => [getCorrectionKey(unit), unit]));
    const addTimestamp = (correction) => {
      const { renamedFrom, time = "" } = previous.get(getCorrectionKey(correction)) ?? {};
      // A resumed file may come from a computer whose clock is ahead.
      return { ...correction, renamedFrom, time: [time, getTimestamp()].sort()[1] };
    };
    this.importCorrections(scanId, corrections.map(addTimestamp));
  }

  countUnsavedScans() {
    const isUnsaved = ({ time }) => time > this.#savedAt;
    const entries = [...this.reviews, ...this.corrections];
    return new Set(entries.filter(([, work]) => [work].flat().some(isUnsaved)).map(([scanId]) => scanId))
      .size;
  }

  markSaved() {
    this.#setSavedAt(getTimestamp());
  }

  #setSavedAt(time) {
    this.#savedAt = time;
    this.#storage.set(`saved ${this.reviewer}`, time);
  }
}
