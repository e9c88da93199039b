import hashlib
import json
import re
from functools import partial

import numpy as np
import pandas as pd
import pytest

from octgauge import check
from octgauge.core.errors import SettingsError
from octgauge.core.sectors import ETDRS_SECTORS
from tests.pipeline import user_models
from tests.pipeline.cohorts import (
    SPACING,
    generate_angiogram,
    generate_line,
    generate_volume,
    save_image,
    write_lines,
)


def index_by_file_name(result):
    return result.scans.set_index(result.scans["path"].map(lambda path: re.split(r"[\\/]", path)[-1]))


def test_every_file_gets_a_row_of_its_kind(checked):
    rows = index_by_file_name(checked)
    assert rows["modality"].dropna().to_dict() == {
        "eye OD SVP.png": "octa",
        **dict.fromkeys(["line 1.png", "line 2.png", "line 3.png", "volume.npy"], "oct"),
    }
    refused = rows[rows["scan_id"].isna()]
    assert refused["verdict"].to_dict() == {"cut short.png": "error", "notes.txt": "skipped"}
    assert refused["reasons"].to_dict() == {"cut short.png": "truncated", "notes.txt": "not_a_scan"}
    assert checked.exit_status == 1


def test_duplicate_has_its_own_row_and_appears_once_elsewhere(checked):
    rows = index_by_file_name(checked)
    assert rows.loc["line 1.png", "scan_id"] == rows.loc["line 3.png", "scan_id"]
    assert rows.index[rows["duplicate"] == 1].tolist() == ["line 3.png"]
    assert sorted(checked.bscans.groupby("scan_id").size()) == [1, 1, 9]
    assert not checked.thickness.duplicated(["scan_id", "layer", "sector"]).any()


def test_acquisition_has_one_row_and_each_slab_its_density(checked):
    assert checked.angiograms["slab"].tolist() == ["superficial"]
    assert checked.vessels[["slab", "sector"]].to_numpy().tolist() == [
        ["superficial", "all"],
        ["deep", "all"],
    ]
    assert checked.vessels["vessel_density"].between(0.1, 0.7).all()


def test_missing_spacing_gives_no_micrometres_and_a_note(checked):
    assert checked.thickness["thickness_um"].isna().all()
    assert set(checked.thickness["sector"]) == {"all"}
    assert checked.angiograms["faz_area_mm2"].isna().all()
    assert "--spacing" in checked.notes[0]
    assert "--field-mm" in checked.notes[1]


def test_run_json_counts_the_scans_and_names_the_models_by_hash(checked):
    from octgauge.inference.session import get_shipped_model_path

    run = json.loads((checked.folder / "run.json").read_text())
    assert (
        run["models"]["layers"] == hashlib.sha256(get_shipped_model_path("layers").read_bytes()).hexdigest()
    )
    assert [run["counts"][n] for n in ("oct", "octa", "duplicates", "skipped", "error")] == [3, 1, 1, 1, 1]


def test_array_gives_the_phantoms_known_thickness_and_boundaries():
    result = check(generate_volume().pixels, spacing=SPACING, laterality="OD", bscan_order="superior-first")
    retina = result.thickness.query("layer == 'retina'").set_index("sector")
    truth = generate_volume().boundaries
    assert list(retina.index)[:10] == ["all", *ETDRS_SECTORS]
    assert retina.loc["all", "thickness_um"] == pytest.approx(
        (truth[:, -1] - truth[:, 0]).mean() * 3.87, abs=8
    )
    boundaries = result.boundaries(result.scans["scan_id"][0]).boundaries
    assert boundaries.dtype == np.float32
    assert np.nanmax(np.abs(boundaries * 16 - np.rint(boundaries * 16))) == 0
    assert np.nanmean(np.abs(boundaries - truth)) < 2


def test_array_and_its_file_are_the_same_scan(checked):
    from_array = check(generate_line(2).pixels[0])
    scan_id = from_array.scans["scan_id"][0]
    from_file = checked.thickness.query("scan_id == @scan_id").reset_index(drop=True)
    pd.testing.assert_frame_equal(from_array.thickness, from_file)
    assert scan_id == index_by_file_name(checked).loc["line 2.png", "scan_id"]


@pytest.mark.parametrize(("asked", "placed"), [("device", "scan"), ("scan", "scan")])
def test_each_sector_records_the_grid_centre(asked, placed):
    result = check(generate_volume().pixels, spacing=SPACING, grid=asked)
    assert set(result.thickness.query("sector != 'all'")["grid"]) == {placed} == set(result.scans["grid"])


def test_grid_of_an_angiogram_follows_the_fovea_on_request():
    shifted = np.roll(generate_angiogram(), 40, axis=1)
    centred, moved = (
        check(shifted, field_mm=3, modality="octa", grid=grid).vessels.set_index("sector").loc["C0"]
        for grid in ("device", "fovea")
    )
    assert (centred["grid"], moved["grid"]) == ("scan", "fovea")
    assert moved["vessel_density"] < centred["vessel_density"]


def test_function_model_output_is_measured():
    result = check(generate_line().pixels[0], model=user_models.predict_flat_layers, spacing="4x10")
    assert result.thickness["thickness_um"].tolist() == [160, 40, 40, 40, 40]
    assert json.loads((result.folder / "run.json").read_text())["models"]["layers"] is None


def test_partial_of_a_local_function_runs_in_workers(tmp_path):
    def predict_layers(image, gap):
        return np.repeat(100.0 + gap * np.arange(5)[:, None], image.shape[1], axis=1)

    result = check(write_lines(tmp_path, 2), model=partial(predict_layers, gap=7), workers=2)
    assert set(result.thickness["thickness_px"]) == {7, 28}


