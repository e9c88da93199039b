"""The demo's cohort: healthy, diseased and degraded phantoms. The manual's examples use these file names."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from octgauge.core.geometry import BscanOrder, Laterality, Pattern
from octgauge.core.pixels import to_float32, to_uint8
from octgauge.parallel.threads import map_in_threads
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import (
    Disease,
    OctPhantom,
    Thickening,
    Visit,
    generate_bscan_phantom,
    generate_circle_phantom,
    generate_volume_phantom,
)

SHEET_COLUMNS = (
    "path", "axial_um", "lateral_um", "bscan_um", "field_mm", "laterality", "bscan_order", "pattern",
    "participant", "visit", "visit_date",
)  # fmt: skip

Degradations = Sequence[tuple[str, float]]  # families with their parameters, in order

_CATARACT: Degradations = (("defocus", 6.0), ("attenuation", 0.1), ("gaussian", 0.12))
_HAZE: Degradations = (("defocus", 6.0), ("attenuation", 0.25), ("gaussian", 0.12))
# Name, disease, degradations, and the B-scans that have them.
_VOLUMES: tuple[tuple[str, Sequence[Disease], Degradations, slice], ...] = (
    ("healthy", (), (), slice(0)),
    ("drusen", ("drusen",), (), slice(0)),
    ("edema", ("cysts", "subretinal_fluid"), (), slice(0)),
    ("blink-at-the-fovea", (), (("attenuation", 0.01), ("gaussian", 0.08)), slice(8, 11)),
)
# The volumes that have a second visit: the healthy eye is stable, and the edema increases.
_FOLLOW_UPS = {
    "healthy": Visit(number=1, shift_mm=(0.15, -0.1), rotation_deg=1.5),
    "edema": Visit(
        number=1, shift_mm=(-0.1, 0.1), rotation_deg=-1, thickening=Thickening(peak_um=70, radius_mm=1.5)
    ),
}
_LINES: tuple[tuple[str, Disease | None, Degradations], ...] = (
    ("healthy", None, ()),
    ("haze", None, _HAZE),
    ("cataract", "drusen", _CATARACT),
    ("cut-off", None, (("cutoff", 0.5),)),
)
# Name, the fraction of capillaries lost to disease, and artifacts with their grades.
_ANGIOGRAMS: tuple[tuple[str, float, Sequence[tuple[str, int]]], ...] = (
    ("healthy", 0, ()),
    ("capillary-loss", 0.1, ()),
    ("floater", 0, (("shadow", 3),)),
    ("oblique", 0, (("tilt", 2),)),
    ("restless", 0, (("motion", 3), ("defocus", 2))),
)


class DemoFile(NamedTuple):
    name: str
    frames: Sequence[np.ndarray]
    sheet_cells: dict[str, object]


def generate_demo_files() -> list[DemoFile]:
    """Return each image file of the cohort, with its row of the metadata sheet."""
    generators = _generate_structural_scans(), _generate_angiograms()
    return [file for files in map_in_threads(list, generators) for file in files]


def _generate_structural_scans() -> Iterator[DemoFile]:
    for seed, (name, diseases, degradations, indices) in enumerate(_VOLUMES):
        generate_volume = partial(
            generate_volume_phantom,
            seed,
            bscans=19,
            width=384,
            height=384,
            disease=diseases,
            laterality=_get_eye(seed),
        )
        volume = generate_volume(visit=Visit())
        frames = list(volume.pixels)
        frames[indices] = [
            _degrade_bscan(frame, degradations, seed + k) for k, frame in enumerate(frames[indices])
        ]
        yield DemoFile(f"volume-{name}.tif", frames, _describe_phantom(volume, seed))
        if name in _FOLLOW_UPS:
            volume = generate_volume(visit=_FOLLOW_UPS[name])
            cells = _describe_phantom(volume, seed) | _describe_visit(seed, is_follow_up=True)
            yield DemoFile(f"volume-{name}-follow-up.tif", list(volume.pixels), cells)
    for seed, (name, disease, degradations) in enumerate(_LINES, len(_VOLUMES)):
        line = generate_bscan_phantom(seed, disease=disease, laterality=_get_eye(seed))
        frames = [_degrade_bscan(line.pixels[0], degradations, seed)]
        yield DemoFile(f"line-{name}.png", frames, _describe_phantom(line, seed))
    seed = len(_VOLUMES) + len(_LINES)
    circle = generate_circle_phantom(seed, laterality=_get_eye(seed))
    yield DemoFile(
        "circle-healthy.png",
        list(circle.pixels),
        _describe_phantom(circle, seed) | {"pattern": Pattern.CIRCLE},
    )


def _generate_angiograms() -> Iterator[DemoFile]:
    for seed, (name, dropout, artifacts) in enumerate(_ANGIOGRAMS):
        for slab, abbreviation in (("superficial", "SVP"), ("deep", "DCP")):
            phantom = generate_angiogram_phantom(seed, slab=slab, dropout=dropout)
            image, rng = to_float32(phantom.image), np.random.default_rng(seed)
            for artifact, grade in artifacts:
                image = simulate_artifact(image, artifact, grade, rng)
            # Named as by a device, so that the two slabs make one scan.
            file_name = f"angiogram-{name} {_get_eye(seed)} {abbreviation}.png"
            yield DemoFile(
                file_name, [to_uint8(image)], {"field_mm": phantom.field_mm, **_describe_visit(seed)}
            )


def _get_eye(seed: int) -> Laterality:
    return list(Laterality)[seed % 2]


def _describe_visit(seed: int, *, is_follow_up: bool = False) -> dict[str, object]:
    visit, date = ("month 6", "2025-07-14") if is_follow_up else ("baseline", "2025-01-13")
    return {"participant": f"P{seed + 1:02d}", "visit": visit, "visit_date": date}


def _describe_phantom(phantom: OctPhantom, seed: int) -> dict[str, object]:
    order = BscanOrder.SUPERIOR_FIRST if len(phantom.pixels) > 1 else None
    return {
        **vars(phantom.spacing),
        "laterality": phantom.laterality,
        "bscan_order": order,
        **_describe_visit(seed),
    }


def _degrade_bscan(bscan: np.ndarray, degradations: Degradations, seed: int) -> np.ndarray:
    image, rng = to_float32(bscan), np.random.default_rng(seed)
    for family, parameter in degradations:
        image = FAMILIES[family].apply(image, parameter, rng)
    return to_uint8(image)
