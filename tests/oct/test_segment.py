"""What `segment_scan` adds to a model's output."""

import numpy as np
import pytest

from octgauge.core.scan import create_oct_scan
from octgauge.core.segmentation import ColumnStatus
from octgauge.oct.segment import segment_scan
from tests.fakes import FakeSegmenter, build_layered_segmentation
from tests.oct.rasters import remove_columns


def test_boundaries_and_errors_are_rounded_to_the_stored_precision():
    model_output = build_layered_segmentation(np.full((1, 40), 70.04), error_px=1.02)
    segmentation = segment_scan(
        create_oct_scan(np.zeros((1, 128, 40), np.uint8)), FakeSegmenter(model_output)
    )
    assert (segmentation.get_boundary("ILM") == 49.9375).all()
    assert (segmentation.expected_error == 1).all()


def test_en_face_projection_shows_shadows_on_the_outer_retina():
    pixels = np.zeros((2, 128, 40), np.uint8)
    pixels[:, 100:120] = 200
    pixels[..., 10] //= 4
    model_output = build_layered_segmentation(np.full((2, 40), 70.0))
    remove_columns(model_output, np.s_[:, 0], ColumnStatus.CUT_OFF)
    en_face = segment_scan(create_oct_scan(pixels), FakeSegmenter(model_output)).en_face
    assert en_face[1, [0, 9, 10]].tolist() == [0, 200, 50]


@pytest.mark.parametrize("shape", [(1, 1, 1), (2, 3, 2), (1, 40, 3)])
def test_tiny_scan_is_segmented(shape):
    segmentation = segment_scan(create_oct_scan(np.ones(shape, np.float32)), FakeSegmenter())
    assert segmentation.signal.snr_db.shape == shape[:1]
