import numpy as np
import pytest

from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segmentation.band import Band
from octgauge.oct.segmentation.prediction import BandPrediction
from octgauge.oct.segmentation.row_scale import LOG_SCALE_GAIN, TYPICAL_RETINA_ROWS, estimate_row_scale


def build_probes(zoom, error_rows, status=ColumnStatus.NONE):
    """One prediction of a retina that is `zoom` times the native size."""
    prediction = BandPrediction(
        band=Band(np.zeros(8), 128),
        boundaries=np.zeros((8, 2)),
        log_error=np.full((8, 2), np.log(error_rows)),
        status=np.eye(len(ColumnStatus))[:, [status, status]],
        log_scale=np.full(2, np.log(zoom) / LOG_SCALE_GAIN),
        lesions=np.zeros(0),
    )
    return {0: prediction}


@pytest.mark.parametrize("expected", [0.5, 1, 2])
@pytest.mark.parametrize("error_rows", [1, 5])
def test_scale_is_found_in_clear_and_in_doubtful_scans(expected, error_rows):
    def predict_probes(scale):
        return build_probes(scale / expected, error_rows * scale / expected)

    assert estimate_row_scale(predict_probes, np.array([TYPICAL_RETINA_ROWS]))[0] == expected


@pytest.mark.parametrize("status", [ColumnStatus.NONE, ColumnStatus.CUT_OFF])
def test_fragment_that_misleads_the_locator_is_not_magnified(status):
    def predict_probes(scale):
        return build_probes(1, 2, status) if scale == 1 else build_probes(1, 12)

    assert estimate_row_scale(predict_probes, np.array([TYPICAL_RETINA_ROWS / 4]))[0] == 1
