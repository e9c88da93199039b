"""Corrections of a 3 mm angiogram of 320 pixels, whose right half is perfused."""

import pytest

from octgauge.core.errors import TableError
from octgauge.core.geometry import AngioGeometry, Laterality
from tests.adjudication.synthetic_results import SyntheticResults, build_angiogram, get_scan_id, write_csv
from tests.octa.angiograms import X, build_faz, build_segmentation, build_slab


@pytest.fixture
def results(tmp_path):
    slabs = build_slab(X > 0.5, faz=build_faz()), build_slab(X > 0.5, slab="deep")
    stored = AngioGeometry(field_mm=3, laterality=Laterality.OD), build_segmentation(*slabs)
    return SyntheticResults(tmp_path, [build_angiogram(0, stored=stored)])


def write_points(results, reviewer, boundary, points, slab=""):
    cells = {"scan_id": get_scan_id(0), "reviewer": reviewer, "boundary": boundary, "slab": slab}
    return write_csv(results.directory / f"{reviewer}.csv", [cells | {"x": x, "y": y} for x, y in points])


def build_square(side):
    return [(160 + dx * side / 2, 160 + dy * side / 2) for dx, dy in ((-1, -1), (1, -1), (1, 1), (-1, 1))]


def test_drawn_outline_gives_the_faz_of_its_slab_only(results):
    automatic = results.review().measurements.iloc[0]
    row = results.review(write_points(results, "Ada", "FAZ", build_square(64), "Deep")).measurements.iloc[0]
    assert (row.deep_faz_area_px, row.deep_faz_area_mm2, row.corrected) == (64**2, 0.36, 1)
    assert row.deep_faz_verdict in ("good", "sufficient")
    assert row.superficial_faz_area_px == automatic.superficial_faz_area_px


def test_outlines_conflict_unless_they_nearly_coincide(results):
    first = write_points(results, "Ada", "faz", build_square(64))
    result = results.review(first, write_points(results, "Bo", "faz", build_square(65), "superficial"))
    assert result.disagreements.empty and result.measurements.superficial_faz_area_px[0] == 65**2
    result = results.review(write_points(results, "Bo", "faz", build_square(80)))
    assert result.disagreements["item"].tolist() == ["faz in superficial"]
    assert result.correction_changes.replaced == 1 and result.measurements.included[0] == 0
    assert results.review(adjudicator="Ada").measurements.superficial_faz_area_px[0] == 64**2


def test_grid_centre_moves_the_sectors(results):
    row = results.review(write_points(results, "Ada", "grid_centre", [(230, 160)])).measurements.iloc[0]
    assert row.superficial_C0_density == 1


@pytest.mark.parametrize(
    ("boundary", "points", "slab", "message"),
    [
        ("faz", [(1, 1), (5, 5), (9, 9)], "", "line 2: the FAZ outline encloses no area"),
        ("faz", [(1, 1), (5, 320), (9, 1)], "", "line 3: y is 320, outside"),
        ("faz", build_square(64), "choroid", "line 2: slab is 'choroid'"),
        ("grid_centre", [(1, 1), (5, 5)], "", "line 3: a scan has one grid centre"),
    ],
)
def test_invalid_row_is_refused_by_line(results, boundary, points, slab, message):
    with pytest.raises(TableError, match=message):
        results.review(write_points(results, "Ada", boundary, points, slab))
