// The trend of a measure with its noise band, and the Bland-Altman plot of retakes.

import { describeMeasure } from "#changes/state.js";
import { h } from "#lib/dom.js";
import { formatNumber } from "#lib/format.js";

const FULL_SIZE = { width: 520, height: 250, left: 56, right: 36, top: 14, bottom: 34 };
const SPARKLINE_SIZE = { width: 110, height: 26, left: 4, right: 4, top: 3, bottom: 3 };

function createScale(values, start, stop, paddingFraction) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const padding = (high - low) * paddingFraction || Math.abs(high) * 0.02 || 1e-3;
  const mapToAxis = (value) =>
    start + ((value - low + padding) / (high - low + 2 * padding)) * (stop - start);
  return Object.assign(mapToAxis, { low: low - padding, high: high + padding });
}

function listTicks({ low, high }) {
  const magnitude = 10 ** Math.floor(Math.log10((high - low) / 4));
  const step = magnitude * [1, 2, 5, 10].find((factor) => (high - low) / (magnitude * factor) <= 6);
  const first = Math.ceil(low / step);
  return Array.from(
    { length: Math.floor(high / step) - first + 1 },
    (_, k) => +((first + k) * step).toPrecision(10),
  );
}

function renderYAxis(y, size, title) {
  return [
    listTicks(y).map((tick) => [
      h("line", { class: "gridline", x1: size.left, x2: size.width - size.right, y1: y(tick), y2: y(tick) }),
      h("text", { x: size.left - 6, y: y(tick) + 4, "text-anchor": "end" }, tick),
    ]),
    h("text", { transform: `translate(12 ${size.height / 2}) rotate(-90)`, "text-anchor": "middle" }, title),
  ];
}

/** Plot each visit's change from its baseline. The band is ± `threshold`, where noise stays in 95%. */
export function renderTrend(pairs, measure, { isSparkline = false } = {}) {
  const size = isSparkline ? SPARKLINE_SIZE : FULL_SIZE;
  const visits = pairs.filter((pair) => pair.changes.has(measure));
  if (!visits.length) return null;
  const hasDays = visits.every((pair) => pair.days !== null);
  const toPoint = (pair, index) => ({
    ...pair.changes.get(measure),
    pair,
    time: hasDays ? pair.days : index + 1,
  });
  const points = visits.map(toPoint);
  points.unshift({
    time: 0,
    change: 0,
    threshold: points[0].threshold,
    pair: { label: visits[0].baselineLabel },
  });
  const x = createScale(
    points.map(({ time }) => time),
    size.left,
    size.width - size.right,
    0.03,
  );
  const extremes = points.flatMap(({ change, threshold }) => [change, threshold ?? 0, -(threshold ?? 0)]);
  const y = createScale(extremes, size.height - size.bottom, size.top, 0.1);
  const toCoordinates = (list, getValue) =>
    list.map((point) => `${x(point.time)},${y(getValue(point))}`).join(" ");
  const tested = points.filter(({ threshold }) => threshold !== null);
  const band = `${toCoordinates(tested, (p) => p.threshold)} ${toCoordinates(tested.toReversed(), (p) => -p.threshold)}`;
  const { label, unit, digits } = describeMeasure(measure);
  const renderPoint = ({ time, change, significant, pair }, index) => [
    h(
      "circle",
      {
        class: [significant && "significant", index && significant === null && "untested"],
        cx: x(time),
        cy: y(change),
        r: isSparkline ? 2.5 : 5,
      },
      h("title", null, `${pair.label}: ${formatNumber(change, digits)} ${unit}`),
    ),
    !isSparkline && h("text", { x: x(time), y: size.height - 18, "text-anchor": "middle" }, pair.label),
    !isSparkline &&
      hasDays &&
      h("text", { x: x(time), y: size.height - 4, "text-anchor": "middle" }, `day ${time}`),
  ];
  return h(
    "svg",
    {
      class: ["chart", isSparkline && "sparkline"],
      viewBox: `0 0 ${size.width} ${size.height}`,
      role: "img",
      "aria-label": `Trend of ${label}`,
    },
    h("polygon", { class: "noise-band", points: band }),
    !isSparkline && renderYAxis(y, size, `Change${unit && `, ${unit}`}`),
    h("polyline", { class: "trend", points: toCoordinates(points, (point) => point.change) }),
    points.map(renderPoint),
  );
}

/** Plot the difference of two takes against their mean, with the bias and the 95% limits of agreement. */
export function renderBlandAltman({
  measure,
  points,
  mean_difference: bias,
  coefficient_of_repeatability: limit,
  mean_threshold: threshold,
}) {
  const size = FULL_SIZE;
  const x = createScale(
    points.map(([mean]) => mean),
    size.left,
    size.width - size.right,
    0.08,
  );
  const extremes = [
    ...points.map(([, difference]) => difference),
    bias + limit,
    bias - limit,
    threshold,
    -threshold,
  ];
  const y = createScale(extremes, size.height - size.bottom, size.top, 0.1);
  const { label, unit } = describeMeasure(measure);
  const span = { x1: size.left, x2: size.width - size.right };
  return h(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${size.width} ${size.height}`,
      role: "img",
      "aria-label": `Bland-Altman plot of ${label}`,
    },
    h("rect", {
      class: "noise-band",
      x: span.x1,
      width: span.x2 - span.x1,
      y: y(threshold),
      height: y(-threshold) - y(threshold),
    }),
    renderYAxis(y, size, `Difference${unit && `, ${unit}`}`),
    [bias - limit, bias, bias + limit].map((level, index) =>
      h("line", { class: ["trend", index !== 1 && "dashed"], ...span, y1: y(level), y2: y(level) }),
    ),
    points.map(([mean, difference]) => h("circle", { cx: x(mean), cy: y(difference), r: 3 })),
    listTicks(x).map((tick) => h("text", { x: x(tick), y: size.height - 20, "text-anchor": "middle" }, tick)),
    h(
      "text",
      { x: size.width / 2, y: size.height - 4, "text-anchor": "middle" },
      `Mean of two takes${unit && `, ${unit}`}`,
    ),
  );
}
