"""Match the paths in a metadata sheet to sources."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from octgauge.core.errors import SettingsError
from octgauge.readers.source import ScanSource


class PathMatch(NamedTuple):
    """`depth` counts the components of the matched path. `is_exact` is false for a parent directory."""

    source: ScanSource
    depth: int
    is_exact: bool


class SourceIndex:
    """Looks up sources by any suffix of the path of one of their files or parent directories."""

    def __init__(self, sources: Sequence[ScanSource], queries: Iterable[str]) -> None:
        """Index only the paths whose last component occurs in `queries`, to save memory."""
        names = {_split_path(query)[-1] for query in queries}
        self._by_suffix: dict[tuple[str, ...], dict[str, list[PathMatch]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for source in sources:
            for path, spelling, is_exact in _list_spellings(source):
                if _split_path(os.path.basename(spelling))[-1] in names:  # noqa: PTH119 (millions of calls)
                    components = _split_path(spelling)
                    match = PathMatch(source, len(components), is_exact)
                    for start in range(len(components)):
                        self._by_suffix[components[start:]][path].append(match)

    def find_sources(self, query: str, base_directory: Path) -> list[PathMatch]:
        """Resolve `query` against `base_directory`, then the working directory, then as a path suffix.

        Raises
        ------
        SettingsError
            If `query` is the suffix of several paths.
        """
        relative = query.replace("\\", "/")
        for base in (base_directory, Path()):
            absolute = os.path.abspath(base / relative)  # noqa: PTH100 (symbolic links stay unresolved)
            if by_path := self._by_suffix.get(_split_path(absolute)):
                by_path = {absolute: by_path[absolute]} if absolute in by_path else by_path
                break
        else:
            by_path = self._by_suffix.get(_split_path(relative), {})
        matches = [match for matches in by_path.values() for match in matches]
        if len(by_path) > 1 and len({match.source.path for match in matches}) > 1:
            raise SettingsError(f"{query!r} matches {len(by_path)} paths. Give more of the path.")
        return matches


def _split_path(path: str) -> tuple[str, ...]:
    """Split a path into components, normalized as Windows and macOS compare them."""
    components = re.split(r"[\\/]", unicodedata.normalize("NFC", path).casefold())
    return tuple(component for component in components if component not in ("", ".", "..")) or ("",)


def _list_spellings(source: ScanSource) -> Iterator[tuple[str, str, bool]]:
    """Yield (path, spelling, is_exact) for a source's files, with and without extension, and directories."""
    directory = Path(os.path.abspath((source.files[0] if source.files else source.path).parent))  # noqa: PTH100
    for file in source.files or (source.path,):
        path = str(directory / file.name)
        yield path, path, True
        if file.suffix:
            yield path, path.removesuffix(file.suffix), True
    yield str(directory), str(directory), bool(source.files) and source.path == source.files[0].parent
    yield from ((str(parent), str(parent), False) for parent in directory.parents)
