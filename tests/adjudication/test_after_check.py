"""Review on what `check` really writes."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import octgauge
from octgauge.cli.app import app
from octgauge.datasets.grades import load_graded_set
from octgauge.datasets.layers import load_layer_set
from octgauge.octa.quality.grades import ARTIFACTS
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.adjudication.synthetic_results import write_csv

BSCANS = [generate_bscan_phantom(seed, height=160, width=128).pixels[0] for seed in range(2)]


def check_with_flat_model(inputs, output=None, outer_row=100.0, **options):
    def segment_flat_retina(image):
        return np.repeat([[50.0], [outer_row]], image.shape[1], axis=1)

    options = {"boundaries": ["ILM", "OBRPE"], "report": "none", "workers": 1} | options
    return octgauge.check(inputs, output, model=segment_flat_retina, **options)


def build_ilm_correction(scan_id, bscan=0):
    cells = {"scan_id": scan_id, "reviewer": "Ada", "bscan": bscan, "boundary": "ILM"}
    return pd.DataFrame(cells | {"x": [0, 127], "y": 40})


def test_work_survives_renamed_files_a_new_model_a_deleted_cache_and_an_absence(tmp_path):
    line, other, results = tmp_path / "line.png", tmp_path / "other.png", tmp_path / "results"
    for path, pixels in zip((line, other), BSCANS, strict=True):
        cv2.imwrite(str(path), pixels)
    scan_id = check_with_flat_model(line, results).scans.scan_id[0]
    files = [
        write_csv(tmp_path / "review.csv", [{"scan_id": scan_id, "reviewer": "Ada", "decision": "reject"}])
    ]
    files += [write_csv(tmp_path / "lines.csv", build_ilm_correction(scan_id).to_dict("records"))]
    line = line.rename(tmp_path / "renamed.png")
    run = CliRunner().invoke(app, ["review", str(results), *map(str, files)])
    assert run.exit_code == 0 and "1 by Ada" in run.output and "with corrections: 1" in run.output

    check_with_flat_model(other, results)
    assert scan_id not in octgauge.review(results).measurements.scan_id.tolist()
    shutil.rmtree(results / "cache")
    check_with_flat_model(line, results, outer_row=110.0, spacing=(4, 20))
    (row,) = octgauge.review(results).measurements.itertuples()
    assert (row.decision, row.included, row.retina_all_um) == ("reject", 0, (110 - 40) * 4)
    assert pd.read_csv(results / "thickness.csv").thickness_um[0] == (110 - 50) * 4


def test_result_of_check_is_accepted_and_its_temporary_directory_stays():
    result = octgauge.review(check_with_flat_model(BSCANS[0], modality="oct"))
    assert result.measurements.retina_all_px[0] == 50 and (result.folder / "measurements.csv").is_file()
    with pytest.raises(octgauge.OctgaugeError, match="folder must be a path"):
        octgauge.review(result.measurements)


def test_sheet_with_verdict_and_sheet_verdict_keeps_both(tmp_path):
    cv2.imwrite(str(path := tmp_path / "line.png"), BSCANS[0])
    sheet = write_csv(tmp_path / "sheet.csv", [{"path": "line.png", "verdict": "a", "sheet_verdict": "b"}])
    row = octgauge.review(check_with_flat_model(path, metadata=sheet)).measurements.iloc[0]
    assert row[["sheet_sheet_verdict", "sheet_verdict"]].tolist() == ["a", "b"]


def test_corrected_bscan_of_a_stack_becomes_a_training_set(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    for index, pixels in enumerate(BSCANS):
        cv2.imwrite(str(scans / f"{index}.png"), pixels)
    result = check_with_flat_model(scans, stack=True)
    with pytest.raises(octgauge.OctgaugeError, match="no dataset to write"):
        octgauge.review(result, dataset=tmp_path / "corrected")
    octgauge.review(result, build_ilm_correction(result.scans.scan_id[0], 1), dataset=tmp_path / "corrected")
    (scan,) = load_layer_set(tmp_path / "corrected").scans
    np.testing.assert_array_equal(scan.read().pixels, BSCANS[1])
    np.testing.assert_array_equal(scan.read().consensus, np.repeat([[40], [100]], 128, axis=1))
    with pytest.raises(octgauge.OctgaugeError, match="holds results"):
        octgauge.review(result, dataset=result.folder)


def test_grades_and_corrections_become_two_training_sets_without_the_patients_name(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    cv2.imwrite(str(scans / "line.png"), BSCANS[0])
    angiogram = generate_angiogram_phantom(0, slab="deep").image
    cv2.imwrite(str(scans / "Quillfeather OD DCP.png"), angiogram)
    checked = check_with_flat_model(scans)
    ids = checked.scans.set_index("modality").scan_id
    file = write_csv(tmp_path / "review.csv", [{"scan_id": ids["octa"], "decision": "reject", "tilt": 3}])
    result = octgauge.review(checked, [file, build_ilm_correction(ids["oct"])], dataset=tmp_path / "graded")

    assert result.datasets == {"artifacts": tmp_path / "graded", "layers": tmp_path / "graded/layers"}
    assert len(load_layer_set(result.datasets["layers"]).scans) == 1
    (scan,) = load_graded_set(tmp_path / "graded")
    np.testing.assert_array_equal(scan.readings, checked.angiograms.assign(tilt=3)[list(ARTIFACTS)])
    np.testing.assert_array_equal(scan.load().slabs["deep"], angiogram)
    files = [
        tmp_path / "graded/dataset.csv",
        result.folder / "measurements.csv",
        *result.folder.glob("review/*"),
    ]
    assert not any("Quillfeather" in file.read_text("utf-8") for file in files)
