"""The manual's tables, from the output directories of crash tests on the standard ladder.

python -m benchmarks.accuracy.robustness.crashtest_tables "U-Net, Miami=unet" "Shipped, Miami=miami"
python -m benchmarks.accuracy.robustness.crashtest_tables --angiograms octa
"""

import argparse
from pathlib import Path

import pandas as pd

from benchmarks.tables import print_table
from octgauge.evaluation.metrics.statistics import ALPHA
from octgauge.robustness.overview import format_number
from octgauge.simulation.degradations.bscan import PAPER_FAMILIES

# What the paper's text gives: MAE / Dice at its severity 5.
PAPER_MEANS = {
    "clean": "3.66 / 0.934",
    "gaussian": "94.35 / 0.715",
    "defocus": "? / 0.878",
    "contrast": "236.81 / 0.044",
    "attenuation": "112.32 / 0.000",
    "axial": "? / 0.885",
}


def read_means(directory: Path) -> pd.DataFrame:
    summary = pd.read_csv(directory / "summary.csv")
    return summary.pivot(index=["family", "severity"], columns="outcome", values="mean")


def print_means(runs: dict[str, Path]) -> None:
    means = [read_means(directory) for directory in runs.values()]
    rows = [
        [f"`{family}`", PAPER_MEANS.get(family, "?")]
        + [
            "{macro_mae:.2f} / {macro_dice:.3f}".format(**run_means.loc[family].iloc[-1])
            for run_means in means
        ]
        for family in ("clean", *PAPER_FAMILIES)
    ]
    worst = [f"{run['macro_mae'].max():.2f} / {run['macro_dice'].min():.3f}" for run in means]
    print_table(["", "Paper's U-Net, OCT5k", *runs], [*rows, ["worst condition", "", *worst]])


def print_limits(runs: dict[str, Path]) -> None:
    columns = {}
    for name, directory in runs.items():
        limits = pd.read_csv(directory / "limits.csv", index_col="family")
        columns[name] = limits.apply(
            lambda row: f"{format_number(row['last_passed'])} / {format_number(row['first_failed'])}", axis=1
        )
        tests = pd.read_csv(directory / "tests.csv")
        results = tests["margin_result"].value_counts().to_dict()
        print(f"{name}: {(tests['p_adjusted'] < ALPHA).sum()} of {len(tests)} significant; {results}\n")
    print_table(["Last passed / first failed", *columns], pd.DataFrame(columns).fillna("").itertuples())


def print_angiogram_table(directory: Path) -> None:
    """A row per artifact. Each cell has the values at successive grades."""
    summary, detection = (
        pd.read_csv(directory / name).pivot_table("mean", index, "outcome", sort=False)
        for name, index in (
            ("summary.csv", ["model", "family", "severity"]),
            ("detection.csv", ["family", "severity"]),
        )
    )
    summary = summary.drop("clean", level="family")
    # The study counts a withheld density as an error of 1. Here those are shown apart.
    answered_error = (summary["density_error"] - summary["failed"]) / (1 - summary["failed"])

    def join_grades(values: pd.Series, format_spec: str) -> pd.Series:
        return values.groupby("family", sort=False).agg(
            lambda grades: " / ".join(format_number(value, format_spec) for value in grades)
        )

    models = summary.index.unique("model")
    columns = {f"density error, `{name}`": join_grades(100 * answered_error[name], ".1f") for name in models}
    columns["density withheld, %"] = join_grades(100 * summary["failed"][models[0]], ".0f")
    columns["FAZ error, %"] = join_grades(summary["faz_error_percent"][models[0]], ".0f")
    columns["caught, %"] = join_grades(100 * detection["caught"], ".0f")
    print_table(["", *columns], pd.DataFrame(columns).rename("`{}`".format).itertuples())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("runs", nargs="*", metavar="LABEL=DIRECTORY", help="each the study of one model")
    parser.add_argument("--angiograms", type=Path, help="the output directory of a study of angiograms")
    arguments = parser.parse_args()
    if runs := {label: Path(path) for label, _, path in (run.partition("=") for run in arguments.runs)}:
        print_means(runs)
        print_limits(runs)
    if arguments.angiograms:
        print_angiogram_table(arguments.angiograms)


if __name__ == "__main__":
    main()
