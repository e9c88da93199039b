import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.segmentation import BOUNDARY_NAMES, ColumnStatus
from octgauge.oct.segmentation.lesions import mask_lesion_zones
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.training.layers import batches
from octgauge.training.layers.sources import build_source, pack_lesions, unpack_lesions
from octgauge.training.layers.synthesis import disease
from octgauge.training.layers.synthesis.drawing import warp_image
from octgauge.training.layers.synthesis.retina import BOUNDARY_EDGES, Retina, compute_strata
from octgauge.training.layers.synthesis.sample import draw_sample

PHANTOM = generate_bscan_phantom(0)
BOUNDARIES = PHANTOM.boundaries[0].astype(float)
SOURCE = build_source(PHANTOM.pixels[0], names=BOUNDARY_NAMES, boundaries=BOUNDARIES, is_healthy=True)


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.booleans())
def test_sample_has_ordered_boundaries_and_lesions_in_their_zones(seed, flatten):
    sample = draw_sample([SOURCE], [SOURCE], (208, 192), np.random.default_rng(seed), flatten=flatten)
    assert (sample.image.shape, sample.image.dtype) == ((208, 192), np.uint8)
    assert (np.diff(sample.boundaries, axis=0) > -1e-6).all()
    assert (sample.bounds[0] <= sample.bounds[1]).all()
    assert np.isnan(sample.label_error[:, sample.status != ColumnStatus.NONE]).all()
    assert not (unpack_lesions(sample.lesions)[0] & ~mask_lesion_zones(sample.boundaries, 208)).any()


@pytest.mark.parametrize("add_change", [function for function, _ in (*disease.DISEASES, *disease.FINDINGS)])
def test_image_is_warped_to_its_new_boundaries(add_change):
    regions = (np.arange(496)[:, None, None] + 0.5 >= BOUNDARIES.T).sum(axis=-1).astype(np.float32)
    retina = Retina(compute_strata(BOUNDARIES), 1.2, np.ones(512, bool))
    add_change(retina, np.random.default_rng(0))
    edges = retina.compute_edges(np.full(512, 400.0))
    warped = warp_image(regions, retina.map_rows(BOUNDARIES, 1, edges, 496), np.arange(512))
    row_counts = [(warped <= region + 0.5).sum(axis=0) for region in range(5)]  # lower ones may be painted
    assert np.abs(row_counts - edges[BOUNDARY_EDGES[:5]]).mean() < 0.6


def test_lesion_labels_survive_packing():
    is_present, is_unknown = np.random.default_rng(0).random((2, 4, 5, 6)) < 0.3
    np.testing.assert_array_equal(
        unpack_lesions(pack_lesions(is_present, is_unknown)), [is_present, is_unknown & ~is_present]
    )


@pytest.mark.parametrize("name", ["cysts", "subretinal_fluid", "hyperreflective_material"])
def test_outlines_bound_the_true_boundaries(name):
    phantom = generate_bscan_phantom(1, disease=name)
    lower, upper = build_source(phantom.pixels[0], mask=phantom.lesions[0]).bounds
    assert ((lower <= phantom.boundaries[0]) & (phantom.boundaries[0] <= upper)).all()
    assert (upper[0] < 496).any() and (lower[-1] > 0).any()


def test_replay_returns_fresh_samples_and_only_stored_ones(monkeypatch):
    monkeypatch.setattr(batches, "REPLAY_CAPACITY", 5)
    buffer = batches.ReplayBuffer({"image": torch.zeros(2)}, torch.device("cpu"))
    for end in range(2, 12, 2):
        drawn = buffer.add_and_draw({"image": torch.arange(end - 2.0, end)}, 20)["image"].tolist()
        assert drawn[:2] == [end - 2, end - 1]
        assert set(drawn) <= set(range(max(end - 5, 0), end))
