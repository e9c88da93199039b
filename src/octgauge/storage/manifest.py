"""The record of the files that octgauge wrote, which tells them from users' files."""

import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from octgauge.storage.database import open_database
from octgauge.storage.staging import StagedFile, compute_file_digest
from octgauge.storage.write_errors import translate_write_errors

STATE_DIRECTORY = ".octgauge"  # the lock, the manifest and the staging area
# The file and table names are part of the stored format.
MANIFEST_FILE = "ledger.sqlite"
_SCHEMA = """CREATE TABLE IF NOT EXISTS written (
    name TEXT, digest TEXT, size INTEGER, modified_ns INTEGER, run INTEGER, PRIMARY KEY (name, digest)
) WITHOUT ROWID"""


class Manifest:
    """Each written file's relative name and digest, and the run that last wrote or retained it."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._database = open_database(directory / STATE_DIRECTORY / MANIFEST_FILE, _SCHEMA)
        self._run_id = uuid.uuid4().int >> 66

    def close(self) -> None:
        self._database.close()

    def __contains__(self, name: str) -> bool:
        return self._database.execute("SELECT 1 FROM written WHERE name = ?", (name,)).fetchone() is not None

    def get_digest(self, name: str) -> str | None:
        """Return the digest of a file that exists as octgauge wrote it, else None."""
        query = "SELECT digest, size, modified_ns FROM written WHERE name = ?"
        versions = self._database.execute(query, (name,)).fetchall()
        if not versions:
            return None
        try:
            stat = (self._directory / name).stat()
            if len(versions) == 1 and versions[0][1:] == (stat.st_size, stat.st_mtime_ns):
                return versions[0][0]
            digest = compute_file_digest(self._directory / name)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        return digest if any(digest == version[0] for version in versions) else None

    def list_names(self, pattern: str, *, stale_only: bool = False) -> list[str]:
        """List the names that match a glob; with `stale_only`, those that this run has not touched."""
        query = "SELECT DISTINCT name FROM written WHERE name GLOB ? AND run != ?"
        return [
            row[0] for row in self._database.execute(query, (pattern, self._run_id if stale_only else -1))
        ]

    @contextmanager
    def record_replacement(self, files: Mapping[str, StagedFile]) -> Iterator[None]:
        """Record old and new versions while the block moves `files`, so that a kill leaves a known file."""
        stats = {name: staged.path.stat() for name, staged in files.items()}
        self._execute_many(
            "REPLACE INTO written VALUES (?, ?, ?, ?, ?)",
            ((name, files[name].digest, s.st_size, s.st_mtime_ns, self._run_id) for name, s in stats.items()),
        )
        yield
        self._execute_many(
            "DELETE FROM written WHERE name = ? AND digest != ?",
            ((name, staged.digest) for name, staged in files.items()),
        )

    def retain_names(self, names: Iterable[str]) -> None:
        """Attribute files of an earlier run to this run."""
        self._execute_many("UPDATE written SET run = ? WHERE name = ?", ((self._run_id, n) for n in names))

    def remove_names(self, names: Iterable[str]) -> None:
        self._execute_many("DELETE FROM written WHERE name = ?", ((name,) for name in names))

    def _execute_many(self, statement: str, parameters: Iterable[tuple[object, ...]]) -> None:
        with translate_write_errors(f"into {self._directory}"), self._database:
            self._database.executemany(statement, parameters)
