"""Group the files of one directory into sources, so that one acquisition counts once."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from octgauge.readers.formats.en_face.file_names import group_acquisitions, is_localizer_name
from octgauge.readers.formats.heidelberg.xml_images import assign_export_images, is_empty_export
from octgauge.readers.signatures import IMAGE_SUFFIXES, detect_format
from octgauge.readers.source import FileFormat, ScanSource
from octgauge.readers.stacks import select_stack_files


def group_directory(files: Sequence[Path], stack: bool) -> Iterator[ScanSource]:
    """Group the files of one directory, given in natural order. With `stack`, plain images form a volume."""
    exports = assign_export_images([file for file in files if _is_xml_export(file)])
    # The images of an export are not opened here, since they are most of a cohort's files.
    assigned = {file.name for export, images in exports.items() for file in (export, *images)}
    files_by_format = defaultdict(list)
    for file in files:
        if file.name not in assigned:
            files_by_format[detect_format(file)].append(file)
    exports |= assign_export_images(
        files_by_format.pop(FileFormat.HEIDELBERG_XML, [])
    )  # under another suffix
    for export, export_images in exports.items():
        assigned.update(file.name for file in export_images)
        yield ScanSource(export, (export, *export_images), FileFormat.HEIDELBERG_XML)

    # A damaged image belongs to its stack or acquisition too, or its absence would go unnoticed.
    images = set(files_by_format.pop(FileFormat.IMAGE, []))
    images.update(
        file for file in files_by_format[FileFormat.UNKNOWN] if file.suffix.lower() in IMAGE_SUFFIXES
    )
    yield from _group_images([file for file in files if file in images and file.name not in assigned], stack)

    for file_format, members in files_by_format.items():
        for group in _group_format(file_format, [file for file in members if file not in images]):
            yield ScanSource(group[0], group, file_format)


def _is_xml_export(file: Path) -> bool:
    return file.suffix.lower() == ".xml" and (
        detect_format(file) is FileFormat.HEIDELBERG_XML or is_empty_export(file)
    )


def _group_format(file_format: FileFormat, files: list[Path]) -> list[tuple[Path, ...]]:
    if file_format is FileFormat.DICOM and len(files) > 1:
        from octgauge.readers.formats.dicom.series import group_dicom_files

        return group_dicom_files(files)
    if file_format is FileFormat.CIRRUS:
        return _group_cirrus_cubes(files)
    return [(file,) for file in files]


def _group_cirrus_cubes(files: list[Path]) -> list[tuple[Path, ...]]:
    """Pair each `cube_z`, which is corrected for axial motion and comes first, with its `cube_raw`."""
    groups: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        groups[re.sub(r"(?<=cube)_raw(?![a-z])", "_z", file.name, flags=re.IGNORECASE)].append(file)
    return [
        tuple(sorted(group, key=lambda file: "cube_raw" in file.name.lower())) for group in groups.values()
    ]


def _group_images(images: list[Path], stack: bool) -> Iterator[ScanSource]:
    acquisitions = group_acquisitions(images)
    yield from (ScanSource(group[0], group, FileFormat.ANGIOGRAM) for group in acquisitions)
    grouped = {file for group in acquisitions for file in group}
    localizers = {
        file for file in images if acquisitions and file not in grouped and is_localizer_name(file.stem)
    }
    yield from (ScanSource(file, (file,), FileFormat.LOCALIZER) for file in localizers)
    plain = [file for file in images if file not in grouped and file not in localizers]
    if stack and (volume := select_stack_files(plain)):
        yield ScanSource(volume[0].parent, volume, FileFormat.STACK)
        grouped.update(volume)
    yield from (ScanSource(file, (file,), FileFormat.IMAGE) for file in plain if file not in grouped)
