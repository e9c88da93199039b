"""Encode data as scripts, which a page opened from disk can load although it cannot fetch JSON."""

import base64
import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import fields
from operator import attrgetter
from typing import Any

import numpy as np

# The tables' precision. The page rounds only for display, so no value is rounded to a tie first.
DECIMALS = 4
# The script leaves its value on its own element, where `loadDataScript` in static/lib/files.js finds it.
SCRIPT_PREFIX = b"document.currentScript.payload="


def round_number(value: float | None) -> float | None:
    """Round to `DECIMALS`; None for a missing number."""
    return round(float(value), DECIMALS) if value is not None and math.isfinite(value) else None


def encode_literal(value: object) -> bytes:
    """Encode a JavaScript literal: ASCII JSON, whatever text it holds, with NaN for a missing float."""
    return json.dumps(value, separators=(",", ":")).encode("ascii")


def encode_data_script(value: object) -> bytes:
    """Encode a script that delivers `value` to the page."""
    return SCRIPT_PREFIX + encode_literal(value) + b";\n"


def convert_to_columns(rows: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """Transpose dataclass rows to one list per field, without the fields that the page does not show."""
    if not rows:
        return {}
    names = [field.name for field in fields(rows[0]) if "repeatability" not in field.name]
    columns = zip(*map(attrgetter(*names), rows), strict=True)
    return {
        name: np.array(values, float).round(DECIMALS).tolist()
        if isinstance(values[0], float | np.floating)
        else values
        for name, values in zip(names, columns, strict=True)
    }


def pack_array(values: np.ndarray) -> str:
    """Compress integers from 0 to 65535 to Base64 text, which `unpackArray` in static/lib/files.js decodes.

    The differences of consecutive values are small, so after zigzag coding their high bytes are runs of zero.
    """
    differences = np.diff(values.astype(np.uint16).ravel(), prepend=np.uint16(0)).view(np.int16)
    zigzag = ((differences << 1) ^ (differences >> 15)).view(np.uint16)
    compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
    planes = (compressor.compress(plane.astype(np.uint8).data) for plane in (zigzag, zigzag >> 8))
    return base64.b64encode(b"".join(planes) + compressor.flush()).decode("ascii")


def pack_runs(labels: np.ndarray) -> str:
    """Pack the runs of equal nonzero labels along the last axis of a 3D array.

    Returns
    -------
    str
        `pack_array` of 5 x runs: the first and second index, the start, the stop and the label.
    """
    rows = labels.view(np.uint8).reshape(-1, labels.shape[-1])
    row_indices = np.flatnonzero(rows.max(axis=1))
    padded = np.pad(rows[row_indices], ((0, 0), (1, 1)))
    edge_rows, edges = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), labels.shape[-1] + 1)
    edge_labels = padded[edge_rows, edges + 1]
    starts = np.flatnonzero(edge_labels)
    indices = np.divmod(row_indices[edge_rows[starts]], labels.shape[1])
    return pack_array(np.stack([*indices, edges[starts], edges[starts + 1], edge_labels[starts]]))
