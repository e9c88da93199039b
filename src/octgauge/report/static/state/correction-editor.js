// One scan's corrections while they are edited: a draft that follows the pointer, and undo and redo.

import { getCorrectionKey } from "#state/workspace.js";

export class CorrectionEditor {
  #workspace;
  #scanId;
  #draft = [];
  #undoStack = [];
  #redoStack = [];

  constructor(workspace, scanId) {
    [this.#workspace, this.#scanId] = [workspace, scanId];
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  /** Return the corrections in force, with the draft. An unchanged correction stays the same object. */
  listCorrections() {
    const all = [...this.#workspace.getCorrections(this.#scanId), ...this.#draft];
    const byKey = new Map(all.map((correction) => [getCorrectionKey(correction), correction]));
    return [...byKey.values()].filter(({ segments }) => segments.length);
  }

  /** Return the stored correction of a unit ({boundary, bscan, slab}); it has no segments if there is none. */
  getStored(unit) {
    const key = getCorrectionKey(unit);
    const stored = this.#workspace
      .getCorrections(this.#scanId)
      .find((other) => getCorrectionKey(other) === key);
    return stored ?? { ...unit, segments: [] };
  }

  /** Show corrections without storing them. */
  setDraft(corrections) {
    this.#draft = corrections;
  }

  /** Store corrections, by default the draft, as one step of the history. */
  commitCorrections(corrections = this.#draft) {
    this.#draft = [];
    const serializeCorrection = ({ bscan, segments }) => JSON.stringify([bscan, segments]);
    const changed = corrections.filter(
      (correction) => serializeCorrection(correction) !== serializeCorrection(this.getStored(correction)),
    );
    if (!changed.length) return;
    this.#undoStack.push(this.#replaceCorrections(changed));
    this.#redoStack = [];
  }

  /** Withdraw the corrections that satisfy `predicate`. */
  revert(predicate = () => true) {
    const reverted = this.listCorrections().filter(predicate);
    this.commitCorrections(reverted.map((correction) => ({ ...correction, segments: [] })));
  }

  /** Return the corrections that were restored, if any. */
  undo() {
    return this.#restoreFromStack(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#restoreFromStack(this.#redoStack, this.#undoStack);
  }

  #restoreFromStack(source, destination) {
    const corrections = source.pop() ?? [];
    if (corrections.length) destination.push(this.#replaceCorrections(corrections));
    return corrections;
  }

  #replaceCorrections(corrections) {
    const previous = corrections.map((correction) => this.getStored(correction));
    this.#workspace.updateCorrections(this.#scanId, corrections);
    return previous;
  }
}
