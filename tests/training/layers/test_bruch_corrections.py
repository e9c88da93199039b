import hashlib
from dataclasses import replace

import numpy as np

from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.training.layers import bruch_corrections
from octgauge.training.layers.data import load_training_data
from octgauge.training.layers.sources import IBRPE, OBRPE, SUB_RPE, build_source, unpack_lesions


def test_correction_lowers_a_climbing_membrane_and_labels_the_space_above_it():
    phantom = generate_bscan_phantom(1, disease="rpe_detachment")
    truth = phantom.boundaries[0].astype(float)
    climbing = truth.copy()
    climbing[OBRPE] = np.minimum(truth[OBRPE], truth[IBRPE] + 12)
    source = build_source(phantom.pixels[0], names=BOUNDARY_NAMES, boundaries=climbing, is_healthy=True)
    drawn = np.where(np.arange(512) >= 20, truth[OBRPE], np.nan)

    corrected = bruch_corrections.apply_bruch_correction(replace(source, is_traced=False), drawn)

    lower, upper = corrected.bounds[:, OBRPE]
    is_wrong = truth[OBRPE] - climbing[OBRPE] > 10
    assert is_wrong.sum() > 20
    assert ((lower <= truth[OBRPE]) & (truth[OBRPE] <= upper) & (upper - lower <= 6.01))[is_wrong].all()
    assert unpack_lesions(corrected.lesions)[0][SUB_RPE].any(axis=0)[is_wrong].all()
    np.testing.assert_array_equal(corrected.bounds[..., :20], source.bounds[..., :20])


def test_points_attach_by_file_content(tmp_path, monkeypatch):
    digest = hashlib.sha256(b"drawn").hexdigest()[: bruch_corrections.DIGEST_LENGTH]
    monkeypatch.setattr(bruch_corrections, "_load_points", lambda: {digest: [(0.25, 0.5), (0.75, 0.5)]})
    source, path = build_source(np.zeros((200, 512), np.uint8)), tmp_path / "scan.jpeg"
    path.write_bytes(b"another image")
    assert bruch_corrections.attach_bruch_correction(source, path).corrected_bruch is None
    path.write_bytes(b"drawn")
    rows = bruch_corrections.attach_bruch_correction(source, path).corrected_bruch
    np.testing.assert_allclose(rows[[0, 256, 511]], [np.nan, 100, np.nan])


def test_only_training_patients_are_corrected(shared_data):
    data = load_training_data([shared_data / "miami", shared_data / "kermany"])
    assert any(source.corrected_bruch is not None for source in data.training)
    assert all(source.corrected_bruch is None for source in data.validation)
