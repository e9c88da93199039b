"""Complete files that wait, under temporary names, to be committed to an output directory."""

import hashlib
import uuid
from dataclasses import dataclass
from pathlib import Path

from octgauge.core.errors import OutputError
from octgauge.storage.write_errors import translate_write_errors

_DIGEST_LENGTH = 32


def compute_digest(content: bytes) -> str:
    """Return the digest under which the manifest records `content`."""
    return hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]


def compute_file_digest(path: Path) -> str:
    """Return `compute_digest` of a file, without loading it whole."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGEST_LENGTH]


@dataclass(frozen=True)
class StagedFile:
    """A complete file under a temporary name."""

    path: Path
    digest: str


@dataclass(frozen=True)
class StagingArea:
    """The picklable part of an output directory: workers stage files, and the main process commits them."""

    directory: Path

    @property
    def output_directory(self) -> Path:
        return self.directory.parents[1]

    def create_path(self) -> Path:
        """Return an unused temporary path."""
        return self.directory / uuid.uuid4().hex

    def require_access(self) -> None:
        """Raise `OutputError` if this process cannot see the output directory."""
        if not self.directory.is_dir():
            raise OutputError(
                f"A worker cannot see the output directory {self.output_directory}. On a cluster, the inputs "
                "and the output must be on shared storage, under the same paths on every machine."
            )

    def stage_file(self, content: bytes | str) -> StagedFile:
        """Write `content`, text as UTF-8, to a temporary path."""
        data = content.encode() if isinstance(content, str) else content
        path = self.create_path()
        with translate_write_errors(f"into {self.output_directory}"):
            path.write_bytes(data)
        return StagedFile(path, compute_digest(data))
