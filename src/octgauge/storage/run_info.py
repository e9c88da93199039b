"""`run.json`, which describes a finished run, and the marker that an unfinished one leaves."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from octgauge import __version__
from octgauge.core.errors import OutputError

if TYPE_CHECKING:
    from octgauge.storage.output_directory import OutputDirectory

RUN_FILE = "run.json"
INCOMPLETE_MARKER = "octgauge-incomplete.txt"  # outside the hidden directory, so that copies keep it
INCOMPLETE_MESSAGE = (
    "A run of octgauge stopped while it was replacing these results, so old and new files are mixed. "
    "Run that command again: finished work is kept."
)


def write_run_info(
    output: "OutputDirectory", command: str, details: Mapping[str, Any], *, format_version: int = 1
) -> None:
    """Write `run.json` and end the run. Call it after every other file is written.

    Parameters
    ----------
    output
        The open output directory.
    command
        The CLI command, such as `check`.
    details
        Further keys, such as `models`, `settings` and `counts`. They must hold no path.
    format_version
        The version of this command's output files.
    """
    header = {"format_version": format_version, "version": __version__, "command": command}
    output.write_file(RUN_FILE, json.dumps(header | dict(details), indent=2) + "\n")
    output.end_run()


def read_run_info(directory: Path) -> dict[str, Any] | None:
    """Return the content of a directory's `run.json`, or None if it has none that octgauge wrote."""
    try:
        run_info = json.loads((directory / RUN_FILE).read_bytes())
    except (OSError, ValueError):
        return None
    is_ours = isinstance(run_info, dict) and {"format_version", "version"} <= run_info.keys()
    return run_info if is_ours else None


def require_complete_run(directory: Path) -> None:
    """Raise `OutputError` if a run was interrupted after it had begun to replace the directory's results."""
    if (directory / INCOMPLETE_MARKER).exists():
        raise OutputError(f"The results in {directory} are incomplete. {INCOMPLETE_MESSAGE}")
