"""The vessel model against traced FAZs, exact masks and phantoms, on images that it was not trained on.

python -m benchmarks.accuracy.octa.vessel_accuracy ../shared/data [--model FILE.onnx] [--split validation]
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.accuracy.octa.angiogram_errors import COVERAGE_FACTOR, compare_results
from benchmarks.accuracy.octa.angiogram_sets import analyze_image, apply_gamma, create_scan, print_frame
from octgauge.core.angio_segmentation import SlabSegmentation
from octgauge.core.pixels import resize_image, to_float32
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.datasets.vessels import MaskedAngiogram, load_masked_angiograms
from octgauge.octa.masks import build_slab_masks
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.measurement.centrelines import compute_centreline_lengths_px, skeletonize_mask
from octgauge.octa.measurement.faz import measure_faz
from octgauge.octa.segmentation.faz import trace_outline
from octgauge.octa.segmentation.preprocessing import INPUT_SIZE
from octgauge.octa.segmentation.thresholds import find_central_gap, threshold_otsu
from octgauge.octa.segmentation.vessels import predict_vessel_maps
from octgauge.simulation.degradations.angiogram.dropout import simulate_capillary_dropout
from octgauge.simulation.degradations.bscan.export_faults import compress_jpeg
from octgauge.simulation.phantoms.angiogram import SinusoidalVessels, generate_angiogram_phantom
from octgauge.training.vessels.perfusion_samples import MASK_SIZE, extract_large_vessels, resample_to_uint8

FIRST_PHANTOM_SEED = 1000  # training takes its phantoms from seed 0 upwards
SIMULATION_FIELD_MM = 3.0
GROSS_FAZ_ERROR = 0.25
EXPORTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **{f"gamma {exponent}": partial(apply_gamma, exponent=exponent) for exponent in (0.6, 1.6)},
    **{f"JPEG quality {quality}": partial(compress_jpeg, quality=quality) for quality in (75, 40)},
    **{f"resized to {size} px": partial(resize_image, shape=(size, size)) for size in (216, 1024)},
}


def compute_dice(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * (first & second).sum() / (first.sum() + second.sum()))


def score_faz(angiogram: MaskedAngiogram, model: Path | None) -> dict[str, object]:
    """Compare one FAZ with its tracing. A withheld FAZ has a Dice of 0."""
    image, traced = angiogram.read_pixels(), angiogram.read_mask("faz")
    result = analyze_image(angiogram.slab, image, model=model)
    predicted = build_slab_masks(result.segmentation.slabs[0]).get("faz", np.zeros_like(traced))
    row, is_usable = result.row, result.row.faz_verdict in USABLE_VERDICTS
    error_px = abs(row.faz_area_px - traced.sum()) if is_usable else np.nan
    return {
        "slab": angiogram.slab,
        "Dice": compute_dice(predicted, traced),
        "Dice of Otsu": compute_dice(find_central_gap(threshold_otsu(image)), traced),
        "usable": is_usable,
        "true error": error_px / traced.sum(),
        "expected error": row.faz_expected_error_px / traced.sum() if is_usable else np.nan,
        "within 2.5 errors": float(error_px <= COVERAGE_FACTOR * row.faz_expected_error_px)
        if is_usable
        else np.nan,
        "over 25% off": float(error_px > GROSS_FAZ_ERROR * traced.sum()) if is_usable else np.nan,
        "circularity": row.faz_circularity,
        "traced": measure_faz(
            trace_outline(traced.astype(np.float32), traced), traced.shape, None
        ).circularity,
    }


def compare_with_exact_mask(image: np.ndarray, mask: np.ndarray, model: Path | None) -> pd.DataFrame:
    """Apply the same formulas, grid and FAZ to the network's maps and to the exact mask."""
    result = analyze_image("superficial", image, SIMULATION_FIELD_MM, model)
    fine = resample_to_uint8(mask, MASK_SIZE)
    exact: SlabSegmentation = replace(
        result.segmentation.slabs[0],
        vessel_map=resample_to_uint8(fine, INPUT_SIZE),
        large_vessel_map=resample_to_uint8(extract_large_vessels(fine), INPUT_SIZE),
        density_error_map=np.zeros((1, 1), np.float32),
    )
    geometry = create_scan("superficial", image, SIMULATION_FIELD_MM).geometry
    table = compare_results(measure_angiogram(geometry, replace(result.segmentation, slabs=(exact,))), result)
    return table[~table.measure.str.startswith("faz")]


