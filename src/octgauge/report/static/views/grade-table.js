// An angiogram's artifact grades for the reviewer to correct, and the verdict that follows from them.

import { h } from "#lib/dom.js";
import { sum } from "#lib/math.js";
import { DEFINITIONS, getReasonLabel, isUsable, SCHEMA } from "#state/definitions.js";
import { setGrade, updateReview } from "#state/review-commands.js";
import { renderButton, renderKey, renderVerdict } from "#views/elements.js";

// What grades 1 to 3 stand for, in short. docs/angiography.md has the whole scheme.
const GRADE_GUIDE = {
  motion: [
    "a few thin lines, vessels unbroken",
    "up to a tenth of the lines, or shifted vessels",
    "more, or a wide central band",
  ],
  defocus: [
    "soft, but capillaries can be followed",
    "capillaries gone from up to a tenth of the area",
    "gone from more",
  ],
  tilt: ["one side weaker, capillaries still there", "one side lost, up to a tenth of the area", "more lost"],
  decentration: [
    "fovea off by 5–10% of the width, or a corner cut",
    "off by 10–20%, or cut into the grid",
    "further off, or cut into the centre",
  ],
  shadow: [
    "small, or away from the centre",
    "up to a tenth of the centre, or large elsewhere",
    "more of the centre",
  ],
  faz_segmentation: ["wrong in one quarter", "wrong in two quarters", "wrong in three or four"],
  refractive_shift: [
    "one faint step in brightness",
    "a plain band, up to a tenth of the centre",
    "more of the centre",
  ],
};

/** AROMA's rule, as `compute_aroma_verdict` applies it. */
function applyGradingRule(grades) {
  const given = Object.values(grades).filter((grade) => grade !== null);
  const [total, highest] = [sum(given), Math.max(...given)];
  const isPoor = highest >= SCHEMA.maxGrade || total > DEFINITIONS.maxAcceptableGradeSum;
  return given.length
    ? { total, highest, verdict: isPoor ? "poor" : highest === 2 ? "sufficient" : "good" }
    : null;
}

/** Grades alone include or exclude nothing, so a decision is asked for where they contradict the inclusion. */
function renderDecisionPrompt(report, verdict) {
  const { decision } = report.review;
  const automaticInclusion = report.isBlind ? null : isUsable(report.current.scan.verdict);
  const isIncluded = decision ? decision === "accept" : automaticInclusion;
  if (isIncluded === isUsable(verdict)) return null;
  const [proposal, label] = isUsable(verdict) ? ["accept", "Accept it"] : ["reject", "Reject it"];
  const state = decision
    ? `you ${decision}ed it`
    : report.isBlind
      ? "grades alone decide nothing"
      : `it stays ${isIncluded ? "included" : "excluded"} until you decide`;
  return h(
    "div",
    { id: "grade-prompt", class: "notice choice" },
    h("span", null, `Your grades make the scan ${verdict}, but ${state}.`),
    renderButton(label, null, () => updateReview(report, { decision: proposal }), { class: "screen-only" }),
  );
}

export function renderGradeTable(report) {
  const own = report.review.grades;
  const automatic = report.isBlind ? {} : report.current.scan.grades;
  const hasOwnGrades = Object.keys(own).length > 0;
  const outcome = applyGradingRule({ ...automatic, ...own });
  const renderGrade = (artifact, meaning, grade) =>
    renderButton(grade, null, () => setGrade(report, artifact, own[artifact] === grade ? undefined : grade), {
      class: [automatic[artifact] === grade && "suggested"],
      title: `${getReasonLabel(artifact)} ${grade}: ${meaning}`,
      isPressed: own[artifact] === grade,
    });
  const renderRow = (artifact, index) =>
    h(
      "tr",
      { "data-artifact": artifact },
      h("td", null, renderKey(index + 1), " ", getReasonLabel(artifact)),
      h(
        "td",
        { class: "number" },
        ["absent", ...GRADE_GUIDE[artifact]].map((meaning, grade) => renderGrade(artifact, meaning, grade)),
      ),
    );
  return h(
    "section",
    null,
    h(
      "div",
      { class: "spread" },
      h("h3", null, "Artifact grades"),
      h("span", { class: "hint" }, report.isBlind ? "blue: yours" : "grey: automatic, blue: yours"),
    ),
    h("table", { class: "grades" }, h("tbody", null, SCHEMA.artifacts.map(renderRow))),
    outcome && [
      h(
        "p",
        { id: "grade-outcome", class: "spread" },
        h("span", null, `Sum ${outcome.total}, highest ${outcome.highest}`),
        h("b", null, hasOwnGrades && "With your grades: ", renderVerdict(outcome.verdict)),
      ),
      h(
        "p",
        { class: "hint" },
        `AROMA's rule: poor with any ${SCHEMA.maxGrade} or a sum over ${DEFINITIONS.maxAcceptableGradeSum}; else sufficient with any 2.`,
      ),
      hasOwnGrades && renderDecisionPrompt(report, outcome.verdict),
    ],
  );
}
