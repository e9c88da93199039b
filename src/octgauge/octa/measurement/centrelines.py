"""A vessel mask thinned to its centrelines, and their length."""

import math
from functools import cache

import cv2
import numpy as np

# Each neighbour's bit, clockwise from north.
_NEIGHBOUR_BITS = np.array([[128, 1, 2], [64, 0, 4], [32, 16, 8]], np.float32)
# Steps of 1 and of the root of 2 overstate a curve's length by 5.5% over all directions (Kulpa 1977).
_STAIRCASE_CORRECTION = 0.948
MIN_PERFUSED_FRACTION = 0.25  # a pixel below it is never part of a binary mask


def binarize_vessel_map(fractions: np.ndarray) -> np.ndarray:
    """Select as many pixels as are perfused, the highest first. A threshold of 0.5 would lose capillaries."""
    level = np.quantile(fractions[::2, ::2], np.clip(1 - fractions.mean(), 0, 1))
    return fractions > np.clip(level, MIN_PERFUSED_FRACTION, 0.99)


def skeletonize_mask(mask: np.ndarray) -> np.ndarray:
    """Guo and Hall's (1989) thinning, which keeps every connection and every end."""
    skeleton = mask.astype(np.uint8)
    previous_count = -1
    while (count := cv2.countNonZero(skeleton)) != previous_count:
        previous_count = count
        for table in _build_thinning_tables():
            cv2.bitwise_and(skeleton, cv2.LUT(_encode_neighbourhoods(skeleton), table), skeleton)
    return skeleton.view(bool)


def compute_centreline_lengths_px(skeleton: np.ndarray) -> np.ndarray:
    """The length of centreline in each pixel: half of each step to a neighbour."""
    return cv2.LUT(_encode_neighbourhoods(skeleton.view(np.uint8)), _build_length_table()) * skeleton


def _encode_neighbourhoods(mask: np.ndarray) -> np.ndarray:
    return cv2.filter2D(mask, -1, _NEIGHBOUR_BITS, borderType=cv2.BORDER_CONSTANT)


def _decode_neighbourhoods() -> np.ndarray:
    """Directions (N, NE, E, ... NW) x the 256 neighbourhoods."""
    return (np.arange(256) >> np.arange(8)[:, None]) & 1


@cache
def _build_thinning_tables() -> tuple[np.ndarray, ...]:
    neighbours = _decode_neighbourhoods()
    north, north_east, east, south_east, south, south_west, west, north_west = neighbours
    sides, next_corners = neighbours[::2], neighbours[1::2]
    component_count = ((1 - sides) & (next_corners | np.roll(sides, -1, axis=0))).sum(axis=0)
    pair_count = np.minimum(*((sides | np.roll(next_corners, shift, axis=0)).sum(axis=0) for shift in (0, 1)))
    removable = (component_count == 1) & (pair_count >= 2) & (pair_count <= 3)
    is_protected = (
        (south | south_west | (1 - north_west)) & west,
        (north | north_east | (1 - south_east)) & east,
    )
    return tuple((~removable | (protection == 1)).astype(np.uint8) for protection in is_protected)


@cache
def _build_length_table() -> np.ndarray:
    neighbours = _decode_neighbourhoods()
    sides = neighbours[::2]
    # A diagonal neighbour that a side neighbour already leads to is no step of its own.
    diagonals = neighbours[1::2] & (1 - sides) & (1 - np.roll(sides, -1, axis=0))
    steps = sides.sum(axis=0) + math.sqrt(2) * diagonals.sum(axis=0)
    return (_STAIRCASE_CORRECTION * steps / 2).astype(np.float32)
