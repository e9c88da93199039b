// The constants that the page shares with Python, which embeds them (see cohort.py).

export const DEFINITIONS = Object.freeze(JSON.parse(document.getElementById("definitions").textContent));

/** The columns and spellings of review files, from results/review_schema.py. */
export const SCHEMA = DEFINITIONS.schema;

export const getReasonLabel = (code) => DEFINITIONS.reasons[code]?.label ?? code;

export const getReasonAdvice = (code) => DEFINITIONS.reasons[code]?.advice ?? "";

/** The key by which names are compared, as `normalize_reviewer_name` computes it. */
export const normalizeReviewerName = (name) =>
  name.normalize("NFKC").toUpperCase().toLowerCase().trim().split(/\s+/).join(" ");

/** Whether a cell, or a name, says that it has no value. */
export const isBlank = (text = "") => SCHEMA.blankSpellings.includes(text.trim().toLowerCase());

/** Whether a scan with this verdict is included when nobody decides otherwise. */
export const isUsable = (verdict) => verdict === "good" || verdict === "sufficient";
