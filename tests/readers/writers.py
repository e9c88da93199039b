"""Write a volume (uint8, B-scans x rows x columns) as devices do, with an identity in each header."""

import io
import struct
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path

import numpy as np
from PIL import Image

from octgauge.readers.discovery import discover_sources
from octgauge.readers.registry import read_source
from octgauge.readers.source import ReadResult

SURNAME, PATIENT_ID, BIRTH_DATE = "Müllerová", "PID8675309", "19470623"
ACQUISITION_DATE = date(2020, 1, 2)
ACQUISITION_FILETIME = ((ACQUISITION_DATE - date(1601, 1, 1)).days * 24 + 10) * 3600 * 10**7
UM_PER_DEGREE = 290.0
HEYEX_TIFF = {317: 2, 278: 5}  # differences along the row, five rows to a strip


@dataclass(frozen=True)
class Volume:
    """`endpoints_mm` is B-scans x (start, end) x (x, y), y towards inferior; a circle ends at its centre.

    The last `circle_count` B-scans are circles. `fovea_index` is the device's centre as (B-scan, column).
    """

    pixels: np.ndarray
    axial_um: float
    lateral_um: float
    endpoints_mm: np.ndarray
    eye: str = "R"
    is_disc: bool = False
    circle_count: int = 0
    fovea_index: tuple[float, float] | None = None

    def is_circle(self, index: int) -> bool:
        return index >= len(self.pixels) - self.circle_count

    def get_lateral_um(self, index: int) -> float:
        radius_mm = float(np.linalg.norm(np.diff(self.endpoints_mm[index], axis=0)))
        return 2000 * np.pi * radius_mm / self.pixels.shape[2] if self.is_circle(index) else self.lateral_um

    @property
    def fovea_mm(self) -> tuple[float, float] | None:
        if self.fovea_index is None:
            return None
        start, end = self.endpoints_mm[self.fovea_index[0]]
        return tuple(start + (end - start) * self.fovea_index[1] / (self.pixels.shape[2] - 1))

    @property
    def bscan_um(self) -> float:
        return (
            float(abs(self.endpoints_mm[-1, 0, 1] - self.endpoints_mm[0, 0, 1]))
            * 1000
            / max(len(self.pixels) - 1, 1)
        )

    @property
    def linear(self) -> np.ndarray:
        return ((self.pixels / 255) ** 4).astype(np.float32)

    def select_bscans(self, bscans) -> "Volume":
        return replace(self, pixels=self.pixels[bscans], endpoints_mm=self.endpoints_mm[bscans])

    def reverse_order(self) -> "Volume":
        fovea_index = self.fovea_index and (len(self.pixels) - 1 - self.fovea_index[0], self.fovea_index[1])
        return replace(self.select_bscans(slice(None, None, -1)), fovea_index=fovea_index)

    def append_circles(self, *diameters_mm: float) -> "Volume":
        """Turn the last B-scans into circles that start temporal."""
        sign = 1 if self.eye == "L" else -1
        circles = [[(4.5 + sign * diameter / 2, 4.5), (4.5, 4.5)] for diameter in diameters_mm]
        endpoints_mm = np.array([*self.endpoints_mm[: -len(circles)], *circles])
        return replace(self, endpoints_mm=endpoints_mm, circle_count=len(circles))

    def to_radial(self) -> "Volume":
        angles = np.linspace(0, np.pi, len(self.pixels), endpoint=False)
        arm = np.stack([np.cos(angles), np.sin(angles)], -1) * self.lateral_um * self.pixels.shape[2] / 2000
        return replace(self, endpoints_mm=4.5 + np.stack([-arm, arm], 1))


def create_raster_volume(pixels, axial_um=3.87, field_mm=6.0, bscan_um=None, eye="R") -> Volume:
    """Superior first, from (1.5, 1.5) mm."""
    gap_mm = bscan_um / 1000 if bscan_um else field_mm / max(len(pixels) - 1, 1)
    ends = np.array([[(0, row * gap_mm), (field_mm, row * gap_mm)] for row in range(len(pixels))]) + 1.5
    return Volume(pixels, axial_um, field_mm * 1000 / pixels.shape[2], ends, eye)


def create_noise_volume(bscans=7, seed=0, **options) -> Volume:
    """Noise, so that every B-scan can be told from every other."""
    return create_raster_volume(
        np.random.default_rng(seed).integers(8, 250, (bscans, 40, 64), np.uint8), **options
    )


def read_results(*paths, stack=False) -> list[ReadResult]:
    return [result for source in discover_sources(paths, stack=stack) for result in read_source(source)]


def read_single_scan(*paths, stack=False):
    (result,) = read_results(*paths, stack=stack)
    assert result.error is None, result.error
    return result.scan


