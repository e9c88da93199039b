from pathlib import Path

import cv2
import numpy as np
import pytest

from octgauge.readers.formats.image import build_image_read_result
from octgauge.simulation.phantoms.angiogram import generate_angiogram_phantom
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.triage.identify import identify_scans


@pytest.fixture(scope="session")
def bscan():
    return generate_bscan_phantom(1000).pixels[0]


@pytest.fixture(scope="session")
def angiogram():
    return generate_angiogram_phantom(1000).image


@pytest.fixture(scope="session")
def identify_frames():
    """Return the one scan in frames of unstated modality."""

    def identify_scan(*frames, modality=None):
        stored = [
            cv2.convertScaleAbs(frame, alpha=255) if frame.dtype.kind == "f" else frame for frame in frames
        ]
        (scan,) = identify_scans(
            build_image_read_result(Path("image.png"), list(map(np.ascontiguousarray, stored))), modality
        )
        return scan

    return identify_scan
