"""Write a single file outside an output directory."""

import os
import uuid
from pathlib import Path

from octgauge.core.errors import OutputError
from octgauge.storage.write_errors import translate_write_errors


def write_new_file(path: Path, content: bytes, *, overwrite: bool = False) -> None:
    """Write `content` atomically, creating the parent directories.

    Raises `OutputError` if `path` exists with other content, unless `overwrite` is set.
    """
    with translate_write_errors(path):
        if not overwrite and os.path.lexists(path) and not (path.is_file() and path.read_bytes() == content):
            raise OutputError(f"{path} exists, so it is not overwritten. Remove it, or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            temporary_path.write_bytes(content)
            temporary_path.replace(path)
        finally:
            temporary_path.unlink(missing_ok=True)
