"""Writers of Heidelberg VOL, XML and E2E files."""

import struct
from pathlib import Path

import numpy as np

from tests.readers.writers import (
    ACQUISITION_FILETIME,
    BIRTH_DATE,
    HEYEX_TIFF,
    PATIENT_ID,
    SURNAME,
    UM_PER_DEGREE,
    Volume,
    write_image,
)


def write_vol(
    path: Path,
    volume: Volume,
) -> Path:
    pattern = 3 if not volume.circle_count else 2 if volume.is_circle(0) else 6
    count, rows, columns = volume.pixels.shape
    header = bytearray(2048)
    scales = volume.get_lateral_um(0) / 1000, volume.bscan_um / 1000, volume.axial_um / 1000
    struct.pack_into(
        "<12s3i3d2i2d", header, 0, b"HSF-OCT-103", columns, count, rows, *scales, 16, 16, 0.5, 0.5
    )
    struct.pack_into(
        "<4sqii",
        header,
        84,
        {"R": b"OD", "L": b"OS"}.get(volume.eye, b""),
        ACQUISITION_FILETIME,
        pattern,
        256,
    )
    struct.pack_into("<21s", header, 140, f"{PATIENT_ID} {SURNAME}".encode("latin-1"))
    parts = [bytes(16 * 16)]
    for number, (frame, ends) in enumerate(zip(volume.linear, volume.endpoints_mm, strict=True)):
        start = struct.pack("<12si4d2if", b"HSF-BS-103", 256, *ends.ravel(), 0, 256, 20 + number % 20)
        parts += [start.ljust(256, b"\0"), frame.tobytes()]
    if volume.fovea_mm:
        struct.pack_into("<2i", header, 208, 3, 2048 + sum(map(len, parts)))
        parts.append(struct.pack("<i5d", 3, 1, 3, 6, *volume.fovea_mm).ljust(132, b"\0"))
    path.write_bytes(b"".join([header, *parts]))
    return path


def _format_point(tag: str, point) -> str:
    return f"<{tag}><Coord><X>{point[0]:.4f}</X><Y>{point[1]:.4f}</Y></Coord></{tag}>"


def write_xml(directory: Path, *volumes: Volume) -> Path:
    """A series for each volume, in Latin-1. The images' names are out of order, as HEYEX's may be."""

    def write_entry(name, pixels, kind, eye, context):
        write_image(directory / name, np.dstack([pixels] * 3), compression="tiff_lzw", tiffinfo=HEYEX_TIFF)
        return (
            f"<Image><Laterality>{eye}</Laterality><ImageType><Type>{kind}</Type></ImageType>"
            f"<OphthalmicAcquisitionContext><Width>{pixels.shape[1]}</Width><Height>{len(pixels)}</Height>"
            f"{context}</OphthalmicAcquisitionContext>"
            f"<ImageData><ExamURL>file:///C:\\Users\\{SURNAME}\\{name}</ExamURL></ImageData></Image>\n"
        )

    text = f"<HEDX><BODY><Patient><PatientID>{PATIENT_ID}</PatientID><LastName>{SURNAME}</LastName>"
    text += f"<Birthdate>{BIRTH_DATE}</Birthdate><Study>"
    text += "<StudyDate><Date><Year>2020</Year><Month>1</Month><Day>2</Day></Date></StudyDate>"
    for series, volume in enumerate(volumes):
        text += f"<Series><ExaminedStructure>{'ONH' if volume.is_disc else 'Retina'}</ExaminedStructure>"
        if volume.fovea_mm:
            centre_px = _format_point("CenterPos", np.array(volume.fovea_mm) * 100)
            text += f"<ThicknessGrid>{centre_px}</ThicknessGrid>"
        scale = "<ScaleX>0.01</ScaleX><ScaleY>0.01</ScaleY>"
        text += write_entry(f"L{series}.tif", np.zeros((16, 16), np.uint8), "LOCALIZER", volume.eye, scale)
        for number, (frame, (start, end)) in enumerate(zip(volume.pixels, volume.endpoints_mm, strict=True)):
            context = f"<ScaleX>{volume.get_lateral_um(number) / 1000}</ScaleX>"
            context += f"<ScaleY>{volume.axial_um / 1000}</ScaleY>"
            context += f"<ImageQuality>{20 + number % 20}</ImageQuality>"
            context += _format_point("Start", start) + _format_point(
                "Center" if volume.is_circle(number) else "End", end
            )
            text += write_entry(f"{series}B{number * 389 % 997:X}.tif", frame, "OCT", volume.eye, context)
        text += "</Series>"
    (directory / "export.xml").write_text(text + "</Study></Patient></BODY></HEDX>\n", "latin-1")
    return directory / "export.xml"


