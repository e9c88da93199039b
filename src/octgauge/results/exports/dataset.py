"""Export structural scans as a labelled dataset in OCT5k's formats, which the other commands read."""

from collections.abc import Iterator, Mapping

import numpy as np

from octgauge.core.scan import OctScan
from octgauge.core.segmentation import LESION_NAMES, OctSegmentation, round_to_stored_precision
from octgauge.metadata.headings import StudyRole, find_study_column
from octgauge.tabular.writer import encode_csv_rows

DATASET_COLUMNS = (
    "image",
    "boundaries",
    "mask",
    "grader",
    "case",
    "group",
    "scan_id",
    "bscan",
    "verdict",
    "lesions",
)


def get_bscan_file_names(scan_id: str, bscan_index: int) -> dict[str, str]:
    """Return the files that a B-scan can have, relative to `dataset.csv`, by the column that lists each."""
    stem = f"{scan_id}/{bscan_index:04d}"
    return {
        "image": f"images/{stem}.png",
        "boundaries": f"boundaries/{stem}.csv",
        "mask": f"masks/{stem}.png",
        "lesions": f"lesions/{stem}.png",
    }


def encode_dataset_files(
    scan: OctScan, segmentation: OctSegmentation, *, with_masks: bool
) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each B-scan's image and labels, without a screenshot's surround."""
    for index, boundaries in enumerate(round_to_stored_precision(segmentation.boundaries)):
        names = get_bscan_file_names(scan.scan_id, index)
        yield names["image"], encode_png(scan.pixels[index])
        yield names["boundaries"], encode_boundary_table(segmentation.names, boundaries)
        if with_masks:
            yield names["mask"], encode_png(compute_region_labels(boundaries, scan.pixels.shape[1]))
        if with_masks and segmentation.lesions is not None:
            yield names["lesions"], encode_lesion_mask(segmentation.lesions[index], segmentation.lesion_names)


def encode_lesion_mask(labels: np.ndarray, lesion_names: tuple[str, ...]) -> bytes:
    """Encode one B-scan's labels as a PNG in which k stands for `LESION_NAMES[k - 1]`."""
    dataset_labels = np.array([0, *(LESION_NAMES.index(name) + 1 for name in lesion_names)], np.uint8)
    return encode_png(dataset_labels[labels])


def encode_boundary_table(names: tuple[str, ...], boundaries: np.ndarray) -> bytes:
    """Encode boundaries x columns as a CSV file with a column `x` and one for each boundary."""
    return encode_csv_rows([["x", *names], *([x, *rows] for x, rows in enumerate(boundaries.T.tolist()))])


def compute_region_labels(boundaries: np.ndarray, row_count: int) -> np.ndarray:
    """Label each pixel with its region, from 0 above the first boundary.

    Parameters
    ----------
    boundaries
        Boundaries x columns. A column that lacks a boundary is all 0.

    Returns
    -------
    np.ndarray
        Rows x columns, uint8.
    """
    centres = np.arange(row_count, dtype=np.float32)[:, None, None] + 0.5
    return (boundaries <= centres).sum(axis=1, dtype=np.uint8) * np.isfinite(boundaries).all(axis=0)


def get_case_and_group(scan_id: str, sheet_cells: Mapping[str, str]) -> dict[str, str | None]:
    """Return a scan's `case` and `group`. The case is the sheet's case or participant, else the scan."""
    by_heading = {heading.casefold(): cell for heading, cell in sheet_cells.items()}
    participant = sheet_cells.get(find_study_column(sheet_cells, StudyRole.PARTICIPANT) or "")
    return {"case": by_heading.get("case") or participant or scan_id, "group": by_heading.get("group")}


def encode_png(image: np.ndarray) -> bytes:
    """Encode a grayscale image without loss; floats in [0, 1] become 16 bits."""
    import cv2

    if image.dtype.kind == "f":
        image = np.rint(image * 65535).astype(np.uint16)
    return cv2.imencode(".png", image)[1].tobytes()
