// The entry point of changes.html.

import { renderCohort } from "#changes/cohort-view.js";
import { renderEye } from "#changes/eye-view.js";
import { ChangeReport } from "#changes/state.js";
import { Renderer } from "#lib/dom.js";
import { loadDataScript } from "#lib/files.js";

async function startApp() {
  const [cohort, labels] = await Promise.all(
    ["changes/cohort.js", "../change_labels.js"].map(loadDataScript),
  );
  const root = document.getElementById("app");
  if (!cohort) {
    root.textContent =
      "changes/cohort.js is missing. Copy the whole report directory, or run compare-visits again.";
    return;
  }
  const report = new ChangeReport(cohort, labels);
  report.onChange = new Renderer([
    [root, () => (report.current ? renderEye(report) : renderCohort(report))],
  ]).render;
  addEventListener("hashchange", () => report.followAddress());
  await report.followAddress();
  document.body.dataset.ready = "true";
}

startApp();
