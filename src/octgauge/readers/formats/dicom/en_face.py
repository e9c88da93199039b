"""Ophthalmic OCT En Face images: slab, orientation and geometry."""

import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
from pydicom import Dataset

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, AngioGeometry
from octgauge.core.reasons import Reason
from octgauge.core.scan import AngioScan, EnFaceContent
from octgauge.readers.decoding.pages import Page
from octgauge.readers.formats.dicom.dataset import get_frame_values, get_nested, suppress_header_values
from octgauge.readers.formats.dicom.header import (
    get_acquisition_date,
    get_anatomy,
    get_device,
    get_fovea_index,
    get_laterality,
)
from octgauge.readers.formats.dicom.orientation import get_image_axes
from octgauge.readers.formats.dicom.pixels import decode_frames, invert_monochrome1
from octgauge.readers.formats.en_face.acquisition import EnFaceImage, read_acquisition
from octgauge.readers.formats.en_face.file_names import infer_slab_from_name, mentions_projection_removal
from octgauge.readers.geometry import FIELD_RANGE_MM, LATERAL_RANGE_UM, keep_in_range
from octgauge.readers.source import ReadResult

# Context group 4271 of PS3.16: the code of each slab's flow image. The next code is its structural image.
_FLOW_CODES = {
    128257: "depth_encoded",
    128259: "retina",
    128261: "vitreous",
    128263: "nerve_fibre",
    128265: "superficial",
    128267: "intermediate",
    128269: "deep",
    128271: "outer_retina",
    128273: "choriocapillaris",
    128275: "choroid",
    128277: "whole_eye",
    128306: "avascular",
    128308: "superficial",
    128310: "deep",
    128312: "nerve_fibre",
    128314: "custom",
    128316: "orcc",
}
_ROLES = {
    str(code + offset): (slab, content)
    for code, slab in _FLOW_CODES.items()
    for offset, content in enumerate((EnFaceContent.ANGIO, EnFaceContent.STRUCTURE))
}
_SQUARE_PIXEL_TOLERANCE = 0.002


def identify_en_face_image(file: Path, dataset: Dataset) -> tuple[str, EnFaceContent, bool]:
    """Return an image's slab, its content, and whether projection artifacts were removed from it."""
    meaning = get_nested(dataset, "OphthalmicImageTypeCodeSequence", "CodeMeaning")
    texts = (meaning, dataset.get("OphthalmicImageTypeDescription"), dataset.get("SeriesDescription"))
    description = " ".join(str(text) for text in texts if text)
    notes = f"{description} {dataset.get('DerivationDescription')} {dataset.get('ImageComments')} {file.stem}"
    role = _ROLES.get(str(get_nested(dataset, "OphthalmicImageTypeCodeSequence", "CodeValue")))
    if role is None:
        is_structural = re.search("structur|reflectance", description, re.IGNORECASE)
        role = (
            infer_slab_from_name(description),
            EnFaceContent.STRUCTURE if is_structural else EnFaceContent.ANGIO,
        )
    return *role, mentions_projection_removal(notes)


def read_en_face(datasets: Mapping[Path, Dataset]) -> Iterator[ReadResult]:
    """Read the files of one acquisition, in the order of `group_dicom_files`."""
    identities = {file: identify_en_face_image(file, dataset) for file, dataset in datasets.items()}
    images = (
        EnFaceImage(file, slab, content, partial(_decode_page, datasets[file]))
        for file, (slab, content, _) in identities.items()
    )
    first = next(iter(datasets.values()))
    template = AngioScan("", {}, _build_geometry(first), get_device(first), get_acquisition_date(first))
    yield from read_acquisition(images, template)
    first_files = {identity: file for file, identity in reversed(identities.items())}
    for file, identity in identities.items():
        if first_files[identity] != file:
            message = (
                f"The acquisition has another {identity[0]} image, which is measured in place of this one."
            )
            yield ReadResult(file, error=ReadError(message, Reason.NOT_A_SCAN))


def _decode_page(dataset: Dataset) -> Page:
    with suppress_header_values():
        stored = invert_monochrome1(dataset, decode_frames(dataset)[0])
        axes = _get_axes(dataset)
    displayed = stored if axes[0, 0] else stored.swapaxes(0, 1)
    column_step, row_step = axes.sum(axis=0)
    return Page(stored, np.ascontiguousarray(displayed[::row_step, ::column_step]))


def _get_axes(dataset: Dataset) -> np.ndarray:
    """Return the fundus directions (x, y) of increasing column and of increasing row."""
    axes = np.array([axis or (0, 0) for axis in get_image_axes(dataset)])
    return axes if round(np.linalg.det(axes)) else np.eye(2, dtype=int)


def _build_geometry(dataset: Dataset) -> AngioGeometry:
    axes, size_px = _get_axes(dataset), np.array([dataset.Columns, dataset.Rows])
    anatomy, field_mm, field_height_mm, centre = get_anatomy(dataset), None, None, None
    if spacing := get_frame_values([dataset], "PixelMeasuresSequence", "PixelSpacing")[0]:
        spacing_mm = np.ravel(spacing).astype(float)[[-1, 0]] @ abs(axes)  # stored as (row, column)
        field_mm, field_height_mm = (
            keep_in_range(step_mm * count, FIELD_RANGE_MM)
            if keep_in_range(step_mm * 1000, LATERAL_RANGE_UM)
            else None
            for step_mm, count in zip(spacing_mm, size_px @ abs(axes), strict=True)
        )
        if not field_mm or np.isclose(spacing_mm[0], spacing_mm[1], rtol=_SQUARE_PIXEL_TOLERANCE):
            field_height_mm = None
    if anatomy is not Anatomy.DISC and (fovea := get_fovea_index(dataset)):
        x, y = (((np.array(fovea[:2]) + 0.5) / size_px - 0.5) @ axes + 0.5).tolist()
        centre = (x, y) if 0 < x < 1 and 0 < y < 1 else None
    return AngioGeometry(
        field_mm=field_mm,
        field_height_mm=field_height_mm,
        spacing_source="file" if field_mm else "",
        laterality=get_laterality([dataset]),
        anatomy=anatomy,
        device_centre=centre,
    )
