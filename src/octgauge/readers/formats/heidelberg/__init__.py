"""Heidelberg Engineering exports: E2E, VOL and XML."""

DEVICE = "Heidelberg Spectralis"
# A Spectralis circle starts temporal and runs superior first in both eyes (RETIMAT, LibOctData).
CIRCLE_START = (0.0, 1)
