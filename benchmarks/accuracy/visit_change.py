"""How well `compare-visits` tells change from noise, on real volumes and on real repeat angiograms.

python -m benchmarks.accuracy.visit_change [--heyex DIRECTORY] [--hcms DIRECTORY] [--phantoms N] \
    [--rossa DIRECTORY]

No public set has two visits, so a volume's odd B-scans stand in for a second visit of its even ones. They are
shifted by cropping, rotated through their stated positions, and degraded. With `--phantoms`, the gains of
`RASTER_NOISE` are fitted again and printed.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

from benchmarks.tables import print_table
from octgauge.core.corrections import Corrections
from octgauge.core.geometry import AngioGeometry, Laterality, Pattern, Spacing
from octgauge.core.grid_centre import GridMode
from octgauge.core.pixels import to_float32, to_uint8
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan, create_oct_scan, replace_geometry
from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.datasets.vessels import MaskedAngiogram, load_masked_angiograms
from octgauge.loading import load_scans
from octgauge.longitudinal.change.measures import compute_changes
from octgauge.longitudinal.change.noise import NoiseModel
from octgauge.longitudinal.registration.alignment import align_scans
from octgauge.longitudinal.registration.prepared_scan import Alignment, PreparedScan
from octgauge.longitudinal.rows import PairStatus
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.octa.segment import segment_angiogram
from octgauge.readers.discovery import discover_sources
from octgauge.readers.formats.image import read_image
from octgauge.results.segmentation_file import StoredScan
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.degradations.ladders import STANDARD
from octgauge.simulation.phantoms.oct import Visit, generate_volume_phantom

HCMS_SPACING = Spacing(3.87, 5.8, 123.6)
DEGRADATIONS = ("speckle", "gaussian", "defocus", "shadow", "axial")
MAX_SHIFT_MM, MAX_ROTATION_DEG = 0.5, 4.0
THICKENING_UM, THICKENING_RADII_MM = 15.0, (1.7, 2.7)  # constant within the first, zero beyond the second
SECTOR_MEASURE = rf"\w+_({'|'.join(ETDRS_SECTORS)})_um"
INNER_MEASURES = [f"retina_{sector}_um" for sector in ETDRS_SECTORS[:5]]


@dataclass(frozen=True)
class StandIn:
    baseline: PreparedScan
    stable: list[PreparedScan]
    thickened: PreparedScan


def load_volumes(arguments: argparse.Namespace) -> Iterator[tuple[str, OctScan]]:
    for source in discover_sources([arguments.heyex]) if arguments.heyex else ():
        yield from (("HEYEX", loaded.scan) for loaded in load_scans(source, None) if hasattr(loaded, "scan"))
    files_by_volume = defaultdict(list)
    for file in sorted((arguments.hcms / "img").glob("*.png")) if arguments.hcms else ():
        files_by_volume[file.name.partition("_slice")[0]].append(file)
    for files in (files for files in files_by_volume.values() if len(files) == 49):
        pixels = np.stack([read_image(file) for file in files])
        yield (
            "HC-MS",
            create_oct_scan(pixels, pattern=Pattern.RASTER, spacing=HCMS_SPACING, laterality=Laterality.OD),
        )
    for seed in range(arguments.phantoms):
        disease = (None, "drusen", None, "cysts")[seed % 4]
        yield "phantoms", generate_volume_phantom(seed, bscans=49, disease=disease, visit=Visit()).to_scan()


def prepare_scan(scan: OctScan) -> PreparedScan:
    segmentation = segment_scan(scan, load_segmenter(None))
    return PreparedScan(StoredScan(scan.geometry, segmentation), Corrections(), GridMode.AUTO)


def select_samples(scan: OctScan, bscans: slice, columns: slice, rotation_deg: float = 0.0) -> OctScan:
    """Return part of a volume, with positions that are centred on that part and rotated."""
    ends = scan.geometry.compute_endpoints()[bscans]
    positions = np.linspace(ends[:, 0], ends[:, 1], scan.pixels.shape[2], axis=1)[:, columns][:, [0, -1]]
    rotation = cv2.getRotationMatrix2D((0, 0), rotation_deg, 1)[:, :2]
    pixels = np.ascontiguousarray(scan.pixels[bscans, :, columns])
    positions = (positions - positions.mean(axis=(0, 1))) @ rotation
    return replace_geometry(
        replace(scan, pixels=pixels, device_quality=None),
        shape=pixels.shape,
        positions_mm=positions,
        device_centre_mm=None,
    )


def simulate_follow_up(scan: OctScan, rng: np.random.Generator) -> OctScan:
    column_shift, bscan_shift = (
        int(rng.uniform(-1, 1) * MAX_SHIFT_MM * 1000 / step_um)
        for step_um in (scan.spacing.lateral_um, 2 * scan.spacing.bscan_um)
    )
    bscans = slice(1 + 2 * max(bscan_shift, 0), 2 * min(bscan_shift, 0) or None, 2)
    columns = slice(max(column_shift, 0), min(column_shift, 0) or None)
    follow_up = select_samples(scan, bscans, columns, rng.uniform(-1, 1) * MAX_ROTATION_DEG)
    frames = to_float32(follow_up.pixels) ** np.float32(rng.uniform(0.85, 1.2))
    for family in rng.choice(DEGRADATIONS, 2, replace=False):
        parameter = STANDARD.steps[family][rng.integers(3)]
        frames = np.stack([FAMILIES[family].apply(frame, parameter, rng) for frame in frames])
    return replace(follow_up, pixels=to_uint8(frames))


def thicken_retina(scan: OctScan, baseline: PreparedScan) -> OctScan:
    """Stretch the retina above the photoreceptors, around the centre of the baseline's grid."""
    ends = scan.geometry.compute_endpoints()
    centre = np.add(baseline.result.placement.centre_mm, ends[::2].mean(axis=(0, 1)))
    radius = np.linalg.norm(
        np.linspace(ends[:, 0], ends[:, 1], scan.pixels.shape[2], axis=1) - centre, axis=2
    )
    added_rows = np.interp(radius, THICKENING_RADII_MM, (THICKENING_UM / scan.spacing.axial_um, 0))
    pixels = scan.pixels.copy()
    odd = load_segmenter(None).segment(pixels[1::2], scan.spacing)
    columns, rows = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in pixels.shape[:0:-1]))
    for bscan, added, top, bottom in zip(
        pixels[1::2], added_rows[1::2], odd.get_boundary("ILM"), odd.get_boundary("IS-OS"), strict=True
    ):
        fraction = np.nan_to_num(((bottom - 4 - rows) / np.maximum(bottom - top - 8 + added, 1)).clip(0, 1))
        bscan[:] = cv2.remap(
            bscan.copy(), columns, (rows + fraction * added).astype(np.float32), cv2.INTER_CUBIC
        )
    return replace(scan, pixels=pixels)


