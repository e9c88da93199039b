// An image with a vector overlay that can be zoomed, panned and drawn on with a mouse, a pen or a finger.

import { getPointerFractions, h, SKIP_RENDER } from "#lib/dom.js";
import { stepHistory, toggleTool } from "#state/review-commands.js";
import { renderButton } from "#views/elements.js";
import { ZOOM_STEP } from "#views/keyboard.js";

const WHEEL_PX_PER_STEP = 40;
const WHEEL_PX_PER_LINE = 16;
// Per canvas: what it shows, and the wheel's travel since the last step.
const CANVAS_STATES = new WeakMap();

function drawImage(report, canvas, { image, source = [0, 0, image?.width, image?.height], destination }) {
  if (!CANVAS_STATES.has(canvas)) {
    CANVAS_STATES.set(canvas, { wheelTravel: 0 });
    new ResizeObserver(([{ contentRect }]) => {
      if (!contentRect.width || !contentRect.height || !report.session) return;
      report.session.viewport.stageSize = [contentRect.width, contentRect.height];
      report.onChange();
    }).observe(canvas);
  }
  const state = CANVAS_STATES.get(canvas);
  const { box, stageSize } = report.session.viewport;
  const description = [image?.src, source, destination, box, stageSize, devicePixelRatio].join();
  if (description === state.description) return;
  state.description = description;
  [canvas.width, canvas.height] = stageSize.map((side) => Math.round(side * devicePixelRatio));
  const context = canvas.getContext("2d");
  context.scale(canvas.width / box[2], canvas.height / box[3]);
  context.translate(-box[0], -box[1]);
  context.fillRect(0, 0, ...report.session.viewport.imageSize);
  if (image) context.drawImage(image, ...source, ...destination);
}

function handleWheel(report, event) {
  event.preventDefault();
  const { session } = report;
  // Browsers turn a wheel with Shift into horizontal scrolling.
  const travel = (event.deltaY || event.deltaX) * (event.deltaMode ? WHEEL_PX_PER_LINE : 1);
  if (event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) {
    const factor = ZOOM_STEP ** (-travel / 200);
    session.viewport.zoomBy(
      [event.altKey ? 1 : factor, event.shiftKey ? 1 : factor],
      getPointerFractions(event),
    );
    return undefined;
  }
  const state = CANVAS_STATES.get(event.currentTarget.firstChild);
  state.wheelTravel += event.deltaY ? travel : 0;
  if (report.gesture || Math.abs(state.wheelTravel) < WHEEL_PX_PER_STEP) return SKIP_RENDER;
  session.stepImage(Math.sign(state.wheelTravel));
  state.wheelTravel = 0;
  return undefined;
}

/**
 * Return the handlers of a pointer drag. `start(event)` returns the function that receives each event of the
 * drag, or null. Releasing the pointer commits whatever the drag drafted.
 */
export function handleDrag(report, start) {
  const isOwnPointer = ({ pointerId }) => report.gesture?.pointerId === pointerId;
  return {
    onpointerdown(event) {
      // A palm that rests on the screen must not interrupt the pen.
      const move = !report.gesture && start(event);
      if (!move) return;
      if (event.isTrusted) event.currentTarget.setPointerCapture(event.pointerId);
      report.gesture = { pointerId: event.pointerId, move };
      move(event);
    },
    onpointermove: (event) => (isOwnPointer(event) ? report.gesture.move(event) : SKIP_RENDER),
    onpointerup(event) {
      if (!isOwnPointer(event)) return;
      report.gesture = null;
      report.session.editor.commitCorrections();
    },
    onpointercancel: (event) => isOwnPointer(event) && report.cancelGesture(),
  };
}

