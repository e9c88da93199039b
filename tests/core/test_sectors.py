"""Sector layouts and their weight maps on an image."""

import numpy as np
import pytest

from octgauge.core.geometry import Laterality
from octgauge.core.sectors import ANNULUS, ETDRS, build_image_grid


@pytest.mark.parametrize("layout", [ETDRS, ANNULUS])
def test_pixel_counts_match_the_analytic_cell_areas(layout):
    grid = build_image_grid((400, 500), (7, 7), (3.51, 3.48), Laterality.OD, layout=layout)
    assert grid.compute_means(np.ones((400, 500)))[1] == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(("laterality", "right_sector"), [(Laterality.OD, "N1"), (Laterality.OS, "T1")])
def test_nasal_is_on_the_right_of_a_right_eye(laterality, right_sector):
    grid = build_image_grid((60, 60), (3, 3), (1.5, 1.5), laterality)
    means = dict(zip(grid.sectors, grid.compute_means(np.indices((60, 60))[1] >= 30)[0], strict=True))
    assert [means[name] for name in (right_sector, "S1", "inner")] == pytest.approx([1, 0.5, 0.5], abs=0.01)
    assert np.isnan([means["N2"], means["etdrs"]]).all()
