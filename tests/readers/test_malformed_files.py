"""Oversized headers and corrupted files give a ReadError, never a crash, a hang or a large allocation."""

import io
import pickle
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from octgauge.core.reasons import Reason
from tests.readers import dicom_writers as dicom
from tests.readers import heidelberg_writers, writers
from tests.readers.formats import FORMATS
from tests.readers.heidelberg_writers import write_xml
from tests.readers.writers import PATIENT_ID, patch_file, read_results, read_single_error

MEMORY_CAP_BYTES = 200 * 2**20  # beyond what the libraries take
MEMORY_CAP_SCRIPT = f"""
import resource, sys
from octgauge.readers import discovery, registry
from octgauge.readers.formats.dicom import reader
from octgauge.readers.formats.heidelberg import xml
size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize() + {MEMORY_CAP_BYTES}
resource.setrlimit(resource.RLIMIT_AS, (size, size))
for source in discovery.discover_sources(sys.argv[1:]):
    for result in registry.read_source(source):
        print(source.path.name, result.error.reason, "memory" in str(result.error))
"""


def write_png_header(path: Path, side: int) -> None:
    chunks = [b"IHDR" + struct.pack(">2I5B", side, side, 8, 0, 0, 0, 0), b"IDAT" + zlib.compress(b"\0")]
    parts = [
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks
    ]
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(parts))


def write_oversized_headers(directory: Path, volume) -> dict[str, Reason]:
    write_png_header(directory / "wide.png", 10_000)
    write_png_header(directory / "vast.png", 100_000)
    writers.write_tiff(directory / "pages.tif", np.zeros((1, 1, 1), np.uint8))
    page = (directory / "pages.tif").read_bytes()
    ifd = page[8 : 10 + 12 * page[8]]
    chain = [ifd + struct.pack("<I", 8 + n * (len(ifd) + 4)) for n in range(1, 100_000)]
    (directory / "pages.tif").write_bytes(page[:8] + b"".join(chain))
    with (directory / "array.npy").open("wb") as stream:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**4, 10**4)}
        np.lib.format.write_array_header_1_0(stream, header)
    patch_file(heidelberg_writers.write_vol(directory / "frames.vol", volume), 16, "<i", 2**31 - 1)
    topcon = writers.write_topcon(directory / "frames.fds", volume)
    patch_file(topcon, topcon.read_bytes().index(b"@IMG_SCAN_03") + 17, "<2I", 60_000, 60_000)
    e2e = heidelberg_writers.write_e2e(
        directory / "rows.e2e", heidelberg_writers.build_e2e_records(volume.select_bscans([0]))
    )
    patch_file(e2e, e2e.read_bytes().index(struct.pack("<I", 0x02200201)) + 8, "<I", 2**31)
    (directory / "Macular Cube 9999x9999.img").write_bytes(bytes(100))
    dicom.save_dataset(directory / "frames.dcm", dicom.create_bscan_dataset(volume, NumberOfFrames=2**31 - 1))
    with dicom.save_dataset(directory / "honest.dcm", dicom.create_bscan_dataset(volume, Rows=60_000)).open(
        "ab"
    ) as stream:
        stream.truncate(2 * MEMORY_CAP_BYTES)
    deflated = dicom.create_bscan_dataset(writers.create_raster_volume(np.zeros((20, 1000, 1000), np.uint8)))
    dicom.save_dataset(
        directory / "deflated.dcm", dicom.create_syntax_setter(uid.DeflatedExplicitVRLittleEndian)(deflated)
    )
    (directory / "tags.xml").write_text("<HEDX>" + "<a/>" * 3_000_000 + "</HEDX>")
    expected = dict.fromkeys((file.name for file in directory.iterdir()), Reason.TOO_LARGE)

    patch_file(heidelberg_writers.write_vol(directory / "short.vol", volume), 12, "<3i", 2000, 400, 2000)
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    (directory / "bomb.xml").write_text(f'<!DOCTYPE HEDX [<!ENTITY e0 "ha">{entities}]><HEDX>&e12;</HEDX>')
    (directory / "other.xml").write_text(f'<!DOCTYPE x [<!ENTITY e0 "ha">{entities}]><x>&e12;</x>')
    (directory / "file.xml").write_text('<!DOCTYPE HEDX [<!ENTITY e SYSTEM "tags.xml">]><HEDX>&e;</HEDX>')
    bombs = dict.fromkeys(("bomb.xml", "other.xml", "file.xml"), Reason.UNSUPPORTED)
    return expected | bombs | {"short.vol": Reason.TRUNCATED}


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_oversized_headers_are_refused_under_memory_limit(volume, tmp_path):
    expected = write_oversized_headers(tmp_path, volume)
    lines = subprocess.check_output(
        [sys.executable, "-c", MEMORY_CAP_SCRIPT, tmp_path], text=True
    ).splitlines()
    assert sorted(lines) == sorted(f"{name} {reason} False" for name, reason in expected.items())


