"""The data behind `report/changes.html`. Participants and visit labels stay outside `report/`."""

import base64
import hashlib
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from octgauge.longitudinal.change.difference_map import DifferenceMap
from octgauge.longitudinal.compare_series import PairComparison, SeriesComparison
from octgauge.longitudinal.rows import MeasureChange, PairStatus, RepeatabilityRow
from octgauge.longitudinal.visits.pairing import Series
from octgauge.report.changes import write_change_page
from octgauge.report.script_data import encode_data_script, round_number
from octgauge.storage.output_directory import OutputDirectory

LABELS_FILE = "change_labels.js"
DATA_DIRECTORY = "report/changes"
# The first that a series has stands for it in the list.
HEADLINE_MEASURES = ("retina_C0_um", "RNFL_G_um", "superficial_all_density", "retina_all_um", "retina_all_px")
# Eyes are ranked by these. Among hundreds of measures, the largest of any would mostly rank noise.
_RANKED_MEASURE = re.compile(
    r"retina_\w+_(um|px)|RNFL_(G|T|TS|NS|N|NI|TI)_um|\w+_etdrs_nl|\w+_(all|inner)_density|\w+_faz_area_\w+"
)
MAX_PLOTTED_RETAKES = 2000
MIN_MAP_RANGE = 20.0
_DIVERGING_BGR = np.array([(178, 114, 0), (240, 215, 170), (247, 247, 247), (160, 200, 250), (0, 68, 194)])
_MISSING_BGR = (200, 200, 200)


class ChangePageWriter:
    """Writes each series' data as it arrives, and at the end the list of eyes and the page."""

    def __init__(self, output: OutputDirectory) -> None:
        self._output = output
        self._summaries: list[dict[str, Any]] = []
        self._labels: list[list[Any]] = []
        self._retake_points: dict[str, list[list[float | None]]] = defaultdict(list)

    def add_series(self, series: Series, comparison: SeriesComparison) -> None:
        """Write one series' own data, and remember its row of the list."""
        for changes in comparison.retakes:
            headline = _find_headline([row for row in changes if row.significant is not None])
            if headline and len(points := self._retake_points[headline.measure]) < MAX_PLOTTED_RETAKES:
                points.append(
                    [_round_float(headline.baseline + headline.change / 2), _round_float(headline.change)]
                )
        if not comparison.pairs:
            return
        pairs = [_describe_pair(pair) for pair in comparison.pairs]
        self._output.write_file(f"{DATA_DIRECTORY}/{len(self._summaries)}.js", encode_data_script(pairs))
        self._summaries.append(_summarize_series(series, comparison.pairs))
        self._labels.append(
            [series.participant, [[p.key.baseline_visit, p.key.visit] for p in comparison.pairs]]
        )

    def write_page(self, counts: Mapping[PairStatus, int], repeatability: Sequence[RepeatabilityRow]) -> None:
        """Write the list of eyes, their labels and the page, and remove the data of earlier runs."""
        cohort = {
            "eyes": self._summaries,
            "counts": dict(counts),
            "repeatability": [
                {name: _round_float(value) for name, value in vars(row).items()} | {"points": points}
                for row in repeatability
                if (points := self._retake_points.get(row.measure))
            ],
        }
        # The labels pair up with the eyes by position, so the page ignores those of any other run.
        stamp = hashlib.sha256(encode_data_script(cohort)).hexdigest()[:16]
        self._output.write_file(f"{DATA_DIRECTORY}/cohort.js", encode_data_script(cohort | {"stamp": stamp}))
        self._output.write_file(LABELS_FILE, encode_data_script({"stamp": stamp, "labels": self._labels}))
        write_change_page(self._output.open_file, len(self._summaries))
        self._output.remove_stale_files(DATA_DIRECTORY)


def _summarize_series(series: Series, pairs: Sequence[PairComparison]) -> dict[str, Any]:
    tested = [row for pair in pairs for row in pair.changes if row.significant is not None]
    ranked = [row for row in tested if _RANKED_MEASURE.fullmatch(row.measure)] or tested
    ranked = [
        row for row in ranked if not row.measure.endswith("_px")
    ] or ranked  # pixels only without a scale
    largest = max(ranked, key=_compute_threshold_ratio, default=None)
    headline = _find_headline(tested[::-1])  # of the latest visit
    return {
        "eye": series.laterality,
        "visitCount": 1 + sum(pair.key.scan_id is not None for pair in pairs),
        "flags": sorted({pair.outcome.status for pair in pairs} - {PairStatus.COMPARED}),
        "headline": headline and _describe_change(headline),
        "largest": largest and _describe_change(largest),
        "ratio": largest and _round_float(_compute_threshold_ratio(largest)),
    }


def _compute_threshold_ratio(row: MeasureChange) -> float:
    return abs(row.change) / max(row.threshold, 1e-9)


def _find_headline(rows: Sequence[MeasureChange]) -> MeasureChange | None:
    headlines = (row for name in HEADLINE_MEASURES for row in rows if row.measure == name)
    return next(headlines, rows[0] if rows else None)


def _describe_pair(pair: PairComparison) -> dict[str, Any]:
    return {name: _round_float(value) for name, value in vars(pair.outcome).items()} | {
        "days": pair.key.days,
        "scanIds": [pair.key.baseline_scan_id, pair.key.scan_id],
        "changes": [_describe_change(row) for row in pair.changes if not math.isnan(row.change)],
        "map": pair.difference_map and _describe_map(pair.difference_map),
    }


def _describe_change(row: MeasureChange) -> list[Any]:
    """Return the fields in their order, which `toChange` in the page's scripts relies on."""
    return [_round_float(value) for value in vars(row).values()]


def _describe_map(difference: DifferenceMap) -> dict[str, Any]:
    magnitudes = np.abs(difference.values[np.isfinite(difference.values)])
    value_range = max(
        MIN_MAP_RANGE, 10 * math.ceil(np.quantile(magnitudes, 0.99) / 10) if len(magnitudes) else 0
    )
    knots = np.linspace(-value_range, value_range, len(_DIVERGING_BGR))
    colors = np.dstack(
        [np.interp(np.nan_to_num(difference.values), knots, channel) for channel in _DIVERGING_BGR.T]
    )
    colors[np.isnan(difference.values)] = _MISSING_BGR
    jpeg = cv2.imencode(".jpg", colors.astype(np.uint8))[1].tobytes()
    contours, _ = cv2.findContours(
        difference.is_significant.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    return {
        "image": "data:image/jpeg;base64," + base64.b64encode(jpeg).decode(),
        "size": difference.values.shape[::-1],
        "range": value_range,
        "unit": difference.unit,
        "outlines": [contour[:, 0].tolist() for contour in contours],
        "bscanPairs": difference.bscan_pairs.tolist(),
        "bscanLines": difference.bscan_lines.round(3).tolist(),
    }


def _round_float(value: Any) -> Any:
    return round_number(value) if isinstance(value, float) else value
