"""Where the sector grid of a volume or an angiogram is centred."""

from collections.abc import Container
from enum import StrEnum


class GridMode(StrEnum):
    """The values of `--grid`."""

    AUTO = "auto"
    DEVICE = "device"
    SCAN = "scan"
    FOVEA = "fovea"


class GridCentre(StrEnum):
    """The source of the centre that was used."""

    DEVICE = "device"
    SCAN = "scan"
    FOVEA = "fovea"
    DISC = "disc"
    SHEET = "sheet"
    MANUAL = "manual"  # a reviewer's correction, or an argument


_PREFERENCES = {
    GridMode.AUTO: (GridCentre.FOVEA, GridCentre.DEVICE),
    GridMode.FOVEA: (GridCentre.FOVEA, GridCentre.DEVICE),
    GridMode.DEVICE: (GridCentre.DEVICE,),
    GridMode.SCAN: (),
}


def choose_grid_centre(mode: GridMode, available: Container[GridCentre]) -> GridCentre:
    """Choose among the centres that a scan has. One that was given for this very scan overrides `mode`.

    Parameters
    ----------
    available
        Holds `FOVEA` only if the fovea is confidently located. The scan's centre is always available.
    """
    preferences = (GridCentre.MANUAL, GridCentre.SHEET, *_PREFERENCES[mode])
    return next((centre for centre in preferences if centre in available), GridCentre.SCAN)
