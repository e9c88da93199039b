"""Rectangular regions of an image."""

from typing import NamedTuple

import numpy as np

SQUARE_TOLERANCE = 0.03


class Box(NamedTuple):
    """Rows `top` to `bottom` and columns `left` to `right`, the ends excluded."""

    top: int
    bottom: int
    left: int
    right: int

    @classmethod
    def from_image(cls, image: np.ndarray) -> "Box":
        return cls(0, image.shape[0], 0, image.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def is_square(self) -> bool:
        return max(self.shape) <= (1 + SQUARE_TOLERANCE) * min(self.shape)

    def crop(self, image: np.ndarray) -> np.ndarray:
        return image[self.top : self.bottom, self.left : self.right]

    def get_lines(self, image: np.ndarray, axis: int) -> np.ndarray:
        """Return the box's rows (`axis` 0) or columns (`axis` 1) along the first axis."""
        return self.crop(image) if axis == 0 else self.crop(image).T

    def narrow(self, axis: int, start: int, stop: int) -> "Box":
        """Keep rows (`axis` 0) or columns from `start` to `stop`, relative to this box's own corner."""
        if axis == 0:
            return self._replace(top=self.top + start, bottom=self.top + stop)
        return self._replace(left=self.left + start, right=self.left + stop)


def find_runs(flags: np.ndarray) -> list[tuple[int, int]]:
    """Return the (start, stop) of each run of true values."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    changes = np.flatnonzero(padded[1:] != padded[:-1]).tolist()
    return list(zip(changes[::2], changes[1::2], strict=True))
