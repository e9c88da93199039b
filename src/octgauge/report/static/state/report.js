// The root of the page's state, which every view receives: who is reviewing, what is listed, what is open.

import { AngiogramSession } from "#state/angiogram-session.js";
import { CorrectionEditor } from "#state/correction-editor.js";
import { OctSession } from "#state/oct-session.js";
import { ScanDataCache } from "#state/scan-data.js";
import { Selection } from "#state/selection.js";
import { ReportStorage } from "#state/storage.js";
import { Workspace } from "#state/workspace.js";

const TOAST_DURATION_MS = 6000;

export class Report {
  /**
   * The scan on screen, or null for the cohort: {scan, isLoaded, session, isChoosingSector, justDecided}.
   * Whatever must not outlive a scan belongs here.
   */
  current = null;
  /** The scan that was open last, which the cohort's list returns to. */
  lastScan = null;
  /** The open dialog as {type, ...}, or null. */
  dialog = null;
  /** {message, action} or null. An action is {label, run}. */
  toast = null;
  /** The pointer gesture in progress, or null. */
  gesture = null;
  isPanKeyHeld = false;
  /** Called when the state changes outside an event handler. */
  onChange = () => {};
  #tabStorage = new ReportStorage("sessionStorage");
  #scanData = new ScanDataCache();
  #editors = new Map();
  #toastTimer;

  constructor(cohort, changesPage) {
    Object.assign(this, { cohort, changesPage });
    this.storage = new ReportStorage("localStorage");
    this.workspace = new Workspace(this.storage, this.#tabStorage);
    this.selection = new Selection({ ...this, tabStorage: this.#tabStorage });
    this.display = { showsOverlay: true, isBrightened: false, ...this.#tabStorage.get("display") };
    this.storage.observeChanges(() => {
      this.workspace.reloadWork();
      this.onChange();
    });
  }

  get isBlind() {
    return this.selection.isBlind;
  }

  get session() {
    return this.current?.session;
  }

  /** The reviewer's review of the open scan. */
  get review() {
    return this.workspace.getReview(this.current.scan.id);
  }

  updateDisplay(changes) {
    this.#tabStorage.set("display", Object.assign(this.display, changes));
  }

  showToast(message, action = null) {
    this.toast = { message, action };
    clearTimeout(this.#toastTimer);
    const hideToast = () => {
      this.toast = null;
      this.onChange();
    };
    this.#toastTimer = setTimeout(hideToast, action ? 3 * TOAST_DURATION_MS : TOAST_DURATION_MS);
  }

  /** Show a scan, or the cohort for null. Only entering the queue adds to the history, so Back leaves it. */
  navigateTo(scan) {
    const url = scan ? `#${scan.id}` : "#";
    if (Boolean(scan) !== Boolean(this.current)) history.pushState(null, "", url);
    else history.replaceState(null, "", url);
    this.followAddress();
  }

  /** Open what the address names. */
  followAddress() {
    const scan = this.cohort.getScan(location.hash.slice(1));
    if (scan === this.current?.scan) return;
    this.cancelGesture();
    if (scan) {
      this.#openScan(scan);
      return;
    }
    [this.lastScan, this.current] = [this.current.scan, null];
    this.selection.refreshQueue();
    this.selection.revealScan(this.lastScan);
  }

  async #openScan(scan) {
    const current = { scan, isLoaded: false };
    this.current = current;
    if (!this.selection.queue.includes(scan)) this.selection.refreshQueue(scan);
    this.#recordVerdictSeen();
    const data = await this.#scanData.loadScan(scan.id);
    if (this.current !== current) return;
    const Session = scan.modality === "octa" ? AngiogramSession : OctSession;
    current.session = data && new Session(scan, data, this.#getEditor(scan.id), this.isBlind);
    current.isLoaded = true;
    this.onChange();
    const next = this.getNeighbour(1);
    if (next) this.#scanData.loadScan(next.id);
  }

  #getEditor(scanId) {
    if (!this.#editors.has(scanId)) this.#editors.set(scanId, new CorrectionEditor(this.workspace, scanId));
    return this.#editors.get(scanId);
  }

  getNeighbour(offset) {
    const { queue } = this.selection;
    return queue[queue.indexOf(this.current.scan) + offset];
  }

  /** Return whether the queue has a scan at that offset. */
  moveInQueue(offset) {
    const scan = this.getNeighbour(offset);
    if (scan) this.navigateTo(scan);
    return Boolean(scan);
  }

  /** Open the first undecided scan of the queue. */
  startReviewing() {
    const { queue } = this.selection;
    const scan = queue.find(({ id }) => !this.workspace.getReview(id).decision) ?? queue[0];
    if (scan) this.navigateTo(scan);
  }

  cancelGesture() {
    this.gesture = null;
    this.session?.editor.setDraft([]);
  }

  #recordVerdictSeen() {
    if (this.current && !this.isBlind) this.workspace.markVerdictSeen(this.current.scan.id);
  }

  #refreshSelection() {
    this.selection.refreshQueue(this.current?.scan);
    this.#recordVerdictSeen();
  }

  setBlind(isBlind) {
    this.selection.setBlind(isBlind);
    this.#refreshSelection();
  }

  /** Continue as another person, who inherits neither work nor undo history. */
  switchReviewer(name) {
    this.workspace.switchReviewer(name);
    this.#editors.clear();
    this.#refreshSelection();
    if (this.session) this.session.editor = this.#getEditor(this.current.scan.id);
  }
}
