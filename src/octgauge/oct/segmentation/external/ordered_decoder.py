"""The crash-test paper's decoder: per column, the ordered labels that differ least from the model's."""

from itertools import pairwise

import cv2
import numpy as np

MIN_MEAN_RUN_ROWS = 16  # with shorter runs, encoding them costs more than it saves


def decode_ordered(labels: np.ndarray, class_count: int) -> np.ndarray:
    """Decode labels (rows x columns) to boundaries (class_count - 1 x columns).

    Each column runs from the first class to the last, and regions may be empty. Ties go to the lowest
    predecessor, which puts each boundary as deep as possible. A label outside `range(class_count)` favours
    no class.
    """
    row_count, column_count = labels.shape
    if row_count <= 2:
        return np.full((class_count - 1, column_count), row_count - 1, np.float32)
    # The first and last row have fixed classes. Between them, the deepest optimal boundary lies where a run
    # of equal labels starts or the last one ends, so the dynamic programme needs only a few steps per column.
    run_labels, positions = _encode_runs(labels[1:-1].astype(np.int16, copy=False))
    match_counts = _count_best_matches(run_labels, positions[1:] - positions[:-1], class_count)
    boundaries = np.empty((class_count - 1, column_count), np.float32)
    limit = positions[-1]
    for boundary in reversed(range(class_count - 1)):
        is_optimal = match_counts[boundary] == match_counts[boundary + 1]
        limit = (positions * (is_optimal & (positions <= limit))).max(axis=0)
        boundaries[boundary] = limit + 1
    return boundaries


def _count_best_matches(
    run_labels: np.ndarray, run_lengths: np.ndarray, class_count: int
) -> list[np.ndarray]:
    """For each class k, the most rows of the first i runs that classes 0 to k can match, as i x columns.

    counts[k][i] = max(counts[k][i - 1] + matches[k][i], counts[k - 1][i]). Class k is stored k steps late, so
    that one step updates all classes and columns.
    """
    run_count, column_count = run_labels.shape
    skewed = np.zeros((run_count + class_count, class_count, column_count), np.int16)
    counts = [skewed[label : label + run_count + 1, label] for label in range(class_count)]
    for label, matches in enumerate(counts):
        np.multiply(run_labels == label, run_lengths, out=matches[1:])
    for previous, current in pairwise(skewed):
        current += previous
        np.maximum(current[1:], previous[:-1], out=current[1:])
    return counts


def _encode_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Run-length encode each column: the runs' labels (runs x columns), and their starts followed by the end.

    Shorter encodings are padded with empty runs. In a noisy map, every row is a run of its own.
    """
    row_count, column_count = labels.shape
    flat = cv2.transpose(labels).ravel()
    is_start = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=is_start[1:])
    is_start[::row_count] = True
    if np.count_nonzero(is_start) * MIN_MEAN_RUN_ROWS > flat.size:
        return labels, np.arange(row_count + 1, dtype=np.int16)[:, None]
    starts = np.flatnonzero(is_start)
    run_counts = np.diff(np.searchsorted(starts, np.arange(column_count + 1) * row_count))
    is_run = np.arange(run_counts.max()) < run_counts[:, None]
    run_labels = np.zeros(is_run.shape, np.int16)
    positions = np.full((column_count, is_run.shape[1] + 1), row_count, np.int16)
    run_labels[is_run], positions[:, :-1][is_run] = flat[starts], starts % row_count
    return cv2.transpose(run_labels), cv2.transpose(positions)


def compute_argmax_labels(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the argmax and the maximum over classes x rows x columns; the maximum is NaN if any score is.

    NumPy's own argmax is many times slower along the first axis.
    """
    max_scores = scores[0].copy()
    labels = np.zeros(max_scores.shape, np.uint8)
    for label in range(1, len(scores)):
        np.maximum(labels, (scores[label] > max_scores).view(np.uint8) * np.uint8(label), out=labels)
        np.maximum(max_scores, scores[label], out=max_scores)
    return labels, max_scores
