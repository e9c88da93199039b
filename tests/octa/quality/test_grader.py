"""The shipped grader, on phantoms that it was not trained on."""

import cv2
import numpy as np
import pytest

from octgauge.core.errors import ModelError
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.inference.session import get_shipped_model_path
from octgauge.octa.quality.grader import grade_scan, load_grader
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS, compute_aroma_verdict
from octgauge.octa.segment import segment_angiogram
from tests.datasets.graded_sets import add_artifact, get_phantom
from tests.octa.angiograms import check_image, create_scan

pytestmark = pytest.mark.acceptance


def grade_slabs(image=None, **slabs):
    return grade_scan(create_scan(**(slabs or {"superficial": image})), load_grader())


def rasterize_artifact(grading, artifact, size=320):
    mask = np.zeros((size, size), np.uint8)
    for mark in grading.marks:
        if mark.artifact == artifact:
            cv2.fillPoly(mask, [np.rint(size * np.array(mark.outline)).astype(np.int32)], 1)
    return mask > 0


@pytest.mark.parametrize("options", [{}, {"slab": "deep"}, {"dropout": 0.2}, {"field_mm": 6, "size": 500}])
def test_artifact_free_scan_is_good_for_any_slab_field_or_disease(options):
    grading = grade_slabs(get_phantom(**options).image)
    assert grading.verdict == "good"
    assert grading.grades["faz_segmentation"] is None


@pytest.mark.parametrize("family", IMAGE_ARTIFACTS)
@pytest.mark.parametrize("slab", ["superficial", "deep"])
def test_a_severe_artifact_is_named_and_makes_the_scan_poor(family, slab):
    grading = grade_slabs(add_artifact(get_phantom(0, slab).image, family, 3))
    assert grading.verdict == compute_aroma_verdict(grading.grades) == "poor"
    assert grading.p_poor >= 0.5
    assert grading.grades[family] == 3


@pytest.mark.parametrize("size", [216, 1024])
def test_the_size_and_depth_of_an_export_do_not_change_the_verdict(size):
    for image, verdict in (
        (get_phantom().image, "good"),
        (add_artifact(get_phantom().image, "motion", 3), "poor"),
    ):
        exported = cv2.resize(image, (size, size), interpolation=cv2.INTER_CUBIC).astype(np.uint16) * 200
        assert grade_slabs(exported).verdict == verdict


@pytest.mark.parametrize("level", [0, 128, 255, "noise"])
def test_image_without_vessels_is_poor(level):
    noise = np.random.default_rng(0).integers(0, 256, (300, 300), np.uint8)
    assert grade_slabs(noise if level == "noise" else np.full_like(noise, level)).verdict == "poor"


def test_worst_slab_determines_the_verdict_and_has_the_marks():
    grading = grade_slabs(
        superficial=get_phantom().image, deep=add_artifact(get_phantom(0, "deep").image, "shadow", 3)
    )
    assert grading.verdict == "poor"
    assert {mark.slab for mark in grading.marks if mark.artifact == "shadow"} == {"deep"}


def test_slabs_that_are_dark_in_a_healthy_eye_are_not_graded():
    dark = np.zeros_like(get_phantom().image)
    assert grade_slabs(superficial=get_phantom().image, avascular=dark, nerve_fibre=dark).verdict == "good"
    assert grade_slabs(choriocapillaris=dark).verdict == "ungraded"


@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_blink_is_marked_on_its_lines_along_either_axis(is_transposed):
    image = get_phantom().image.copy()
    image[200:236] = 0
    lines = rasterize_artifact(grade_slabs(image.T if is_transposed else image), "motion").mean(
        0 if is_transposed else 1
    )
    assert lines[203:233].min() == 1
    assert max(lines[:190].mean(), lines[246:].mean()) < 0.05


@pytest.mark.parametrize(
    "max_distance_px", [80, pytest.param(70, marks=pytest.mark.xfail(reason="the mark reaches 71 px"))]
)
def test_a_floater_is_marked_where_it_lies(max_distance_px):
    distance = np.hypot(*(np.indices((320, 320)) - np.array([110, 215])[:, None, None]))
    image = (get_phantom().image * (1 - 0.9 * np.exp(-((distance / 40) ** 4)))).astype(np.uint8)
    mask = rasterize_artifact(grade_slabs(image), "shadow")
    assert mask[distance < 20].all()
    assert not mask[distance > max_distance_px].any()


@pytest.mark.parametrize("grade", range(4))
def test_the_devices_faz_outline_is_graded_by_quarter_circles_and_joins_the_verdict(grade):
    outline = add_artifact(get_phantom().faz.astype(np.float32), "faz_segmentation", grade)
    images = {
        ("superficial", EnFaceContent.ANGIO): get_phantom().image,
        ("retina", EnFaceContent.FAZ_MASK): outline,
    }
    grading = segment_angiogram(AngioScan("s", images)).grading
    assert grading.grades["faz_segmentation"] == grade
    assert grading.verdict == ("good", "good", "sufficient", "poor")[grade]


def test_a_model_of_another_task_is_refused():
    with pytest.raises(ModelError, match="does not grade angiograms"):
        load_grader(get_shipped_model_path("layers"))


def test_faz_joined_by_a_shadow_is_poor():
    distance = np.hypot(*(np.indices((320, 320)) - np.array([160, 205])[:, None, None]))
    image = (get_phantom().image * (1 - 0.95 * np.exp(-((distance / 55) ** 4)))).astype(np.uint8)
    grading = check_image(image, field_mm=3)
    assert (grading.row.faz_verdict, grading.grid) == ("poor", "scan")
