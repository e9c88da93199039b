"""Write the report's page and list of scans, and `paths.js`, which keeps what identifies them outside it."""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import IO, Any

from octgauge.report.definitions import build_definitions
from octgauge.report.rendering import TEMPLATES, build_import_map, render_page
from octgauge.report.script_data import SCRIPT_PREFIX, encode_data_script, encode_literal

FileOpener = Callable[[str], AbstractContextManager[IO[bytes]]]


@dataclass(frozen=True)
class ReportRow:
    """A row of `scans.csv`, duplicates and refused files included; the latter have no ID or summary.

    `path`, `message` (why a file was refused) and `metadata` (a sheet's own columns) go to `paths.js` only.
    """

    path: str
    verdict: str
    reasons: Sequence[str] = ()
    scan_id: str = ""
    summary: Mapping[str, Any] | None = None
    message: str = ""
    metadata: Mapping[str, str] = field(default_factory=dict)


def write_report(rows: Iterable[ReportRow], open_file: FileOpener) -> None:
    """Write the cohort's page.

    Parameters
    ----------
    rows
        In any order. They are streamed.
    open_file
        Opens a file for writing, by its path in the output directory.
    """
    digest = hashlib.sha256()
    with open_file("report/cohort.js") as cohort, open_file("paths.js") as paths:
        for file in (cohort, paths):
            file.write(SCRIPT_PREFIX + b"{rows: [\n")
        for row in rows:
            shareable = {"id": row.scan_id, "verdict": row.verdict, "reasons": list(row.reasons)}
            line = encode_literal(shareable | dict(row.summary or {})) + b",\n"
            digest.update(line)
            cohort.write(line)
            paths.write(encode_literal([row.path, row.message, dict(row.metadata)]) + b",\n")
        # The two lists pair up by index, so the page ignores the paths of any other run.
        for file in (cohort, paths):
            file.write(b"], stamp: " + encode_literal(digest.hexdigest()[:16]) + b"};\n")
    write_changes_link(open_file, None)
    page = render_page(
        TEMPLATES / "cohort.html", definitions=build_definitions(), import_map=build_import_map()
    )
    with open_file("report/index.html") as file:
        file.write(page)


def write_changes_link(open_file: FileOpener, eye_count: int | None) -> None:
    """Show the cohort page's link to `changes.html`, which compares `eye_count` eyes; None hides it."""
    with open_file("report/changes.js") as file:
        file.write(encode_data_script(None if eye_count is None else {"eyeCount": eye_count}))
