"""Combine several reviewers' corrections of one scan. Only the adjudicator resolves a conflict."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import cv2
import numpy as np

from octgauge.adjudication.entries.entry import CorrectionEntry
from octgauge.core.corrections import BoundaryCorrection, Corrections, FazCorrection, LesionDismissal, Point
from octgauge.results.review_schema import CorrectionTarget

# Corrections within these tolerances agree. The editor places a line to one pixel.
MAX_BOUNDARY_DIFFERENCE_PX = 1.0
MAX_CENTRE_DIFFERENCE = 0.01  # of the scan's width and height: 0.06 mm in a 6 mm scan
MIN_FAZ_DICE = 0.95
_FAZ_RASTER_SIZE = 256


@dataclass(frozen=True)
class ResolvedCorrections:
    """The corrections of one scan that apply, and the conflicts whose corrections do not.

    `disputes` has a description of each reviewer's version, by the item in dispute and the reviewer.
    """

    corrections: Corrections = field(default_factory=Corrections)
    reviewers: tuple[str, ...] = ()
    disputes: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def is_empty(self) -> bool:
        return self.corrections == Corrections()


def resolve_corrections(
    entries: Sequence[CorrectionEntry], adjudicator: str | None, extent: tuple[int, int]
) -> ResolvedCorrections:
    """Combine the validated corrections of one scan.

    Parameters
    ----------
    entries
        Without withdrawals.
    adjudicator
        The reviewer whose correction holds wherever they made one.
    extent
        The scan's en face size: columns, and B-scans or rows.
    """
    entries_by_subject = defaultdict(list)
    for entry in entries:
        entries_by_subject[entry.subject].append(entry)
    resolver = _Resolver(adjudicator)
    boundaries: list[BoundaryCorrection] = []
    dismissals: list[LesionDismissal] = []
    outlines: list[FazCorrection] = []
    grid_centre = None
    for versions in entries_by_subject.values():
        match versions[0].boundary:
            case CorrectionTarget.GRID_CENTRE:
                grid_centre = resolver.resolve_grid_centre(versions, extent)
            case CorrectionTarget.FAZ:
                outlines += resolver.resolve_faz_outline(versions)
            case CorrectionTarget.DISMISSED_LESION:
                dismissals += (
                    LesionDismissal(bscan=entry.bscan or 0, points=(point,))
                    for entry in versions
                    for point in _list_points(entry)
                )
            case _:
                boundaries += resolver.resolve_boundary(versions)
    corrections = Corrections(
        boundaries=tuple(boundaries),
        dismissed_lesions=tuple(dismissals),
        grid_centre=grid_centre,
        faz_outlines=tuple(outlines),
    )
    reviewers = tuple(sorted({entry.reviewer for entry in entries}))
    return ResolvedCorrections(corrections, reviewers, resolver.disputes)


@dataclass
class _Resolver:
    """Each method takes the reviewers' versions of one subject."""

    adjudicator: str | None
    disputes: dict[str, dict[str, str]] = field(default_factory=dict)

    def resolve_boundary(self, versions: Sequence[CorrectionEntry]) -> Iterator[BoundaryCorrection]:
        """Column by column: the adjudicator's row, else the mean of rows that agree, else the model's."""
        bscan, boundary = versions[0].bscan or 0, versions[0].boundary
        if len(versions) == 1:
            for points in _list_stretches(versions[0]):
                yield BoundaryCorrection(bscan=bscan, boundary=boundary, points=points)
            return
        column_count = math.floor(max(point.x for entry in versions for point in entry.points)) + 1
        rows = np.array([_sample_boundary(entry, column_count) for entry in versions])
        is_adjudicator = np.array([entry.reviewer == self.adjudicator for entry in versions])
        rows[np.ix_(~is_adjudicator, np.isfinite(rows[is_adjudicator]).any(axis=0))] = np.nan
        is_drawn = np.isfinite(rows)
        is_conflict = np.fmax.reduce(rows) - np.fmin.reduce(rows) > MAX_BOUNDARY_DIFFERENCE_PX
        if is_conflict.any():
            self.disputes[f"{boundary} in bscan {bscan}"] = {
                entry.reviewer: f"x {columns[0]} to {columns[-1]}"
                for entry, drawn in zip(versions, is_drawn, strict=True)
                if len(columns := np.flatnonzero(drawn & is_conflict))
            }
        columns = np.flatnonzero(is_drawn.any(axis=0) & ~is_conflict)
        for run in filter(len, np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)):
            points = tuple(zip(run.tolist(), np.nanmean(rows[:, run], axis=0).tolist(), strict=True))
            yield BoundaryCorrection(bscan=bscan, boundary=boundary, points=points)

    def resolve_grid_centre(
        self, versions: Sequence[CorrectionEntry], extent: tuple[int, int]
    ) -> Point | None:
        """Return the adjudicator's centre, else the mean of centres that agree."""
        versions = self._prefer_adjudicator(versions)
        points = (entry.points[0] for entry in versions)
        centres = np.array([(point.x, point.y if point.bscan is None else point.bscan) for point in points])
        if (np.ptp(centres, axis=0) <= MAX_CENTRE_DIFFERENCE * np.array(extent)).all():
            x, y = centres.mean(axis=0).tolist()
            return x, y
        self.disputes[CorrectionTarget.GRID_CENTRE] = {
            entry.reviewer: f"{x:g}, {y:g}" for entry, (x, y) in zip(versions, centres, strict=True)
        }
        return None

    def resolve_faz_outline(self, versions: Sequence[CorrectionEntry]) -> Iterator[FazCorrection]:
        """Yield the adjudicator's outline, else the one of median area if all agree."""
        versions, slab = self._prefer_adjudicator(versions), versions[0].slab
        outlines = [np.array(_list_points(entry), np.float32) for entry in versions]
        areas = [cv2.contourArea(outline) for outline in outlines]
        if all(_compute_dice(*pair) >= MIN_FAZ_DICE for pair in combinations(outlines, 2)):
            yield FazCorrection(slab=slab, points=_list_points(versions[np.argsort(areas)[len(areas) // 2]]))
        else:
            self.disputes[f"{CorrectionTarget.FAZ} in {slab}"] = {
                entry.reviewer: f"area {area:.0f} px" for entry, area in zip(versions, areas, strict=True)
            }

    def _prefer_adjudicator(self, versions: Sequence[CorrectionEntry]) -> Sequence[CorrectionEntry]:
        return [entry for entry in versions if entry.reviewer == self.adjudicator] or versions


def _list_points(entry: CorrectionEntry) -> tuple[Point, ...]:
    return tuple((point.x, point.y or 0.0) for point in entry.points)


def _list_stretches(entry: CorrectionEntry) -> list[tuple[Point, ...]]:
    """Return the points of each segment, in the order of the segments' first rows."""
    stretches = defaultdict(list)
    for point, coordinates in zip(entry.points, _list_points(entry), strict=True):
        stretches[point.segment].append(coordinates)
    return [tuple(points) for points in stretches.values()]


def _sample_boundary(entry: CorrectionEntry, column_count: int) -> np.ndarray:
    """Return the drawn row in each column, NaN where the entry has none."""
    rows = np.full(column_count, np.nan)
    for points in _list_stretches(entry):
        x, y = np.array(sorted(points)).T
        stretch = np.interp(np.arange(column_count), x, y, left=np.nan, right=np.nan)
        rows = np.where(np.isnan(stretch), rows, stretch)
    return rows


def _compute_dice(first: np.ndarray, second: np.ndarray) -> float:
    vertices = np.vstack([first, second])
    origin, scale = vertices.min(axis=0), (_FAZ_RASTER_SIZE - 1) / np.ptp(vertices, axis=0).max()
    masks = np.zeros((2, _FAZ_RASTER_SIZE, _FAZ_RASTER_SIZE), np.uint8)
    for mask, outline in zip(masks, (first, second), strict=True):
        cv2.fillPoly(mask, [np.rint((outline - origin) * scale).astype(np.int32)], 1)
    return float(2 * masks.all(axis=0).sum() / masks.sum())
