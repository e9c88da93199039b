"""Figures show the numbers of the tables, in the right positions."""

import numpy as np
import pytest

from octgauge import check
from octgauge.core.errors import SettingsError
from octgauge.core.geometry import CircleGeometry, Laterality, RasterGeometry, Spacing
from octgauge.oct.measure import measure_oct
from octgauge.results.figures.thickness_map import plot_thickness_map
from octgauge.results.figures.tsnit import plot_tsnit
from tests.fakes import build_layered_segmentation
from tests.pipeline.cohorts import SPACING, generate_angiogram, generate_line, generate_volume, save_image


def get_text_positions(figure):
    return {text.get_text(): np.array(text.get_position()) for text in figure.axes[0].texts}


@pytest.mark.parametrize("laterality", Laterality)
def test_thickness_map_prints_each_sector_where_it_was_measured(laterality):
    rows, columns = np.indices((25, 61))
    geometry = RasterGeometry(shape=(25, 130, 61), spacing=Spacing(4, 100, 250), laterality=laterality)
    result = measure_oct(geometry, build_layered_segmentation(50 + rows + columns / 4))
    positions = get_text_positions(plot_thickness_map(geometry, result))
    values = {row.sector: f"{row.thickness_um:.0f}" for row in result.thickness if row.layer == "retina"}
    nasal_sign = 1 if laterality is Laterality.OD else -1
    for sector, offset_mm in {
        "C0": (0, 0),
        "S2": (0, -2.25),
        "I1": (0, 1),
        "N2": (2.25 * nasal_sign, 0),
    }.items():
        assert positions[values[sector]] == pytest.approx(np.add((3, 3), offset_mm))
    assert np.sign(positions["N"][0] - positions["T"][0]) == nasal_sign


def test_thickness_map_names_no_unknown_direction_and_marks_poor_values():
    geometry = RasterGeometry(
        shape=(25, 130, 61), spacing=Spacing(4, 100, 250), vertical_orientation_known=False
    )
    result = measure_oct(geometry, build_layered_segmentation(np.full((25, 61), 70.0), error_px=12))
    assert set(get_text_positions(plot_thickness_map(geometry, result))) == {"1 mm", "(280)"}


def test_tsnit_peaks_at_the_superior_pole():
    geometry = CircleGeometry(shape=(1, 130, 360), spacing=Spacing(4, 30), laterality=Laterality.OS)
    thickness_px = 70 + 30 * np.sin(np.radians(np.arange(360)))
    figure = plot_tsnit(geometry, measure_oct(geometry, build_layered_segmentation(thickness_px[None])))
    degrees, thickness_um = figure.axes[0].lines[0].get_data()
    assert (degrees[thickness_um.argmax()], thickness_um.max()) == pytest.approx((90, 400 / 7), abs=1)
    assert figure.axes[0].get_title("right") == "G 40 µm"


def test_export_writes_each_figure_that_applies(output):
    arrays = [generate_volume().pixels[3:6], generate_angiogram()]
    result = check(arrays, output, spacing=SPACING, field_mm=3, export="figures")
    volume_id, angiogram_id = result.scans["scan_id"]
    stems = {f"{volume_id}_overlay", f"{volume_id}_thickness_map", f"{angiogram_id}_angiogram_unknown"}
    written = {path.name for path in (output / "export/figures").iterdir()}
    assert written >= {f"{stem}.{extension}" for stem in stems for extension in ("png", "pdf")}
    assert [path.name for path in (output / "export").iterdir()] == ["figures"]
    area_mm2 = result.angiograms["faz_area_mm2"][0]
    assert f"{area_mm2:.2f} mm²" in result.plot_angiogram(angiogram_id).axes[0].get_xlabel()
    for call, message in (
        (lambda: result.plot_tsnit(volume_id), "Only a circle"),
        (lambda: result.plot_overlay(angiogram_id), "not a structural scan"),
        (lambda: result.plot_overlay(volume_id, bscan=3), "bscan must be from 0 to 2"),
        (lambda: result.plot_thickness_map(volume_id, "choroid"), "give one of"),
        (lambda: result.load_masks(angiogram_id, "deep"), "give one of"),
    ):
        with pytest.raises(SettingsError, match=message):
            call()


def test_overlay_draws_the_stored_boundaries_while_its_input_is_unchanged(tmp_path):
    path = save_image(tmp_path / "line.png", generate_line().pixels[0])
    result = check(path)
    scan_id = result.scans["scan_id"][0]
    solid, dotted = (line.get_ydata() for line in result.plot_overlay(scan_id).axes[0].lines[:2])
    np.testing.assert_array_equal(np.fmax(solid, dotted), result.boundaries(scan_id).boundaries[0, 0])
    save_image(path, generate_line(1).pixels[0])
    with pytest.raises(SettingsError, match="changed or removed"):
        result.plot_overlay(scan_id)
