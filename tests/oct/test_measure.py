"""Invariants of `measure_oct`, on scans of any shape and content."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.geometry import Anatomy, Pattern, Spacing
from octgauge.core.quality import USABLE_VERDICTS
from octgauge.core.segmentation import LESION_NAMES, ColumnStatus
from tests.fakes import build_segmentation
from tests.oct.rasters import measure_retina, remove_columns


@pytest.mark.filterwarnings("error")
@settings(max_examples=150)
@given(
    st.integers(0, 999),
    st.sampled_from([1, 2, 3, 14]),
    st.sampled_from([1, 2, 5, 140]),
    st.sampled_from(Pattern),
    st.sampled_from(Anatomy),
    st.sampled_from(
        [Spacing(), Spacing(4), Spacing(4, 45, 450), Spacing(2, 0.5, 5000), Spacing(None, 900, 2)]
    ),
)
def test_usable_number_has_a_value_and_an_error_within_its_limit(
    seed, bscan_count, column_count, pattern, anatomy, spacing
):
    rng = np.random.default_rng(seed)
    thickness_px = 10 + rng.choice([0, 1, 10]) * rng.uniform(-1, 1, (bscan_count, 8, column_count))
    segmentation = build_segmentation(
        thickness_px.cumsum(axis=1),
        rng.choice([0.5, 3, 20]),
        lesions=rng.integers(0, 5, (bscan_count, 128, column_count), np.uint8),
        lesion_names=LESION_NAMES,
    )
    is_removed = rng.random((bscan_count, column_count)) < rng.choice([0, 0.1, 0.6, 1])
    remove_columns(segmentation, is_removed, rng.choice(list(ColumnStatus)[1:]))
    result = measure_retina(segmentation, pattern=pattern, anatomy=anatomy, spacing=spacing)
    assert len(result.bscans) == bscan_count
    assert (result.verdict == "poor") or (result.thickness[0].verdict in USABLE_VERDICTS)
    for row in (*result.thickness, *result.lesions):
        assert 0 <= row.coverage <= 1
        if row.verdict in USABLE_VERDICTS:
            assert 0 <= row.repeatability_error_px <= row.expected_error_px <= row.limit_px
