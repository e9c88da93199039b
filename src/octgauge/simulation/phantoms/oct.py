"""Structural OCT phantoms with exact boundaries and lesion masks: rasters, lines, circles, repeat visits."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from octgauge.core.geometry import Anatomy, Laterality, Pattern, Spacing
from octgauge.core.scan import OctScan, create_oct_scan
from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES, get_region_names
from octgauge.simulation.phantoms.retina.anatomy import (
    CIRCLE_DIAMETER_MM,
    DISC_CENTRE_MM,
    MIN_LAYER_UM,
    Retina,
    add_oblique_vessels,
    add_optic_disc,
    compute_gaussian,
    generate_macula,
)
from octgauge.simulation.phantoms.retina.diseases import Disease, apply_diseases
from octgauge.simulation.phantoms.retina.rendering import render_bscan


@dataclass(frozen=True, kw_only=True)
class Thickening:
    """A change of one layer by `peak_um * exp(-(distance / radius_mm)**2)`; negative for thinning.

    `centre_mm` is to the right of and below the fovea, and moves with the eye.
    """

    peak_um: float
    centre_mm: tuple[float, float] = (0.0, 0.0)
    radius_mm: float = 1.0
    layer: str = "ONL"


@dataclass(frozen=True, kw_only=True)
class Visit:
    """One acquisition of an eye. Each `number` has its own speckle, axial position and tilt.

    The eye rotates clockwise about its fovea by `rotation_deg`, then moves right and down by `shift_mm`.
    """

    number: int = 0
    shift_mm: tuple[float, float] = (0.0, 0.0)
    rotation_deg: float = 0.0
    thickening: Thickening | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class OctPhantom:
    """A synthetic scan and its ground truth.

    `pixels` and `lesions` are uint8, B-scans x rows x columns, superior first; `lesions` is 0 for none, and
    k for `lesion_names[k - 1]`. `boundaries` is B-scans x 8 x columns, NaN in the optic disc. `fovea_mm` and
    `disc_mm` are to the right of and below the scan's centre.
    """

    pixels: np.ndarray
    boundaries: np.ndarray
    lesions: np.ndarray
    spacing: Spacing
    laterality: Laterality
    pattern: Pattern
    fovea_mm: tuple[float, float]
    disc_mm: tuple[float, float]
    anatomy: Anatomy = Anatomy.UNKNOWN
    names: tuple[str, ...] = BOUNDARY_NAMES
    lesion_names: tuple[str, ...] = LESION_NAMES

    def to_scan(self) -> OctScan:
        """Return the phantom as a reader would."""
        return create_oct_scan(
            self.pixels,
            pattern=self.pattern,
            spacing=self.spacing,
            anatomy=self.anatomy,
            spacing_source="file",
            laterality=self.laterality,
            device="Phantom",
        )


def generate_volume_phantom(
    seed: int = 0,
    *,
    bscans: int = 25,
    width: int = 512,
    field_mm: float = 6.0,
    field_height_mm: float | None = None,
    **options: Any,
) -> OctPhantom:
    """Generate a raster of horizontal B-scans.

    Parameters
    ----------
    seed
        Selects the eye. Its anatomy does not depend on the scan pattern or the visit.
    bscans, width
        The numbers of B-scans and of columns.
    field_mm, field_height_mm
        The raster's horizontal and vertical extent; it is square by default.
    **options
        `height` (496 rows; a healthy eye needs about 700 um), `axial_um` (3.87), `laterality` (OD),
        `disease` (one `Disease` or several), `fovea_mm` (to the right of and below the scan's centre),
        `optic_disc` (whether to model the disc, 4.5 mm nasal to the fovea) and `visit` (a `Visit`).
    """
    bscan_mm = (field_height_mm or field_mm) / max(bscans - 1, 1)
    x_mm = (np.arange(width) + 0.5 - width / 2) * field_mm / width
    y_mm = (np.arange(bscans) - (bscans - 1) / 2) * bscan_mm
    return _generate_phantom(
        seed,
        x_mm + 1j * y_mm[:, None],
        Pattern.RASTER if bscans > 1 else Pattern.LINE,
        Spacing(lateral_um=1000 * field_mm / width, bscan_um=1000 * bscan_mm if bscans > 1 else None),
        **options,
    )


def generate_bscan_phantom(seed: int = 0, **options: Any) -> OctPhantom:
    """Generate one line, by default through the fovea; the options are `generate_volume_phantom`'s."""
    return generate_volume_phantom(seed, bscans=1, **options)


def generate_wide_phantom(seed: int = 0, **options: Any) -> OctPhantom:
    """Generate a 12 x 9 mm raster, centred between the fovea and the optic disc."""
    options = {"field_mm": 12.0, "field_height_mm": 9.0, **_centre_towards_disc(options, 0.5)}
    phantom = generate_volume_phantom(seed, **options)
    return replace(phantom, anatomy=Anatomy.WIDE)


def generate_disc_phantom(seed: int = 0, **options: Any) -> OctPhantom:
    """Generate a raster centred on the optic disc; the options are `generate_volume_phantom`'s."""
    phantom = generate_volume_phantom(seed, **_centre_towards_disc(options))
    return replace(phantom, anatomy=Anatomy.DISC)


def generate_circle_phantom(
    seed: int = 0, *, width: int = 768, diameter_mm: float = CIRCLE_DIAMETER_MM, **options: Any
) -> OctPhantom:
    """Generate a circle around the optic disc, running temporal, superior, nasal, inferior in either eye.

    Column k lies at `360 * k / width` degrees. The true TSNIT profile is the distance between the first two
    boundaries, and equals that of `generate_disc_phantom` with the same `seed`.
    """
    angle = 2 * np.pi * np.arange(width)[None] / width
    nasal_sign = _get_nasal_sign(options.get("laterality", Laterality.OD))
    return _generate_phantom(
        seed,
        -diameter_mm / 2 * (nasal_sign * np.cos(angle) + 1j * np.sin(angle)),
        Pattern.CIRCLE,
        Spacing(lateral_um=1000 * np.pi * diameter_mm / width),
        **_centre_towards_disc(options),
    )


def _get_nasal_sign(laterality: Laterality) -> int:
    return 1 if laterality == Laterality.OD else -1


def _centre_towards_disc(options: dict[str, Any], fraction: float = 1.0) -> dict[str, Any]:
    """Add the disc to `options`; by default, centre the scan `fraction` of the way from fovea to disc."""
    nasal_sign = _get_nasal_sign(options.get("laterality", Laterality.OD))
    fovea_mm = -fraction * nasal_sign * DISC_CENTRE_MM[0], -fraction * DISC_CENTRE_MM[1]
    return {"fovea_mm": fovea_mm, **options, "optic_disc": True}


def _generate_phantom(
    seed: int,
    positions_mm: np.ndarray,
    pattern: Pattern,
    spacing: Spacing,
    *,
    height: int = 496,
    axial_um: float = 3.87,
    laterality: Laterality = Laterality.OD,
    disease: Disease | Collection[Disease] | None = None,
    fovea_mm: tuple[float, float] = (0.0, 0.0),
    optic_disc: bool = False,
    visit: Visit | None = None,
) -> OctPhantom:
    """Scan the eye at `positions_mm`: B-scans x columns of x + iy, from the scan's centre."""
    visit = visit or Visit()
    nasal_sign = _get_nasal_sign(laterality)
    fovea = complex(*fovea_mm) + complex(*visit.shift_mm)
    rotation = np.exp(1j * np.radians(visit.rotation_deg))
    disc = fovea + rotation * complex(nasal_sign * DISC_CENTRE_MM[0], DISC_CENTRE_MM[1])
    eye_mm = (positions_mm - fovea) / rotation

    rng = np.random.default_rng(seed)
    retina = generate_macula(nasal_sign * eye_mm.real, eye_mm.imag, height * axial_um, rng)
    add_oblique_vessels(retina, np.random.default_rng([seed, 1]))
    if optic_disc:
        add_optic_disc(retina, np.random.default_rng([seed, 2]))
    if visit.thickening:
        _apply_thickening(retina, visit.thickening, eye_mm)
    apply_diseases(retina, [disease] if isinstance(disease, str) else disease or (), rng)
    if visit.number:
        rng = np.random.default_rng([seed, 3, visit.number])
        retina.bruch_um += rng.uniform(-30, 30) + rng.uniform(-6, 6) * positions_mm.real

    boundaries = (retina.bruch_um - retina.compute_heights_um()) / axial_um
    boundaries = boundaries.transpose(1, 0, 2).astype(np.float32)
    pixels, lesions = np.empty((2, len(boundaries), height, boundaries.shape[2]), np.uint8)
    pixel_um = (spacing.lateral_um or 0, axial_um)
    for index, bscan_boundaries in enumerate(boundaries):
        pixels[index], lesions[index] = render_bscan(retina, index, bscan_boundaries, height, pixel_um, rng)
    return OctPhantom(
        pixels=pixels,
        boundaries=np.where(retina.disc[:, None] > 0.5, np.float32("nan"), boundaries),
        lesions=lesions,
        spacing=replace(spacing, axial_um=axial_um),
        laterality=laterality,
        pattern=pattern,
        fovea_mm=(fovea.real, fovea.imag),
        disc_mm=(float(disc.real), float(disc.imag)),
    )


def _apply_thickening(retina: Retina, thickening: Thickening, eye_mm: np.ndarray) -> None:
    layer = get_region_names(BOUNDARY_NAMES).index(thickening.layer)
    weight = compute_gaussian(np.abs(eye_mm - complex(*thickening.centre_mm)), thickening.radius_mm)
    retina.layers_um[layer] = np.maximum(retina.layers_um[layer] + thickening.peak_um * weight, MIN_LAYER_UM)
