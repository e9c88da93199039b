"""Write a study's tables, and describe it for `run.json`."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from octgauge.evaluation.study.aggregation import LayerCaseScores
from octgauge.evaluation.study.models import describe_model
from octgauge.evaluation.study.selection import UNKNOWN_CASE
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.run_info import RUN_FILE
from octgauge.tabular.writer import encode_dataframe

REPORT_FILE = "report/index.html"


def begin_study(output: OutputDirectory, command: str, table_names: Iterable[str], *other_files: str) -> None:
    """Start a run, unless one of the files that it may write belongs to the user."""
    output.begin_run(command)
    output.require_no_foreign_files([*(f"{name}.csv" for name in table_names), RUN_FILE, *other_files])


def write_tables(
    output: OutputDirectory, tables: Mapping[str, pd.DataFrame | None], table_names: Iterable[str]
) -> None:
    """Write `tables`, and remove an earlier run's other `table_names`, which would not match them."""
    for name in table_names:
        if (table := tables.get(name)) is None:
            output.remove_file(f"{name}.csv")
        else:
            output.write_file(f"{name}.csv", encode_dataframe(table))


def describe_layer_study(scores: LayerCaseScores, settings: Mapping[str, object]) -> dict[str, Any]:
    """Return the `models`, `settings` and `counts` of `run.json`."""
    plan, scan_count = scores.plan, sum(scores.scan_counts)
    return {
        "models": [
            describe_model(model.name, model.model)
            | {"trained_on_degradations": model.trained_on, "failures": count}
            for model, count in zip(plan.models, scores.failure_counts.tolist(), strict=True)
        ],
        "settings": {"boundaries": plan.names, "seed": plan.seed, **settings},
        "counts": {
            "cases": len(set(scores.cases) - {UNKNOWN_CASE}),
            "scans": scan_count,
            "evaluations": scan_count * len(plan.evaluations) * len(plan.models),
            "failures": int(scores.failure_counts.sum()),
            "valid_column_share": round(scores.valid_fraction, 6),
        },
    }
