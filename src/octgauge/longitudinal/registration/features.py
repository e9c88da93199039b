"""The en face images by which two scans of one eye are aligned and recognized."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from octgauge.core.pixels import resize_image, smooth_known_values
from octgauge.core.segmentation import OctSegmentation
from octgauge.oct.measurement.layer_samples import LayerSamples
from octgauge.oct.measurement.raster import Raster

STEP_MM, COLUMN_MM = 0.05, 0.02
NOMINAL_FIELD_MM = 6.0  # stands in for an unknown scale; it sizes the filters, and no measurement
# Gaussian widths of the band-pass filters.
TEXTURE_BAND_MM = (0.04, 0.25)
ANATOMY_SIGMA_MM = 0.5
VESSEL_BAND_MM, COURSE_BAND_MM, COURSE_SIGMA_MM = (0.03, 0.1), (0.1, 0.35), 0.22
RELIEF_BAND_MM = (0.11, 0.25)
BORDER_MM, PIT_RADIUS_MM = 0.35, 0.8
SHAPE_BAND_MM = (0.1, 1.0)
# Inner layers keep their pattern when fluid changes the total thickness. Drusen give the RPE a texture.
SHAPE_LAYERS = ("GCIPL", "RNFL")
TEXTURE_LAYERS = ("RNFL", "RPE")
COURSE_INDEX = 1  # of the large vessels' course among a volume's texture maps
MAX_VESSEL_SKEWNESS = -0.5  # shadows are sparse and dark; speckle alone gives a symmetric distribution


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureMaps:
    """Images on a lattice of `STEP_MM`, each standardized and 0 outside `is_valid` (rows x columns).

    Attributes
    ----------
    texture
        Maps x rows x columns: fine detail, which is unique to an eye.
    shape
        Maps x rows x columns: coarse anatomy, which is alike in all eyes.
    origin_mm
        The (x, y) of the first pixel's centre.
    has_vessels
        Whether the scan shows enough vessels to be told from another eye's.
    """

    texture: np.ndarray
    shape: np.ndarray
    is_valid: np.ndarray
    origin_mm: np.ndarray
    has_vessels: bool


def get_scale_mm(raster: Raster) -> float:
    """Return the millimetres per unit of a raster's coordinates, nominally if its spacing is unknown."""
    return 1.0 if raster.is_to_scale else NOMINAL_FIELD_MM


def build_lattice(raster: Raster) -> tuple[np.ndarray, np.ndarray]:
    """Return the x (1 x columns) and y (rows x 1) of a raster's feature maps, in its own coordinates."""
    step = STEP_MM / get_scale_mm(raster)
    x, y = (
        np.arange(low + step / 2, max(high, low + step), step)
        for low, high in zip(*raster.bounds, strict=True)
    )
    return x[None, :], y[:, None]


def extract_raster_features(
    raster: Raster, segmentation: OctSegmentation, samples: LayerSamples
) -> FeatureMaps:
    """Extract the vessel shadows and the layer maps of a volume."""
    shape_layers = [layer for layer in SHAPE_LAYERS if layer in samples.layers] or list(samples.layers)[:1]
    texture_layers = [layer for layer in TEXTURE_LAYERS if layer in samples.layers]
    brightness = np.zeros_like(samples.thickness_px[0])
    if segmentation.en_face is not None:
        brightness = np.log(
            np.where(segmentation.en_face > 0, segmentation.en_face, np.nan), dtype=np.float32
        )
    x, y = build_lattice(raster)
    raster, (brightness, *planes) = _reduce_columns(
        raster, [brightness, *map(samples.get_thickness, (*texture_layers, *shape_layers))]
    )
    shadows, *details = (
        _filter_bscans(values, TEXTURE_BAND_MM, raster)
        for values in (brightness, *planes[: len(texture_layers)])
    )
    # Sparse B-scans show an oblique vessel as a chain of dots, which fall elsewhere in another scan.
    shadow_energy = smooth_known_values(
        np.minimum(_filter_bscans(brightness, VESSEL_BAND_MM, raster), 0) ** 2,
        COURSE_SIGMA_MM / (raster.column_width * get_scale_mm(raster)),
        along_rows_only=True,
    )
    shadow_map, energy_map, *maps = raster.sample_points(
        np.stack([shadows, shadow_energy, *details, *planes[len(texture_layers) :]]), x, y
    )
    detail_maps, layer_maps = maps[: len(details)], dict(zip(shape_layers, maps[len(details) :], strict=True))
    is_valid = np.isfinite(maps[-1])
    for values in detail_maps:  # what is smooth across the B-scans is anatomy common to all eyes
        values -= smooth_known_values(values.T, ANATOMY_SIGMA_MM / STEP_MM, along_rows_only=True).T
    texture = [np.minimum(shadow_map, 0), filter_band(energy_map, COURSE_BAND_MM, STEP_MM), *detail_maps]
    if "RNFL" in layer_maps:
        texture.append(_extract_relief(layer_maps["RNFL"]))
    shape = _standardize_maps(
        np.stack([filter_band(values, SHAPE_BAND_MM, STEP_MM) for values in layer_maps.values()]), is_valid
    )
    return FeatureMaps(
        texture=_standardize_maps(np.stack(texture), is_valid & ~_find_pit(shape[0])),
        shape=shape,
        is_valid=is_valid,
        origin_mm=np.array([x[0, 0], y[0, 0]]) * get_scale_mm(raster),
        has_vessels=_compute_skewness(shadows) < MAX_VESSEL_SKEWNESS,
    )


