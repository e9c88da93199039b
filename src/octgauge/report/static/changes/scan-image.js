// A B-scan or an angiogram from the scan report's own images, for showing two visits side by side.

import { h } from "#lib/dom.js";

function renderBScan(data, bscan) {
  const [sheet, sheetRow, , rowCount] = data.frames[bscan];
  const image = data.images[sheet];
  // Every B-scan is shown over the same depth, so that the two visits have the same scale.
  const depth = Math.max(rowCount, 260 * data.axialScale);
  const size = { width: data.shape[2], height: rowCount };
  return h(
    "svg",
    {
      class: "scan-image",
      viewBox: `0 0 ${size.width} ${depth}`,
      preserveAspectRatio: "none",
      role: "img",
      "aria-label": `B-scan ${bscan}`,
    },
    h(
      "svg",
      { ...size, y: (depth - rowCount) / 2, viewBox: `0 ${sheetRow} ${size.width} ${rowCount}` },
      h("image", { href: image.src, width: image.width, height: image.height }),
    ),
  );
}

/** `data` is undefined while it loads. Without `bscan`, a volume shows its middle B-scan. */
export function renderScanImage(data, bscan) {
  if (data === undefined) return h("div", { class: "scan-image" });
  if (!data?.images.length || data.images.includes(null)) {
    return h("p", { class: "muted" }, "The report has no image of this scan.");
  }
  if (data.frames) return renderBScan(data, bscan ?? Math.floor(data.frames.length / 2));
  return h("img", { class: "scan-image", src: data.images[data.slabs[0].image].src, alt: "Angiogram" });
}
