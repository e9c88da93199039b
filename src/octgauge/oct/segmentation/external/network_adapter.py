"""A user's ONNX network as a function of one grayscale image of any size."""

from dataclasses import dataclass

import numpy as np

from octgauge.core.errors import ModelError
from octgauge.inference.session import Network
from octgauge.oct.segmentation.external.user_model import ModelOutputError

PAD_MULTIPLE = 32  # enough for five halvings
_CHANNEL_COUNTS = (1, 3)


@dataclass(frozen=True)
class NetworkAdapter:
    """Pads the image, or tiles it if the input size is fixed, and repeats it in each input channel.

    The result has no batch axis, and any class axis first. With `tile_rows`, a tall image is tiled vertically
    too; that suits maps, but not boundaries.
    """

    network: Network
    tile_rows: bool = False

    def __post_init__(self) -> None:
        shape = self.network.input_shape
        if len(shape) != 4 or not (self._is_channels_last or shape[1] in (*_CHANNEL_COUNTS, None)):
            raise ModelError(
                f"The model takes input of shape {shape}, but it must be N x C x H x W or N x H x W x C, "
                "with C = 1 or 3."
            )

    @property
    def _is_channels_last(self) -> bool:
        shape = self.network.input_shape
        return shape[3] in _CHANNEL_COUNTS and shape[1] not in _CHANNEL_COUNTS

    def __call__(self, image: np.ndarray) -> np.ndarray:
        height, width = image.shape
        multiple = self.network.spec.parameters.get("preprocessing", {}).get("pad_multiple", PAD_MULTIPLE)
        fixed_size = self.network.input_shape[1:3] if self._is_channels_last else self.network.input_shape[2:]
        rows, columns = (
            fixed or -(-size // multiple) * multiple
            for fixed, size in zip(fixed_size, image.shape, strict=True)
        )
        if self.tile_rows and height > rows:
            return np.concatenate([self(image[top : top + rows]) for top in range(0, height, rows)], axis=-2)
        # Boundaries cannot be stitched along a column, so a tall image is cropped around its retina.
        top = _find_brightest_window(image, rows) if height > rows else 0
        outputs = []
        for left in range(0, width, columns):
            start = max(0, min(left, width - columns))
            tile = image[top : top + rows, start : start + columns]
            outputs.append(self._predict_tile(tile, rows, columns)[..., left - start : tile.shape[1]])
        output = outputs[0] if len(outputs) == 1 else np.concatenate(outputs, axis=-1)
        if output.shape[-2] != rows:
            return output + np.float32(top)
        if height <= rows:
            return output[..., :height, :]
        return np.pad(output, [(0, 0)] * (output.ndim - 2) + [(top, height - rows - top), (0, 0)], "edge")

    def _predict_tile(self, tile: np.ndarray, rows: int, columns: int) -> np.ndarray:
        padded = np.pad(tile, ((0, rows - tile.shape[0]), (0, columns - tile.shape[1])), "edge")
        channel_axis = 3 if self._is_channels_last else 1
        batch = np.expand_dims(padded[None], channel_axis)
        if (channel_count := self.network.input_shape[channel_axis] or 1) > 1:
            batch = batch.repeat(channel_count, channel_axis)
        output = next(iter(self.network.predict(batch).values()))
        if self._is_channels_last and output.ndim == 4 and output.shape[1:3] == (rows, columns):
            output = np.moveaxis(output, 3, 1)
        is_map = output.ndim == 4 and output.shape[2] == rows
        if not (is_map or output.ndim == 3) or output.shape[-1] != columns:
            raise ModelOutputError(
                f"The model returned shape {output.shape} for an input of shape {batch.shape}. It must "
                "return N x classes x H x W scores, N x H x W labels or N x boundaries x W boundaries."
            )
        return output[0, 0] if is_map and output.shape[1] == 1 else output[0]


def _find_brightest_window(image: np.ndarray, row_count: int) -> int:
    """The first row of the window with most signal near its middle. Saturated padding is no signal."""
    profile = np.where(image < 1, image, 0).mean(axis=1)
    return int(np.convolve(profile, np.hanning(row_count), "valid").argmax())