def build_stand_in(scan: OctScan, seed: int, repeat_count: int) -> StandIn:
    rng = np.random.default_rng(seed)
    baseline = prepare_scan(select_samples(scan, slice(0, None, 2), slice(None)))
    stable = [prepare_scan(simulate_follow_up(scan, rng)) for _ in range(repeat_count)]
    return StandIn(baseline, stable, prepare_scan(simulate_follow_up(thicken_retina(scan, baseline), rng)))


def align_pairs(pairs: Iterable[tuple[PreparedScan, PreparedScan]]) -> list[Alignment]:
    return [align_scans(*pair) for pair in pairs]


def tabulate_changes(alignments: list[Alignment], noise: NoiseModel | None = None) -> pd.DataFrame:
    """Return the tested changes, by `noise` or else by the shipped noise model."""
    results = [item.results for item in alignments if item.results]
    rows = [vars(row) for *pair, shipped in results for row in compute_changes(*pair, noise or shipped)]
    table = pd.DataFrame(rows, columns=["measure", "change", "threshold", "significant"])
    return table[table.significant.notna()].astype({"measure": str})


def select_measures(changes: pd.DataFrame, pattern: str) -> pd.DataFrame:
    return changes[changes.measure.str.fullmatch(pattern)]


def format_fraction(flags: Iterable[bool]) -> str:
    flags = list(flags)
    return f"{sum(flags) / len(flags):.1%} of {len(flags):,}" if flags else "none"


def format_status(alignments: list[Alignment], status: PairStatus) -> str:
    return format_fraction(item.outcome.status is status for item in alignments)


def fit_noise_model(alignments: list[Alignment]) -> NoiseModel:
    """Choose the ratio of the two gains by maximum likelihood, and their size by the 95th percentile."""
    first, second = (
        select_measures(tabulate_changes(alignments, noise), SECTOR_MEASURE)
        for noise in (NoiseModel(gain=1), NoiseModel(gain=0, bias_gain=1))
    )

    def compute_deviance(ratio: float) -> float:
        thresholds = np.hypot(first.threshold, ratio * second.threshold)
        return np.log(np.mean((first.change / thresholds) ** 2)) + 2 * np.log(thresholds).mean()

    ratio = minimize_scalar(compute_deviance, bounds=(0, 2), method="bounded").x
    gain = (first.change.abs() / np.hypot(first.threshold, ratio * second.threshold)).quantile(0.95)
    return NoiseModel(gain=round(float(gain), 3), bias_gain=round(float(gain * ratio), 3))


