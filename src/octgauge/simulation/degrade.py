"""`degrade`: one degradation of one B-scan or angiogram."""

import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from octgauge.core.choices import parse_choice
from octgauge.core.errors import SettingsError
from octgauge.core.modality import Modality
from octgauge.core.pixels import to_float32, to_uint8
from octgauge.core.scan import AngioScan, compute_scan_id
from octgauge.readers.decoding.channels import to_grayscale
from octgauge.readers.formats.image import read_pages
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.source import create_array_source
from octgauge.simulation.degradations import bscan
from octgauge.simulation.degradations.angiogram import artifacts
from octgauge.simulation.degradations.conditions import CLEAN, build_conditions
from octgauge.simulation.degradations.ladders import (
    SEED,
    STANDARD,
    LadderSource,
    load_ladder,
    normalize_family_name,
)
from octgauge.storage.atomic import write_new_file

_16_BIT_SUFFIXES = (".png", ".tif", ".tiff")
_IMAGE_FORMATS = {
    ".png": "PNG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
}
_SUFFIXES = (*_IMAGE_FORMATS, ".npy")


@dataclass(frozen=True, eq=False)
class Degraded:
    """`image` is float32 in [0, 1], rows x columns. `modality` says whose family was applied."""

    image: np.ndarray
    modality: Modality


def degrade(
    image: str | Path | np.ndarray,
    output: str | Path | None = None,
    *,
    family: str,
    severity: int,
    ladder: LadderSource | None = None,
    seed: int = SEED,
    modality: Modality | str | None = None,
) -> Degraded:
    """Apply one degradation to one B-scan or angiogram.

    An 8-bit B-scan gets the image that a crash test with this `seed` uses as its first realization.

    Parameters
    ----------
    image
        A file, or rows x columns of uint8, uint16, or floats in [0, 1].
    output
        A new image or `.npy` file to write. An existing file with other content is never overwritten.
    severity
        A step of the ladder, or for an angiogram an AROMA grade.
    modality
        Defocus, tilt and shadow exist for both: the image decides, unless `modality` or `ladder` is given.
    """
    if seed < 0:
        raise SettingsError(f"seed must be 0 or more, got {seed}.")
    pixels = _load_pixels(image)
    family = normalize_family_name(family)
    modality = (
        _infer_modality(pixels, family, ladder)
        if modality is None
        else parse_choice(Modality, modality, "--modality")
    )
    if modality is Modality.OCTA:
        if ladder is not None and ladder != STANDARD.name:
            raise SettingsError("An angiogram's severity is a grade from 0 to 3, so it takes no ladder.")
        degraded = artifacts.simulate_artifact(pixels, family, severity, np.random.default_rng(seed))
    else:
        conditions = build_conditions(STANDARD if ladder is None else load_ladder(ladder), family)
        steps = [CLEAN, *(condition for condition in conditions if condition.family == family)]
        if severity not in range(len(steps)):
            raise SettingsError(f"severity of {family} must be from 0 to {len(steps) - 1}, got {severity}.")
        no_boundaries = np.empty((0, pixels.shape[1]))
        degraded, _ = steps[severity].apply(
            to_float32(pixels).copy(),
            no_boundaries,
            seed=seed,
            scan_id=compute_scan_id(pixels),
            realization=1,
        )
    if output is not None:
        _write_image(degraded, Path(output), pixels.dtype != np.uint8, image)
    return Degraded(degraded, modality)


def _load_pixels(image: str | Path | np.ndarray) -> np.ndarray:
    if not isinstance(image, np.ndarray):
        first, *others = read_pages(Path(image))
        if others:
            raise SettingsError(f"{image} has {len(others) + 1} pages. Give one image at a time.")
        stored = to_grayscale(first)
        return stored if stored.dtype in (np.uint8, np.uint16) else to_display_uint8(stored)
    is_in_range = image.dtype.kind == "f" and bool(((image >= 0) & (image <= 1)).all())
    if image.ndim != 2 or not image.size or not (is_in_range or image.dtype in (np.uint8, np.uint16)):
        raise SettingsError(
            f"image must be rows x columns of uint8, uint16, or floats in [0, 1], got {image.dtype} "
            f"of shape {image.shape}."
        )
    return image


def _infer_modality(pixels: np.ndarray, family: str, ladder: LadderSource | None) -> Modality:
    if ladder is not None and ladder != STANDARD.name:
        return Modality.OCT
    is_bscan_family = set(family.split("+")) <= set(bscan.FAMILIES)
    if family not in artifacts.FAMILIES and not is_bscan_family:
        raise SettingsError(
            f"'{family}' is no family. For B-scans there are {', '.join(bscan.FAMILIES)}; "
            f"for angiograms, {', '.join(artifacts.FAMILIES)}."
        )
    if not is_bscan_family:
        return Modality.OCTA
    if family not in artifacts.FAMILIES or ladder is not None:
        return Modality.OCT

    from octgauge.loading import LoadedScan, load_scans

    # For an image that is no scan, such as a test pattern, the B-scan formulas hold.
    result = next(load_scans(create_array_source(to_uint8(pixels))))
    return (
        Modality.OCTA
        if isinstance(result, LoadedScan) and isinstance(result.scan, AngioScan)
        else Modality.OCT
    )


def _write_image(
    degraded: np.ndarray, output: Path, is_16_bit: bool, source: str | Path | np.ndarray
) -> None:
    suffix = output.suffix.lower()
    if suffix not in _SUFFIXES:
        raise SettingsError(f"Cannot write {output.name}: its name must end in {', '.join(_SUFFIXES)}.")
    if not isinstance(source, np.ndarray) and output.exists() and output.samefile(source):
        raise SettingsError(f"{output} is the input, which is never changed. Choose another name.")
    encoded = io.BytesIO()
    if suffix == ".npy":
        np.save(encoded, degraded)
    else:
        depth = np.uint16 if is_16_bit and suffix in _16_BIT_SUFFIXES else np.uint8
        image = Image.fromarray(np.rint(degraded * np.iinfo(depth).max).astype(depth))
        options = {"quality": 100} if suffix in (".jpg", ".jpeg") else {}
        image.save(encoded, _IMAGE_FORMATS[suffix], **options)
    write_new_file(output, encoded.getvalue())
