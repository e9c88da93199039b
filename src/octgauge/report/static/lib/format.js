// Numbers as text. Values arrive with the tables' precision and are rounded only here.

/** Return `value` with `digits` decimals, or `fallback` if it is missing. */
export const formatNumber = (value, digits, fallback = "") =>
  Number.isFinite(value) ? value.toFixed(digits) : fallback;

export const formatInteger = (value) => value.toLocaleString("en");

export const formatCount = (count, noun) => `${formatInteger(count)} ${noun}${count === 1 ? "" : "s"}`;

export const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;

/** Join the parts that are present with a middle dot. */
export const joinFacts = (...parts) => parts.flat().filter(Boolean).join(" · ");
