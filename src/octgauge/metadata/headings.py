"""The headings under which a metadata sheet describes a study's design."""

from collections.abc import Iterable
from enum import StrEnum

from octgauge.tabular.cells import normalize_heading


class StudyRole(StrEnum):
    PARTICIPANT = "participant"
    VISIT = "visit"
    DATE = "date"
    DEVICE = "device"
    PROTOCOL = "protocol"


# Normalized headings, in order of preference. A date identifies the visit where no column names it.
_DATE_HEADINGS = (
    "visitdate", "date", "scandate", "examdate", "examinationdate", "acquisitiondate", "sheetacquisitiondate",
    "studydate", "imagingdate", "octdate", "dateofvisit", "dateofscan", "dateofexam", "dateofexamination",
)  # fmt: skip
STUDY_HEADINGS = {
    StudyRole.PARTICIPANT: tuple(
        noun + suffix
        for noun in ("participant", "patient", "subject")
        for suffix in ("", "id", "no", "number", "code")
    ),
    StudyRole.VISIT: (
        "visit", "visitid", "visitname", "visitno", "visitnumber", "visitlabel", "timepoint", *_DATE_HEADINGS,
    ),
    StudyRole.DATE: _DATE_HEADINGS,
    StudyRole.DEVICE: ("sheetdevice", "instrument", "scanner"),
    StudyRole.PROTOCOL: ("protocol", "scanprotocol", "scantype", "region"),
}  # fmt: skip


def find_study_column(columns: Iterable[str], role: StudyRole | str) -> str | None:
    """Find the column that has a role in the study's design.

    Parameters
    ----------
    columns
        A sheet's pass-through headings, in any case and spacing.
    role
        The role. Without a visit column, the date column is returned for `visit`.

    Returns
    -------
    str or None
        The heading as `columns` spells it.
    """
    by_normalized = {normalize_heading(column): column for column in columns}
    return next(filter(None, map(by_normalized.get, STUDY_HEADINGS[StudyRole(role)])), None)
