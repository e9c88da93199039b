"""Ophthalmic Tomography images: split their frames into scans, and collect each one's header."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydicom import Dataset
from pydicom.uid import generate_uid

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, BscanOrder, Laterality, Pattern, Spacing
from octgauge.core.reasons import Reason
from octgauge.readers.formats.dicom.dataset import get_frame_values, get_instance_number, get_nested
from octgauge.readers.formats.dicom.header import (
    get_acquisition_date,
    get_anatomy,
    get_device,
    get_fovea_index,
    get_laterality,
)
from octgauge.readers.formats.dicom.orientation import convert_patient_positions, get_image_axes
from octgauge.readers.formats.heidelberg import CIRCLE_START
from octgauge.readers.geometry import select_standard_circles, validate_spacing
from octgauge.readers.header import OctHeader

# Context group 4272 of PS3.16. Any other code is Pattern.OTHER.
_PATTERNS = {
    None: None,
    "128279": Pattern.RASTER,
    "128280": Pattern.RASTER,
    "128282": Pattern.RADIAL,
    "128284": Pattern.CIRCLE,
    "128285": Pattern.CIRCLE,
}
_LINE_PATTERNS_BESIDE_CIRCLES = {"128286": Pattern.RASTER, "128287": Pattern.RADIAL}
_SPACING_TOLERANCE = 0.02
# The implementation class UIDs of OCT-Converter's releases.
_OCT_CONVERTER_UIDS = frozenset(
    generate_uid(entropy_srcs=["oct_converter", f"0.{minor}.{patch}"])
    for minor in range(5, 10)
    for patch in range(15)
)


@dataclass(frozen=True)
class _Frame:
    """One frame's attributes, in the order of `_FRAME_ATTRIBUTES`."""

    pixel_spacing: Any
    gap_mm: Any
    thickness_mm: Any
    coordinates: Any
    kind: Any
    origin: Any
    orientation: Any

    @property
    def path(self) -> np.ndarray:
        """Points x (x, y) on the localizer. The standard gives (row, column)."""
        return np.array(self.coordinates, float).reshape(-1, 2)[:, ::-1]


_FRAME_ATTRIBUTES = (
    ("PixelMeasuresSequence", "PixelSpacing"),
    ("PixelMeasuresSequence", "SpacingBetweenSlices"),
    ("PixelMeasuresSequence", "SliceThickness"),
    ("OphthalmicFrameLocationSequence", "ReferenceCoordinates"),
    ("OphthalmicFrameLocationSequence", "OphthalmicImageOrientation"),
    ("PlanePositionSequence", "ImagePositionPatient"),
    ("PlaneOrientationSequence", "ImageOrientationPatient"),
)


def split_scans(datasets: Sequence[Dataset]) -> list[tuple[list[int], OctHeader]]:
    """Return each scan's frame indices and header. The lines and the circles of a file are a scan each."""
    columns = [get_frame_values(datasets, *attribute) for attribute in _FRAME_ATTRIBUTES]
    frames = [_Frame(*values) for values in zip(*columns, strict=True)]
    if any(frame.kind == "TRANSVERSE" for frame in frames):
        raise ReadError("These frames are en face slices, not B-scans.", Reason.NOT_A_SCAN)
    first = datasets[0]
    code = get_nested(first, "ScanPatternTypeCodeSequence", "CodeValue")
    has_paths = all(frame.coordinates for frame in frames) and any(any(frame.coordinates) for frame in frames)
    groups = defaultdict(list)
    for index, frame in enumerate(frames):
        groups[_is_circle(frame, code, has_paths)].append(index)
    common = OctHeader(
        pattern=_LINE_PATTERNS_BESIDE_CIRCLES.get(code)
        if len(groups) > 1
        else _PATTERNS.get(code, Pattern.OTHER),
        laterality=get_laterality(datasets),
        anatomy=get_anatomy(first),
        device=get_device(first),
        acquisition_date=get_acquisition_date(first),
    )
    if len(groups) == 1 and (fovea := get_fovea_index(first)):
        # The row is a depth. Files from before the frame coordinate existed leave the frame open.
        column, _, frame_index = fovea
        bscan = (len(frames) - 1) / 2 if frame_index is None or len(datasets) > 1 else frame_index
        common = replace(common, device_centre_index=(bscan, column))
    elif len(groups) > 1 and common.anatomy is Anatomy.UNKNOWN:
        common = replace(common, anatomy=Anatomy.DISC)
    scans = []
    for is_circle, indices in groups.items():
        members = [frames[index] for index in indices]
        if is_circle:
            scans.append((indices, _add_circle_geometry(common, members, first.Columns, has_paths)))
        else:
            header = replace(common, spacing=_combine_spacing(members))
            header = (
                _add_localizer_positions(header, members, first.Columns)
                if has_paths
                else _add_patient_positions(header, members, datasets)
            )
            scans.append((indices, header))
    return scans


