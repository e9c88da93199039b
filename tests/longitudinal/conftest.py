import numpy as np
import pandas as pd
import pytest

from octgauge import check
from octgauge.simulation.phantoms.oct import Thickening, Visit, generate_volume_phantom

# File name: the eye's seed, and how it was scanned.
VOLUMES = {
    "a-1": (1, Visit()),
    "a-1-retake": (1, Visit(number=1, shift_mm=(-0.1, 0.1))),
    "a-2": (1, Visit(number=2, shift_mm=(0.4, -0.2), rotation_deg=3)),
    "a-3": (1, Visit(number=3, shift_mm=(-0.3, 0.1), thickening=Thickening(peak_um=40, radius_mm=1.5))),
    "b-1": (2, Visit()),
    "b-2": (2, Visit(number=1)),
}
SHEET = {
    "a-1": ("007", "Baseline", "25.01.2024"),
    "a-1-retake": ("007", "Baseline", "25.01.2024"),
    "a-2": ("007", "V2", "24.02.2024"),
    "a-3": ("007", "V10", "03.05.2024"),
    "b-1": ("=Doe", "Baseline", "01.02.2024"),
    "b-2": ("=Doe", "V10", "01.06.2024"),
}


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    directory = tmp_path_factory.mktemp("visits")
    for name, (seed, visit) in VOLUMES.items():
        np.save(
            directory / f"{name}.npy",
            generate_volume_phantom(seed, bscans=25, width=256, height=288, visit=visit).pixels,
        )
    np.save(directory / "fellow-eye.npy", np.load(directory / "b-2.npy")[..., ::-1])
    np.save(directory / "a-3-cropped.npy", np.load(directory / "a-3.npy")[:-1, :, 10:])
    return directory


@pytest.fixture(scope="session")
def run_check(exports):
    """Check the volumes under a sheet of (participant, visit, date) by file name, with further columns."""

    def check_volumes(output, sheet=SHEET, drop=(), **columns):
        metadata = pd.DataFrame(sheet.values(), columns=["participant", "visit", "date"]).drop(
            columns=list(drop)
        )
        paths = [exports / f"{name}.npy" for name in sheet]
        metadata = metadata.assign(path=list(map(str, paths)), **columns)
        return check(
            paths,
            output,
            metadata=metadata,
            spacing=(3.87, 6000 / 256, 250),
            laterality="OD",
            bscan_order="superior-first",
            workers=1,
        )

    return check_volumes


@pytest.fixture(scope="session")
def checked(run_check, tmp_path_factory):
    """Never change this directory; tests work on copies."""
    return run_check(tmp_path_factory.mktemp("results"))
