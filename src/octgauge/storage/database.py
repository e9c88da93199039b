"""Open the SQLite files of a locked output directory."""

import sqlite3
from pathlib import Path

# With an exclusive lock the write-ahead log needs no shared memory, which network drives lack.
_PRAGMAS = (
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
    "PRAGMA wal_autocheckpoint = 200;"
)


def open_database(path: Path, schema: str) -> sqlite3.Connection:
    """Connect to `path` and apply `schema`. A corrupt file is recreated, so `path` must be octgauge's own."""
    try:
        return _connect_and_verify(path, schema)
    except sqlite3.OperationalError:  # an I/O error, not corruption
        raise
    except sqlite3.DatabaseError:
        for suffix in ("", "-wal", "-shm", "-journal"):
            path.with_name(path.name + suffix).unlink(missing_ok=True)
        return _connect_and_verify(path, schema)


def _connect_and_verify(path: Path, schema: str) -> sqlite3.Connection:
    connection = sqlite3.connect(path)
    try:
        connection.executescript(_PRAGMAS + schema)
        if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("integrity check failed")
    except sqlite3.Error:
        connection.close()
        raise
    return connection
