"""Export scans and their label maps as NIfTI-1.

World coordinates are the patient's right, anterior and superior (RAS) in millimetres. The examiner faces the
patient, so for either eye the fundus's x runs to the patient's left, its y inferior, and depth posterior.
"""

import json
from collections.abc import Iterator

import nibabel
import numpy as np
from isal import igzip

from octgauge.core.geometry import OctGeometry, Point, RasterGeometry
from octgauge.core.results.oct import OctResult
from octgauge.core.results.octa import AngioResult
from octgauge.core.scan import AngioScan, OctScan, Scan
from octgauge.core.segmentation import get_region_names
from octgauge.octa.masks import build_slab_masks
from octgauge.results.exports.angiogram_dataset import get_slab_stem
from octgauge.results.exports.dataset import compute_region_labels

# One affine describes evenly spaced B-scans only. This is the deviation that it may hide, in B-scan gaps.
MAX_POSITION_ERROR = 0.5
_ANGIOGRAM_LABELS = ("vessels", "large_vessels", "faz")

Images = dict[str, nibabel.Nifti1Image]


def build_nifti_images(scan: Scan, result: OctResult | AngioResult) -> Images:
    """Build a scan's image and label maps.

    Returns
    -------
    dict
        For a structural scan `image`, `layers` and, if the model has them, `lesions`, each columns x rows x
        B-scans. For an angiogram `SLAB_image` and `SLAB_labels`, each columns x rows x 1. `extra["labels"]`
        of a label map names its values from 1. Where the spacing or orientation is not fully known, the
        `sform` and `qform` codes are 0.
    """
    if isinstance(scan, OctScan) and isinstance(result, OctResult):
        return _build_oct_images(scan, result)
    assert isinstance(scan, AngioScan) and isinstance(result, AngioResult)
    return _build_angiogram_images(scan, result)


def encode_nifti_files(scan: Scan, result: OctResult | AngioResult) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each image, and of `labels.json`, which names the label values."""
    images = build_nifti_images(scan, result)
    for name, image in images.items():
        yield f"{name}.nii.gz", igzip.compress(image.to_bytes(), compresslevel=1, mtime=0)
    legend = {
        name: dict(enumerate(image.extra["labels"], 1)) for name, image in images.items() if image.extra
    }
    yield "labels.json", json.dumps(legend, indent=2).encode()


def compute_raster_affine(geometry: OctGeometry, origin_mm: Point | None) -> np.ndarray | None:
    """Compute the affine from (column, row, B-scan) to RAS; None unless the geometry fully determines it.

    The world's origin is at `origin_mm` on the fundus (by default the scan's centre), in the top row.
    """
    bscan_count, _, column_count = geometry.shape
    if not isinstance(geometry, RasterGeometry) or min(bscan_count, column_count) < 2:
        return None
    is_oriented = geometry.vertical_orientation_known and geometry.horizontal_orientation_known
    if not (is_oriented and geometry.is_to_scale and geometry.spacing.axial_um):
        return None
    points = geometry.compute_endpoints().reshape(-1, 2)
    indices = np.array(
        [(column, bscan, 1) for bscan in range(bscan_count) for column in (0, column_count - 1)]
    )
    fit = np.linalg.lstsq(indices, points - (origin_mm or points.mean(axis=0)))[0]
    residuals = indices @ fit - (points - (origin_mm or points.mean(axis=0)))
    if np.linalg.norm(residuals, axis=1).max() >= MAX_POSITION_ERROR * np.linalg.norm(fit[1]):
        return None
    affine = np.diag([0, -geometry.spacing.axial_um / 1000, 0, 1])
    affine[np.ix_((0, 2), (0, 2, 3))] = -fit.T.round(9)
    return affine


def _build_oct_images(scan: OctScan, result: OctResult) -> Images:
    segmentation, spacing = result.segmentation, scan.spacing
    affine = compute_raster_affine(scan.geometry, result.placement.centre_mm if result.placement else None)
    voxel_um = (
        spacing.lateral_um,
        spacing.axial_um,
        spacing.bscan_um if len(scan.pixels) > 1 else spacing.lateral_um,
    )
    voxel_mm = tuple(size / 1000 for size in voxel_um if size) if all(voxel_um) else None
    layers = np.stack([compute_region_labels(rows, scan.pixels.shape[1]) for rows in segmentation.boundaries])
    layers[layers == len(segmentation.names)] = 0  # below the last boundary
    images = {
        "image": _build_image(scan.pixels, affine, voxel_mm),
        "layers": _build_image(layers, affine, voxel_mm, get_region_names(segmentation.names)),
    }
    if segmentation.lesions is not None:
        images["lesions"] = _build_image(segmentation.lesions, affine, voxel_mm, segmentation.lesion_names)
    return images


def _build_angiogram_images(scan: AngioScan, result: AngioResult) -> Images:
    images = {}
    for slab, measured in zip(result.segmentation.slabs, result.slabs, strict=True):
        row_count, column_count = slab.image_shape
        affine = None
        if scan.field_mm:
            width_mm = scan.field_mm / column_count
            height_mm = (
                scan.geometry.field_height_mm / row_count if scan.geometry.field_height_mm else width_mm
            )
            column, row = np.multiply(measured.grid_centre, (column_count, row_count)) - 0.5
            affine = np.array(
                [
                    [-width_mm, 0, 0, column * width_mm],
                    [0, 0, -width_mm, 0],
                    [0, -height_mm, 0, row * height_mm],
                    [0, 0, 0, 1],
                ]
            )
        labels = np.zeros(slab.image_shape, np.uint8)
        for name, mask in build_slab_masks(slab).items():
            labels[mask] = _ANGIOGRAM_LABELS.index(name) + 1
        stem = get_slab_stem(slab.slab)
        images[f"{stem}_image"] = _build_image(scan.slabs[slab.slab][None], affine, None)
        images[f"{stem}_labels"] = _build_image(labels[None], affine, None, _ANGIOGRAM_LABELS)
    return images


def _build_image(
    volume: np.ndarray,
    affine: np.ndarray | None,
    voxel_mm: tuple[float, ...] | None,
    labels: tuple[str, ...] = (),
) -> nibabel.Nifti1Image:
    """`volume` is slices x rows x columns. `voxel_mm` applies where there is no `affine`."""
    image = nibabel.Nifti1Image(volume.T, affine, extra={"labels": labels} if labels else None)
    if affine is not None:
        image.set_sform(affine, "scanner")
        image.set_qform(affine, "scanner")
    else:
        image.header.set_zooms(voxel_mm or (1, 1, 1))
        image.header["descrip"] = "orientation unknown" if voxel_mm else "spacing and orientation unknown"
    image.header.set_xyzt_units("mm" if affine is not None or voxel_mm else "unknown")
    if labels:
        image.header.set_intent("label")
    return image
