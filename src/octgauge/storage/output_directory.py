"""Write into an output directory: atomically, one run at a time, and never over users' files."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import BinaryIO, Self

from octgauge.core.errors import OutputError
from octgauge.storage.manifest import STATE_DIRECTORY, Manifest
from octgauge.storage.run_info import INCOMPLETE_MARKER, INCOMPLETE_MESSAGE, RUN_FILE, read_run_info
from octgauge.storage.staging import StagedFile, StagingArea, compute_file_digest
from octgauge.storage.write_errors import translate_write_errors


class OutputDirectory:
    """A locked output directory: `with OutputDirectory(path) as output: output.write_file(name, content)`.

    Names are relative, with forward slashes. What happens to an existing file of the same name depends on
    the manifest:

    - as octgauge wrote it: it is replaced;
    - edited since: it is renamed to `NAME.edited-N` and listed in `backups`;
    - never written by octgauge: the run stops with an `OutputError`;
    - unknown, because results were copied without their manifest: it moves to `backup-N/`, and is listed too.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self.staging = StagingArea(self.path / STATE_DIRECTORY / "staging")
        self.backups: list[Path] = []
        self._entry_page: str | None = None
        self._marker_pending = False

    def __enter__(self) -> Self:
        from filelock import FileLock, Timeout

        if self.path.exists() and not self.path.is_dir():
            raise OutputError(f"The output {self.path} is a file. Give a directory.")
        state_directory = self.path / STATE_DIRECTORY
        with translate_write_errors(f"into {self.path}"), ExitStack() as stack:
            state_directory.mkdir(parents=True, exist_ok=True)
            try:
                stack.enter_context(FileLock(state_directory / "lock", timeout=0))
            except Timeout:
                raise OutputError(
                    f"Another octgauge run is writing into {self.path}. Wait, or use another directory."
                ) from None
            shutil.rmtree(self.staging.directory, ignore_errors=True)  # left by a killed run
            self.staging.directory.mkdir(exist_ok=True)
            stack.callback(shutil.rmtree, self.staging.directory, ignore_errors=True)
            self._manifest = Manifest(self.path)
            stack.callback(self._manifest.close)
            if RUN_FILE not in self._manifest and read_run_info(self.path) is not None:
                (state_directory / "adopted").touch()
            self._is_adopted = (state_directory / "adopted").exists()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def begin_run(self, command: str, *, entry_page: str | None = None) -> None:
        """Start a run, which `write_run_info` ends.

        From the first file that the run replaces until its end, the directory is marked as incomplete and
        has no `entry_page`, so that a mixture of two runs cannot pass for a result.

        Raises `OutputError` if the directory holds the results of another command.
        """
        command_file = self.path / STATE_DIRECTORY / "verb"  # the name is part of the stored format
        with translate_write_errors(command_file):
            if (self.path / RUN_FILE).exists():
                previous = command_file.read_text() if command_file.exists() else ""
                previous = previous or (read_run_info(self.path) or {}).get("command", "")
                if previous and previous != command:
                    raise OutputError(
                        f"{self.path} holds the results of octgauge {previous}. "
                        f"Give {command} a directory of its own."
                    )
            command_file.write_text(command)
        self._entry_page, self._marker_pending = entry_page, True

    def end_run(self) -> None:
        """Mark the directory as complete."""
        self._marker_pending = False
        with translate_write_errors(f"into {self.path}"):
            (self.path / INCOMPLETE_MARKER).unlink(missing_ok=True)

    def write_file(self, name: str, content: bytes | str) -> Path:
        """Write a whole file, text as UTF-8, and return its path."""
        self.commit_files({name: self.staging.stage_file(content)})
        return self.path / name

    @contextmanager
    def open_file(self, name: str) -> Iterator[BinaryIO]:
        """Open a file to stream bytes into. It is committed if the block ends without an error."""
        path = self.staging.create_path()
        with translate_write_errors(self.path / name):
            with path.open("wb") as file:
                yield file
            self.commit_files({name: StagedFile(path, compute_file_digest(path))})

    def commit_files(self, files: Mapping[str, StagedFile]) -> None:
        """Move staged files to their names. A file whose content is unchanged is not touched."""
        changed = {}
        for name, staged in files.items():
            with translate_write_errors(self.path / name):
                if self.get_digest(name) == staged.digest:
                    staged.path.unlink()
                else:
                    self._prepare_target(name, staged.digest)
                    changed[name] = staged
        self.retain_files(files.keys() - changed.keys())
        with translate_write_errors(f"into {self.path}"), self._manifest.record_replacement(changed):
            for name, staged in changed.items():
                target = self.path / name
                with translate_write_errors(target):
                    if not target.parent.is_dir():
                        target.parent.mkdir(parents=True)
                    staged.path.replace(target)

    def get_digest(self, name: str) -> str | None:
        """Return the digest of a file that exists as octgauge wrote it, else None."""
        return self._manifest.get_digest(name)

    def is_replaceable(self, name: str) -> bool:
        """Return whether `name` is unused, or holds an unedited file of octgauge's."""
        return not os.path.lexists(self.path / name) or self.get_digest(name) is not None

    def list_written_files(self, pattern: str = "*") -> list[str]:
        """List the names in the manifest that match a glob, in which `*` also matches `/`."""
        return self._manifest.list_names(pattern)

    def require_no_foreign_files(self, names: Iterable[str]) -> None:
        """Raise `OutputError` if a name holds a file that octgauge never wrote. Call it before long work."""
        for name in () if self._is_adopted else names:
            if name not in self._manifest and os.path.lexists(self.path / name):
                raise OutputError(
                    f"{self.path / name} was not written by octgauge, so it is not overwritten. "
                    "Move it away, or choose another output directory."
                )

    def retain_files(self, names: Iterable[str]) -> None:
        """Keep files of an earlier run from becoming stale."""
        self._manifest.retain_names(names)

    def remove_stale_files(self, subdirectory: str) -> None:
        """Remove octgauge's unedited files under `subdirectory`, unless this run wrote or retained them."""
        self._remove_files(self._manifest.list_names(f"{subdirectory}/*", stale_only=True))

    def remove_file(self, name: str) -> None:
        """Remove a file if it exists as octgauge wrote it."""
        self._remove_files([name])

    def describe_backups(self) -> list[str]:
        """Return a note on the files that were moved instead of overwritten, if there were any."""
        if not self.backups:
            return []
        return [
            "Files that had been edited, or might have been, were kept under new names: "
            f"{len(self.backups):,}, such as {self.backups[0]}."
        ]

    def _remove_files(self, names: list[str]) -> None:
        for name in names:
            with translate_write_errors(self.path / name):
                if self.get_digest(name) is not None:
                    (self.path / name).unlink()
                    with suppress(OSError):  # raised at the first directory that is not empty
                        for directory in Path(name).parents[:-1]:
                            (self.path / directory).rmdir()
        # An edited file stays in the manifest, so that a later run backs it up instead of stopping.
        self._manifest.remove_names(name for name in names if not os.path.lexists(self.path / name))

    def _prepare_target(self, name: str, new_digest: str) -> None:
        """Make it safe to move a new version to `name`."""
        target = self.path / name
        if not os.path.lexists(target):
            return
        is_unedited = self.get_digest(name) is not None
        if not is_unedited:
            if target.is_file() and compute_file_digest(target) == new_digest:
                return
            self.require_no_foreign_files([name])
        self._mark_incomplete()
        if not is_unedited:
            self._back_up_file(name)

    def _mark_incomplete(self) -> None:
        if self._marker_pending:
            self._marker_pending = False
            (self.path / INCOMPLETE_MARKER).write_text(INCOMPLETE_MESSAGE + "\n")
            if self._entry_page is not None:
                self._remove_files(self._manifest.list_names(self._entry_page, stale_only=True))

    def _back_up_file(self, name: str) -> None:
        target = self.path / name
        if name in self._manifest:
            backup = _find_unused_path(target.with_stem(f"{target.stem}.edited-{n}") for n in count(1))
        else:
            backup = self._backup_directory / name
            backup.parent.mkdir(parents=True, exist_ok=True)
        if target.is_file():
            # A copy, so that an interruption never leaves the name without a file: it may hold reviews.
            shutil.copy2(target, backup, follow_symlinks=False)
        else:
            target.rename(backup)
        self.backups.append(backup)

    @cached_property
    def _backup_directory(self) -> Path:
        return _find_unused_path(self.path / f"backup-{number}" for number in count(1))


def _find_unused_path(candidates: Iterable[Path]) -> Path:
    return next(path for path in candidates if not os.path.lexists(path))
