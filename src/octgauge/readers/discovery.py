"""Find the files under the input paths, and the sources that they form."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from octgauge.core.errors import SettingsError
from octgauge.readers.grouping import group_directory
from octgauge.readers.source import FileFormat, ScanSource
from octgauge.readers.stacks import is_numbered_series
from octgauge.storage.result_files import contains_results, create_result_file_filter

# What operating systems and disc burners leave in directories, besides names that begin with a dot.
_SYSTEM_NAMES = frozenset(
    {
        "thumbs.db",
        "desktop.ini",
        "dicomdir",
        "__macosx",
        "$recycle.bin",
        "system volume information",
        "@eadir",
    }
)

# For each enclosing output directory: the current directory's prefix within it, and its file filter.
_ResultFilters = tuple[tuple[str, Callable[[str], bool]], ...]


def discover_sources(
    paths: Iterable[str | Path], *, stack: bool = False, exclude: Iterable[str | Path] = ()
) -> list[ScanSource]:
    """Find every source in or under `paths`, without decoding any pixels.

    Parameters
    ----------
    paths
        Files and directories.
    stack
        Treat the plain images of each directory as one volume.
    exclude
        Files and directories to skip. octgauge's own output files are always skipped.

    Returns
    -------
    list of ScanSource
        Each source once, in natural order.
    """
    visited = {os.path.realpath(path) for path in exclude}
    files_by_directory: dict[Path, list[Path]] = defaultdict(list)
    for path in map(Path, paths):
        if path.is_dir():
            visited.add(os.path.realpath(path))
            for directory, files in _walk_directories(path, visited):
                files_by_directory[directory] += files
        elif path.is_file():
            files_by_directory[path.parent].append(path)
        else:
            raise SettingsError(f"There is no file or directory {path}.")
    # One directory may have been given in two spellings.
    merged: dict[str, dict[str, Path]] = defaultdict(dict)
    for directory, files in files_by_directory.items():
        files_by_name = merged[os.path.realpath(directory)]
        for file in files:
            files_by_name.setdefault(file.name, file)
    sources = [
        source
        for files_by_name in merged.values()
        for source in group_directory(
            [files_by_name[name] for name in sorted(files_by_name, key=compute_natural_key)], stack
        )
    ]
    return sorted(sources, key=lambda source: [compute_natural_key(part) for part in source.path.parts])


def find_stack_candidates(sources: Sequence[ScanSource]) -> list[Path]:
    """Return the directories whose single images are numbered and of one size, as a volume's B-scans are."""
    files_by_directory = defaultdict(list)
    for source in sources:
        if source.format is FileFormat.IMAGE:
            files_by_directory[source.path.parent].append(source.path)
    return [directory for directory, files in files_by_directory.items() if is_numbered_series(files)]


def compute_natural_key(name: str) -> tuple[list[str | int], str]:
    """Return a case-insensitive sort key that orders numbers by value: 1, 2, 10."""
    parts = re.split(r"(\d+)", os.path.splitext(name)[0].casefold())  # noqa: PTH122 (a name, not a path)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def _walk_directories(root: Path, visited: set[str]) -> Iterator[tuple[Path, list[Path]]]:
    """Yield each directory with its files. `visited` holds real paths, so that a cycle of links ends."""
    pending: list[tuple[Path, _ResultFilters]] = [(root, ())]
    while pending:
        directory, filters = pending.pop()
        try:
            with os.scandir(directory) as listing:
                entries = sorted(listing, key=lambda entry: (entry.is_symlink(), entry.name))
        except OSError:
            yield directory.parent, [directory]  # so that it gets a row with the error
            continue
        if contains_results({entry.name for entry in entries}):
            filters += (("", create_result_file_filter(directory)),)
        real_directory, files = os.path.realpath(directory), []
        for entry in entries:
            name, is_link = entry.name, entry.is_symlink()
            if name.startswith((".", "~$")) or name.casefold() in _SYSTEM_NAMES:
                continue
            real_path = os.path.realpath(entry) if is_link else os.path.join(real_directory, name)  # noqa: PTH118
            if real_path in visited:
                continue
            if os.path.isdir(entry) if is_link else entry.is_dir():  # noqa: PTH112 (never raises)
                # A link to an ancestor would pull in everything beside the input.
                if not Path(real_directory).is_relative_to(real_path):
                    visited.add(real_path)
                    pending.append(
                        (directory / name, tuple((f"{prefix}{name}/", test) for prefix, test in filters))
                    )
            elif _is_regular_file(entry) and not any(test(prefix + name) for prefix, test in filters):
                files.append(directory / name)
        yield directory, files


def _is_regular_file(entry: os.DirEntry[str]) -> bool:
    """False for a pipe or device, which would block on opening. A broken link counts, to get an error row."""
    if not entry.is_symlink():
        return entry.is_file()
    return os.path.isfile(entry) or not os.path.exists(entry)  # noqa: PTH110, PTH113 (never raise)
