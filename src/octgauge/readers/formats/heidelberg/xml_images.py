"""Which image files belong to a Heidelberg XML export."""

import html
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from octgauge.core.errors import ReadError
from octgauge.core.reasons import Reason
from octgauge.readers.limits import MAX_XML_BYTES
from octgauge.readers.signatures import IMAGE_SUFFIXES

_HEYEX_STEM = re.compile(r"[0-9A-F]{6,8}")
_TAIL_LENGTH = 200


def read_export_text(path: Path) -> str:
    """Read an export's XML. Only names of people and directories are non-ASCII, and neither is used."""
    if path.stat().st_size > MAX_XML_BYTES:
        raise ReadError(f"The XML is over the limit of {MAX_XML_BYTES >> 20} MB.", Reason.TOO_LARGE)
    return path.read_bytes().decode("utf-8-sig", errors="replace")


def is_truncated(text: str) -> bool:
    """Whether the XML lacks the end tag of its root element."""
    root = re.search(r"<(\w+)", text[:2000])
    return root is None or f"</{root[1]}>" not in text[-_TAIL_LENGTH:]


def is_empty_export(path: Path) -> bool:
    """Whether an XML file has the kind of name that HEYEX gives, and no content."""
    return bool(_HEYEX_STEM.fullmatch(path.stem)) and path.is_file() and path.stat().st_size == 0


def normalize_image_name(url: str) -> str:
    """Return the file name in a URL, as Windows compares names. Its directories are never followed."""
    return unicodedata.normalize("NFC", re.split(r"[\\/]", unquote(url.strip()))[-1]).casefold()


def assign_export_images(exports: Sequence[Path]) -> dict[Path, list[Path]]:
    """Return the image files of each export in one directory.

    A regular expression finds their names, and not a parser, so that a damaged export keeps its images. A
    truncated export also gets the directory's other images of its file type, whose names it has lost.
    """
    siblings = _list_siblings(exports[0]) if exports else {}
    names, truncated = {}, []
    for export in exports:
        try:
            text = read_export_text(export)
        except (OSError, ReadError):  # reading the export reports this
            text = ""
        urls = re.findall(r"<ExamURL>([^<]*)<", text)
        names[export] = list(dict.fromkeys(normalize_image_name(html.unescape(url)) for url in urls))
        if is_truncated(text):
            truncated.append(export)
    unassigned = siblings.keys() - {name for export_names in names.values() for name in export_names}
    for export in truncated:
        suffixes = {Path(name).suffix for name in names[export]} or IMAGE_SUFFIXES
        orphans = sorted(name for name in unassigned if Path(name).suffix in suffixes)
        names[export] += orphans
        unassigned.difference_update(orphans)
    return {export: [siblings[name] for name in names[export] if name in siblings] for export in exports}


def _list_siblings(export: Path) -> dict[str, Path]:
    """Return the files beside `export` by normalized name. A link must stay in the directory."""
    real_directory = export.resolve().parent
    try:
        with os.scandir(export.parent) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError:
        return {}
    return {
        normalize_image_name(entry.name): export.parent / entry.name
        for entry in entries
        if (
            Path(entry).is_file() and Path(entry).resolve().parent == real_directory
            if entry.is_symlink()
            else entry.is_file()
        )
    }
