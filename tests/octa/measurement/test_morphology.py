"""Diameter, tortuosity and length density, on exact maps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octgauge.core.geometry import AngioGeometry
from octgauge.core.pixels import resize_image
from octgauge.octa.measure import measure_angiogram
from octgauge.simulation.phantoms.angiogram import SinusoidalVessels
from tests.octa.angiograms import SIZE, build_segmentation, build_slab

FINE_Y_MM, FINE_X_MM = (np.indices((3 * SIZE, 3 * SIZE), np.float32) + 0.5) / SIZE - 1.5


def measure_mask(fine_mask, large_probability=1):
    fractions = resize_image(fine_mask.astype(np.float32), (SIZE, SIZE))
    segmentation = build_segmentation(build_slab(fractions, large=large_probability * fractions))
    return measure_angiogram(AngioGeometry(field_mm=3.0), segmentation).vessel_rows[0]


@settings(max_examples=10)
@given(st.floats(20, 100), st.floats(0, 0.14), st.floats(0, np.pi))
def test_sinusoids_have_their_diameter_and_tortuosity_in_any_direction(diameter_um, amplitude_mm, angle):
    vessels = SinusoidalVessels(diameter_um, amplitude_mm)
    cos, sin = np.float32([np.cos(angle), np.sin(angle)])
    row = measure_mask(
        vessels.draw_diameters(FINE_X_MM * cos + FINE_Y_MM * sin, FINE_Y_MM * cos - FINE_X_MM * sin) > 0
    )
    assert row.vessel_diameter_um == pytest.approx(diameter_um, rel=0.1)
    assert row.tortuosity == pytest.approx(vessels.tortuosity, rel=0.05)


def test_diameter_does_not_depend_on_the_probability_that_the_vessel_is_large():
    mask = SinusoidalVessels(30, 0.05).draw_diameters(FINE_X_MM, FINE_Y_MM) > 0
    assert measure_mask(mask, large_probability=0.7).vessel_diameter_um == pytest.approx(30, rel=0.05)


def test_thin_vessel_has_the_larger_relative_diameter_error():
    thin, wide = (
        measure_mask(SinusoidalVessels(um).draw_diameters(FINE_X_MM, FINE_Y_MM) > 0) for um in (25, 90)
    )
    assert (thin.vessel_diameter_verdict, wide.vessel_diameter_verdict) == ("sufficient", "good")


def test_length_density_is_in_millimetres_per_square_millimetre():
    radius_mm, ring_radii_mm = np.hypot(FINE_X_MM, FINE_Y_MM), np.arange(0.1, 1.45, 0.1)
    row = measure_mask(
        (np.abs((radius_mm + 0.05) % 0.1 - 0.05) < 0.01) & (radius_mm > 0.05) & (radius_mm < 1.45)
    )
    assert row.vessel_length_density == pytest.approx(2 * np.pi * ring_radii_mm.sum() / 9, rel=0.01)


def test_slab_without_large_vessels_has_no_diameter():
    row = measure_mask(np.zeros(FINE_X_MM.shape, bool))
    assert np.isnan([row.vessel_diameter_um, row.tortuosity]).all()
    assert row.vessel_diameter_verdict is row.tortuosity_verdict is None
