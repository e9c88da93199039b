import cv2
import numpy as np
import pytest

from octgauge.core.angio_segmentation import ArtifactMark
from octgauge.octa.quality.device_faz import grade_device_faz
from tests.octa.angiograms import SIZE, X, Y, build_circle

OUTLINE = build_circle(0.1)


def build_device_mask(wrong_degrees, start_degrees=0, scale=1.6):
    angle = (np.degrees(np.arctan2(Y - 0.5, X - 0.5)) - start_degrees) % 360
    return np.hypot(X - 0.5, Y - 0.5) < np.where(angle < wrong_degrees, 0.1 * scale, 0.1)


@pytest.mark.parametrize("scale", [0.5, 1.6])
@pytest.mark.parametrize("start_degrees", [0, 45])
@pytest.mark.parametrize(("degrees", "grade"), [(0, 0), (20, 0), (90, 1), (180, 2), (270, 3), (360, 3)])
def test_grade_counts_wrong_quarter_circles(degrees, grade, start_degrees, scale):
    assert grade_device_faz(build_device_mask(degrees, start_degrees, scale), OUTLINE) == grade


def test_difference_within_tolerance_has_grade_zero():
    assert grade_device_faz(build_device_mask(360, scale=1.12), OUTLINE) == 0


def test_colored_outline_of_another_size_is_read():
    image = np.random.default_rng(0).integers(0, 200, (SIZE, SIZE, 1), np.uint8).repeat(3, axis=2)
    contours, _ = cv2.findContours(
        build_device_mask(180).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE
    )
    assert grade_device_faz(image, OUTLINE) is None
    cv2.drawContours(image, contours, -1, (255, 255, 0), 2)
    assert grade_device_faz(cv2.resize(image, (512, 512)), OUTLINE) == 2


def test_difference_within_another_artifact_is_ignored():
    shadow = ArtifactMark("shadow", "superficial", ((0.5, 0.5), (1, 0.5), (1, 1), (0.5, 1)))
    assert grade_device_faz(build_device_mask(180), OUTLINE, [shadow]) == 1


def test_missing_reference_outline_gives_no_grade():
    assert grade_device_faz(build_device_mask(0), None) is None
