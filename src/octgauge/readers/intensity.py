"""Convert stored samples to 8-bit display intensities, so that the storage type does not change a result."""

import numpy as np

from octgauge.core.errors import ReadError

# Heidelberg marks samples outside the image with the largest float32.
_MIN_INVALID_VALUE = 1e30
_FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
_MAX_FLOAT_OVERSHOOT = 1.5  # averaging and resampling take floats past their full scale
_MAX_HEADROOM = 4  # the ratio of white to bright tissue, in display intensities
_SAMPLE_SIZE = 200_000
# Relative to the brightest tissue, the median pixel of a displayed B-scan is at least 0.038 and that of its
# fourth power at most 0.021 (Miami, Kermany and OCTDL images).
_MAX_LINEAR_MEDIAN = 0.025
_MAX_LINEAR_BRIGHT_FRACTION = 0.7


def to_display_uint8(stored: np.ndarray, *, linear: bool | None = None) -> np.ndarray:
    """Convert samples of any numeric type and shape to display intensities.

    Parameters
    ----------
    stored
        uint8 is returned unchanged: it is too coarse to be linear, and a dim scan must stay dim.
    linear
        Whether the samples are linear intensities, which get their fourth root. By default their
        distribution decides.
    """
    if stored.dtype == np.uint8:
        return stored
    if stored.dtype.kind not in "buif":
        raise ReadError(f"The samples are {stored.dtype.name}, not intensities. Export the scan as images.")
    # An odd stride, so that the sample does not fall on the same few columns.
    sample = _replace_invalid(stored.flat[:: (stored.size // _SAMPLE_SIZE) | 1], 0)
    floor, bright = np.quantile(sample, [0.001, 0.999]).tolist()
    if floor < -0.25 * abs(bright) and bright > floor + 1e-6:  # signed, standardized or in decibels
        return _scale_frames(stored, floor, bright, linear=bool(linear))
    if stored.dtype == np.uint16:
        # Padding or a caption at 65535 says nothing about the bit depth of the samples.
        unsaturated = sample[sample < _FULL_SCALES[-1]]
        sample = unsaturated if unsaturated.size and unsaturated.max() <= _FULL_SCALES[-2] else sample
    if linear is None:
        linear = _is_linear(sample)
    overshoot = _MAX_FLOAT_OVERSHOOT if stored.dtype.kind == "f" else 1
    white = _estimate_white_level(sample, _MAX_HEADROOM ** (4 if linear else 1), overshoot)
    return _scale_frames(stored, 0, white, linear=linear)


def apply_fourth_root(intensities: np.ndarray) -> np.ndarray:
    """Convert linear intensities in [0, 1] to uint8, as Heidelberg's viewer displays them."""
    return _scale_values(intensities, 0, 1, linear=True)


def _scale_frames(stored: np.ndarray, black: float, white: float, *, linear: bool) -> np.ndarray:
    """Scale frame by frame, which keeps the float32 intermediates small."""
    is_colour = stored.shape[-1] <= 4
    frames = stored[None] if is_colour else stored.reshape(-1, *stored.shape[-2:])
    table = (
        _scale_values(np.arange(2**16), black, white, linear=linear) if stored.dtype == np.uint16 else None
    )
    scaled = np.empty(frames.shape, np.uint8)
    for index, frame in enumerate(frames):
        scaled[index] = (
            _scale_values(frame, black, white, linear=linear) if table is None else table.take(frame)
        )
    return scaled.reshape(stored.shape)


def _scale_values(values: np.ndarray, black: float, white: float, *, linear: bool) -> np.ndarray:
    unit = _replace_invalid(values, black)
    np.clip(unit, black, white, out=unit)
    if (black, white) != (0, 1):
        unit -= black
        unit /= white - black
    if linear:
        np.sqrt(np.sqrt(unit, out=unit), out=unit)
    unit *= 255
    return np.rint(unit, out=unit).astype(np.uint8)


def _replace_invalid(values: np.ndarray, fill_value: float) -> np.ndarray:
    """Return a float32 copy with `fill_value` for NaN, infinity and the devices' missing-data markers."""
    with np.errstate(over="ignore", invalid="ignore"):
        copy = values.astype(np.float32)
        copy[~(np.abs(copy) < _MIN_INVALID_VALUE)] = fill_value
    return copy


def _estimate_white_level(sample: np.ndarray, headroom: float, overshoot: float) -> float:
    """Return the smallest usual full scale that fits, such as 4095 for 12 bits in 16, else the maximum."""
    bright = float(np.quantile(sample, 0.999))
    top = min(float(sample.max()), bright * headroom)  # a few hot pixels must not darken the rest
    if top <= 0:
        return 1.0
    return float(
        next((scale for scale in _FULL_SCALES if top / overshoot <= scale <= top * headroom * 1.01), top)
    )


def _is_linear(sample: np.ndarray) -> bool:
    """Linear OCT is nearly all black, and even its tissue is mostly dark."""
    signal = sample[(sample > 0) & (sample < sample.max())]  # without black or white padding
    if signal.size < 100:
        return False
    median, top = np.quantile(signal, [0.5, 0.995])
    bright_fraction = np.count_nonzero(signal > top / 4) / np.count_nonzero(signal > top / 25)
    return bool(median < _MAX_LINEAR_MEDIAN * top and bright_fraction < _MAX_LINEAR_BRIGHT_FRACTION)
