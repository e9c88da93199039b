"""Read a volume frame by frame, so that only the result is held in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from octgauge.parallel.threads import map_in_threads


@dataclass(frozen=True)
class LazyFrames:
    """`frame_count` frames of one shape and dtype, each produced by `read_frame(index)` on access."""

    frame_count: int
    read_frame: Callable[[int], np.ndarray]

    def __len__(self) -> int:
        return self.frame_count

    def __getitem__(self, index: int) -> np.ndarray:
        return self.read_frame(index)

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.read_frame, range(self.frame_count))

    def map_frames(self, convert: Callable[[np.ndarray], np.ndarray]) -> "LazyFrames":
        """Return the frames with `convert` applied on access."""
        return LazyFrames(self.frame_count, lambda index: convert(self.read_frame(index)))

    def to_array(self, *, threaded: bool = False) -> np.ndarray:
        """Read all frames into one array.

        Parameters
        ----------
        threaded
            Use this process's share of the cores. `read_frame` must be thread-safe and release the GIL.
            The error of the first failing frame is raised either way.
        """
        first = self.read_frame(0)
        volume = np.empty((self.frame_count, *first.shape), first.dtype)
        volume[0] = first

        def store_frame(index: int) -> None:
            volume[index] = self.read_frame(index)

        list((map_in_threads if threaded else map)(store_frame, range(1, self.frame_count)))
        return volume
