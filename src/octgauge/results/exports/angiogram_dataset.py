"""Export angiograms with their vessel masks, FAZ masks and FAZ outlines, as a dataset for `train vessels`."""

import re
from collections.abc import Iterator

import numpy as np

from octgauge.core.angio_segmentation import AngioSegmentation
from octgauge.core.scan import AngioScan
from octgauge.results.exports.dataset import encode_png
from octgauge.tabular.schema import DECIMALS
from octgauge.tabular.writer import encode_csv_rows

_MASK_COLUMNS = ("vessels", "large_vessels", "faz")
ANGIOGRAM_COLUMNS = (
    "image", *_MASK_COLUMNS, "faz_outline", "slab", "field_mm", "grader", "case", "group",
    "scan_id", "verdict",
)  # fmt: skip


def get_slab_stem(slab: str) -> str:
    """Return a slab's name, which a device may have given, in a form that is safe in a file name."""
    return re.sub(r"[^\w+.-]", "-", slab)


def get_slab_file_names(scan_id: str, slab: str) -> dict[str, str]:
    """Return the files that a slab can have, relative to the index, by the column that lists each."""
    stem = f"{scan_id}/{get_slab_stem(slab)}"
    masks = {column: f"masks/{stem}_{column}.png" for column in _MASK_COLUMNS}
    return {"image": f"images/{stem}.png", **masks, "faz_outline": f"boundaries/{stem}_faz.csv"}


def encode_angiogram_files(
    scan: AngioScan, segmentation: AngioSegmentation, *, with_masks: bool
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each slab's image and labels. Masks hold 0 and 255."""
    from octgauge.octa.masks import build_slab_masks

    for slab in segmentation.slabs:
        names = get_slab_file_names(scan.scan_id, slab.slab)
        yield names["image"], encode_png(scan.slabs[slab.slab])
        if slab.faz is not None and slab.faz.outline is not None:
            outline_px = slab.faz.outline.astype(float) * slab.image_shape[::-1] - 0.5
            yield names["faz_outline"], encode_csv_rows([("x", "y"), *outline_px.round(DECIMALS).tolist()])
        for column, mask in build_slab_masks(slab).items() if with_masks else ():
            yield names[column], encode_png(mask * np.uint8(255))
