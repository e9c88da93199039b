// An angiogram's slab with its artifact marks and FAZ, beside the vessel map and the device's FAZ image.

import { h } from "#lib/dom.js";
import { getReasonLabel } from "#state/definitions.js";
import { renderGridOverlay } from "#viewers/grid-overlay.js";
import { ARTIFACT_COLOURS, FAZ_COLOUR } from "#viewers/palette.js";
import { renderEditToolbar, renderMissingImages, renderStage, renderViewControls } from "#viewers/stage.js";
import { renderButton } from "#views/elements.js";

const TOOLS = {
  draw: ["Draw FAZ", "C", "Trace the outline of the FAZ in one stroke"],
  grid: ["Grid", "M", "Move the grid's centre"],
};

// A mark smaller than this fraction of the image's width is circled, so that it cannot be overlooked.
const MIN_MARK_SIZE = 0.08;

function renderMarks({ slab, size }, renderOutline) {
  return slab.marks.map(({ artifact, outline }) => {
    const ranges = [0, 1]
      .map((axis) => outline.map((point) => point[axis]))
      .map((values) => [Math.min(...values), Math.max(...values)]);
    const isSmall = ranges.every(([low, high]) => high - low < MIN_MARK_SIZE);
    const [cx, cy] = ranges.map(([low, high], axis) => ((low + high) / 2) * size[axis]);
    return h(
      "g",
      { "data-artifact": artifact, color: ARTIFACT_COLOURS[artifact] },
      renderOutline(outline, { class: "mark" }),
      isSmall && h("circle", { class: "halo", cx, cy, r: 0.75 * MIN_MARK_SIZE * size[0] }),
    );
  });
}

function renderPanes(report) {
  const { session, isBlind } = report;
  const { scan, data, slab, size, drawnFaz } = session;
  const renderOutline = (outline, attributes) =>
    h("polygon", { points: outline.map(([x, y]) => [x * size[0], y * size[1]]).join(" "), ...attributes });
  const faz = h(
    "g",
    { stroke: FAZ_COLOUR },
    slab.fazOutline && renderOutline(slab.fazOutline, { class: drawnFaz ? "replaced" : "faz" }),
    drawnFaz && renderOutline(drawnFaz.outline, { class: "drawn" }),
  );
  const centre = session.movedGridCentre ?? slab.gridCentre;
  const grid =
    data.gridSource &&
    renderGridOverlay(
      `translate(${centre[0] * size[0]} ${centre[1] * size[1]}) scale(${size[0] / scan.field_mm})`,
    );
  const marks = isBlind ? [] : renderMarks(session, renderOutline);
  const renderPane = (imageIndex, caption, overlay) =>
    imageIndex != null &&
    h(
      "figure",
      null,
      renderStage(report, { image: data.images[imageIndex], destination: [0, 0, ...size] }, overlay, {
        canBrighten: imageIndex === slab.image,
      }),
      h("figcaption", null, caption),
    );
  const panes = [
    renderPane(slab.image, "Angiogram", [marks, faz, session.tool === "grid" && grid]),
    renderPane(slab.vesselMap, "Vessel map", [grid, faz]),
    ...data.deviceFaz.map(({ image, label }) => renderPane(image, label, faz)),
  ].filter(Boolean);
  const shownPanes = session.isEnlarged ? panes.slice(0, 1) : panes;
  return h("div", { class: ["panes", shownPanes.length > 2 && "two-rows"] }, shownPanes);
}

/** The artifacts are named here and not on the image, where their labels would overlap and hide vessels. */
function renderLegend({ session: { scan, slab, drawnFaz }, isBlind }) {
  const marked = new Set(slab.marks.map(({ artifact }) => artifact));
  const artifacts = Object.entries(isBlind ? {} : scan.grades).filter(
    ([artifact, grade]) => grade || marked.has(artifact),
  );
  const renderArtifactKey = ([artifact, grade]) =>
    h(
      "span",
      {
        class: ["swatch", !marked.has(artifact) && "hollow"],
        style: `--colour: ${ARTIFACT_COLOURS[artifact]}`,
      },
      `${getReasonLabel(artifact)} ${grade}`,
      !marked.has(artifact) && " (not marked on this slab)",
    );
  return h(
    "div",
    { id: "legend", class: "toolbar" },
    h("span", { class: "controls wrap" }, artifacts.map(renderArtifactKey)),
    h(
      "span",
      { class: "controls push" },
      (slab.fazOutline || drawnFaz) && h("span", { class: "key", style: `--colour: ${FAZ_COLOUR}` }, "FAZ"),
      slab.fazOutline && drawnFaz && h("span", { class: "key replaced" }, "model's"),
    ),
  );
}

export function renderAngiogramViewer(report) {
  const { session, isBlind } = report;
  const renderSlabTab = ({ name, marks }, index) => {
    const label = [
      name === "unknown" ? "slab not named" : name,
      !isBlind && marks.length > 0 && h("span", { class: "has-marks", title: "Has marked artifacts" }, " ◆"),
    ];
    return renderButton(label, null, () => session.showSlab(index), {
      class: "slab",
      isPressed: index === session.slabIndex,
    });
  };
  const hasImage = session.slab.image != null;
  return [
    h(
      "div",
      { class: "toolbar" },
      h("span", { class: "controls wrap" }, session.data.slabs.map(renderSlabTab)),
      hasImage && renderViewControls(report, "Alternate between the angiogram alone and all images"),
    ),
    hasImage
      ? [renderPanes(report), renderLegend(report), renderEditToolbar(report, TOOLS)]
      : renderMissingImages(),
  ];
}