def encode_e2e_samples(linear: np.ndarray) -> np.ndarray:
    fraction, exponent = np.frexp(np.maximum(linear.astype(float), 2.0**-62))
    return ((exponent + 62) * 1024 + np.rint((2 * fraction - 1) * 1024)).astype("<u2")


def build_e2e_records(volume: Volume) -> list[tuple[int, int, bytes]]:
    """A series as (kind, slice, content)."""
    count, rows, columns = volume.pixels.shape
    records = [
        (11, -1, (bytes(14) + volume.eye.encode()).ljust(27, b"\0")),
        (0x40000000, -1, struct.pack("<5I", 64, 0x02010201, 64, 8, 8) + bytes(64)),
        (
            9005,
            -1,
            struct.pack("<2I256s", 1, 256, ("ONH" if volume.is_disc else "Retina").encode("utf-16-le")),
        ),
    ]
    for number, frame in enumerate(encode_e2e_samples(volume.linear)):
        ends = (volume.endpoints_mm[number] - 4.5) * 1000 / UM_PER_DEGREE
        geometry, is_circle = bytearray(428), volume.is_circle(number)
        struct.pack_into("<Q", geometry, 88, ACQUISITION_FILETIME)
        struct.pack_into("<3I4f8xf", geometry, 0, 0, rows, columns, *ends.ravel(), volume.axial_um / 1000)
        struct.pack_into(
            "<4I2f",
            geometry,
            60,
            columns,
            count,
            number,
            1 + is_circle,
            *(ends[1] if is_circle else ends.mean(axis=0)),
        )
        struct.pack_into("<f", geometry, 156, 20 + number % 20)
        image = struct.pack("<5I", frame.nbytes, 0x02200201, frame.size, rows, columns) + frame.tobytes()
        records += [(10004, 2 * number, bytes(geometry)), (0x40000000, 2 * number, image)]
    return records


def write_e2e(path: Path, *series: list[tuple[int, int, bytes]], surname=SURNAME) -> Path:
    """A directory for the patient, then one for each series."""

    def pack_directory(name, entries, current, previous):
        return struct.pack("<12sI20x4I", name, 100, entries, current, previous, 0)

    patient = (
        (bytes(31) + surname.encode("latin-1")).ljust(101, b"\0")
        + b"F"
        + PATIENT_ID.encode().ljust(29, b"\0")
    )
    body, previous = b"", 0
    for number, records in enumerate([[(9, -1, patient)], *series]):
        position = 88 + len(body)
        start, entries, contents = position + 52 + 44 * len(records), [], []
        for kind, slice_id, content in records:
            ids = (1, 1, number, slice_id) if number else (1, -1, -1, -1)
            tail = struct.pack("<2I4i2H2I", len(content), 0, *ids, slice_id >= 0, 0, kind, 0)
            entry = position + 52 + 44 * len(entries)
            entries.append(struct.pack("<2I", entry, start) + tail)
            contents.append(struct.pack("<12s3I", b"MDbData", 0, entry, start) + tail + content)
            start += len(contents[-1])
        body += b"".join([pack_directory(b"MDbDir", len(records), position, previous), *entries, *contents])
        previous = position
    path.write_bytes(
        struct.pack("<12sI20x", b"CMDb", 100) + pack_directory(b"MDbMDir", 512, previous, 0) + body
    )
    return path
