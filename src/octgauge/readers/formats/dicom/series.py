"""Which DICOM files of a directory form one scan."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset

from octgauge.core.errors import ReadError
from octgauge.core.scan import EnFaceContent
from octgauge.readers.formats.dicom.dataset import count_frames, get_nested, read_head, suppress_header_values
from octgauge.readers.formats.dicom.en_face import identify_en_face_image
from octgauge.readers.formats.dicom.header import DicomContent, classify_content
from octgauge.readers.formats.en_face.file_names import rank_en_face_image

_NONSPECIFIC_SLABS = ("unknown", "custom")


@dataclass(frozen=True)
class _EnFaceFile:
    """`source_volume` is the UID of the volume that it was projected from; `series_uids` are weaker links."""

    file: Path
    identity: tuple[str, EnFaceContent, bool]
    source_volume: str | None
    series_uids: frozenset[str]

    def can_join(self, group: list["_EnFaceFile"]) -> bool:
        is_repeat = any(member.identity == self.identity for member in group)
        if self.source_volume and group[0].source_volume:
            # One volume is one acquisition, however often a slab was exported from it.
            is_distinct = is_repeat and self.identity[0] in _NONSPECIFIC_SLABS
            return self.source_volume == group[0].source_volume and not is_distinct
        return bool(self.series_uids & group[0].series_uids) and not is_repeat


def group_dicom_files(files: Sequence[Path]) -> list[tuple[Path, ...]]:
    """Group each series of single frames, each concatenation, and the slabs of each acquisition."""
    volumes: dict[object, list[Path]] = defaultdict(list)
    acquisitions: dict[object, list[list[_EnFaceFile]]] = defaultdict(list)
    for file in files:
        try:
            head = read_head(file)
            with suppress_header_values():
                study_and_eye = tuple(
                    str(head.get(keyword))
                    for keyword in ("StudyInstanceUID", "ImageLaterality", "Laterality")
                )
                if classify_content(head) is DicomContent.EN_FACE:
                    _add_en_face_file(acquisitions[study_and_eye, str(head.get("PixelSpacing"))], file, head)
                else:
                    volumes[study_and_eye, _get_volume_key(head) or file].append(file)
        except (OSError, ReadError):  # reading it reports the cause
            volumes[file].append(file)
    ranked = (
        sorted(group, key=lambda image: rank_en_face_image(*image.identity))
        for groups in acquisitions.values()
        for group in groups
    )
    return [*map(tuple, volumes.values()), *(tuple(image.file for image in group) for group in ranked)]


def _get_volume_key(head: Dataset) -> tuple[str, ...] | None:
    if classify_content(head) is not DicomContent.BSCANS:
        return None
    volume_uid = head.get("ConcatenationUID") or (
        head.get("SeriesInstanceUID") if count_frames(head) == 1 else None
    )
    return (str(volume_uid), str(head.get("Rows")), str(head.get("Columns"))) if volume_uid else None


def _add_en_face_file(groups: list[list[_EnFaceFile]], file: Path, head: Dataset) -> None:
    image = _EnFaceFile(
        file,
        identify_en_face_image(file, head),
        get_nested(head, "SourceImageSequence", "ReferencedSOPInstanceUID"),
        frozenset(
            str(uid) for uid in (head.get("SeriesInstanceUID"), head.get("FrameOfReferenceUID")) if uid
        ),
    )
    if (group := next(filter(image.can_join, groups), None)) is None:
        groups.append(group := [])
    group.append(image)
