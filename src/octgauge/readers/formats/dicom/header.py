"""The attributes that B-scans and en face images share: content, eye, device, anatomy and date."""

from collections.abc import Sequence
from datetime import date
from enum import Enum, auto

from pydicom import Dataset, uid

from octgauge.core.errors import ReadError
from octgauge.core.geometry import Anatomy, Laterality
from octgauge.core.reasons import Reason
from octgauge.readers.formats.dicom.dataset import get_frame_values, get_nested
from octgauge.readers.header import create_acquisition_date, match_anatomy, match_laterality


class DicomContent(Enum):
    BSCANS = auto()
    EN_FACE = auto()
    SECONDARY_CAPTURE = auto()  # may show anything
    OTHER = auto()


_OPHTHALMIC_CLASS_PREFIX = "1.2.840.10008.5.1.4.1.1.77.1.5."
_CONTENTS = {
    f"{_OPHTHALMIC_CLASS_PREFIX}4": DicomContent.BSCANS,
    f"{_OPHTHALMIC_CLASS_PREFIX}7": DicomContent.EN_FACE,
}
# Only these words become a device's name: the header's own text could hold anything.
_MANUFACTURERS = ("Heidelberg", "Zeiss", "Topcon", "Optovue", "Canon", "Nidek", "Optopol", "Optos", "Huvitz")
_MODELS = ("Spectralis", "Cirrus", "PLEX Elite", "Triton", "Maestro", "Avanti", "Solix", "iVue")
# Context groups 4207, 4209 and 4266 of PS3.16, with the retired SNOMED-RT codes.
_ANATOMY_CODES = {
    **dict.fromkeys(("81016008", "T-AA630", "111901"), Anatomy.DISC),
    **dict.fromkeys(("67046006", "T-AA621", "111900"), Anatomy.MACULA),
    "111934": Anatomy.WIDE,
}
_ANTERIOR_SEGMENT_CODES = {"28726007", "31636006", "41296002", "78076003", "T-AA200", "T-AA050"}
_DATE_KEYWORDS = ("AcquisitionDateTime", "AcquisitionDate", "SeriesDate", "StudyDate", "ContentDate")
_COORDINATE_KEYWORD = "OphthalmicAnatomicReferencePoint{}Coordinate"


def classify_content(dataset: Dataset) -> DicomContent:
    """Classify a file by its SOP class, else by its modality."""
    sop_class = str(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", ""))
    if sop_class.startswith(_OPHTHALMIC_CLASS_PREFIX):
        return _CONTENTS.get(sop_class, DicomContent.OTHER)
    modality = dataset.get("Modality") or "OT"
    if modality in ("OPT", "OCT"):
        is_capture = sop_class.startswith(uid.SecondaryCaptureImageStorage) and "PixelSpacing" not in dataset
        return DicomContent.SECONDARY_CAPTURE if is_capture else DicomContent.BSCANS
    if modality == "OPTENF":
        return DicomContent.EN_FACE
    return DicomContent.SECONDARY_CAPTURE if modality in ("OT", "SC") else DicomContent.OTHER


def get_laterality(datasets: Sequence[Dataset]) -> Laterality | None:
    """Return the eye that the images, series and frames name. Raises ReadError if they name both."""
    values = [dataset.get(keyword) for dataset in datasets for keyword in ("ImageLaterality", "Laterality")]
    values += get_frame_values(datasets, "FrameAnatomySequence", "FrameLaterality")
    lateralities = set(map(match_laterality, values)) - {None}
    if len(lateralities) > 1:
        raise ReadError("The header calls one scan both OD and OS. Export it again.", Reason.CONFLICT)
    return next(iter(lateralities), None)


def get_device(dataset: Dataset) -> str:
    """Return the known manufacturer and model names that the header mentions."""
    text = f"{dataset.get('Manufacturer', '')} {dataset.get('ManufacturerModelName', '')}".lower()
    return " ".join(name for name in (*_MANUFACTURERS, *_MODELS) if name.lower() in text)


def get_acquisition_date(dataset: Dataset) -> date | None:
    """Return the most specific valid date, unless it is a copy of the birth date."""
    texts = [str(dataset.get(keyword) or "")[:8] for keyword in _DATE_KEYWORDS]
    birth_date = str(dataset.get("PatientBirthDate"))
    dates = (create_acquisition_date(text[:4], text[4:6], text[6:]) for text in texts if text != birth_date)
    return next(filter(None, dates), None)


def get_anatomy(dataset: Dataset) -> Anatomy:
    """Return the imaged region, from its codes, else the protocol's name, else the reference point.

    Raises
    ------
    ReadError
        For a scan of the anterior segment.
    """
    regions = [
        *(dataset.get("AnatomicRegionSequence") or []),
        *(get_frame_values([dataset], "FrameAnatomySequence", "AnatomicRegionSequence")[0] or []),
        *(dataset.get("RelativeImagePositionCodeSequence") or []),
    ]
    if regions and all(str(code.get("CodeValue")) in _ANTERIOR_SEGMENT_CODES for code in regions):
        raise ReadError(
            "This is a scan of the anterior segment. Only the retina is measured.", Reason.NOT_A_SCAN
        )
    names = [dataset.get(keyword) for keyword in ("ProtocolName", "SeriesDescription")]
    names.append(get_nested(dataset, "PerformedProtocolCodeSequence", "CodeMeaning"))
    named = match_anatomy(" ".join(str(name) for name in names if name))
    structures = (
        dataset.get("PrimaryAnatomicStructureSequence")
        or get_frame_values([dataset], "FrameAnatomySequence", "PrimaryAnatomicStructureSequence")[0]
    )
    candidates = (_combine_codes(regions), named, _combine_codes(structures or []))
    if named is Anatomy.WIDE:  # wide scans are coded as either landmark
        return named
    return next((anatomy for anatomy in candidates if anatomy is not Anatomy.UNKNOWN), Anatomy.UNKNOWN)


def get_fovea_index(dataset: Dataset) -> tuple[float, float, float | None] | None:
    """Return the anatomic reference point as a (column, row, frame) index, if it is the fovea."""
    structures = list(dataset.get("PrimaryAnatomicStructureSequence") or [])
    for point in (*(dataset.get("OphthalmicAnatomicReferencePointSequence") or []), dataset):
        column, row, frame = (
            get_nested(point, _COORDINATE_KEYWORD.format(axis)) for axis in ("X", "Y", "Frame")
        )
        number = int(point.get("PrimaryAnatomicStructureItemIndex") or 1)
        is_fovea = not structures or _combine_codes(structures[number - 1 : number]) is Anatomy.MACULA
        if is_fovea and column and row is not None:  # the standard's origin is the corner of the first pixel
            return column - 0.5, row - 0.5, None if frame is None else frame - 0.5
    return None


def _combine_codes(codes: Sequence[Dataset]) -> Anatomy:
    anatomies = {
        _ANATOMY_CODES.get(str(code.get("CodeValue"))) or match_anatomy(str(code.get("CodeMeaning", "")))
        for code in codes
    } - {Anatomy.UNKNOWN}
    return Anatomy.WIDE if len(anatomies) > 1 else next(iter(anatomies), Anatomy.UNKNOWN)
