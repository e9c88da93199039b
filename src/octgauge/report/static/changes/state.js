// The state of the page of changes between visits: the cohort's list, and the eye that is open.

import { loadDataScript } from "#lib/files.js";
import { ScanDataCache } from "#state/scan-data.js";

const UNITS = { um: "µm", px: "px", nl: "nl", mm: "mm", mm2: "mm²", mm3: "mm³" };
const DIGITS = { um: 1, px: 1, nl: 1 };

export const STATUS_LABELS = {
  compared: "Compared",
  missed: "Missed",
  excluded: "No usable scan",
  device_changed: "Other device",
  protocol_changed: "Other protocol",
  registration_failed: "Not registered",
  different_eye: "Different eye?",
};

/** The inverse of `_describe_change` in longitudinal/output/page.py. */
export function toChange([measure, baseline, value, change, threshold, significant, verdict, reason]) {
  return { measure, baseline, value, change, threshold, significant, verdict, reason };
}

/** Split a column name of measurements.csv into its label, its unit and the decimals to show. */
export function describeMeasure(measure) {
  const words = measure.split("_");
  const unit = UNITS[words.at(-1)];
  return {
    label: (unit ? words.slice(0, -1) : words).join(" "),
    unit: unit ?? "",
    digits: DIGITS[words.at(-1)] ?? 3,
  };
}

export class ChangeReport {
  #scanData = new ScanDataCache();
  onChange = () => {};
  search = "";
  measureSearch = "";
  showsAllMeasures = false;
  /** The open eye, with its `pairs`, `pairIndex`, `measure`, `bscan` and `scans`; null for the list. */
  current = null;

  constructor(cohort, labelData) {
    const labels = labelData?.stamp === cohort.stamp ? labelData.labels : [];
    this.cohort = cohort;
    this.eyes = cohort.eyes
      .map((eye, index) => ({
        ...eye,
        index,
        name: `${labels[index]?.[0] ?? `Eye ${index + 1}`} ${eye.eye}`,
        visitLabels: labels[index]?.[1] ?? [],
      }))
      .sort((first, second) => (second.ratio ?? -1) - (first.ratio ?? -1));
  }

  get pair() {
    return this.current.pairs[this.current.pairIndex];
  }

  listEyes() {
    const words = this.search.toLowerCase().split(/\s+/);
    const getText = (eye) =>
      [eye.name, ...eye.flags.map((flag) => STATUS_LABELS[flag])].join(" ").toLowerCase();
    return this.eyes.filter((eye) => words.every((word) => getText(eye).includes(word)));
  }

  async followAddress() {
    const address = location.hash;
    const eye = this.eyes.find(({ index }) => address === `#eye-${index}`);
    const pairs = eye && (await loadDataScript(`changes/${eye.index}.js`));
    if (address !== location.hash) return;
    this.current = pairs ? { ...eye, pairs, measure: eye.headline?.[0] } : null;
    if (!pairs) return this.onChange();
    pairs.forEach((pair, index) => {
      [pair.baselineLabel, pair.label] = eye.visitLabels[index] ?? ["Baseline", `Follow-up ${index + 1}`];
      pair.changes = new Map(pair.changes.map((fields) => [fields[0], toChange(fields)]));
    });
    const latestCompared = pairs.findLastIndex((pair) => pair.changes.size);
    await this.selectPair(Math.max(latestCompared, 0));
  }

  async selectPair(pairIndex) {
    const eye = Object.assign(this.current, { pairIndex, scans: [] });
    const { scanIds, map, changes } = this.pair;
    eye.measure ??= changes.keys().next().value;
    eye.bscan = map ? Math.floor(map.bscanPairs.length / 2) : null;
    this.onChange();
    const scans = await Promise.all(scanIds.map((scanId) => scanId && this.#scanData.loadScan(scanId)));
    if (eye.pairIndex === pairIndex) eye.scans = scans;
    this.onChange();
  }
}
