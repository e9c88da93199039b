"""Macular diseases: each changes the layers of a `Retina` and records its lesions."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Literal

import numpy as np

from octgauge.core.errors import SettingsError
from octgauge.simulation.phantoms.retina.anatomy import (
    INL,
    MIN_LAYER_UM,
    ONL,
    OS,
    RPE,
    LesionBand,
    Retina,
    compute_gaussian,
    compute_smoothstep,
)

Disease = Literal[
    "atrophy",
    "drusen",
    "rpe_detachment",
    "hyperreflective_material",
    "subretinal_fluid",
    "edema",
    "cysts",
    "severe_edema",
]
_MIN_LESION_HEIGHT_UM = 6
_CYST_TABLE_SIZE = 32  # cells per axis, after which the pattern of cysts repeats


def apply_diseases(retina: Retina, diseases: Collection[Disease], rng: np.random.Generator) -> None:
    """Apply `diseases` from the outer retina inwards, because each lesion rests on the layers below it."""
    if unknown := sorted(set(diseases) - _DISEASES.keys()):
        raise SettingsError(f"disease must be one of {', '.join(_DISEASES)}, got {unknown[0]!r}.")
    for name, add_disease in _DISEASES.items():
        if name in diseases:
            add_disease(retina, rng)


def _generate_dome(
    retina: Retina, rng: np.random.Generator, radius_mm: tuple[float, float], max_offset_mm: float
) -> np.ndarray:
    """A parabolic cap of height 1 with a slightly irregular outline. Horizontal line scans cross it."""
    nasal_mm, inferior_mm = rng.uniform(-max_offset_mm, max_offset_mm, 2) * (1, 0.4)
    angle = np.arctan2(retina.inferior_mm - inferior_mm, retina.nasal_mm - nasal_mm)
    outline_mm = rng.uniform(*radius_mm) * (1 + 0.1 * np.sin(2 * angle + rng.uniform(0, 2 * np.pi)))
    return np.maximum(1 - (retina.compute_distance_mm(nasal_mm, inferior_mm) / outline_mm) ** 2, 0)


def _insert_lesion(
    retina: Retina, name: str, layer: int, height_um: np.ndarray, gray_level: float, texture: float
) -> None:
    """Thicken `layer` by a lesion at its bottom, above any earlier lesion of the same layer."""
    bottom_um = retina.compute_heights_um()[layer + 1]
    for lesion in retina.lesions:
        bottom_um = np.where(
            lesion.top_um > lesion.bottom_um, np.maximum(bottom_um, lesion.top_um), bottom_um
        )
    retina.layers_um[layer] += height_um
    top_um = bottom_um + height_um * (height_um >= _MIN_LESION_HEIGHT_UM)
    retina.lesions.append(
        LesionBand(
            name=name,
            bottom_um=bottom_um,
            top_um=top_um,
            gray_level=gray_level,
            texture=texture,
            lifted_layer=layer,
        )
    )


def _add_atrophy(retina: Retina, rng: np.random.Generator) -> None:
    dome = _generate_dome(retina, rng, (1.3, 1.8), 0.6)
    retina.atrophy = compute_smoothstep(dome, 0.3, 0.5)
    subsidence = compute_smoothstep(dome, 0, 0.8)  # the ONL thins well before the border
    for layer, loss, remaining_um in (
        (ONL, subsidence, 30),
        (OS, retina.atrophy, 2),
        (RPE, retina.atrophy, 14),
    ):
        retina.layers_um[layer] += loss * (remaining_um - retina.layers_um[layer])


def _add_drusen(retina: Retina, rng: np.random.Generator) -> None:
    """Three of the 15 drusen lie on the horizontal line through the fovea."""
    nasal_mm = np.concatenate([rng.normal((-1.1, 0.1, 0.9), 0.1), rng.normal(0, 1.1, 12)])
    inferior_mm = np.concatenate([np.zeros(3), rng.normal(0, 1.1, 12)])
    domes_um = [
        rng.uniform(30, 65)
        * compute_gaussian(retina.compute_distance_mm(*centre_mm), rng.uniform(0.13, 0.24))
        for centre_mm in zip(nasal_mm, inferior_mm, strict=True)
    ]
    height_um = np.max(domes_um, axis=0) * (1 - retina.atrophy)
    _insert_lesion(retina, "sub_rpe", RPE, height_um, 120, texture=4)
    retina.layers_um[ONL] = np.maximum(retina.layers_um[ONL] - 0.7 * height_um, MIN_LAYER_UM)


def _add_rpe_detachment(retina: Retina, rng: np.random.Generator) -> None:
    height_um = rng.uniform(130, 240) * _generate_dome(retina, rng, (0.7, 1.1), 0.7) ** 1.2
    _insert_lesion(retina, "sub_rpe", RPE, height_um, rng.uniform(40, 95), texture=9)
    retina.layers_um[ONL] *= 1 - height_um / 700


def _add_hyperreflective_material(retina: Retina, rng: np.random.Generator) -> None:
    height_um = rng.uniform(80, 140) * _generate_dome(retina, rng, (0.55, 0.9), 0.5) ** 1.3
    _insert_lesion(retina, "shrm", OS, height_um, rng.uniform(135, 165), texture=13)
    retina.layers_um[ONL] *= 1 - height_um / 400


def _add_subretinal_fluid(retina: Retina, rng: np.random.Generator) -> None:
    height_um = rng.uniform(110, 210) * _generate_dome(retina, rng, (1.1, 1.7), 0.4) ** 1.4
    _insert_lesion(retina, "srf", OS, height_um, rng.uniform(20, 36), texture=2)


def _add_cystoid_edema(
    retina: Retina,
    rng: np.random.Generator,
    *,
    peak_um: tuple[float, float],
    scale_mm: float,
    pitch_mm: float,
    pit_um: float = 0,
) -> None:
    """Swell the INL and the ONL, and fill most of the added height with cysts about `pitch_mm` apart.

    `pit_um` is further swelling at the fovea, which fills the pit.
    """
    distance_mm = retina.compute_distance_mm(rng.uniform(-0.4, 0.4), rng.uniform(-0.15, 0.15))
    swelling_um = rng.uniform(*peak_um) * compute_gaussian(distance_mm, scale_mm)
    swelling_um += pit_um * compute_gaussian(retina.compute_distance_mm(0, 0), 0.55)
    gray_level = rng.uniform(18, 34)
    # The ONL comes first: swelling it moves the INL, but not the reverse.
    for layer, fraction, layer_pitch_mm in ((ONL, 0.68, pitch_mm), (INL, 0.32, 0.55 * pitch_mm)):
        added_um = fraction * swelling_um
        retina.layers_um[layer] += added_um
        centre_um = retina.compute_heights_um()[layer] - 0.5 * added_um - (10 if layer == ONL else 3)
        half_height_um = 0.48 * added_um * _generate_cyst_profile(retina, rng, layer_pitch_mm)
        half_height_um *= compute_smoothstep(added_um, 20, 40)
        half_height_um *= half_height_um >= _MIN_LESION_HEIGHT_UM
        retina.lesions.append(
            LesionBand(
                name="irf",
                bottom_um=centre_um - half_height_um,
                top_um=centre_um + half_height_um,
                gray_level=gray_level,
                texture=2,
            )
        )


def _generate_cyst_profile(retina: Retina, rng: np.random.Generator, pitch_mm: float) -> np.ndarray:
    """The relative height of one ellipsoid in each cell of a rotated, warped grid; 0 in the septa."""
    position = (retina.nasal_mm + 1j * retina.inferior_mm) * np.exp(1j * rng.uniform(0.3, 1.2)) / pitch_mm
    phases = rng.uniform(0, 2 * np.pi, 2)
    u = position.real + 0.25 * np.sin(1.3 * position.imag + phases[0])
    v = position.imag + 0.25 * np.sin(1.7 * position.real + phases[1])
    cell = np.floor(u).astype(int) % _CYST_TABLE_SIZE, np.floor(v).astype(int) % _CYST_TABLE_SIZE
    radius = rng.uniform(0.42, 0.49, (_CYST_TABLE_SIZE,) * 2)[cell]
    distance = (np.abs(u % 1 - 0.5) ** 4 + np.abs(v % 1 - 0.5) ** 4) ** (1 / 4)
    return radius / 0.49 * np.sqrt(np.maximum(1 - (distance / radius) ** 3, 0))


_DISEASES: dict[str, Callable[[Retina, np.random.Generator], None]] = {
    "atrophy": _add_atrophy,
    "drusen": _add_drusen,
    "rpe_detachment": _add_rpe_detachment,
    "hyperreflective_material": _add_hyperreflective_material,
    "subretinal_fluid": _add_subretinal_fluid,
    "edema": partial(_add_cystoid_edema, peak_um=(150, 220), scale_mm=1.1, pitch_mm=0.22),
    "cysts": partial(_add_cystoid_edema, peak_um=(150, 220), scale_mm=1.1, pitch_mm=0.36),
    "severe_edema": partial(_add_cystoid_edema, peak_um=(330, 400), scale_mm=1.7, pitch_mm=0.55, pit_um=140),
}
