// Modal dialogs, and the toast.

import { h } from "#lib/dom.js";
import { formatCount } from "#lib/format.js";
import { drawAuditSample } from "#state/audit.js";
import { isBlank, normalizeReviewerName } from "#state/definitions.js";
import { adoptWork, readBlind, resumeWork, showList } from "#state/file-commands.js";
import { renderVerdict } from "#views/elements.js";
import { listShortcuts } from "#views/keyboard.js";

/** A button that closes the dialog and then runs `action`. */
function renderAction(report, label, action, attributes = {}) {
  const onclick = () => {
    report.dialog = null;
    action?.();
  };
  return h("button", { type: "button", onclick, ...attributes }, label);
}

function renderForm(report, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    report.dialog = null;
    submit(event.target.elements);
  };
  return h("form", { onsubmit }, children);
}

function renderAuditDialog(report) {
  const { workspace } = report;
  const drawSample = ({ size, seed }) => {
    const audit = drawAuditSample(report.cohort, size.valueAsNumber, seed.value);
    workspace.setAudit(audit);
    showList(report, {
      label: `Audit of ${audit.scanIds.length}, seed ${audit.seed}`,
      scanIds: audit.scanIds,
      audit,
    });
  };
  const renderField = (label, name, value, min) =>
    h(
      "label",
      null,
      label,
      h("input", {
        id: `audit-${name}`,
        name,
        type: "number",
        min,
        required: true,
        ref: (input) => (input.defaultValue = value),
      }),
    );
  return renderForm(
    report,
    drawSample,
    h("h2", null, "Audit a random sample of good scans"),
    h("p", { class: "muted" }, "The same size and seed draw the same scans for every reviewer."),
    workspace.audit &&
      h(
        "p",
        { class: "notice" },
        "Another size or seed replaces your present sample. Your decisions stay, but only the new sample counts as the audit.",
      ),
    h(
      "div",
      { class: "fields" },
      renderField("Scans", "size", workspace.audit?.scanIds.length ?? 20, 1),
      renderField("Seed", "seed", workspace.audit?.seed ?? 1),
    ),
    h(
      "div",
      { class: "actions" },
      renderAction(report, "Cancel"),
      h("button", { id: "draw", class: "primary" }, "Draw"),
    ),
  );
}

function renderReviewFileDialog(report, { fileName, works, list }) {
  const { workspace } = report;
  const isAuthor = (name) =>
    works.some((work) => normalizeReviewerName(work.name) === normalizeReviewerName(name));
  const validateName = ({ target }) => {
    const isUnusable = isBlank(target.value) || isAuthor(target.value);
    target.setCustomValidity(isUnusable ? "A second reading needs a name that is not in the file." : "");
  };
  const createResumeHandler = (work) => () => {
    if (work.name) report.switchReviewer(work.name);
    resumeWork(report, work);
  };
  const renderWork = (work) =>
    h(
      "div",
      { class: "choice" },
      h(
        "span",
        null,
        h("b", null, work.name || "No reviewer is named"),
        `: ${formatCount(work.scanIds.length, "scan")}`,
      ),
      renderAction(
        report,
        work.name ? `I am ${work.name}: resume` : `It is mine: resume as ${workspace.reviewer}`,
        createResumeHandler(work),
        { class: "resume" },
      ),
    );
  const suggestedName = isAuthor(workspace.reviewer) ? "" : workspace.reviewer;
  return renderForm(
    report,
    ({ reader }) => readBlind(report, reader.value.trim(), list),
    h("h2", null, `Open ${fileName}`),
    h("h3", null, "Read the same scans blind"),
    h(
      "p",
      { class: "muted" },
      `You get its ${formatCount(list.scanIds.length, "scan")} without the answers in the file and without the automatic verdicts.`,
    ),
    h(
      "div",
      { class: "choice" },
      h(
        "label",
        null,
        "Your name ",
        h("input", {
          id: "blind-reader",
          name: "reader",
          required: true,
          autocomplete: "off",
          oninput: validateName,
          ref: (input) => (input.defaultValue = suggestedName),
        }),
      ),
      h("button", { id: "read-blind", class: "primary" }, "Read blind"),
    ),
    h("h3", null, "Or continue your own work"),
    works.map(renderWork),
    h(
      "div",
      { class: "actions" },
      renderAction(report, "Only list the scans", () => showList(report, list), { id: "list-only" }),
      renderAction(report, "Cancel"),
    ),
  );
}

