// Which scans are listed, and in what order. The list is also the queue for reviewing.

import { hashText } from "#lib/math.js";
import { describeScanKind, getScanName } from "#state/cohort.js";
import { DEFINITIONS, getReasonLabel } from "#state/definitions.js";

export const ROWS_PER_PAGE = 100;
export const NO_FILTERS = Object.freeze({
  search: "",
  modality: "",
  decision: "",
  verdict: "",
  reason: "",
  range: null,
  list: null,
});
const DEFAULT_ORDER = Object.freeze({ sort: "verdict", descending: false });
const compareNaturally = new Intl.Collator("en", { numeric: true }).compare;

/** One or two letters are in many words ("OD" in "good"), so they must start a word, and an eye must be one. */
function compileSearchWord(word) {
  if (!/^[a-z]{1,2}$/.test(word)) return (text) => text.includes(word);
  const pattern = new RegExp(`(?<![a-z])${word}${["od", "os"].includes(word) ? "(?![a-z])" : ""}`);
  return (text) => pattern.test(text);
}

const isInRange = (value, { low, high, outside }) =>
  value != null && (value >= low && value <= high) !== outside;

export class Selection {
  /** The filters, the order, the cohort's tab and the first listed row. */
  criteria;
  /** The selected scans. It changes only with the criteria, so that deciding a scan does not move it. */
  queue = [];
  /** The measures that any selected scan has. */
  measures = [];
  /** The list's scroll position, in pixels. */
  scrollTop = 0;
  /** Whether the automatic verdicts are hidden. */
  isBlind;
  #cohort;
  #workspace;
  #tabStorage;
  #storage;

  /** Criteria last as long as the tab, so that a report that is opened afresh lists every scan. */
  constructor({ cohort, workspace, storage, tabStorage }) {
    [this.#cohort, this.#workspace, this.#storage, this.#tabStorage] = [
      cohort,
      workspace,
      storage,
      tabStorage,
    ];
    this.criteria = {
      ...NO_FILTERS,
      ...DEFAULT_ORDER,
      tab: "scans",
      offset: 0,
      ...tabStorage.get("criteria"),
    };
    this.isBlind = storage.get("blind") ?? false;
    this.updateCriteria(this.isBlind ? this.#getBlindCriteria() : {}, { offset: this.criteria.offset });
  }

  /** Change criteria and select again, from the first page unless `offset` is given. */
  updateCriteria(changes, { offset = 0 } = {}) {
    Object.assign(this.criteria, changes);
    if (this.criteria.sort === "draw" && !this.criteria.list?.audit)
      Object.assign(this.criteria, DEFAULT_ORDER);
    this.refreshQueue();
    this.setOffset(offset);
  }

  setOffset(offset) {
    if (offset !== this.criteria.offset) this.scrollTop = 0;
    this.criteria.offset = offset;
    this.#tabStorage.set("criteria", this.criteria);
  }

  /** Turn to the page that lists `scan`. */
  revealScan(scan) {
    const index = this.queue.indexOf(scan);
    if (index >= 0) this.setOffset(index - (index % ROWS_PER_PAGE));
  }

  /** Select again. `openScan` is listed even if the filters exclude it, so that they need not be dropped. */
  refreshQueue(openScan = null) {
    const { search, modality, decision, verdict, reason, range, list } = this.criteria;
    const matchers = search.toLowerCase().split(/\s+/).filter(Boolean).map(compileSearchWord);
    const matchesSearch = (text) => matchers.every((matches) => matches(text));
    const listedIds = list && new Set(list.scanIds);
    const isSelected = (scan) =>
      (!modality || scan.modality === modality) &&
      (!decision || this.#hasDecision(scan, decision)) &&
      (!verdict || scan.verdict === verdict) &&
      (!reason || scan.reasons.includes(reason)) &&
      (!range || isInRange(scan[range.key], range)) &&
      (!listedIds || listedIds.has(scan.id)) &&
      (!matchers.length || matchesSearch(this.#getSearchText(scan)));
    this.queue = this.#sortScans(this.#cohort.scans.filter((scan) => scan === openScan || isSelected(scan)));
    this.measures = this.#cohort.measures.filter(({ key }) => this.queue.some((scan) => scan[key] != null));
  }

  #hasDecision({ id }, decision) {
    if (decision === "corrected") return this.#workspace.isCorrected(id);
    return (this.#workspace.getReview(id).decision || "open") === decision;
  }

  #getSearchText(scan) {
    const files = this.#cohort
      .getCopies(scan.id)
      .flatMap((row) => [row.path, ...Object.values(row.metadata ?? {})]);
    const automatic = this.isBlind
      ? []
      : [scan.verdict, ...scan.reasons, ...scan.reasons.map(getReasonLabel)];
    const { note } = this.#workspace.getReview(scan.id);
    return [scan.id, scan.device, scan.eye, note, ...files, ...automatic].join(" ").toLowerCase();
  }

  #sortScans(scans) {
    const { sort, descending, list } = this.criteria;
    const getRank = (scan) =>
      DEFINITIONS.verdictsWorstFirst.indexOf(scan.verdict) + 1 / (2 + (scan.severity ?? 1e9));
    const keyFunctions = {
      // Worst first would reveal hidden verdicts. IDs are hashes, so their order is random.
      verdict: (scan) => (this.isBlind ? scan.id : getRank(scan)),
      // In the order of the draw, an audit that is left half done is still a random sample.
      draw: (scan) => hashText(`${list.audit.seed} ${scan.id}`),
      name: (scan) => `${scan.directory ?? ""}/${getScanName(scan)}`,
      kind: describeScanKind,
      reasons: (scan) => scan.reasons.map(getReasonLabel).join() || null,
      decision: (scan) => this.#workspace.getReview(scan.id).decision || null,
    };
    const getKey = keyFunctions[sort] ?? ((scan) => scan[sort]);
    const compareKeys = (a, b) =>
      (descending ? -1 : 1) * (typeof a === "string" ? compareNaturally(a, b) : a - b);
    const keyed = scans.map((scan) => [getKey(scan), scan]);
    keyed.sort(([a], [b]) => (a == null || b == null ? (a == null) - (b == null) : compareKeys(a, b)));
    return keyed.map(([, scan]) => scan);
  }

  /** Return the changes that remove each filter and order which would reveal verdicts. */
  #getBlindCriteria() {
    const { sort, range, list } = this.criteria;
    const revealsVerdict = (key) =>
      key === "reasons" ||
      this.#cohort.measures.some((measure) => measure.key === key && measure.revealsVerdict);
    const order = revealsVerdict(sort) && { sort: list?.audit ? "draw" : "verdict", descending: false };
    return { verdict: "", reason: "", range: revealsVerdict(range?.key) ? null : range, ...order };
  }

  setBlind(isBlind) {
    this.isBlind = isBlind;
    this.#storage.set("blind", isBlind);
    this.updateCriteria(isBlind ? this.#getBlindCriteria() : {});
  }

  /** List exactly `list.scanIds`. `list` also has a `label`, and may have `disputes` or an `audit`. */
  showList(list) {
    this.updateCriteria({
      ...NO_FILTERS,
      ...DEFAULT_ORDER,
      ...(list.audit && { sort: "draw" }),
      tab: "scans",
      list,
    });
  }
}