def _is_circle(frame: _Frame, code: str | None, has_paths: bool) -> bool:
    if _PATTERNS.get(code) is Pattern.CIRCLE:
        return True
    if has_paths and _classify_path(frame.path) is Pattern.CIRCLE:
        return True
    return code in _LINE_PATTERNS_BESIDE_CIRCLES and frame.kind == "NONLINEAR"


def _classify_path(points: np.ndarray) -> Pattern:
    length = np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    chord = np.linalg.norm(points[-1] - points[0])
    return (
        Pattern.LINE if chord >= 0.98 * length else Pattern.CIRCLE if chord < 0.2 * length else Pattern.OTHER
    )


def _combine_spacing(frames: list[_Frame]) -> Spacing:
    gap_mm = frames[0].gap_mm or frames[0].thickness_mm
    gap_um = abs(float(gap_mm)) * 1000 if gap_mm else None
    pairs = [frame.pixel_spacing for frame in frames if frame.pixel_spacing]
    if not pairs:
        return Spacing(bscan_um=gap_um)
    values_um = np.array(pairs, float).reshape(len(pairs), -1)[:, [0, -1]] * 1000
    axial_um, lateral_um = np.median(values_um, axis=0).tolist()
    axial_varies, lateral_varies = np.ptp(values_um, axis=0) > _SPACING_TOLERANCE * np.abs(
        [axial_um, lateral_um]
    )
    if axial_varies:
        raise ReadError(
            "The frames differ in their axial spacing. Export each scan by itself.", Reason.CONFLICT
        )
    return Spacing(axial_um, None if lateral_varies else lateral_um, gap_um)


def _add_circle_geometry(
    header: OctHeader, frames: list[_Frame], column_count: int, has_paths: bool
) -> OctHeader:
    diameters_mm = (
        np.array([_combine_spacing([frame]).lateral_um or np.nan for frame in frames])
        * column_count
        / 1000
        / np.pi
    )
    has_paths = has_paths and all(_classify_path(frame.path) is Pattern.CIRCLE for frame in frames)
    standard_bscans = select_standard_circles(diameters_mm)
    if has_paths and len(standard_bscans) == len(frames):  # a shared spacing does not tell the circles apart
        widths = np.array([np.ptp(frame.path[:, 0]) for frame in frames])
        standard_bscans = tuple(np.flatnonzero(widths <= widths.min() * (1 + _SPACING_TOLERANCE)).tolist())
    start = CIRCLE_START if "Heidelberg" in header.device else None
    if has_paths and header.laterality:
        start = _compute_circle_start(frames[standard_bscans[0]].path, header.laterality)
    spacing = replace(
        _combine_spacing(frames), lateral_um=_combine_spacing([frames[standard_bscans[0]]]).lateral_um
    )
    return replace(
        header, pattern=Pattern.CIRCLE, spacing=spacing, circle_start=start, standard_bscans=standard_bscans
    )


