// The top bar: navigation, progress, the reviewer's name, and opening and saving.

import { h, SKIP_RENDER } from "#lib/dom.js";
import { formatCount, formatInteger } from "#lib/format.js";
import { changeReviewer, openFile, saveReviewFile } from "#state/file-commands.js";

function renderProgress({ cohort, workspace, storage }) {
  const decided = [...workspace.reviews].filter(
    ([scanId, { decision }]) => decision && cohort.getScan(scanId),
  );
  const unsavedCount = workspace.countUnsavedScans();
  return h(
    "span",
    { id: "progress" },
    `${formatInteger(decided.length)} of ${formatInteger(cohort.scans.length)} reviewed`,
    unsavedCount > 0 &&
      h(
        "span",
        { class: "unsaved screen-only" },
        ` · ${formatCount(unsavedCount, "scan")} not saved`,
        storage.hasUnstoredValues && h("b", { role: "alert" }, ", and this browser cannot keep your work"),
      ),
  );
}

function renderReviewer(report) {
  const { workspace } = report;
  const onchange = ({ target }) => {
    changeReviewer(report, target.value.trim());
    target.value = workspace.reviewer;
  };
  const onfocus = ({ target }) => target.select() ?? SKIP_RENDER;
  const title = "The author of your decisions. Type your name; another name is another reviewer.";
  return h(
    "span",
    { class: "reviewer" },
    h("label", { for: "reviewer" }, "Reviewer"),
    h("input", {
      id: "reviewer",
      class: [workspace.hasGeneratedName && "generated"],
      value: workspace.reviewer,
      title,
      size: 13,
      autocomplete: "off",
      spellcheck: "false",
      onchange,
      onfocus,
    }),
    h(
      "button",
      {
        id: "show-reviewers",
        title: "Other work in this browser",
        "aria-label": "Reviewers",
        onclick: () => (report.dialog = { type: "reviewers" }),
      },
      "▾",
    ),
  );
}

export function renderHeader(report) {
  const onFileChosen = async ({ target }) => {
    if (target.files[0]) await openFile(report, target.files[0]);
    target.value = "";
    report.onChange();
  };
  const isReviewing = Boolean(report.current);
  return [
    h(
      "nav",
      { class: "screen-only" },
      h(
        "button",
        {
          id: "show-cohort",
          class: "tab",
          "aria-pressed": !isReviewing,
          onclick: () => report.navigateTo(null),
        },
        "Cohort",
      ),
      h(
        "button",
        {
          id: "show-scan",
          class: "tab",
          "aria-pressed": isReviewing,
          onclick: () => isReviewing || report.startReviewing(),
        },
        "Review",
      ),
      report.changesPage &&
        h(
          "a",
          {
            id: "show-changes",
            class: "tab",
            href: "changes.html",
            title: `${formatCount(report.changesPage.eyeCount, "eye")} compared between visits`,
          },
          "Changes",
        ),
    ),
    renderProgress(report),
    h("span", { class: "print-only push" }, `Reviewer: ${report.workspace.reviewer}`),
    h(
      "div",
      { class: "bar-tools screen-only" },
      h(
        "label",
        { title: "Hide the automatic verdicts (B)" },
        h("input", {
          id: "blind",
          type: "checkbox",
          checked: report.isBlind,
          onchange: ({ target }) => report.setBlind(target.checked),
        }),
        " Hide verdicts",
      ),
      renderReviewer(report),
      h(
        "button",
        {
          id: "load",
          title: "Open a review.csv, disagreements.csv or any list of scan IDs",
          onclick: () => document.getElementById("load-file").click(),
        },
        "Open…",
      ),
      h("input", {
        id: "load-file",
        type: "file",
        accept: ".csv,.tsv,.txt",
        hidden: true,
        onchange: onFileChosen,
      }),
      h(
        "button",
        {
          id: "save",
          class: "primary",
          title: "Save your decisions and corrections (S)",
          onclick: () => saveReviewFile(report),
        },
        "Save review.csv",
      ),
      h(
        "button",
        {
          id: "show-help",
          title: "Keys and terms",
          "aria-label": "Help",
          onclick: () => (report.dialog = { type: "help" }),
        },
        "?",
      ),
    ),
  ];
}
