from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from octgauge.core.errors import ReadError
from octgauge.core.modality import Modality
from octgauge.core.pixels import to_float32
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent, OctScan, create_oct_scan
from octgauge.datasets.unlabelled import Pool, split_images_by_patient
from octgauge.datasets.vessels import load_masked_angiograms
from octgauge.octa.quality.grades import IMAGE_ARTIFACTS
from octgauge.readers.formats.image import read_image
from octgauge.readers.source import ReadResult
from octgauge.simulation.degradations.angiogram.artifacts import simulate_artifact
from octgauge.simulation.degradations.bscan import FAMILIES
from octgauge.simulation.degradations.ladders import HARSH
from octgauge.simulation.phantoms import non_scans
from octgauge.triage.identify import identify_scans


def get_read_error(call, *arguments, **settings):
    with pytest.raises(ReadError) as refused:
        call(*arguments, **settings)
    return refused.value


def build_named_angiogram(image, slab="superficial"):
    return ReadResult(Path("angiogram.png"), scan=AngioScan("s0", {(slab, EnFaceContent.ANGIO): image}))


def test_each_modality_is_recognized_and_unchanged(identify_frames, bscan, angiogram):
    assert np.array_equal(identify_frames(bscan).pixels[0], bscan)
    assert np.array_equal(identify_frames(angiogram).slabs["unknown"], angiogram)


@pytest.mark.parametrize("family", HARSH.steps)
def test_degraded_bscan_is_not_cropped(identify_frames, bscan, family):
    degraded = FAMILIES[family].apply(to_float32(bscan), HARSH.steps[family][3], np.random.default_rng(0))
    assert identify_frames(degraded).pixels.shape == (1, *degraded.shape)


@pytest.mark.parametrize("artifact", IMAGE_ARTIFACTS)
def test_artifacts_are_not_cropped_from_an_angiogram(identify_frames, angiogram, artifact):
    degraded = simulate_artifact(angiogram, artifact, 3, np.random.default_rng(0))
    assert identify_frames(degraded).slabs["unknown"].shape == angiogram.shape


def test_volume_with_blinks_is_accepted(identify_frames, bscan):
    blink = np.random.default_rng(0).integers(0, 30, bscan.shape, np.uint8)
    assert len(identify_frames(bscan, blink, blink, bscan, bscan).pixels) == 5


@pytest.mark.parametrize(("quarters", "words"), [(1, "on its side"), (2, "upside down"), (3, "on its side")])
def test_rotated_bscan_is_refused_even_with_a_stated_modality(identify_frames, bscan, quarters, words):
    rotated = np.ascontiguousarray(np.rot90(bscan, quarters))
    from_a_device = ReadResult(Path("scan.dcm"), scan=create_oct_scan(rotated[None]))
    forced = get_read_error(identify_frames, rotated, modality=Modality.OCT)
    for error in (
        get_read_error(identify_frames, rotated),
        forced,
        get_read_error(identify_scans, from_a_device),
    ):
        assert error.reason is Reason.WRONG_ORIENTATION
        assert words in str(error)


@pytest.mark.parametrize(
    "generate", [non_scans.generate_fundus_image, non_scans.generate_document, non_scans.generate_noise_image]
)
def test_non_scans_are_skipped(identify_frames, generate):
    for seed in range(3):
        image = generate(np.random.default_rng(1000 + seed), 300)
        assert get_read_error(identify_frames, image).reason in (Reason.NOT_A_SCAN, Reason.WRONG_ORIENTATION)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 255), st.sampled_from([0, 0, 3, 40]))
def test_blank_frames_and_noise_of_any_size_are_skipped(identify_frames, rows, columns, level, spread):
    image = np.random.default_rng(level).normal(level, spread, (rows, columns)).clip(0, 255)
    assert get_read_error(identify_frames, image.astype(np.uint8)).reason is Reason.NOT_A_SCAN


def test_colored_marker_line_does_not_make_a_bscan_false_color(identify_frames, bscan):
    marked = cv2.line(np.dstack([bscan] * 3), (200, 0), (200, len(bscan)), (0, 255, 0))
    assert isinstance(identify_frames(marked), OctScan)


def test_stated_modality_overrules_the_classifier_except_for_blank_images(identify_frames):
    grain = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)
    assert "--modality" in str(get_read_error(identify_frames, grain))
    assert isinstance(identify_frames(grain, modality=Modality.OCTA), AngioScan)
    assert "blank" in str(get_read_error(identify_frames, 0 * grain, modality=Modality.OCTA))


def test_stack_of_angiograms_is_refused(identify_frames, angiogram):
    assert "--stack" in str(get_read_error(identify_frames, angiogram, angiogram))


def test_misnamed_angiogram_is_refused(bscan):
    grain = np.random.default_rng(0).integers(0, 255, (300, 300), np.uint8)
    assert "shows a B-scan" in str(get_read_error(identify_scans, build_named_angiogram(bscan)))
    assert get_read_error(identify_scans, build_named_angiogram(grain)).reason is Reason.NOT_A_SCAN
    assert identify_scans(build_named_angiogram(grain), Modality.OCTA)[0].slabs
    assert identify_scans(build_named_angiogram(grain, "choriocapillaris"))[0].slabs


def test_real_bscans_of_unseen_patients_pass_only_upright(identify_frames, shared_data):
    for file in split_images_by_patient(shared_data / "kermany", Pool.TEST)[::3] + split_images_by_patient(
        shared_data / "octdl", Pool.TEST
    ):
        image = read_image(file)
        assert isinstance(identify_frames(image), OctScan)
        assert get_read_error(identify_frames, image[::-1]).reason is Reason.WRONG_ORIENTATION


@pytest.mark.parametrize("name", ["coips", "rossa"])
def test_real_angiograms_of_unseen_eyes_pass_whole(identify_frames, shared_data, name):
    for entry in [entry for entry in load_masked_angiograms(shared_data / name) if entry.split == "test"][
        :30
    ]:
        image = entry.read_pixels()
        assert identify_frames(image).slabs["unknown"].shape == image.shape