def score_volumes(stand_ins: list[StandIn], *, fit_noise: bool) -> dict[str, str]:
    alignments = align_pairs((item.baseline, scan) for item in stand_ins for scan in item.stable)
    if fit_noise:
        print(f"Fitted: {fit_noise_model(alignments)}\n")
    stable = tabulate_changes(alignments)
    thickened = tabulate_changes(align_pairs((item.baseline, item.thickened) for item in stand_ins))
    others = align_pairs((first.baseline, second.stable[0]) for first, second in combinations(stand_ins, 2))
    sectors = select_measures(stable, SECTOR_MEASURE)
    retina, central = select_measures(sectors, "retina.*"), select_measures(sectors, "retina_C0_um")
    inner = thickened[thickened.measure.isin(INNER_MEASURES)]
    return {
        "volumes": str(len(stand_ins)),
        "stable pairs that are compared": format_status(alignments, PairStatus.COMPARED),
        "significant stable sectors, retina": format_fraction(retina.significant),
        "significant stable sectors, all layers": format_fraction(sectors.significant),
        "significant stable lesion volumes": format_fraction(select_measures(stable, ".*_nl").significant),
        "median threshold of the retina's sectors, µm": f"{retina.threshold.median():.1f}",
        "coefficient of repeatability of `C0`, µm": f"{1.96 * np.sqrt(np.mean(central.change**2)):.1f}",
        "thickening of 15 µm found in inner sectors": format_fraction(inner.significant),
        "its mean, µm": f"{inner.change.mean():.1f}",
        "its mean absolute error, µm": f"{(inner.change - THICKENING_UM).abs().mean():.1f}",
        "different eyes flagged": format_status(others, PairStatus.DIFFERENT_EYE),
    }


def score_angiograms(entries: list[MaskedAngiogram]) -> dict[str, str]:
    """Compare the usable scans of each eye that has repeats, with each other and with the next eye's."""
    scan_counts = Counter(entry.case for entry in entries)
    scans_by_case = defaultdict(list)
    for entry in (entry for entry in entries if scan_counts[entry.case] > 1):
        geometry = AngioGeometry(field_mm=6.0, laterality=Laterality.OD)
        scan = AngioScan("", {("superficial", EnFaceContent.ANGIO): entry.read_pixels()}, geometry)
        prepared = PreparedScan(StoredScan(geometry, segment_angiogram(scan)), Corrections(), GridMode.AUTO)
        if prepared.result.verdict in USABLE_VERDICTS:
            scans_by_case[entry.case].append(prepared)
    repeats = align_pairs(pair for scans in scans_by_case.values() for pair in combinations(scans, 2))
    others = align_pairs((first[0], second[0]) for first, second in pairwise(scans_by_case.values()))
    changes = tabulate_changes(repeats)
    densities = select_measures(changes, r"superficial_[A-Za-z0-9]+_density")
    return {
        "usable repeat pairs that are compared": format_status(repeats, PairStatus.COMPARED),
        "significant densities": format_fraction(densities.significant),
        "significant other measures": format_fraction(changes.significant.drop(densities.index)),
        "median threshold of densities": f"{densities.threshold.astype(float).median():.3f}",
        "different eyes flagged": format_status(others, PairStatus.DIFFERENT_EYE),
    }


def print_columns(columns: dict[str, dict[str, str]]) -> None:
    print_table(["", *columns], pd.DataFrame(columns).itertuples())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("heyex", "hcms", "rossa"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--phantoms", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3, help="stable follow-ups per volume")
    arguments = parser.parse_args()
    stand_ins = defaultdict(list)
    for name, scan in load_volumes(arguments):
        stand_ins[name].append(build_stand_in(scan, len(stand_ins[name]), arguments.repeats))
    if stand_ins:
        print_columns(
            {name: score_volumes(items, fit_noise=name == "phantoms") for name, items in stand_ins.items()}
        )
    if arguments.rossa:
        entries = load_masked_angiograms(arguments.rossa)
        print_columns(
            {
                "test split": score_angiograms([entry for entry in entries if entry.split == "test"]),
                "other splits": score_angiograms([entry for entry in entries if entry.split != "test"]),
            }
        )


if __name__ == "__main__":
    main()
