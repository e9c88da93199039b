import numpy as np
import pytest

from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom


def test_image_matches_the_masks_and_dropout_only_removes_vessels():
    healthy, diseased = (generate_angiogram_phantom(3, size=320, dropout=fraction) for fraction in (0, 0.4))
    assert np.corrcoef(healthy.image.ravel(), healthy.vessels.ravel())[0, 1] > 0.7
    assert healthy.vessels[healthy.faz].mean() < 0.02
    assert 0.15 < 9 * healthy.faz.mean() < 0.5
    assert np.array_equal(healthy.faz, diseased.faz)
    assert (diseased.vessels <= healthy.vessels + 1e-6).all()
    assert diseased.vessels.mean() / healthy.vessels.mean() == pytest.approx(0.7, abs=0.1)
