"""Whether the expected errors of angiograms hold: under simulated artifacts, and between real repeat scans.

    python -m benchmarks.accuracy.octa.angiogram_errors ../shared/data [--split validation]

The constants in `octgauge.octa.quality.errors` are set on the validation split and on the repeat scans
outside the test split, which `--split validation` selects.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.octa.angiogram_sets import (
    analyze_image,
    generate_degraded_copies,
    load_good_images,
    print_frame,
)
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.results.octa import AngioResult
from octgauge.datasets.grades import load_graded_set

ROSSA_FIELD_MM = 6.0
COVERAGE_FACTOR = 2.5
THRESHOLD_FACTOR = 1.96 * np.sqrt(np.pi / 2)  # from a mean absolute error to the 5% level
# Each measure's column, and the pattern of its error and verdict columns.
MEASURES = {
    "vessel_density": "{}",
    "capillary_density": "capillary_density_{}",
    "vessel_length_density": "length_density_{}",
    "fd300": "fd300_{}",
    "vessel_diameter_um": "vessel_diameter_{}_um",
    "tortuosity": "tortuosity_{}",
    "faz_area_mm2": "faz_{}_mm2",
    "faz_circularity": "faz_circularity_{}",
}


def tabulate_measures(result: AngioResult) -> pd.DataFrame:
    """Return a row for each sector and measure that has a value."""
    rows = []
    for row in result.vessel_rows:
        for measure, pattern in MEASURES.items():
            verdict_column = "faz_verdict" if "faz" in measure else pattern.split("{}")[0] + "verdict"
            errors = [
                getattr(row, pattern.format(name)) for name in ("expected_error", "repeatability_error")
            ]
            is_usable = getattr(row, verdict_column) in USABLE_VERDICTS
            rows.append((measure, row.sector, getattr(row, measure), *errors, is_usable))
    table = pd.DataFrame(rows, columns=["measure", "sector", "value", "expected", "repeatability", "usable"])
    return table.dropna(subset="value").set_index(["measure", "sector"])


def compare_results(reference: AngioResult, result: AngioResult) -> pd.DataFrame:
    table = tabulate_measures(result).join(tabulate_measures(reference).add_suffix("_reference"), how="inner")
    table = table[table.usable_reference].reset_index()
    return table.assign(
        change=table.value - table.value_reference,
        verdict=result.verdict,
        verdict_reference=reference.verdict,
    )


def compare_degraded_copies(
    images: list[tuple[str, np.ndarray]], field_mm: float, model: Path | None
) -> pd.DataFrame:
    tables = []
    for seed, (slab, image) in enumerate(images):
        clean = analyze_image(slab, image, field_mm, model)
        for artifact, grade, degraded in generate_degraded_copies(image, seed):
            table = compare_results(clean, analyze_image(slab, degraded, field_mm, model))
            tables.append(table.assign(artifact=artifact, grade=grade))
    return pd.concat(tables)


def compare_repeat_scans(
    dataset: Path, splits: tuple[str, ...], model: Path | None
) -> Iterator[pd.DataFrame]:
    by_case = defaultdict(list)
    for scan in load_graded_set(dataset):
        if scan.split in splits:
            by_case[scan.case].append(scan)
    for scans in by_case.values():
        if len(scans) > 1:
            images = (next(iter(scan.load().slabs.items())) for scan in scans)
            results = [analyze_image(slab, image, ROSSA_FIELD_MM, model) for slab, image in images]
            yield from (compare_results(*pair) for pair in combinations(results, 2))


def summarize_coverage(table: pd.DataFrame) -> pd.Series:
    usable = table[table.usable]
    return pd.Series(
        {
            "usable": table.usable.mean(),
            "bias": usable.change.mean(),
            "true error": usable.change.abs().mean(),
            "expected error": usable.expected.mean(),
            "within 2.5 errors": (usable.change.abs() <= COVERAGE_FACTOR * usable.expected).mean(),
        }
    )


def summarize_repeatability(table: pd.DataFrame) -> pd.Series:
    usable = table[table.usable]
    threshold = THRESHOLD_FACTOR * np.hypot(usable.repeatability, usable.repeatability_reference)
    return pd.Series(
        {
            "usable pairs of values": str(len(usable)),
            "mean difference": usable.change.abs().mean(),
            "mean threshold": threshold.mean(),
            "significant": (usable.change.abs() > threshold).mean(),
        }
    )


def print_faz_counts(results: list[AngioResult]) -> None:
    usable_count = sum(result.row.faz_verdict in USABLE_VERDICTS for result in results)
    centred_count = sum(result.grid == "fovea" for result in results)
    print(f"Good images: {len(results)}, usable FAZs: {usable_count}, grids on the FAZ: {centred_count}\n")


def print_artifact_tables(table: pd.DataFrame) -> None:
    density = table[table.measure == "vessel_density"]
    by_artifact = density.groupby(["artifact", "grade"], sort=False)
    summary = by_artifact.apply(summarize_coverage)
    whole = density[density.sector == "all"].groupby(["artifact", "grade"], sort=False)
    summary["change of the whole image"] = whole.change.mean()
    summary["scans called poor"] = whole.verdict.agg(lambda verdicts: (verdicts == "poor").mean())
    print_frame(summary)
    print_frame(table.groupby("measure", sort=False).apply(summarize_coverage))


def print_repeat_tables(table: pd.DataFrame) -> None:
    print_frame(table.groupby("measure", sort=False).apply(summarize_repeatability))
    whole = table.query("measure == 'vessel_density' and sector == 'all'")
    mixed = whole[
        whole.verdict.ne(whole.verdict_reference)
        & whole.verdict.ne("poor")
        & whole.verdict_reference.ne("poor")
    ]
    bias = mixed.change.where(mixed.verdict == "sufficient", -mixed.change).mean()
    print(f"Within an eye, sufficient minus good: {bias:+.4f} in {len(mixed)} pairs.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="the directory that holds rossa")
    parser.add_argument("--model", type=Path, help="a vessel model other than the shipped one")
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    arguments = parser.parse_args()
    rossa = arguments.data / "rossa"
    images = load_good_images(rossa, arguments.split)
    print_faz_counts([analyze_image(slab, image, ROSSA_FIELD_MM, arguments.model) for slab, image in images])
    print_artifact_tables(compare_degraded_copies(images, ROSSA_FIELD_MM, arguments.model))
    splits = ("test",) if arguments.split == "test" else ("train", "validation")
    print_repeat_tables(pd.concat(compare_repeat_scans(rossa, splits, arguments.model)))


if __name__ == "__main__":
    main()