def _compute_circle_start(points: np.ndarray, laterality: Laterality) -> tuple[float, int]:
    """Return the TSNIT angle of a closed path's first point in degrees, and its direction."""
    x, y = (points - (points.min(axis=0) + points.max(axis=0)) / 2).T
    angles = np.unwrap(np.arctan2(-y, -x if laterality is Laterality.OD else x))  # temporal is left in OD
    return round(float(np.degrees(angles[0])), 1) % 360, 1 if angles[-1] > angles[0] else -1


def _add_localizer_positions(header: OctHeader, frames: list[_Frame], column_count: int) -> OctHeader:
    paths = [frame.path for frame in frames]
    if any(_classify_path(path) is not Pattern.LINE for path in paths):
        return replace(header, pattern=Pattern.OTHER)
    positions = np.array([path[[0, -1]] for path in paths])
    lateral_um, gap_um = header.spacing.lateral_um, header.spacing.bscan_um
    if frames[0].gap_mm and lateral_um and gap_um and len(frames) > 1:
        positions = _correct_localizer_aspect(positions, gap_um / (lateral_um * column_count))
    return replace(header, pattern=None, positions=positions, positions_are_relative=True)


def _correct_localizer_aspect(positions: np.ndarray, gap_per_length: float) -> np.ndarray:
    """A localizer's pixels need not be square. SpacingBetweenSlices then gives their height."""
    gaps, length = np.abs(np.diff(positions[:, 0, 1])), np.median(np.ptp(positions[..., 0], axis=1))
    is_horizontal = np.ptp(positions[..., 1], axis=1).max() <= 2e-4 * length
    if not (is_horizontal and np.ptp(gaps) < 0.1 * gaps.mean() and gap_per_length * length > 0):
        return positions
    factor = gap_per_length * length / gaps.mean()
    return positions * (1, factor) if 0.1 < abs(np.log(factor)) < 2 else positions


def _add_patient_positions(header: OctHeader, frames: list[_Frame], datasets: Sequence[Dataset]) -> OctHeader:
    first = datasets[0]
    if first.file_meta.get("ImplementationClassUID") in _OCT_CONVERTER_UIDS:
        # It invents positions, and such spacing as its source lacks. Only Topcon's is complete.
        if "Topcon" in header.device:
            return header
        axial_um = header.spacing.axial_um if "Heidelberg" in header.device else None
        return replace(header, spacing=Spacing(axial_um), pattern=Pattern.OTHER)
    lateral_um = validate_spacing(header.spacing, len(frames), first.Columns).lateral_um
    positions, is_vertical_known = convert_patient_positions(
        [frame.origin for frame in frames],
        [frame.orientation for frame in frames],
        lateral_um * first.Columns / 1000 if lateral_um else 1.0,
    )
    if positions is None:
        _check_instance_numbers(datasets)
        return replace(header, column_direction=get_image_axes(first)[0] or (1, 0))
    if lateral_um is not None:
        return replace(header, positions=positions, vertical_orientation_known=is_vertical_known)
    # Without a scale, the positions give only the order of an even, left-to-right raster.
    steps = np.diff(positions[:, :, 1], axis=0)
    if not (
        (positions[:, 1, 0] - positions[:, 0, 0] > 0.99).all() and np.ptp(steps) < 0.1 * np.abs(steps).min()
    ):
        return replace(header, pattern=Pattern.OTHER)
    order = BscanOrder.SUPERIOR_FIRST if steps[0, 0] > 0 else BscanOrder.INFERIOR_FIRST
    return replace(header, bscan_order=order if is_vertical_known else None)


def _check_instance_numbers(datasets: Sequence[Dataset]) -> None:
    """Without positions, only evenly spaced instance numbers show that no file is missing."""
    if len(set(np.diff([get_instance_number(dataset) for dataset in datasets]).tolist())) > 1:
        raise ReadError(
            "The series' instance numbers skip or repeat, and its frames have no positions. Copy the whole "
            "series, each file once.",
            Reason.MISSING_IMAGE,
        )
