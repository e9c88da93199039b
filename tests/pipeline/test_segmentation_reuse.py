"""A change that needs no new segmentation runs no network, and gives the files of a fresh run."""

import numpy as np
import pytest

from octgauge import check
from octgauge.core.grid_centre import GridMode
from octgauge.inference.session import Network
from octgauge.oct.measure import measure_oct
from octgauge.results.schemas import THICKNESS
from octgauge.results.segmentation_file import load_segmentation
from octgauge.tabular.writer import encode_csv_rows
from tests.pipeline.cohorts import (
    generate_angiogram,
    generate_line,
    generate_volume,
    read_output_files,
    save_image,
)

OPTIONS = {"spacing": "3.87x23.4x750", "grid": "scan", "workers": 1}


@pytest.fixture
def inputs(tmp_path):
    save_image(tmp_path / "scans/line.png", generate_line().pixels[0])
    np.save(tmp_path / "scans/volume.npy", generate_volume().pixels[2:7])
    save_image(tmp_path / "scans/en face.png", generate_angiogram())
    return tmp_path / "scans"


@pytest.fixture
def network_runs(monkeypatch):
    def record_run(network, arrays):
        tasks.append(network.spec.task)
        return run_session(network, arrays)

    tasks, run_session = [], Network._run_session
    monkeypatch.setattr(Network, "_run_session", record_run)
    return tasks


def test_changed_geometry_runs_no_network(inputs, output, network_runs):
    check(inputs, output, **OPTIONS)
    assert {"triage", "layers", "vessels"} <= set(network_runs)
    network_runs.clear()
    options = dict(OPTIONS)
    for change in (
        {"grid": "fovea"},
        {"spacing": "3.87x23.4x600"},
        {"field_mm": 3},
        {"laterality": "OS"},
        {"bscan_order": "inferior-first"},
        {"report": "none", "export": "csv"},
    ):
        options |= change
        assert check(inputs, output, **options).reused == 0
    assert network_runs == []
    fresh = check(inputs, **options)
    assert read_output_files(output) == read_output_files(fresh.folder)


def test_spacing_that_changes_the_networks_input_is_segmented_again(inputs, output, network_runs):
    check(inputs / "line.png", output, spacing="3.87x23.4")
    network_runs.clear()
    check(inputs / "line.png", output, spacing="2x23.4")
    assert set(network_runs) == {"layers"}


def test_stored_segmentation_gives_exactly_the_stored_numbers(inputs, output):
    scan_id = check(inputs / "volume.npy", output, laterality="OD", **OPTIONS).scans["scan_id"][0]
    stored = load_segmentation(output, scan_id)
    rows = measure_oct(stored.geometry, stored.segmentation, grid=GridMode.SCAN).thickness
    expected = encode_csv_rows([THICKNESS.column_names, *(THICKNESS.to_cells(scan_id, row) for row in rows)])
    assert (output / "thickness.csv").read_bytes() == expected
