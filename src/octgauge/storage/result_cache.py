"""The disposable cache from which an interrupted or repeated run resumes."""

import zlib
from collections.abc import Iterable
from typing import Self

from octgauge.storage.database import open_database
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.write_errors import translate_write_errors

# Users have directories named `cache` too, so the file's name says whose it is.
CACHE_FILE = "cache/octgauge.sqlite"
_SCHEMA = "CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, value BLOB)"


class ResultCache:
    """Bytes under a key that covers everything they depend on. Use it inside an open `OutputDirectory`."""

    def __init__(self, output: OutputDirectory) -> None:
        self._path = output.path / CACHE_FILE

    def __enter__(self) -> Self:
        with translate_write_errors(self._path):
            self._path.parent.mkdir(exist_ok=True)
            self._database = open_database(self._path, _SCHEMA)
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    def __contains__(self, key: str) -> bool:
        return self.get(key) is not None

    def get(self, key: str) -> bytes | None:
        """Return the value, or None if it is missing or corrupt."""
        row = self._database.execute("SELECT value FROM results WHERE key = ?", (key,)).fetchone()
        try:
            return zlib.decompress(row[0]) if row else None
        except zlib.error:
            return None

    def put(self, key: str, value: bytes) -> None:
        """Store a value, committed at once."""
        with translate_write_errors(self._path), self._database:
            self._database.execute("REPLACE INTO results VALUES (?, ?)", (key, zlib.compress(value, 1)))

    def retain_only(self, keys: Iterable[str]) -> None:
        """Delete every other key."""
        retained = set(keys)
        stale = [row for row in self._database.execute("SELECT key FROM results") if row[0] not in retained]
        with translate_write_errors(self._path), self._database:
            self._database.executemany("DELETE FROM results WHERE key = ?", stale)
