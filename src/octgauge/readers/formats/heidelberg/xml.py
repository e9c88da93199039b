"""Heidelberg's XML export: one description, and an image file for each B-scan."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError

import numpy as np
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, Pattern, Point, Spacing
from octgauge.core.reasons import Reason
from octgauge.core.scan import OctScan
from octgauge.readers.binary import create_corruption_error
from octgauge.readers.formats.heidelberg import CIRCLE_START, DEVICE
from octgauge.readers.formats.heidelberg.xml_images import (
    is_truncated,
    normalize_image_name,
    read_export_text,
)
from octgauge.readers.formats.image import read_bscan_files
from octgauge.readers.geometry import build_oct_scan, select_standard_circles
from octgauge.readers.header import OctHeader, create_acquisition_date, match_anatomy, match_laterality
from octgauge.readers.limits import MAX_XML_TAGS, check_size
from octgauge.readers.source import ReadResult, ScanSource, read_series

# The export rounds the Spectralis's axial spacing to 0.0039 mm, which would add 0.7% to every thickness. Its
# raw files give the full value.
_ROUNDED_AXIAL_MM, _SPECTRALIS_ROW_COUNT, _SPECTRALIS_AXIAL_MM = 0.0039, 496, 0.00387167
_CONTEXT = "OphthalmicAcquisitionContext"


def read_scans(source: ScanSource) -> Iterator[ReadResult]:
    """Read each series of an export, whose root may be any ancestor of `Series`, or `Series` itself."""
    files = {normalize_image_name(file.name): file for file in source.files[1:]}
    root = _parse_export(source.path, len(files))
    dates = {
        series: _read_study_date(study) for study in root.iter("Study") for series in study.iter("Series")
    }
    scan_readers = [
        partial(_read_scan, series, images, files, dates.get(series))
        for series in root.iter("Series")
        for images in _group_bscans(series)
    ]
    if not scan_readers:
        raise ReadError("The export lists no B-scans. Export an OCT series.", Reason.NOT_A_SCAN)
    yield from read_series(source.path, scan_readers)


def _parse_export(path: Path, image_count: int) -> Element:
    text = read_export_text(path)
    if text.count("<") > MAX_XML_TAGS:
        raise ReadError(f"The XML has more than the limit of {MAX_XML_TAGS:,} tags.", Reason.TOO_LARGE)
    try:
        return fromstring(text, forbid_dtd=True)
    except DefusedXmlException as error:
        message = "The XML declares entities, which no export does. Export the scan again."
        raise ReadError(message, Reason.UNSUPPORTED) from error
    except ParseError as error:
        if is_truncated(text):
            message = f"The XML is truncated, so the {image_count} images beside it are not measured."
            raise ReadError(f"{message} Copy the export again.", Reason.TRUNCATED) from error
        raise create_corruption_error(f"its XML is not well formed at line {error.position[0]}") from error


def _group_bscans(series: Element) -> list[list[Element]]:
    """Split a series by size and shape: the lines and the circles of a disc protocol are a scan each."""
    groups = defaultdict(list)
    for image in series.iter("Image"):
        if image.findtext("ImageType/Type", "").strip() == "OCT":
            size = image.findtext(f"{_CONTEXT}/Width"), image.findtext(f"{_CONTEXT}/Height")
            groups[size, _has_centre(image)].append(image)
    return list(groups.values())


def _read_scan(
    series: Element, images: list[Element], files: Mapping[str, Path], study_date: date | None
) -> OctScan:
    stored = _read_pixels(images, files)
    lateralities = {match_laterality(element.findtext("Laterality")) for element in (series, *images)} - {
        None
    }
    if len(lateralities) > 1:
        raise ReadError("The export calls one series both OD and OS. Export it again.", Reason.CONFLICT)
    is_circle = _has_centre(images[0]) or series.findtext("Type", "").strip().lower().startswith("circ")
    lateral_mm = _read_numbers(images, "ScaleX")
    standard_bscans = select_standard_circles(lateral_mm * stored.shape[2] / np.pi) if is_circle else (0,)
    header = OctHeader(
        pattern=Pattern.CIRCLE if is_circle else Pattern.OTHER,
        spacing=Spacing(
            _read_axial_mm(series, images[0], stored.shape[1]) * 1000, lateral_mm[standard_bscans[0]] * 1000
        ),
        positions=np.array(
            [[_read_point(image, f"{_CONTEXT}/{end}") for end in ("Start", "End")] for image in images]
        ),
        device_centre=_read_grid_centre(series),
        circle_start=CIRCLE_START,
        standard_bscans=standard_bscans,
        laterality=next(iter(lateralities), None),
        anatomy=_read_anatomy(series),
        device=DEVICE,
        device_quality=_read_numbers(images, "ImageQuality"),
        acquisition_date=study_date,
    )
    return build_oct_scan(stored, header)


def _read_pixels(images: list[Element], files: Mapping[str, Path]) -> np.ndarray:
    row_count, column_count = (_read_number(images[0], f"{_CONTEXT}/{side}") for side in ("Height", "Width"))
    has_size = np.isfinite([row_count, column_count]).all()
    check_size(len(images), *((int(row_count), int(column_count)) if has_size else (1, 1)))
    names = [normalize_image_name(image.findtext("ImageData/ExamURL", "")) for image in images]
    if missing := [number for number, name in enumerate(names, 1) if name not in files]:
        raise ReadError(
            f"{len(missing)} of the export's {len(names)} images {'is' if len(missing) == 1 else 'are'} "
            f"missing, first that of B-scan {missing[0]}. Keep them all in the directory of the XML file.",
            Reason.MISSING_IMAGE,
        )
    stored = read_bscan_files([files[name] for name in names])
    if has_size and stored.shape[1:] != (row_count, column_count):
        raise ReadError(
            f"The images are {stored.shape[2]} x {stored.shape[1]} pixels, but the XML describes "
            f"{column_count:.0f} x {row_count:.0f}, so its spacing does not apply. Export without resizing."
        )
    return stored


def _read_axial_mm(series: Element, image: Element, row_count: int) -> float:
    axial_mm = _read_number(image, f"{_CONTEXT}/ScaleY")
    is_spectralis = "spectralis" in series.findtext("GeneralEquipment/ManufacturerModelName", "").lower()
    is_rounded = is_spectralis and (axial_mm, row_count) == (_ROUNDED_AXIAL_MM, _SPECTRALIS_ROW_COUNT)
    return _SPECTRALIS_AXIAL_MM if is_rounded else axial_mm


def _read_anatomy(series: Element) -> Anatomy:
    if len({_has_centre(images[0]) for images in _group_bscans(series)}) == 2:
        return Anatomy.DISC  # radial lines and circles
    return match_anatomy(series.findtext("ExaminedStructure", ""))


def _read_grid_centre(series: Element) -> Point | None:
    """The export gives the centre in the localizer's pixels, but the B-scans' positions in millimetres."""
    localizer = series.find("Image/ImageType[Type='LOCALIZER']/..")
    if localizer is None:
        return None
    x_px, y_px = _read_point(series, "ThicknessGrid/CenterPos")
    return x_px * _read_number(localizer, f"{_CONTEXT}/ScaleX"), y_px * _read_number(
        localizer, f"{_CONTEXT}/ScaleY"
    )


def _read_study_date(study: Element) -> date | None:
    return create_acquisition_date(
        *(_read_number(study, f"StudyDate/Date/{part}") for part in ("Year", "Month", "Day"))
    )


def _has_centre(image: Element) -> bool:
    return image.find(f"{_CONTEXT}/Center") is not None


def _read_numbers(images: list[Element], tag: str) -> np.ndarray:
    return np.array([_read_number(image, f"{_CONTEXT}/{tag}") for image in images])


def _read_point(element: Element, path: str) -> Point:
    return _read_number(element, f"{path}/Coord/X"), _read_number(element, f"{path}/Coord/Y")


def _read_number(element: Element, path: str) -> float:
    """Return NaN for a missing or malformed number."""
    try:
        value = float(element.findtext(path, "").replace(",", "."))
    except ValueError:
        return np.nan
    return value if abs(value) < 1e30 else np.nan
