// Interpolation, statistics and hashing.

export const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

export const interpolate = (start, end, fraction) => start + (end - start) * fraction;

export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Return the linearly interpolated quantile of values in ascending order; NaN if there are none. */
export function computeQuantile(sortedValues, fraction) {
  const index = fraction * (sortedValues.length - 1);
  return interpolate(sortedValues[Math.floor(index)], sortedValues[Math.ceil(index)], index % 1);
}

function computeBinomialCdf(successCount, trialCount, probability) {
  let logTerm = trialCount * Math.log1p(-probability);
  let total = 0;
  for (let count = 0; count <= successCount; count++) {
    total += Math.exp(logTerm);
    logTerm += Math.log(((trialCount - count) / (count + 1)) * (probability / (1 - probability)));
  }
  return total;
}

/** Return the exact (Clopper-Pearson) 95% interval of a proportion. */
export function computeProportionInterval(successCount, trialCount) {
  const findProbability = (count, target) => {
    let [low, high] = [0, 1];
    while (high - low > 1e-6) {
      const middle = (low + high) / 2;
      if (computeBinomialCdf(count, trialCount, middle) > target) low = middle;
      else high = middle;
    }
    return low;
  };
  return [findProbability(successCount - 1, 0.975), findProbability(successCount, 0.025)];
}

/** FNV-1a with a final mix. Storage keys and audit samples depend on it, so it must never change. */
export function hashText(text) {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++)
    hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return (hash ^ (hash >>> 13)) >>> 0;
}

/** Drop the points of a polyline that lie within `tolerance` of it without them (Ramer-Douglas-Peucker). */
export function simplifyPolyline(points, tolerance) {
  const [[x0, y0], [x1, y1]] = [points[0], points.at(-1)];
  const length = Math.hypot(x1 - x0, y1 - y0);
  let [farthest, maxDistance] = [0, tolerance];
  points.forEach(([x, y], index) => {
    const area = Math.abs((x1 - x0) * (y - y0) - (y1 - y0) * (x - x0));
    const distance = length ? area / length : Math.hypot(x - x0, y - y0);
    if (distance > maxDistance) [farthest, maxDistance] = [index, distance];
  });
  if (!farthest) return [points[0], points.at(-1)];
  return [
    ...simplifyPolyline(points.slice(0, farthest + 1), tolerance).slice(0, -1),
    ...simplifyPolyline(points.slice(farthest), tolerance),
  ];
}