def read_single_error(*paths, stack=False):
    (result,) = read_results(*paths, stack=stack)
    assert result.scan is None
    return result.error


def write_image(path: Path, pixels: np.ndarray, **options) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_stack(directory: Path, frames, suffix=".png", **options) -> Path:
    for number, frame in enumerate(frames, 1):
        write_image(directory / f"scan {number}{suffix}", frame, **options)
    return directory


def write_tiff(path: Path, frames) -> Path:
    return write_image(path, frames[0], save_all=True, append_images=[Image.fromarray(f) for f in frames[1:]])


def write_npy(path: Path, array) -> Path:
    np.save(path, array)
    return path


def write_topcon(
    path: Path,
    volume: Volume,
    *,
    mode=2,
    fixation=None,
    model="3DOCT-1000MK2",
    contours=(),
    compression_ratio=None,
) -> Path:
    """JPEG 2000 in an .fda file, 16-bit samples in an .fds file. `contours` are rows, inferior first."""
    fixation = fixation or (1 if volume.is_disc else 2)
    count, rows, columns = volume.pixels.shape
    if path.suffix == ".fda":
        name, pixels = "@IMG_JPEG", [struct.pack("<B6I", mode, 0, 0, columns, rows, count, 0xA02)]
        options = {"irreversible": True, "quality_layers": [compression_ratio]} if compression_ratio else {}
        for frame in volume.pixels:
            Image.fromarray(frame).save(encoded := io.BytesIO(), "JPEG2000", **options)
            pixels += [struct.pack("<I", encoded.tell()), encoded.getvalue()]
    else:
        samples = (volume.pixels.astype("<u2") * 257).tobytes()
        name = "@IMG_SCAN_03"
        pixels = [struct.pack("<B4IBI", mode, columns, rows, 16, count, 0, len(samples)), samples]
    extent = volume.lateral_um * columns / 1000, volume.bscan_um * count / 1000, volume.axial_um
    chunks = {
        "@HW_INFO_03": model.encode().ljust(100, b"\0"),
        "@PATIENT_INFO_02": PATIENT_ID.encode().ljust(104, b"\0") + b"\2".ljust(600, b"\0"),
        "@CAPTURE_INFO_02": struct.pack("<2B104x6H", volume.eye == "L", mode, 2020, 1, 2, 3, 4, 5),
        name: b"".join(pixels),
        "@PARAM_SCAN_04": struct.pack("<3xB8x3d18x", fixation, *extent),
    }
    if volume.fovea_mm:
        bscan = np.argsort(np.argsort(-volume.endpoints_mm[:, 0, 1]))[
            volume.fovea_index[0]
        ]  # from the bottom
        centre = (volume.fovea_index[1] + 0.5) / columns, (bscan + 0.5) / count
        chunks["@REGIST_INFO"] = struct.pack("<153x4d", 0.5, 0.5, *centre)
    contour_header = struct.pack("<22x3I", columns, count, 2 * columns * count)
    contour_chunks = [
        ("@CONTOUR_INFO", contour_header + (rows - np.rint(contour)).astype("<u2").tobytes())
        for contour in contours
    ]
    body = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack("<I", len(content)) + content
        for name, content in (*chunks.items(), *contour_chunks)
    )
    path.write_bytes(b"FOCT" + path.suffix[1:].upper().encode() + struct.pack("<2I", 2, 1000) + body + b"\0")
    return path


def patch_file(path: Path, offset: int, layout: str, *values) -> Path:
    data = bytearray(path.read_bytes())
    struct.pack_into(layout, data, offset, *values)
    path.write_bytes(data)
    return path


def truncate_file(path: Path, fraction=0.6) -> Path:
    data = path.read_bytes()
    path.write_bytes(data[: int(fraction * len(data))])
    return path


def write_cirrus(directory: Path, pixels: np.ndarray, *, protocol=None, eye="OD", is_disc=False) -> Path:
    protocol = protocol or f"{'Optic Disc' if is_disc else 'Macular'} Cube {pixels.shape[2]}x{len(pixels)}"
    path = directory / f"{PATIENT_ID}_{protocol}_1-2-2020_3-4-5_{eye}_sn123_cube_z.img"
    path.write_bytes(pixels[:, ::-1, ::-1].tobytes())
    return path


def encode_12_bit_jpeg_header(pixels: np.ndarray) -> bytes:
    """An 8-bit JPEG whose frame header claims the extended process at 12 bits."""
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "JPEG")
    return encoded.getvalue().replace(b"\xff\xc0\x00\x0b\x08", b"\xff\xc1\x00\x0b\x0c")
