"""Layer models as a user would write them, for workers to import."""

import os
import time
from pathlib import Path

import numpy as np

GAP = 10
MARK = 77  # the grey level of the first pixel of an image on which the models below fail


def predict_flat_layers(image):
    """Five level boundaries, GAP rows apart."""
    return np.repeat(100.0 + GAP * np.arange(5)[:, None], image.shape[1], axis=1)


def _is_marked(image):
    return round(image[0, 0] * 255) == MARK and image.shape[1] == 256


def crash_on_marked_image(image):
    if _is_marked(image):
        os._exit(1)
    return predict_flat_layers(image)


def raise_on_marked_image(image):
    if _is_marked(image):
        raise ValueError("not this one")
    return predict_flat_layers(image)


def block_on_marked_image(image):
    """Holds the run at the marked image while the gate's file exists, and says that it has got there."""
    gate = Path(os.environ["GATE"])
    if _is_marked(image) and gate.exists():
        gate.with_suffix(".reached").write_text(str(os.getpid()))
        while gate.exists():
            time.sleep(0.02)
    return predict_flat_layers(image)
