"""Recognize octgauge's own files in a directory of results, so that they are not taken for inputs."""

import re
import sqlite3
from collections.abc import Callable, Container
from contextlib import closing, suppress
from pathlib import Path

from octgauge.storage.manifest import MANIFEST_FILE, STATE_DIRECTORY
from octgauge.storage.run_info import INCOMPLETE_MARKER, RUN_FILE

DEMO_INPUT_DIRECTORY = "phantoms"  # written by octgauge, and yet inputs
_SCAN_ID_GLOB = "*/s" + "[0-9a-f]" * 16 + "*"
# These hold without the manifest. Files named by a scan ID are too many to load from it.
_RESULT_NAME = re.compile(
    rf"""(
        [^/]+\.(csv|json|js) | {re.escape(INCOMPLETE_MARKER)}
        | (report|boundaries|vessel_maps|export)/(.+/)?s[0-9a-f]{{16}}.*
        | report/((index|changes)\.html|changes/.+|.+\.(js|css))
        | export/dataset[^/]*\.csv | review/[^/]+\.(csv|md|txt)
        | cache/(scores/.+|(octgauge|records)\.sqlite.*)
    )""",
    re.VERBOSE,
)


def contains_results(entry_names: Container[str]) -> bool:
    """Return whether a directory with these entries is an output directory."""
    return STATE_DIRECTORY in entry_names or (RUN_FILE in entry_names and "report" in entry_names)


def create_result_file_filter(directory: Path) -> Callable[[str], bool]:
    """Return a predicate for octgauge's files. It takes names relative to `directory`, with `/`."""
    written: set[str] = set()
    # `immutable` neither locks nor changes the database, which may belong to another run or be read-only.
    uri = (directory.absolute() / STATE_DIRECTORY / MANIFEST_FILE).as_uri() + "?mode=ro&immutable=1"
    with suppress(sqlite3.Error), closing(sqlite3.connect(uri, uri=True)) as database:
        query = "SELECT name FROM written WHERE name NOT GLOB ? AND name NOT GLOB ?"
        written = {row[0] for row in database.execute(query, (_SCAN_ID_GLOB, f"{DEMO_INPUT_DIRECTORY}/*"))}

    def is_result_file(name: str) -> bool:
        original = re.sub(r"^backup-\d+/|\.edited-\d+(?=\.[^.]+$)", "", name)
        return original in written or _RESULT_NAME.fullmatch(original) is not None

    return is_result_file
