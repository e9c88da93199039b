// The keyboard shortcuts. The help dialog lists them from the same table.

import { groupBy } from "#lib/arrays.js";
import { SCHEMA } from "#state/definitions.js";
import { saveReviewFile } from "#state/file-commands.js";
import {
  beginNote,
  clearReview,
  confirmGrades,
  decideAndAdvance,
  finishNote,
  interpolateCorrections,
  showNextUncertainStretch,
  stepGrade,
  stepHistory,
  toggleSector,
  toggleTool,
} from "#state/review-commands.js";

export const ZOOM_STEP = 1.5;

function focusElement(report, id) {
  report.onChange();
  document.getElementById(id)?.focus();
}

function leaveMode(report) {
  if (report.gesture) report.cancelGesture();
  else if (report.session?.tool) report.session.tool = null;
  else if (!report.current?.isChoosingSector) report.navigateTo(null);
}

function pressDigit(report, index) {
  const { current, session } = report;
  if (current.isChoosingSector) toggleSector(report, SCHEMA.sectors[index]);
  else if (!session?.isEditingBoundary) stepGrade(report, SCHEMA.artifacts[index]);
  else if (index < session.data.names.length) session.boundary = index;
}

const toggleDisplay = (setting) => (report) => report.updateDisplay({ [setting]: !report.display[setting] });
const zoomBy = (factor) => (report) => report.session?.viewport.zoomBy([factor, factor]);
const stepBy = (count) => (report) => report.session?.stepImage(count);
const moveBy = (offset) => (report) => report.moveInQueue(offset);
const chooseTool = (tool) => (report) => toggleTool(report, tool);

// Only the shortcuts that navigate repeat while a key is held, so that a resting finger decides nothing.
const SHORTCUTS = [
  [
    "Deciding",
    "A R",
    "Accept or reject, and open the next scan",
    {
      a: (report) => decideAndAdvance(report, "accept"),
      r: (report) => decideAndAdvance(report, "reject"),
    },
  ],
  [
    "Deciding",
    "N",
    "Write a note; straight after A or R, on the scan just decided",
    {
      n: (report) => beginNote(report) ?? focusElement(report, "note"),
    },
  ],
  ["Deciding", "1–7", "Step an artifact's grade", {}],
  ["Deciding", "G", "Confirm the other grades", { g: confirmGrades }],
  ["Deciding", "F 1–9", `Reject or restore a field: ${SCHEMA.sectors.join(" ")}`, { f: () => {} }],
  ["Deciding", "U", "Clear your decision, grades and fields", { u: clearReview }],
  [
    "Looking",
    "→ ← J K",
    "Next or previous scan",
    { arrowright: moveBy(1), j: moveBy(1), arrowleft: moveBy(-1), k: moveBy(-1) },
    "repeats",
  ],
  [
    "Looking",
    "↓ ↑ wheel",
    "Next or previous B-scan or slab; the Page keys go ten",
    { arrowdown: stepBy(1), arrowup: stepBy(-1), pagedown: stepBy(10), pageup: stepBy(-10) },
    "repeats",
  ],
  [
    "Looking",
    "W",
    "The worst B-scan or slab",
    { w: (report) => report.isBlind || report.session?.showWorst() },
  ],
  [
    "Looking",
    "X",
    "The next uncertain stretch; with Shift, the previous",
    {
      x: (report, { shiftKey }) => showNextUncertainStretch(report, shiftKey ? -1 : 1),
    },
  ],
  [
    "Looking",
    "L E",
    "Overlays on or off; brighten",
    { l: toggleDisplay("showsOverlay"), e: toggleDisplay("isBrightened") },
  ],
  [
    "Looking",
    "+ − Ctrl+wheel",
    "Zoom; Shift+wheel only the width, Alt+wheel only the height",
    { "+": zoomBy(ZOOM_STEP), "=": zoomBy(ZOOM_STEP), "-": zoomBy(1 / ZOOM_STEP) },
    "repeats",
  ],
  [
    "Looking",
    "Z",
    "Fit the retina or the whole frame; enlarge an angiogram",
    { z: (report) => report.session?.toggleFit() },
  ],
  ["Correcting", "C", "Draw a boundary, or the FAZ", { c: chooseTool("draw") }],
  ["Correcting", "1–9", "Choose the boundary", {}],
  ["Correcting", "V", "Restore the model's line where you drag", { v: chooseTool("erase") }],
  ["Correcting", "I", "Interpolate between two corrected B-scans", { i: interpolateCorrections }],
  ["Correcting", "M", "Move the grid's centre", { m: chooseTool("grid") }],
  ["Correcting", "D", "Dismiss a lesion; with Shift, through all its B-scans", { d: chooseTool("dismiss") }],
  [
    "Correcting",
    "Space",
    "Hold to pan; or drag with the right button",
    { " ": (report) => (report.isPanKeyHeld = true) },
    "repeats",
  ],
  [
    "Correcting",
    "Ctrl+Z Ctrl+Y",
    "Undo and redo",
    {
      "ctrl+z": (report, { shiftKey }) => stepHistory(report, shiftKey ? "redo" : "undo"),
      "ctrl+y": (report) => stepHistory(report, "redo"),
    },
  ],
  ["Anywhere", "S", "Save review.csv", { s: saveReviewFile, "ctrl+s": saveReviewFile }],
  [
    "Anywhere",
    "B",
    "Hide or show the automatic verdicts",
    { b: (report) => report.setBlind(!report.isBlind) },
  ],
  ["Anywhere", "Enter", "Start reviewing", { enter: (report) => report.current || report.startReviewing() }],
  ["Anywhere", "Esc", "Put the tool down, or return to the cohort", { escape: leaveMode }],
  [
    "Anywhere",
    "/ ?",
    "Search; this help",
    {
      "/": (report) => focusElement(report, "search"),
      "?": (report) => (report.dialog = { type: "help" }),
    },
  ],
].map(([group, label, help, actions, repeats]) => ({ group, label, help, actions, repeats }));

/** Return [group, shortcuts] pairs. */
export const listShortcuts = () => [...groupBy(SHORTCUTS, ({ group }) => [group])];

function findAction(report, event, key) {
  const { target } = event;
  if (key !== "ctrl+s" && target.matches("input:not([type=checkbox]), select")) {
    const finishTyping = () => target.blur() ?? (target.id === "note" && finishNote(report));
    return ["enter", "escape"].includes(key) && !event.isComposing && finishTyping;
  }
  // These keys activate a focused control, but Space pans while a tool is in use.
  const activatesControl = key === "enter" || (key === " " && !report.session?.tool);
  if (activatesControl && target.matches("button, a, input, summary")) return null;
  const shortcut = SHORTCUTS.find(({ actions }) => Object.hasOwn(actions, key));
  if ((event.repeat && !shortcut?.repeats) || (!report.current && shortcut?.group !== "Anywhere"))
    return null;
  // By position, because some keyboard layouts need Shift for a digit.
  const digit = !key.startsWith("ctrl+") && /^(?:Digit|Numpad)([1-9])$/.exec(event.code)?.[1];
  return digit && report.current ? () => pressDigit(report, digit - 1) : shortcut?.actions[key];
}

export function handleKeyDown(report, event) {
  if (!event.key || event.key === "Shift" || event.altKey || report.dialog) return;
  const key = (event.ctrlKey || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase();
  const { current } = report;
  const action = findAction(report, event, key);
  if (action) {
    event.preventDefault();
    action(report, event);
  }
  // Both states last for one key only.
  if (current)
    Object.assign(current, { isChoosingSector: Boolean(action) && key === "f", justDecided: null });
  if (action || current) report.onChange();
}