function renderReviewersDialog(report) {
  const { workspace } = report;
  const others = workspace.listOtherReviewers();
  const renderOther = ({ name, scanCount }) =>
    h(
      "div",
      { class: "choice" },
      h("span", null, h("b", null, name), `: ${formatCount(scanCount, "scan")}`),
      h(
        "span",
        { class: "toolbar" },
        renderAction(report, "Continue as them", () => report.switchReviewer(name)),
        renderAction(report, "It is mine: rename it", () => adoptWork(report, name), { class: "adopt" }),
      ),
    );
  return [
    h("h2", null, `You are reviewing as ${workspace.reviewer}`),
    h(
      "p",
      { class: "muted" },
      others.length
        ? "This browser also holds the work below. Renaming makes it yours; where both names judged a scan, the later judgement is kept."
        : "This browser holds nobody else's work on this report. To change the reviewer, type a name in the top bar.",
    ),
    others.map(renderOther),
    h("div", { class: "actions" }, renderAction(report, "Close")),
  ];
}

function renderHelpDialog(report) {
  const renderGroup = ([title, shortcuts]) =>
    h(
      "section",
      null,
      h("h3", null, title),
      h(
        "table",
        null,
        h(
          "tbody",
          null,
          shortcuts.map(({ label, help }) =>
            h(
              "tr",
              null,
              h(
                "td",
                null,
                label.split(" ").map((key) => [h("kbd", null, key), " "]),
              ),
              h("td", null, help),
            ),
          ),
        ),
      ),
    );
  return [
    h("div", { class: "spread" }, h("h2", null, "Keys and terms"), renderAction(report, "Close")),
    h(
      "div",
      { class: "help-columns" },
      listShortcuts().map(renderGroup),
      h(
        "section",
        null,
        h("h3", null, "Verdicts"),
        h(
          "p",
          null,
          "Each number's verdict compares its expected error with a limit. An angiogram's follows the grades of seven artifacts. Disease is not poor quality.",
        ),
        h(
          "p",
          null,
          renderVerdict("good"),
          " and ",
          renderVerdict("sufficient"),
          " scans are included unless you reject them. ",
          renderVerdict("poor"),
          " and ",
          renderVerdict("ungraded"),
          " ones are left out unless you accept or repair them.",
        ),
        h("h3", null, "Your work"),
        h(
          "p",
          null,
          "This browser keeps it under your name. Save review.csv when you stop, and merge it with ",
          h("code", null, "octgauge review DIR review.csv"),
          ".",
        ),
      ),
    ),
  ];
}

const renderErrorDialog = (report, { message }) => [
  h("p", { role: "alert" }, message),
  h("div", { class: "actions" }, renderAction(report, "Close")),
];

const DIALOGS = {
  audit: renderAuditDialog,
  reviewFile: renderReviewFileDialog,
  reviewers: renderReviewersDialog,
  help: renderHelpDialog,
  error: renderErrorDialog,
};

export function renderDialog(report) {
  const { dialog } = report;
  if (!dialog) return null;
  const attributes = {
    key: dialog,
    id: `${dialog.type}-dialog`,
    ref: (element) => element.open || element.showModal(),
    oncancel: () => (report.dialog = null),
  };
  return h("dialog", attributes, DIALOGS[dialog.type](report, dialog));
}

export function renderToast({ toast }) {
  return (
    toast &&
    h(
      "div",
      { id: "toast", class: "screen-only", role: "status" },
      toast.message,
      toast.action && h("button", { onclick: toast.action.run }, toast.action.label),
    )
  );
}
