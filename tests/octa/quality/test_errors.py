"""Each number's verdict follows from its own error."""

from dataclasses import replace

import numpy as np
import pytest

from octgauge.core.angio_segmentation import ArtifactMark, FazSegmentation
from octgauge.core.geometry import AngioGeometry, Laterality
from octgauge.core.quality import Verdict
from octgauge.core.reasons import Reason
from octgauge.octa.measure import measure_angiogram
from octgauge.octa.segmentation.faz import bound_deep_faz
from tests.octa.angiograms import X, Y, build_faz, build_segmentation, build_slab, get_rows

GEOMETRY = AngioGeometry(field_mm=6.0, laterality=Laterality.OD)
IS_SHADOWED = (X > 0.78) & (np.abs(Y - 0.5) < 0.3)


def test_shadow_makes_only_its_sector_poor():
    segmentation = build_segmentation(
        build_slab(0.35, error=0.005 + 0.12 * IS_SHADOWED, faz=build_faz(0.05)), shadow=2
    )
    mark = ArtifactMark("shadow", "superficial", ((0.78, 0.2), (1, 0.2), (1, 0.8), (0.78, 0.8)))
    grading = replace(segmentation.grading, marks=(mark,))
    rows = get_rows(measure_angiogram(GEOMETRY, replace(segmentation, grading=grading)))
    assert (rows["N2"].verdict, rows["N2"].reasons) == ("poor", ("shadow",))
    assert rows["N2"].expected_error > rows["N2"].limit
    assert [(rows[name].verdict, rows[name].reasons) for name in ("C0", "T2", "inner")] == [("good", ())] * 3
    assert 0 < rows["T2"].repeatability_error < rows["T2"].expected_error


@pytest.mark.parametrize(
    ("faz", "verdict", "reasons"),
    [
        (build_faz(relative_error=0.05), "good", ()),
        (build_faz(relative_error=0.1), "sufficient", ("faz_uncertain",)),
        (build_faz(relative_error=0.2), "poor", ("faz_uncertain",)),
        (FazSegmentation(reasons=(Reason.FAZ_CUT_OFF,)), "poor", ("faz_cut_off",)),
    ],
)
def test_faz_verdict_is_independent_of_the_scan_and_the_density(faz, verdict, reasons):
    result = measure_angiogram(GEOMETRY, build_segmentation(build_slab(0.35, faz=faz)))
    assert (result.row.faz_verdict, result.row.faz_reasons) == (verdict, reasons)
    assert result.verdict == result.vessel_rows[0].verdict == "good"
    assert result.row.faz_expected_error_mm2 == pytest.approx(
        faz.relative_error * result.row.faz_area_mm2, nan_ok=True
    )


def test_slab_without_flow_signal_has_no_density():
    result = measure_angiogram(GEOMETRY, build_segmentation(build_slab(0.33, error=0.35)))
    (row,) = result.vessel_rows
    assert np.isnan(row.vessel_density)
    assert (result.verdict, result.reasons) == ("poor", ("no_flow_signal",))
    assert (row.verdict, row.reasons) == ("poor", ("no_flow_signal",))


@pytest.mark.parametrize(("error", "verdict"), [(0.005, "ungraded"), (0.08, "poor")])
def test_threshold_method_has_no_expected_error_and_is_never_good(error, verdict):
    segmentation = replace(build_segmentation(build_slab(X < 0.3, error=error)), vessel_method="otsu")
    row = measure_angiogram(GEOMETRY, segmentation).vessel_rows[0]
    assert (row.vessel_density, row.verdict) == (pytest.approx(0.3), verdict)
    assert np.isnan(row.expected_error)


@pytest.mark.parametrize(("scan_verdict", "verdict"), [(Verdict.GOOD, "ungraded"), (Verdict.POOR, "poor")])
def test_model_without_an_error_map_still_gives_densities(scan_verdict, verdict):
    segmentation = build_segmentation(replace(build_slab(0.4), density_error_map=None, large_vessel_map=None))
    grading = replace(segmentation.grading, verdict=scan_verdict)
    row = measure_angiogram(GEOMETRY, replace(segmentation, grading=grading)).vessel_rows[0]
    assert (row.vessel_density, row.verdict) == (pytest.approx(0.4), verdict)
    assert np.isnan(row.capillary_density)


def test_superficial_faz_bounds_the_deep_one():
    def bound_faz(deep):
        return bound_deep_faz([build_slab(0.4, faz=build_faz(0.1)), build_slab(0.4, slab="deep", faz=deep)])[
            1
        ].faz

    assert bound_faz(build_faz(0.12)).relative_error == 0.05
    assert bound_faz(build_faz(0.06)).relative_error > 1
    assert bound_faz(build_faz(0.12, (0.8, 0.5))).reasons == ("faz_ambiguous",)


@pytest.mark.parametrize("artifact", ["decentration", "defocus"])
def test_no_density_is_usable_with_grade_3_of_a_whole_image_artifact(artifact):
    segmentation = build_segmentation(build_slab(0.35, error=0.005, faz=build_faz(0.05)), **{artifact: 3})
    assert {row.verdict for row in measure_angiogram(GEOMETRY, segmentation).vessel_rows} == {"poor"}
