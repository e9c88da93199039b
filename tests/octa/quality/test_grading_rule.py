from itertools import product

import pytest

from octgauge.octa.quality.grades import (
    ARTIFACTS,
    compute_aroma_verdict,
    list_artifact_reasons,
)


def test_every_combination_of_grades_has_the_verdict_of_the_paper():
    for grades in product(range(4), repeat=7):
        good = max(grades) <= 1 and sum(grades) < 6
        sufficient = max(grades) == 2 and sum(grades) < 6
        expected = "good" if good else "sufficient" if sufficient else "poor"
        assert compute_aroma_verdict(dict(zip(ARTIFACTS, grades, strict=True))) == expected


def test_an_artifact_that_is_not_graded_does_not_count():
    five = dict.fromkeys(ARTIFACTS[:5], 1)
    assert compute_aroma_verdict(five | {"faz_segmentation": None}) == "good"
    assert compute_aroma_verdict(five | {"faz_segmentation": 1}) == "poor"
    assert compute_aroma_verdict(dict.fromkeys(ARTIFACTS)) == "ungraded"


@pytest.mark.parametrize(
    ("grades", "reasons"),
    [
        ({"motion": 1, "tilt": 1}, ()),
        ({"motion": 2, "tilt": 1, "shadow": 3}, ("shadow", "motion")),
        ({"motion": 1, "tilt": 2, "shadow": 2, "defocus": 1}, ("tilt", "shadow", "motion", "defocus")),
    ],
)
def test_the_reasons_are_the_artifacts_that_decided_the_verdict(grades, reasons):
    assert list_artifact_reasons(grades) == reasons
