import numpy as np
import pytest

from octgauge.octa.outlines import rasterize_marks
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS, MIN_EXTENT
from octgauge.octa.quality.marks import build_artifact_marks

CELL_Y, CELL_X = (np.indices((20, 20), np.float32) + 0.5) / 20


def rasterize_artifact(name, grade, region_logits):
    lines = np.stack([np.linspace(-9, -4, 320), np.full(320, -9)]).astype(np.float32)
    outputs = {"regions": np.stack([region_logits] * 4), "lines": np.stack([lines] * 2), "fovea": np.zeros(2)}
    marks = build_artifact_marks("deep", dict.fromkeys(IMAGE_ARTIFACTS, 0) | {name: grade}, outputs)
    assert {mark.artifact for mark in marks} == {name}
    return rasterize_marks(marks, (320, 320))


@pytest.mark.parametrize("name", IMAGE_ARTIFACTS)
@pytest.mark.parametrize("grade", [2, 3])
def test_graded_artifact_with_a_faint_map_is_marked_over_the_extent_of_its_grade(name, grade):
    mask = rasterize_artifact(name, grade, -4 - 5 * np.hypot(CELL_X - 0.3, CELL_Y - 0.6))
    assert mask.mean() == pytest.approx(MIN_EXTENT[name][grade - 1], rel=0.2)


def test_mark_of_a_rim_excludes_the_centre():
    mask = rasterize_artifact("decentration", 2, 20 * (np.hypot(CELL_X - 0.5, CELL_Y - 0.5) - 0.4))
    assert not mask[100:220, 100:220].any()
    assert mask.mean() == pytest.approx(1 - np.pi * 0.4**2, abs=0.04)
