"""Translate failures of the file system into errors that say what to do."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from octgauge.core.errors import OutputError

_DISK_FULL_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def translate_write_errors(target: str | Path) -> Iterator[None]:
    """Raise `OutputError`, naming `target`, in place of an `OSError` or an SQLite I/O error."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        if isinstance(error, PermissionError):
            advice = "If it is open in Excel or another program, close it; else check its permissions,"
        elif getattr(error, "errno", errno.ENOSPC) in _DISK_FULL_CODES:
            advice = "The disk or your quota seems to be full. Free some space,"
        else:
            advice = "Check the output directory,"
        raise OutputError(
            f"Cannot write {target}: {cause}. {advice} then run the same command again: "
            "finished work is kept."
        ) from error