def test_model_file_is_assigned_to_its_task(mixed, checked):
    from octgauge.inference.session import get_shipped_model_path

    result = check(
        mixed,
        model=[get_shipped_model_path(name) for name in ("vessels", "layers", "artifacts", "triage")],
        workers=1,
    )
    for table in ("thickness", "angiograms", "vessels"):
        pd.testing.assert_frame_equal(getattr(result, table), getattr(checked, table))
    with pytest.raises(SettingsError, match="same job"):
        check(mixed, model=[get_shipped_model_path("layers"), user_models.predict_flat_layers])


def test_vessel_method_is_used_and_recorded(mixed, checked):
    otsu = check(mixed.glob("eye*"), vessel_method="otsu").vessels
    assert set(otsu["method"]) == {"otsu"}
    assert (otsu["vessel_density"] != checked.vessels["vessel_density"]).all()


def test_sheet_fills_in_spacing_and_its_columns_reach_every_table(scans, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text(
        "Path;Axial um;Participant;Verdict\nscans\\line 2.png;3,87;007;x\neye OD SVP.png;;P2;y\nlost.png;;;\n"
    )
    result = check(scans, metadata=sheet, workers=1)
    row = index_by_file_name(result).loc["line 2.png"]
    assert (row["axial_um"], row["participant"], row["sheet_Verdict"]) == (3.87, "007", "x")
    for table in (result.bscans, result.thickness):
        assert set(table.dropna(subset="participant")["scan_id"]) == {row["scan_id"]}
    assert set(result.angiograms["participant"]) == set(result.vessels["participant"]) == {"P2"}
    assert "name none of the scans: 4." in result.notes[-1]


def test_template_can_be_edited_in_place(scans, output):
    check(scans, output, workers=1)
    template = output / "metadata_template.csv"
    rows = pd.read_csv(template)
    assert len(rows) == 5
    rows.assign(axial_um=3.87).to_csv(template, index=False)
    filled = template.read_bytes()
    assert check(scans, output, metadata=template, workers=1).thickness["thickness_um"].notna().all()
    assert template.read_bytes() == filled


def test_flag_that_the_file_overrules_is_counted(mixed):
    result = check(mixed.glob("eye*"), laterality="OS")
    assert result.scans["laterality"].tolist() == ["OD"]
    assert any("--laterality did not apply to 1 of" in note for note in result.notes)


def test_best_described_copy_represents_its_duplicates(tmp_path):
    for name in "abc":
        save_image(tmp_path / "in" / f"{name}.png", generate_line().pixels[0])
    (tmp_path / "sheet.csv").write_text("path,axial_um,eye\nb.png,3.87,OD\nc.png,,OS\n")
    result = check(tmp_path / "in", metadata=tmp_path / "sheet.csv")
    assert result.scans["duplicate"].tolist() == [1, 0, 1]
    assert result.thickness["thickness_um"].notna().all()
    assert result.scans["message"].str.contains("another laterality").tolist() == [False, False, True]


def test_participant_that_only_a_copy_is_given_reaches_the_measurements(tmp_path):
    for name in "ab":
        save_image(tmp_path / "in" / f"{name}.png", generate_line().pixels[0])
    (tmp_path / "sheet.csv").write_text("path,participant\nb.png,P1\n")
    assert set(check(tmp_path / "in", metadata=tmp_path / "sheet.csv").thickness["participant"]) == {"P1"}


@pytest.mark.parametrize("option", ["grid", "report", "export", "modality", "vessel_method"])
def test_unknown_choice_is_refused_before_anything_is_written(mixed, output, option):
    with pytest.raises(SettingsError, match="give one of"):
        check(mixed, output, **{option: "middle"})
    assert not output.exists()


@pytest.mark.parametrize("given", [5, [[0, 1], [2, 3]]])
def test_input_that_is_neither_path_nor_array_is_refused(given):
    with pytest.raises(SettingsError, match="a path or a NumPy array"):
        check(given)


def test_metadata_can_be_a_dataframe_and_scans_without_a_row_are_counted(tmp_path):
    frame = pd.DataFrame({"path": ["0.png"], "axial_um": [3.87], "participant": ["007"]})
    result = check(write_lines(tmp_path, 3), metadata=frame)
    assert result.scans.loc[0, ["axial_um", "participant"]].tolist() == [3.87, "007"]
    assert any("no row for 2 of the scans" in note for note in result.notes)


def test_volume_without_bscan_order_has_no_superior_sector_and_a_note():
    result = check(generate_volume().pixels, spacing=SPACING)
    measured = set(result.thickness.dropna(subset="thickness_um")["sector"])
    assert "C0" in measured
    assert measured.isdisjoint({"S1", "I2", "N1", "T2"})
    assert ["--laterality" in result.notes[0], "--bscan-order" in result.notes[1]] == [True, True]


def test_numbered_bscans_get_the_stack_hint(tmp_path):
    for index, bscan in enumerate(generate_volume().pixels):
        save_image(tmp_path / f"{index}.png", bscan)
    options = {"model": user_models.predict_flat_layers, "report": "none"}
    assert any("add --stack" in note for note in check(tmp_path, **options).notes)
    assert not any("add --stack" in note for note in check(tmp_path, stack=True, **options).notes)


def test_pattern_flag_makes_an_image_a_circle_scan():
    result = check(generate_line().pixels[0], pattern="circle", laterality="OD", spacing="3.87x42")
    assert result.scans["pattern"].tolist() == ["circle"]
    assert "G" in set(result.thickness["sector"])
