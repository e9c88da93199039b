"""The columns and accepted spellings of review and correction files.

`review` parses files with these definitions, and the report embeds them, so that both read a file alike.
"""

import unicodedata
from enum import StrEnum

from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.octa.quality.grades import ARTIFACTS, MAX_GRADE
from octgauge.tabular.cells import MISSING_VALUES


class Decision(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"


class CorrectionTarget(StrEnum):
    """Values of the `boundary` column that correct something other than a layer boundary."""

    GRID_CENTRE = "grid_centre"
    FAZ = "faz"
    DISMISSED_LESION = "dismissed_lesion"


REVIEW_COLUMNS = (
    "scan_id", "reviewer", "decision", "note", "rejected_fields", *ARTIFACTS, "blind", "audit", "reviewed_at",
    "renamed_from",
)  # fmt: skip
CORRECTION_COLUMNS = (
    "scan_id", "reviewer", "bscan", "boundary", "x", "y", "segment", "slab", "reviewed_at", "renamed_from",
)  # fmt: skip
# Other headings for our columns. Headings are compared without case, spacing and punctuation.
HEADING_ALIASES = {"notes": "note", "comment": "note", "grader": "reviewer", "reader": "reviewer"}
SCAN_ID_PATTERN = r"s[0-9a-f]{16}"

# The keys of these tables are outputs of `normalize_keyword`.
DECISION_SPELLINGS = {
    spelling: decision for decision in Decision for spelling in (decision.value, f"{decision.value}ed")
}
# A flag may also be any number that equals 1 or 0, with a decimal point or comma.
FLAG_SPELLINGS = dict.fromkeys(("true", "yes", "y", "x"), True) | dict.fromkeys(("false", "no", "n"), False)


def normalize_reviewer_name(name: str) -> str:
    """Return the key by which reviewers' names are compared: without case and repeated whitespace.

    Case is folded by `upper().lower()`, because JavaScript has no `casefold`.
    """
    return " ".join(unicodedata.normalize("NFKC", name).upper().lower().split())


def normalize_keyword(text: str) -> str:
    """Return a cell as a key of the spelling tables: in lower case, without padding or final full stops."""
    return unicodedata.normalize("NFKC", text).strip().lower().rstrip(".")


def build_report_schema() -> dict[str, object]:
    """Return the definitions as JSON-serializable values, for the report's scripts."""
    return {
        "reviewColumns": REVIEW_COLUMNS,
        "correctionColumns": CORRECTION_COLUMNS,
        "correctionTargets": {target.name: target.value for target in CorrectionTarget},
        "headingAliases": HEADING_ALIASES,
        "scanIdPattern": SCAN_ID_PATTERN,
        "decisionSpellings": DECISION_SPELLINGS,
        "flagSpellings": FLAG_SPELLINGS,
        "blankSpellings": sorted(MISSING_VALUES),
        "sectors": ETDRS_SECTORS,
        "artifacts": ARTIFACTS,
        "maxGrade": MAX_GRADE,
    }