def summarize_exact_errors(table: pd.DataFrame) -> pd.Series:
    usable = table[table.usable]
    whole = table[table.sector == "all"]
    return pd.Series(
        {
            "whole image": whole.value.mean(),
            "exact": whole.value_reference.mean(),
            "true error, all sectors": usable.change.abs().mean(),
            "expected error": usable.expected.mean(),
            "within 2.5 errors": (usable.change.abs() <= COVERAGE_FACTOR * usable.expected).mean(),
        }
    )


def score_sinusoidal_vessels(model: Path | None) -> Iterator[dict[str, float]]:
    for field_mm, diameter_um, amplitude_mm in (
        (3, 30, 0.0), (3, 40, 0.08), (3, 60, 0.14), (3, 90, 0.05),
        (6, 50, 0.12), (6, 80, 0.0), (6, 110, 0.08),
    ):  # fmt: skip
        trunks = SinusoidalVessels(diameter_um, amplitude_mm)
        phantom = generate_angiogram_phantom(FIRST_PHANTOM_SEED, field_mm=field_mm, trunks=trunks)
        row = analyze_image(phantom.slab, phantom.image, field_mm, model).vessel_rows[0]
        yield {
            "field, mm": field_mm,
            "true diameter, um": diameter_um,
            "diameter": row.vessel_diameter_um,
            "true tortuosity": trunks.tortuosity,
            "tortuosity": row.tortuosity,
        }


def print_density_changes(images: list[np.ndarray], model: Path | None) -> None:
    def compute_densities(image: np.ndarray) -> tuple[float, float]:
        return float(predict_vessel_maps(image, model=model)["perfused"].mean()), threshold_otsu(image).mean()

    rng = np.random.default_rng(FIRST_PHANTOM_SEED)
    changes = EXPORTS | {
        "capillaries closed in 30% of the field": lambda image: simulate_capillary_dropout(
            to_float32(image), 0.3, rng
        )
    }
    original = np.array([compute_densities(image) for image in images])
    rows = {
        name: np.abs([compute_densities(change(image)) for image in images] - original).mean(0)
        for name, change in changes.items()
    }
    print(f"Mean absolute change of density in {len(images)} real images:\n")
    print_frame(pd.DataFrame({"mean density": original.mean(0), **rows}, index=["network", "Otsu"]).T)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the directory that holds coips, rossa and synthetic-octa")
    parser.add_argument("--model", type=Path)
    parser.add_argument("--split", default="test")
    arguments = parser.parse_args()
    coips, rossa, simulations = (
        [item for item in load_masked_angiograms(arguments.data / name) if item.split == arguments.split]
        for name in ("coips", "rossa", "synthetic-octa")
    )
    faz_scores = pd.DataFrame([score_faz(item, arguments.model) for item in coips]).groupby("slab")
    print_frame(faz_scores.mean().assign(images=faz_scores.size()))
    phantoms = [
        generate_angiogram_phantom(FIRST_PHANTOM_SEED + index, size=MASK_SIZE, dropout=dropout)
        for index, dropout in enumerate(np.linspace(0, 0.5, 8))
    ]
    simulated = [(item.read_pixels(), item.read_mask("vessels")) for item in simulations]
    for name, pairs in (
        ("Simulations of Kreitner et al.", simulated),
        (
            "Phantoms with dropout",
            [(resample_to_uint8(item.image, INPUT_SIZE), item.vessels) for item in phantoms],
        ),
    ):
        print(f"{name}, {len(pairs)} images:\n")
        table = pd.concat(compare_with_exact_mask(*pair, arguments.model) for pair in pairs)
        print_frame(table.groupby("measure", sort=False).apply(summarize_exact_errors))
    lengths = [
        compute_centreline_lengths_px(skeletonize_mask(mask)).mean() * len(mask) for _, mask in simulated
    ]
    print(f"Length density of the full-size masks: {np.mean(lengths) / SIMULATION_FIELD_MM:.1f} mm/mm2\n")
    print_frame(pd.DataFrame(score_sinusoidal_vessels(arguments.model)).set_index("field, mm"))
    print_density_changes([item.read_pixels() for item in coips + rossa[::6]], arguments.model)


if __name__ == "__main__":
    main()