@pytest.mark.parametrize(
    "url", ["../0B0.tif", "..\\0B0.tif", "..%2F0B0.tif", "file://{}/0B0.tif", "link.tif"]
)
def test_export_cannot_reference_files_outside_its_directory(url, volume, tmp_path):
    export = write_xml(tmp_path / "export", volume.select_bscans([0]))
    outside = (export.parent / "0B0.tif").rename(tmp_path / "0B0.tif")
    if url == "link.tif":
        (export.parent / url).symlink_to(outside)
    text = export.read_text("latin-1")
    start = text.rindex("<ExamURL>") + len("<ExamURL>")
    export.write_text(text[:start] + url.format(tmp_path) + text[text.rindex("</ExamURL>") :], "latin-1")
    assert read_single_error(export).reason is Reason.MISSING_IMAGE


def test_nothing_is_unpickled(tmp_path):
    class PickleProbe:
        def __reduce__(self):
            return Path.touch, (tmp_path / "unpickled",)

    np.save(tmp_path / "objects.npy", np.full((40, 40), PickleProbe()), allow_pickle=True)
    (tmp_path / "pickle.npy").write_bytes(pickle.dumps(PickleProbe()))
    assert [result.error.reason for result in read_results(tmp_path)] == [
        Reason.UNSUPPORTED,
        Reason.UNREADABLE,
    ]
    assert not (tmp_path / "unpickled").exists()


EXTREMES = [struct.pack("<I", n) for n in (0, 1, 88, 2**16, 2**31 - 1, 2**31, 2**32 - 1)]
EXTREMES += [struct.pack(code, value) for code in ("<f", "<d") for value in (np.nan, np.inf, -1, 1e-38, 3e38)]
EXTREMES += [b"nan", b"inf", b"-1", b"9e99", b"<", b"&"]
EDITS = st.lists(
    st.tuples(st.integers(0, 2**32), st.sampled_from(EXTREMES) | st.binary(max_size=4)), max_size=8
)


def corrupt_bytes(data: bytes, edits, marks: np.ndarray) -> bytes:
    """The edits fall near `marks`, and a third of them anywhere."""
    stream = io.BytesIO(data)
    for seed, replacement in edits:
        rng = np.random.default_rng(seed)
        stream.seek(int(rng.integers(len(data)) if seed % 3 == 0 else max(rng.choice(marks) - seed % 4, 0)))
        stream.write(replacement)
    return stream.getvalue()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("Heidelberg .vol", "*"),
        ("Heidelberg E2E", "*"),
        ("Heidelberg XML", "*.xml"),
        ("Heidelberg XML", "0B0.tif"),
        ("Topcon FDA", "*"),
        ("Topcon FDS", "*"),
        ("NumPy", "*"),
        ("DICOM", "*"),
        ("DICOM, a file per frame", "IM0"),
    ],
)
def test_corrupted_file_gives_valid_scan_or_read_error(name, pattern, tmp_path):
    pixels = np.random.default_rng(0).integers(8, 250, (2, 6, 8), np.uint8)
    (file,) = FORMATS[name](tmp_path, writers.create_raster_volume(pixels, field_mm=1.0)).glob(pattern)
    data = file.read_bytes()
    samples = np.frombuffer(data, np.uint8)
    digits = (samples >= ord("0")) & (samples <= ord("9"))
    marks = np.flatnonzero(digits if pattern == "*.xml" else samples)  # the rest is names or padding

    @settings(max_examples=2 * settings().max_examples)
    @given(EDITS, st.none() | st.integers(0, len(data)))
    def read_edited_file(edits, length):
        file.write_bytes(corrupt_bytes(data, edits, marks)[: length if len(edits) < 2 else None])
        actual = read_results(tmp_path)
        assert actual
        for result in actual:
            assert (result.scan is None) != (result.error is None)
            assert PATIENT_ID not in str(result.error)
            if scan := result.scan:
                assert scan.pixels.ndim == 3 and scan.pixels.dtype == np.uint8 and scan.pixels.size
                assert scan.spacing.axial_um is None or 0.5 <= scan.spacing.axial_um <= 50
                assert scan.pattern != "raster" or np.isfinite(scan.geometry.compute_endpoints()).all()

    read_edited_file()


@given(
    st.sampled_from(["Macular Cube {}x{}", "HD {} Line {}", "Angiography {}x{} mm", "Angio ({}mmx{}mm)"]),
    st.tuples(st.integers(0, 5), st.integers(0, 5)),
    st.sampled_from([1, 1024, 1536, 4096, 6144]),
)
def test_cirrus_file_is_read_whole_or_refused(tmp_path_factory, name, numbers, size):
    path = tmp_path_factory.mktemp("cirrus") / f"{name.format(*numbers)}.img"
    path.write_bytes(bytes(size))
    (result,) = read_results(path)
    assert result.error or result.scan.pixels.size == size
