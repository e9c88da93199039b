"""Registration against the known pose of phantoms, with their true boundaries in place of a model's."""

import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from octgauge.core.corrections import Corrections
from octgauge.core.geometry import AngioGeometry, Laterality
from octgauge.core.grid_centre import GridMode
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.longitudinal.change.measures import compute_changes
from octgauge.longitudinal.change.noise import NoiseModel
from octgauge.longitudinal.registration.alignment import align_scans
from octgauge.longitudinal.registration.prepared_scan import PreparedScan
from octgauge.oct.segment import segment_scan
from octgauge.octa.segment import segment_angiogram
from octgauge.results.segmentation_file import StoredScan
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import (
    Visit,
    generate_bscan_phantom,
    generate_circle_phantom,
    generate_volume_phantom,
)
from tests.fakes import FakeSegmenter, build_segmentation


def prepare_phantom(phantom):
    scan = phantom.to_scan()
    segmentation = segment_scan(scan, FakeSegmenter(build_segmentation(phantom.boundaries, 0.6)))
    return PreparedScan(StoredScan(scan.geometry, segmentation), Corrections(), GridMode.AUTO)


def prepare_volume(seed, visit, **options):
    return prepare_phantom(
        generate_volume_phantom(seed, bscans=33, width=192, height=320, visit=visit, **options)
    )


def prepare_angiogram(image):
    geometry = AngioGeometry(field_mm=3.0, laterality=Laterality.OD)
    scan = AngioScan("s", {("superficial", EnFaceContent.ANGIO): image}, geometry)
    return PreparedScan(StoredScan(geometry, segment_angiogram(scan)), Corrections(), GridMode.AUTO)


def get_changes(alignment):
    return {row.measure: row for row in compute_changes(*alignment.results)}


@pytest.fixture(scope="module")
def baseline():
    return prepare_volume(4, Visit())


@pytest.mark.parametrize(("shift_mm", "rotation_deg"), [((0.4, 0), 0), ((-0.9, 0.6), -6)])
def test_pose_is_recovered_and_leaves_no_change(baseline, shift_mm, rotation_deg):
    alignment = align_scans(
        baseline, prepare_volume(4, Visit(number=1, shift_mm=shift_mm, rotation_deg=rotation_deg))
    )
    outcome, changes = alignment.outcome, get_changes(alignment)
    assert math.hypot(outcome.shift_x_mm, outcome.shift_y_mm) == pytest.approx(
        math.hypot(*shift_mm), abs=0.04
    )
    assert abs(outcome.rotation_deg) == pytest.approx(abs(rotation_deg), abs=0.5)
    assert all(
        abs(row.change) < 2
        for name, row in changes.items()
        if name.endswith("_um") and not math.isnan(row.change)
    )


def test_edema_that_hides_the_fovea_does_not_displace_the_grid(baseline):
    follow_up = prepare_volume(4, Visit(number=1, shift_mm=(0.5, 0)), disease="severe_edema")
    alignment = align_scans(baseline, follow_up)
    assert abs(alignment.outcome.shift_x_mm) == pytest.approx(0.5, abs=0.05)
    assert alignment.outcome.shift_y_mm == pytest.approx(0, abs=0.05)
    assert get_changes(alignment)["retina_C0_um"].significant


def test_circle_is_rotated_back_by_the_eyes_torsion():
    phantom = generate_circle_phantom(4, width=720)
    rotated = replace(
        phantom, pixels=np.roll(phantom.pixels, 12, -1), boundaries=np.roll(phantom.boundaries, 12, -1)
    )
    first, second = prepare_phantom(phantom), prepare_phantom(rotated)
    alignment = align_scans(first, second)
    assert abs(alignment.outcome.rotation_deg) == pytest.approx(6, abs=1.5)
    assert not any(row.significant for name, row in get_changes(alignment).items() if name.startswith("RNFL"))


def test_line_is_compared_over_the_columns_in_common():
    first, second = (
        prepare_phantom(generate_bscan_phantom(4, visit=Visit(number=number, shift_mm=(0.6 * number, 0))))
        for number in (0, 1)
    )
    alignment = align_scans(first, second)
    assert abs(alignment.outcome.shift_x_mm) == pytest.approx(0.6, abs=0.05)
    assert get_changes(alignment)["retina_all_um"].change == pytest.approx(0, abs=0.5)


def test_angiograms_are_registered_and_another_eye_is_flagged():
    image = generate_angiogram_phantom(4).image
    warp = cv2.getRotationMatrix2D((len(image) / 2, len(image) / 2), 4, 1) + np.array(
        [[0, 0, len(image) / 15], [0, 0, 0]]
    )
    first, second = map(
        prepare_angiogram, (image, cv2.warpAffine(image, warp, image.shape, borderMode=cv2.BORDER_REFLECT))
    )
    alignment = align_scans(first, second)
    assert alignment.outcome.shift_x_mm == pytest.approx(0.2, abs=0.03)
    assert alignment.outcome.rotation_deg == pytest.approx(-4, abs=0.7)
    assert abs(get_changes(alignment)["superficial_inner_density"].change) < 0.02
    assert (
        align_scans(first, prepare_angiogram(generate_angiogram_phantom(5).image)).outcome.status
        == "different_eye"
    )


def test_interleaved_sparse_bscans_are_recognized_and_nine_in_ten_other_eyes_are_flagged():
    def prepare_sparse(seed, shift_mm):
        visit = Visit(number=1, shift_mm=(0, shift_mm))
        return prepare_phantom(generate_volume_phantom(seed, bscans=19, width=192, height=320, visit=visit))

    baseline = prepare_sparse(4, 0)
    same, *others = (
        align_scans(baseline, prepare_sparse(seed, 6 / 36)).outcome.status for seed in range(4, 15)
    )
    assert same == "compared"
    assert others.count("different_eye") >= 9


def test_volumes_too_sparse_to_tell_eyes_apart_are_neither_compared_nor_called_different():
    first, second = (
        prepare_phantom(generate_volume_phantom(seed, bscans=7, width=192, height=320)) for seed in (4, 5)
    )
    outcome = align_scans(first, second).outcome
    assert outcome.status == "registration_failed" and "mm apart" in outcome.message


def test_threshold_combines_the_repeatability_error_with_a_part_of_the_bias():
    value = SimpleNamespace(value=300.0, error=5.0, repeatability_error=3.0, sector="C0")
    threshold = NoiseModel(gain=0.5, bias_gain=0.25).compute_threshold(value, value)
    assert threshold == pytest.approx(1.96 * math.sqrt(math.pi / 2) * math.sqrt(2 * (1.5**2 + 1**2)))