function startDrag(report, startEvent) {
  const { session } = report;
  const { currentTarget } = startEvent;
  const toImagePoint = ({ clientX, clientY }) =>
    session.viewport.toImagePoint(getPointerFractions({ currentTarget, clientX, clientY }));
  const startPoint = toImagePoint(startEvent);
  if (!session.tool || startEvent.button !== 0 || report.isPanKeyHeld) {
    return (event) => session.viewport.pinPoint(startPoint, getPointerFractions(event));
  }
  const gesture = session.startGesture(startPoint, startEvent);
  // A pen reports many positions per frame.
  const listSamples = (event) => (event.getCoalescedEvents?.().length ? event.getCoalescedEvents() : [event]);
  return gesture && ((event) => gesture.move(listSamples(event).map(toImagePoint)));
}

/**
 * @param picture {image, source, destination}: the rectangle of `image` to draw, and where in the scan
 * @param overlay SVG nodes in the coordinates of the scan
 */
export function renderStage(report, picture, overlay, { canBrighten = true } = {}) {
  const { session, display } = report;
  const attributes = {
    key: session,
    class: ["stage", session.tool && "editing"],
    onwheel: (event) => handleWheel(report, event),
    oncontextmenu: (event) => event.preventDefault() ?? SKIP_RENDER,
    ...handleDrag(report, (event) => startDrag(report, event)),
  };
  return h(
    "div",
    attributes,
    h("canvas", {
      class: [canBrighten && display.isBrightened && "brightened"],
      ref: (canvas) => drawImage(report, canvas, picture),
    }),
    h(
      "svg",
      { class: "overlay", viewBox: session.viewport.box.join(" "), preserveAspectRatio: "none" },
      display.showsOverlay && overlay,
    ),
  );
}

export const renderMissingImages = () =>
  h(
    "p",
    { class: "absent" },
    "No images were kept for this scan. Run check with ",
    h("code", null, "--report all"),
    " to get them.",
  );

export function renderViewControls(report, fitTitle) {
  const { display, session } = report;
  const renderToggle = (label, key, setting) =>
    renderButton(label, key, () => report.updateDisplay({ [setting]: !display[setting] }), {
      isPressed: display[setting],
    });
  const renderZoom = (label, title, factor) =>
    renderButton(label, null, () => session.viewport.zoomBy([factor, factor]), {
      title,
      "aria-label": title,
    });
  return h(
    "span",
    { class: "controls push screen-only" },
    renderToggle("Overlay", "L", "showsOverlay"),
    renderToggle("Brighten", "E", "isBrightened"),
    h(
      "span",
      { class: "segmented" },
      renderZoom("−", "Zoom out", 1 / ZOOM_STEP),
      renderButton("Fit", "Z", () => session.toggleFit(), { title: fitTitle }),
      renderZoom("+", "Zoom in", ZOOM_STEP),
    ),
  );
}

/** @param tools {tool: [label, key, title]}, of which the scan's own are shown */
export function renderEditToolbar(report, tools, ...extraControls) {
  const { session } = report;
  const { editor } = session;
  const renderTool = (tool) => {
    const [label, key, title] = tools[tool];
    return renderButton(label, key, () => toggleTool(report, tool), {
      id: `tool-${tool}`,
      title,
      isPressed: session.tool === tool,
    });
  };
  const renderHistoryButton = (direction, label, title, isEnabled) =>
    renderButton(label, null, () => stepHistory(report, direction), {
      id: direction,
      title,
      disabled: !isEnabled,
    });
  return (
    session.tools.length > 0 &&
    h(
      "div",
      { id: "edit-toolbar", class: "toolbar screen-only" },
      h("span", { class: "segmented" }, session.tools.map(renderTool)),
      extraControls,
      h(
        "span",
        { class: "segmented push" },
        renderHistoryButton("undo", "Undo", "Ctrl+Z", editor.canUndo),
        renderHistoryButton("redo", "Redo", "Ctrl+Y", editor.canRedo),
        renderButton("Revert", null, () => editor.revert(), {
          id: "revert",
          title: "Withdraw all your corrections of this scan",
          disabled: !editor.listCorrections().length,
        }),
      ),
    )
  );
}
