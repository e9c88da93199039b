"""Hold each number's expected error against its true error.

    python -m benchmarks.accuracy.oct.expected_errors --miami ../shared/data/miami --phantoms # calibration
    python -m benchmarks.accuracy.oct.expected_errors --hcms HCMS --duke DukeData/train       # development

The true value is that of the graders' boundaries, in the same grid and over the columns that both have.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data.real_volumes import load_duke, load_hcms
from octgauge.core.geometry import OctGeometry, Pattern, Spacing, create_oct_geometry
from octgauge.core.pixels import to_float32
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.scan import OctScan, create_oct_scan
from octgauge.core.sectors import ETDRS_SECTORS
from octgauge.core.segmentation import (
    BOUNDARY_NAMES,
    LESION_NAMES,
    OctSegmentation,
    Segmenter,
    get_measured_layers,
)
from octgauge.datasets.layers import load_layer_set
from octgauge.oct.measure import measure_oct
from octgauge.oct.segment import segment_scan
from octgauge.oct.segmentation.loader import load_segmenter
from octgauge.simulation.degradations.conditions import CLEAN, build_conditions
from octgauge.simulation.degradations.ladders import HARSH
from octgauge.simulation.phantoms.oct import generate_volume_phantom

Record = dict[str, object]
MIAMI_SPACING = Spacing(3.87, 11.1)
CALIBRATION_FAMILIES = ("gaussian", "defocus", "attenuation", "shadow")
DISEASES = (
    None,
    "cysts",
    "severe_edema",
    "subretinal_fluid",
    "hyperreflective_material",
    "drusen",
    "atrophy",
)


def compare_numbers(
    dataset: str, geometry: OctGeometry, segmentation: OctSegmentation, truth: OctSegmentation
) -> Iterator[Record]:
    """Yield the true and expected error of each ETDRS value of a raster, or of each mean of a B-scan."""
    result = measure_oct(geometry, segmentation)
    is_traced = np.isfinite(truth.get_boundary("ILM") + truth.get_boundary("OBRPE"))
    options = {"placement": result.placement, "mask": is_traced}
    predicted, reference = (measure_oct(geometry, side, **options) for side in (segmentation, truth))
    sectors = ETDRS_SECTORS if result.placement else ("all",)
    lesion_columns = (
        ("volume_nl", "expected_error_nl") if result.placement else ("area_px", "expected_error_px")
    )
    tables = (
        ("thickness", "layer", "thickness_um", "expected_error_um"),
        ("lesions", "lesion", *lesion_columns),
    )
    for table, key, value_column, error_column in tables:
        for rows in zip(*(getattr(side, table) for side in (result, predicted, reference)), strict=False):
            _, predicted_value, true_value = (getattr(row, value_column) for row in rows)
            # A lesion that is absent on both sides would count as covered for free.
            if rows[0].sector in sectors and predicted_value + true_value > 0:
                yield {
                    "dataset": dataset,
                    "measure": getattr(rows[0], key),
                    "value": predicted_value,
                    "error": predicted_value - true_value,
                    "expected": getattr(rows[0], error_column),
                    "usable": rows[0].verdict in USABLE_VERDICTS,
                }


def compare_lesions(directory: Path, split: str, segmenter: Segmenter) -> Iterator[Record]:
    """Compare the fluid areas of the Kermany masks, whose other two classes are defined unlike ours."""
    for labelled in load_layer_set(directory).scans:
        if labelled.split == split:
            annotated = labelled.read()
            scan = create_oct_scan(annotated.pixels[None])
            segmentation = segment_scan(scan, segmenter)
            truth = replace(segmentation, lesions=annotated.lesions[None], lesion_names=LESION_NAMES)
            records = compare_numbers(f"lesion masks, {split}", scan.geometry, segmentation, truth)
            yield from (record for record in records if record["measure"] in ("irf", "srf"))


def compare_volume(
    dataset: str, scan: OctScan, truth: OctSegmentation, segmenter: Segmenter
) -> Iterator[Record]:
    return compare_numbers(dataset, scan.geometry, segment_scan(scan, segmenter), truth)


def compare_duke(directory: Path, segmenter: Segmenter) -> Iterator[Record]:
    for volume in load_duke(directory):
        truth = OctSegmentation(BOUNDARY_NAMES, volume.boundaries)
        yield from compare_volume("Duke, ETDRS", volume.scan, truth, segmenter)
        for pixels, boundaries in zip(volume.scan.pixels, volume.boundaries, strict=True):
            bscan = create_oct_scan(pixels[None], spacing=volume.scan.spacing)
            yield from compare_volume(
                "Duke, B-scans", bscan, replace(truth, boundaries=boundaries[None]), segmenter
            )


def compare_miami(directory: Path, segmenter: Segmenter) -> Iterator[Record]:
    """Use stretches of 2 mm of the validation eye, which stand in for sectors."""
    conditions = build_conditions(HARSH, CALIBRATION_FAMILIES)
    for labelled in load_layer_set(directory).scans:
        if labelled.split != "validation":
            continue
        traced = labelled.read()
        for condition in conditions:
            image, boundaries = condition.apply(
                to_float32(traced.pixels), traced.consensus, seed=0, scan_id=labelled.key, realization=1
            )
            segmentation = segment_scan(create_oct_scan(image[None], spacing=MIAMI_SPACING), segmenter)
            for columns in np.array_split(np.flatnonzero(np.isfinite(boundaries[0])), 3):
                stretch = OctSegmentation(
                    segmentation.names,
                    segmentation.boundaries[..., columns],
                    segmentation.expected_error[..., columns],
                    segmentation.column_status[..., columns],
                    segmentation.axial_scale,
                )
                geometry = create_oct_geometry(
                    (1, len(image), len(columns)), Pattern.LINE, spacing=MIAMI_SPACING
                )
                truth = OctSegmentation(BOUNDARY_NAMES, boundaries[None][..., columns].astype(np.float32))
                dataset = "Miami, clean" if condition is CLEAN else "Miami, degraded"
                yield from compare_numbers(dataset, geometry, stretch, truth)


def compare_phantoms(segmenter: Segmenter) -> Iterator[Record]:
    for seed, disease in enumerate(DISEASES):
        phantom = generate_volume_phantom(seed, disease=disease)
        truth = OctSegmentation(
            phantom.names, phantom.boundaries, lesions=phantom.lesions, lesion_names=LESION_NAMES
        )
        yield from compare_volume("phantoms", phantom.to_scan(), truth, segmenter)


def print_grader_differences(directory: Path) -> None:
    gradings = [
        scan.read().gradings for scan in load_layer_set(directory).scans if len(scan.boundary_files) > 1
    ]
    differences_um = np.stack([first - second for first, second in gradings]) * MIAMI_SPACING.axial_um
    stretches = np.stack([np.nanmean(part, axis=-1) for part in np.array_split(differences_um, 3, axis=-1)])
    print(
        f"Miami's two graders differ by {np.nanmean(np.abs(differences_um)):.1f} um in a column. "
        f"Over 2 mm they differ by {np.abs(stretches).mean():.1f} um in a boundary "
        f"and by {np.abs(np.diff(stretches)).mean():.1f} in a layer:"
    )
    for layer, (upper, lower) in get_measured_layers(BOUNDARY_NAMES).items():
        print(f"  {layer} {np.abs(stretches[..., lower] - stretches[..., upper]).mean():.1f}")


def summarize_errors(records: pd.DataFrame) -> pd.Series:
    usable = records[records.usable]
    return pd.Series(
        {
            "values": len(records),
            "usable %": 100 * records.usable.mean(),
            "bias": usable.error.mean(),
            "true": usable.error.abs().mean(),
            "expected": usable.expected.mean(),
            "ratio": usable.expected.mean() / usable.error.abs().mean(),
            "within 2.5 %": 100 * (usable.error.abs() <= 2.5 * usable.expected).mean(),
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name in ("miami", "hcms", "duke", "lesions"):
        parser.add_argument(f"--{name}", type=Path)
    parser.add_argument("--phantoms", action="store_true")
    parser.add_argument("--split", default="test", help="of --lesions")
    parser.add_argument("--table", type=Path, help="write every value to this CSV file")
    parser.add_argument("--model")
    arguments = parser.parse_args()
    segmenter = load_segmenter(arguments.model)
    records: list[Record] = []
    if arguments.miami:
        print_grader_differences(arguments.miami)
        records += compare_miami(arguments.miami, segmenter)
    if arguments.phantoms:
        records += compare_phantoms(segmenter)
    for volume in load_hcms(arguments.hcms) if arguments.hcms else ():
        records += compare_volume(
            "HC-MS", volume.scan, OctSegmentation(BOUNDARY_NAMES, volume.boundaries), segmenter
        )
    if arguments.duke:
        records += compare_duke(arguments.duke, segmenter)
    if arguments.lesions:
        records += compare_lesions(arguments.lesions, arguments.split, segmenter)
    if not records:
        parser.error("Give at least one data set.")
    if arguments.table:
        pd.DataFrame(records).to_csv(arguments.table, index=False)
    table = (
        pd.DataFrame(records)
        .groupby(["dataset", "measure"], sort=False)
        .apply(summarize_errors, include_groups=False)
    )
    print(table.round(2).to_string())


if __name__ == "__main__":
    main()
