// The entry point: load the cohort, create the state, and connect it to the views and the window's events.

import { Renderer } from "#lib/dom.js";
import { loadDataScript } from "#lib/files.js";
import { Cohort } from "#state/cohort.js";
import { Report } from "#state/report.js";
import { renderDialog, renderToast } from "#views/dialogs.js";
import { renderHeader } from "#views/header.js";
import { handleKeyDown } from "#views/keyboard.js";
import { renderOverview } from "#views/overview.js";
import { renderScanPage } from "#views/scan-page.js";

async function startApp() {
  // The file names are awaited too, because a search that survives a reload may depend on them.
  const [rows, paths, changes] = await Promise.all(
    ["cohort.js", "../paths.js", "changes.js"].map(loadDataScript),
  );
  const root = document.getElementById("app");
  if (!rows) {
    root.textContent = "cohort.js is missing. Copy the whole report directory, or run check again.";
    return;
  }
  const report = new Report(new Cohort(rows, paths), changes);
  const renderBody = () => [
    report.current ? renderScanPage(report) : renderOverview(report),
    renderToast(report),
    renderDialog(report),
  ];
  const { render } = new Renderer([
    [document.getElementById("header"), () => renderHeader(report)],
    [root, renderBody],
  ]);
  report.onChange = render;

  const followAddress = () => {
    report.followAddress();
    render();
  };
  const releasePanKey = () => {
    report.isPanKeyHeld = false;
  };
  addEventListener("hashchange", followAddress);
  addEventListener("keydown", (event) => handleKeyDown(report, event));
  addEventListener("keyup", ({ key }) => key === " " && releasePanKey());
  addEventListener("blur", releasePanKey);
  addEventListener("beforeunload", (event) => {
    if (report.storage.hasUnstoredValues && report.workspace.countUnsavedScans()) event.preventDefault();
  });
  followAddress();
  document.body.dataset.ready = "true";
}

startApp();