def _reduce_columns(raster: Raster, planes: list[np.ndarray]) -> tuple[Raster, list[np.ndarray]]:
    """Average the columns of `planes` to `COLUMN_MM`, so that filtering costs the same for any device."""
    factor = max(COLUMN_MM / (raster.column_width * get_scale_mm(raster)), 1.0)
    column_count = max(round(raster.column_count / factor), 2)
    inset = (raster.column_count / column_count - 1) / 2 * raster.column_width * raster.direction
    return (
        replace(raster, endpoints=raster.endpoints + np.stack([inset, -inset]), column_count=column_count),
        [resize_image(plane, (len(plane), column_count)) for plane in planes],
    )


def _filter_bscans(values: np.ndarray, band_mm: tuple[float, float], raster: Raster) -> np.ndarray:
    """Band-pass each B-scan by itself, because gain and boundary offsets change from one to the next."""
    column_mm = raster.column_width * get_scale_mm(raster)
    filtered = filter_band(values, band_mm, column_mm, along_rows_only=True)
    border = max(round(BORDER_MM / column_mm), 1)  # there, the filter turns a slope into a ridge in every eye
    filtered[:, :border] = filtered[:, -border:] = np.nan
    return filtered


def _extract_relief(rnfl: np.ndarray) -> np.ndarray:
    """Return the ridges that large vessels and fibre bundles raise, which are wider than a gap of B-scans."""
    relief = filter_band(rnfl, RELIEF_BAND_MM, STEP_MM)
    relief -= smooth_known_values(relief, BORDER_MM / STEP_MM)  # removes the curvature common to all eyes
    border = round(BORDER_MM / STEP_MM)
    is_inner = cv2.erode(
        np.isfinite(rnfl).view(np.uint8), np.ones((2 * border + 1,) * 2, np.uint8), borderValue=0
    )
    return np.where(is_inner, relief, np.nan)


def extract_angiogram_features(vessel_map: np.ndarray, size_mm: tuple[float, float]) -> FeatureMaps:
    """Extract the vessel pattern of an angiogram whose (width, height) is `size_mm`."""
    column_count, row_count = (max(round(side_mm / STEP_MM), 2) for side_mm in size_mm)
    perfusion = resize_image(vessel_map.astype(np.float32), (row_count, column_count))
    is_valid = np.ones(perfusion.shape, bool)
    texture, shape = (
        filter_band(perfusion, band, STEP_MM)[None] for band in (TEXTURE_BAND_MM, SHAPE_BAND_MM)
    )
    return FeatureMaps(
        texture=_standardize_maps(texture, is_valid & ~_find_pit(shape[0])),
        shape=_standardize_maps(shape, is_valid),
        is_valid=is_valid,
        origin_mm=np.full(2, STEP_MM / 2),
        has_vessels=True,
    )


def filter_band(
    values: np.ndarray, band_mm: tuple[float, float], step_mm: float, *, along_rows_only: bool = False
) -> np.ndarray:
    """Return the difference of two Gaussian means that ignore NaN, which stays NaN."""
    fine, coarse = (
        smooth_known_values(values, sigma / step_mm, along_rows_only=along_rows_only) for sigma in band_mm
    )
    return fine - coarse


def _standardize_maps(maps: np.ndarray, is_valid: np.ndarray) -> np.ndarray:
    """Scale each map to unit variance, after compressing outliers such as a lesion or a wrong boundary."""
    maps = np.where(is_valid, np.nan_to_num(maps), 0).astype(np.float32)
    for plane in maps if is_valid.any() else ():
        values = plane[is_valid]
        values = np.tanh((values - values.mean()) / max(4 * np.abs(values - values.mean()).mean(), 1e-6))
        plane[is_valid] = (values - values.mean()) / max(values.std(), 1e-6)
    return maps


def _find_pit(shape_map: np.ndarray) -> np.ndarray:
    """Return the surroundings of the deepest dip. The fovea's fine detail is alike in all eyes."""
    row, column = divmod(int(shape_map.argmin()), shape_map.shape[1])
    rows, columns = np.arange(len(shape_map))[:, None], np.arange(shape_map.shape[1])
    return np.hypot(rows - row, columns - column) * STEP_MM < PIT_RADIUS_MM


def _compute_skewness(values: np.ndarray) -> float:
    known = values[np.isfinite(values)]
    return float(np.mean((known - known.mean()) ** 3) / max(known.std() ** 3, 1e-12)) if len(known) else 0.0
