import pandas as pd
import pytest

from tests.adjudication.synthetic_results import SyntheticResults, build_angiogram, build_volume

VISIT = {"participant": "P1", "visit": "baseline"}


def test_best_usable_retake_is_the_one_included(tmp_path):
    rows = [
        build_volume(0, expected_error_px=0.5, **VISIT),  # the best, but rejected
        build_volume(1, "sufficient", expected_error_px=2.5, **VISIT),
        build_volume(2, expected_error_px=0.9, lateral_um=11.9, participant="p1", visit="Baseline"),
        build_volume(3, expected_error_px=1.2, **VISIT),
        build_angiogram(4, p_poor=0.3, **VISIT),
        build_angiogram(5, p_poor=0.2, **VISIT),
    ]
    results = SyntheticResults(tmp_path, rows)
    table = results.review(results.write_review("Ada", {0: "reject"})).measurements
    assert table.exclusion_reason.tolist() == ["rejected_by_reviewer", "retake", "", "retake", "retake", ""]
    assert table.takes.tolist() == [4, 4, 4, 4, 2, 2]
    table = results.review(keep_retakes=True).measurements
    assert (table.included.tolist(), table.best_take.tolist()) == ([0, 1, 1, 1, 1, 1], [0, 0, 1, 0, 0, 1])


@pytest.mark.parametrize(
    "other",
    [
        {"laterality": "OS"},
        {"laterality": ""},
        {"visit": "month 6"},
        {"participant": "P2"},
        {"pattern": "circle", "bscans": 1},
        {"lateral_um": 17},
        {"device": "Cirrus"},
        {"protocol": "optic disc"},
        {"anatomy": "disc"},
    ],
    ids=str,
)
def test_scan_of_another_target_is_no_retake(tmp_path, other):
    assert (
        SyntheticResults(tmp_path, [build_volume(0, **VISIT), build_volume(1, **VISIT | other)])
        .load_inclusion()
        .included.all()
    )


@pytest.mark.parametrize(
    ("later", "flags"),
    [
        ({"lateral_um": 11.0}, (0, 0)),  # 5.6 mm after 5.4: the same protocol at another focus
        ({"lateral_um": "", "axial_um": ""}, (0, 0)),
        ({"device": "Triton"}, (1, 0)),
        ({"sheet_device": "Triton"}, (1, 0)),
        ({"bscans": 25}, (0, 1)),
        ({"lateral_um": 17}, (0, 1)),
        ({"columns": 1024, "lateral_um": 5.3}, (0, 1)),
        ({"protocol": "EDI"}, (0, 1)),
        ({"anatomy": "macula"}, (0, 0)),  # an export that states what the first one left open
        ({"anatomy": "disc"}, (0, 1)),
    ],
    ids=str,
)
def test_change_between_visits_flags_all_of_that_eye_and_no_other(tmp_path, later, flags):
    first = VISIT | {"device": "Spectralis", "lateral_um": 10.6}
    rows = [build_volume(0, **first), build_volume(1, **first | {"visit": "month 6"} | later)]
    table = SyntheticResults(
        tmp_path, [*rows, build_volume(2, laterality="OS", **first), build_volume(3)]
    ).load_inclusion()
    assert table[["device_changed", "protocol_changed"]][:3].to_numpy().tolist() == [
        [*flags],
        [*flags],
        [0, 0],
    ]
    assert pd.isna(table.device_changed[3])


def test_further_scan_at_one_visit_is_no_change_of_protocol(tmp_path):
    rows = [build_volume(0, **VISIT), build_volume(1, pattern="circle", bscans=1, **VISIT)]
    results = SyntheticResults(tmp_path, [*rows, build_volume(2, **VISIT | {"visit": "month 6"})])
    assert not results.review().measurements.protocol_changed.any()
    assert results.review(results.write_review("Ada", {0: "reject"})).measurements.protocol_changed.all()


def test_one_scan_filed_under_two_participants_is_flagged(tmp_path):
    rows = [
        build_volume(0, **VISIT),
        build_volume(0, duplicate=1, **VISIT | {"participant": "P2"}),
        build_volume(1),
    ]
    assert SyntheticResults(tmp_path, rows).load_inclusion().metadata_conflict.tolist() == [1, 0]


def test_eyes_and_participants_are_counted(tmp_path):
    rows = [
        build_volume(0, **VISIT),
        build_volume(1, "poor", "blur", laterality="OS", **VISIT),
        build_angiogram(2, **VISIT),
    ]
    flow = (
        SyntheticResults(tmp_path, [*rows, build_volume(3, "poor", "blur", participant="P2")])
        .review()
        .flow.set_index("step")
    )
    assert flow.loc[["measured", "included", "lost"], ["participants", "eyes"]].to_numpy().tolist() == [
        [2, 3], [1, 1], [1, 2],
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("column", "missing"), [("participant", "NA"), ("participant", "#N/A"), ("visit", "-")]
)
def test_missing_participant_or_visit_makes_no_retakes(tmp_path, column, missing):
    rows = [build_volume(number, **VISIT | {column: missing}) for number in range(2)]
    table = SyntheticResults(tmp_path, rows).load_inclusion()
    assert table.included.all() and table.takes.isna().all()
