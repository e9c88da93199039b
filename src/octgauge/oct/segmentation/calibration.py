"""The one calibration of the expected error, fitted on validation scans after all post-processing."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.segmentation import BOUNDARY_NAMES, LESION_NAMES

MAX_ERROR_ROWS = 80.0  # a retina's thickness


@dataclass(frozen=True, kw_only=True)
class ErrorCalibration:
    """Field names are keys of the model's metadata. The defaults leave the network's estimates unchanged.

    A boundary's expected error is `boundary_gains[k] * estimate**exponent`, in the network's rows. A lesion
    height's is `lesion_gains[k]` times its uncertainty.
    """

    exponent: float = 1.0
    boundary_gains: tuple[float, ...] = (1.0,) * len(BOUNDARY_NAMES)
    lesion_gains: tuple[float, ...] = (1.0,) * len(LESION_NAMES)

    def compute_boundary_error(self, log_error: np.ndarray) -> np.ndarray:
        """Calibrate the network's estimates of boundaries x columns."""
        gains = np.array(self.boundary_gains, np.float32)[:, None]
        return np.minimum(gains * np.exp(self.exponent * log_error.clip(-4, 6)), MAX_ERROR_ROWS)

    def compute_lesion_error(self, uncertainty: np.ndarray) -> np.ndarray:
        """Calibrate the uncertainties of lesions x columns."""
        return np.array(self.lesion_gains, np.float32)[:, None] * uncertainty
