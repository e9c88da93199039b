// Small elements that several views use.

import { h } from "#lib/dom.js";
import { formatNumber } from "#lib/format.js";
import { getScanName } from "#state/cohort.js";
import { DEFINITIONS } from "#state/definitions.js";

const DECISION_LABELS = { accept: "✓ accepted", reject: "✕ rejected" };

export const renderVerdict = (verdict, text = verdict) =>
  h("span", { class: ["verdict", verdict], title: verdict }, text);

export const renderKey = (key) => h("kbd", { class: "screen-only" }, key);

/** A button with its shortcut. `isPressed` makes it a toggle. */
export const renderButton = (label, key, onclick, { isPressed, ...attributes } = {}) =>
  h(
    "button",
    { type: "button", "aria-pressed": isPressed, onclick, ...attributes },
    label,
    key && [" ", renderKey(key)],
  );

/** Names wrap and are never cut, since exports often differ in only a few characters. */
export const renderScanName = (scan) => [
  h("span", { class: "scan-name" }, getScanName(scan)),
  scan.directory && h("span", { class: "directory" }, ` ${scan.directory}`),
];

export function renderDecision(workspace, scan) {
  const { decision, note, fields, grades } = workspace.getReview(scan.id);
  const hasDetails = Boolean(note || fields.length || Object.keys(grades).length);
  const parts = [DECISION_LABELS[decision], workspace.isCorrected(scan.id) && "corrected", hasDetails && "✎"];
  return h("span", { class: ["decision", decision], title: note }, parts.filter(Boolean).join(" "));
}

/** Say what a missing piece of metadata costs, and how to supply it. */
export function renderMetadataAdvice(code) {
  const { consequence, flag, column } = DEFINITIONS.missingMetadata[code];
  return [
    `${consequence} Give `,
    h("code", null, flag),
    ", or the column ",
    h("code", null, column),
    " in a ",
    h("code", null, "--metadata"),
    " sheet.",
  ];
}

/**
 * A table of measurements, each with its expected error, the limit that this was held against, and its verdict.
 *
 * @param rows {label, value, error, limit, verdict, digits, isChanged, extra, isSelected, onSelect}
 * @param headings the headings of the labels, the values and, if there is one, the `extra` column
 */
export function renderMeasurementTable(report, id, [labelHeading, valueHeading, extraHeading], rows) {
  const showsQuality = !report.isBlind;
  const renderNumber = (text) => h("td", { class: "number" }, text);
  const renderQuality = ({ error, limit, verdict, digits, isChanged }) =>
    isChanged
      ? h(
          "td",
          {
            colspan: 3,
            class: "changed number",
            title: "octgauge review computes the new error and verdict",
          },
          "corrected",
        )
      : [
          renderNumber(formatNumber(error, digits)),
          renderNumber(formatNumber(limit, digits)),
          h("td", null, verdict && renderVerdict(verdict)),
        ];
  const renderRow = (row) =>
    h(
      "tr",
      {
        class: [row.isSelected && "current", row.onSelect && "selectable"],
        "data-name": row.name,
        onclick: row.onSelect,
      },
      h(
        "td",
        null,
        row.onSelect ? h("button", { class: "plain", "aria-pressed": row.isSelected }, row.label) : row.label,
      ),
      h(
        "td",
        { class: ["number", "value", row.isChanged && "changed"] },
        formatNumber(row.value, row.digits, "–"),
      ),
      extraHeading && renderNumber(row.extra),
      showsQuality && renderQuality(row),
    );
  const renderHeading = (text, title) => h("th", { class: "number", title }, text);
  return h(
    "table",
    { id, class: "measurements" },
    h(
      "thead",
      null,
      h(
        "tr",
        null,
        h("th", null, labelHeading),
        renderHeading(valueHeading),
        extraHeading && renderHeading(extraHeading),
        showsQuality && [
          renderHeading("Error", "The expected error against an independent grader"),
          renderHeading(
            "Limit",
            "The largest expected error of a usable value; a good one has at most two thirds of it",
          ),
          h("th", null, "Verdict"),
        ],
      ),
    ),
    h("tbody", null, rows.map(renderRow)),
  );
}
