import hashlib
import io
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from octgauge.core.reasons import Reason
from octgauge.core.scan import compute_scan_id
from octgauge.loading import load_scans
from octgauge.readers.decoding.pages import decode_pages
from octgauge.readers.formats.image import read_image
from octgauge.readers.intensity import to_display_uint8
from octgauge.readers.source import create_array_source
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.readers import writers
from tests.readers.writers import (
    read_results,
    read_single_error,
    read_single_scan,
    write_image,
    write_npy,
    write_stack,
)


@pytest.fixture(scope="module")
def bscan():
    return generate_bscan_phantom(1, width=256).pixels[0]


@pytest.mark.parametrize("suffix", [".png", ".bmp", ".tif"])
@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA", "P"])
def test_grayscale_gives_same_pixels_and_id_in_any_mode(suffix, mode, bscan, tmp_path):
    Image.fromarray(bscan).convert(mode).save(tmp_path / f"scan{suffix}")
    scan = read_single_scan(tmp_path)
    np.testing.assert_array_equal(scan.pixels, bscan[None])
    digest = hashlib.sha256(b"496x256:uint8:" + bscan.tobytes()).hexdigest()
    assert scan.scan_id == "s" + digest[:16]


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_twelve_bits_in_sixteen_bit_colour_keep_their_low_byte(suffix, bscan, tmp_path):
    cv2.imwrite(str(tmp_path / f"scan{suffix}"), np.dstack([np.rint(bscan / 255 * 4095).astype("u2")] * 3))
    np.testing.assert_array_equal(read_single_scan(tmp_path).pixels[0], bscan)


STORAGE = {
    "16 bits": lambda unit: np.rint(unit * 65535).astype(np.uint16),
    "12 bits in 16": lambda unit: np.rint(unit * 4095).astype(np.uint16),
    "8 bits in 64": lambda unit: np.rint(unit * 255).astype(np.int64),
    "floats to 1": lambda unit: unit,
    "floats to 255": lambda unit: unit * 255,
    "linear floats": lambda unit: (unit**4).astype(np.float32),
    "linear floats to 65535": lambda unit: unit**4 * 65535,
}


@pytest.mark.parametrize("storage", STORAGE)
def test_storage_type_does_not_change_pixels(storage, bscan):
    np.testing.assert_array_equal(to_display_uint8(STORAGE[storage](bscan / 255)), bscan)


@pytest.mark.parametrize("directory", ["miami", "kermany", "octdl"])
def test_linear_intensities_are_detected_in_real_bscans(directory, shared_data):
    files = sorted(f for f in (shared_data / directory).rglob("*") if f.suffix in (".png", ".jpg", ".jpeg"))
    for file in files[:: len(files) // 6]:
        unit = read_image(file)[::2, ::2] / 255
        for stored in (unit, unit**4):
            assert np.abs(to_display_uint8(stored) - 255 * unit).max() < 1


def test_hot_pixels_padding_and_missing_data_do_not_darken_scan(bscan):
    twelve = STORAGE["12 bits in 16"](bscan / 255)
    twelve[:20] = 65535
    np.testing.assert_array_equal(to_display_uint8(twelve)[20:], bscan[20:])
    floats = bscan / np.float32(255)
    floats[0], floats[1], floats[2, :9] = np.nan, np.finfo(np.float32).max, 1e6
    assert not to_display_uint8(floats)[:2].any()
    assert to_display_uint8(floats).mean() > bscan.mean() / 4


def test_stack_is_in_natural_order_and_excludes_localizer(tmp_path):
    frames = writers.create_noise_volume(12).pixels
    write_stack(tmp_path, frames)
    write_image(tmp_path / "localizer.png", np.zeros((50, 50), np.uint8))
    volume, localizer = read_results(tmp_path, stack=True)
    np.testing.assert_array_equal(volume.scan.pixels, frames)
    assert (volume.path, localizer.path.name) == (tmp_path, "localizer.png")
    assert len(read_results(tmp_path)) == 13


@pytest.mark.parametrize(
    ("damage", "reason", "message"),
    [
        (lambda file: file.unlink(), Reason.MISSING_IMAGE, "after image 3"),
        (writers.truncate_file, Reason.TRUNCATED, "Image 4 of 7"),
        (lambda file: file.write_bytes(b""), Reason.EMPTY_FILE, "Image 4 of 7"),
        (lambda file: write_image(file, np.zeros((9, 9), np.uint8)), Reason.UNREADABLE, "9 x 9"),
    ],
)
def test_missing_or_damaged_bscan_fails_stack(damage, reason, message, volume, tmp_path):
    damage(write_stack(tmp_path, volume.pixels) / "scan 4.png")
    error = read_single_error(tmp_path, stack=True)
    assert error.reason is reason and message in str(error)


def test_truncated_tiff_never_loses_pages_silently(tmp_path):
    data = writers.write_tiff(tmp_path / "scan.tif", np.ones((3, 2, 8), np.uint8)).read_bytes()
    for length in range(1, len(data), 3):
        (tmp_path / "scan.tif").write_bytes(data[:length])
        (result,) = read_results(tmp_path)
        assert result.error or result.scan.pixels.sum() == 3 * 2 * 8


def test_multi_page_files_stay_volumes_of_their_own_in_stack(volume, tmp_path):
    for number in (1, 2):
        writers.write_tiff(tmp_path / f"eye {number}.tif", volume.pixels)
    assert [len(result.scan.pixels) for result in read_results(tmp_path, stack=True)] == [7, 7]


@pytest.mark.parametrize(
    "change", [np.asfortranarray, lambda a: a.astype(">u2") * 257, lambda a: np.stack([a] * 3, -1)]
)
def test_arrays_are_read_in_any_order_and_with_colour_last(change, volume, tmp_path):
    scan = read_single_scan(write_npy(tmp_path / "scan.npy", change(volume.pixels)))
    np.testing.assert_array_equal(scan.pixels, volume.pixels)


def encode_heyex_tiff(pixels, strip_rows=5) -> bytes:
    options = {"compression": "tiff_lzw", "tiffinfo": writers.HEYEX_TIFF | {278: strip_rows}}
    Image.fromarray(pixels).save(encoded := io.BytesIO(), "TIFF", **options)
    return encoded.getvalue()


@given(st.integers(1, 90), st.integers(1, 300), st.integers(1, 100))
def test_grayscale_saved_as_rgb_is_read_as_grayscale(rows, columns, strip_rows):
    pixels = np.random.default_rng(rows).integers(0, 256, (rows, columns), np.uint8)
    np.testing.assert_array_equal(
        decode_pages(encode_heyex_tiff(np.dstack([pixels] * 3), strip_rows))[0].displayed, pixels
    )


def test_one_coloured_pixel_keeps_three_channels(volume):
    pixels = np.dstack([volume.pixels[0]] * 3)
    pixels[-1, -1, 2] += 1
    np.testing.assert_array_equal(decode_pages(encode_heyex_tiff(pixels))[0].displayed, pixels)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_exif_orientation_is_applied(suffix, orientation, volume, tmp_path):
    image = Image.fromarray(volume.pixels[0])
    image.getexif()[ExifTags.Base.Orientation] = orientation
    options = {"compression": "tiff_lzw"} if suffix == ".tif" else {}
    image.save(tmp_path / f"scan{suffix}", exif=image.getexif(), **options)
    scan = read_single_scan(tmp_path)
    np.testing.assert_array_equal(scan.pixels[0], ImageOps.exif_transpose(image))
    assert scan.scan_id == compute_scan_id(volume.pixels[0] if suffix == ".png" else scan.pixels[0])


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2"])
def test_min_is_white_tiff_is_inverted_at_any_depth(dtype, bscan, tmp_path):
    stored = ((255 - bscan).astype(int) * (np.iinfo(dtype).max // 255)).astype(dtype)
    path, order = write_image(tmp_path / "scan.tif", stored), ">" if dtype[0] == ">" else "<"
    entry = path.read_bytes().index(
        struct.pack(f"{order}2HIH", ExifTags.Base.PhotometricInterpretation, 3, 1, 1)
    )
    np.testing.assert_array_equal(
        read_single_scan(writers.patch_file(path, entry + 8, "H", 0)).pixels[0], bscan
    )


def test_12_bit_jpeg_is_unsupported(bscan, tmp_path):
    (tmp_path / "scan.jpg").write_bytes(writers.encode_12_bit_jpeg_header(bscan))
    error = read_single_error(tmp_path)
    assert error.reason is Reason.UNSUPPORTED and "12-bit JPEG is not supported" in str(error)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".bmp", ".tif"])
def test_truncated_image_is_reported(suffix, bscan, tmp_path):
    writers.truncate_file(write_image(tmp_path / f"scan{suffix}", bscan))
    assert read_single_error(tmp_path).reason is Reason.TRUNCATED


@pytest.mark.parametrize("axes", [(1, 2, 0), (2, 1, 0), (0, 2, 1), (1, 0, 2)])
def test_transposed_volume_gets_hint_about_axes(axes, bscan):
    volume = np.stack([np.roll(bscan, shift, axis=1) for shift in range(9)]).transpose(axes)
    (failure,) = load_scans(create_array_source(volume))
    assert f"{volume.shape}, and its axes must be B-scans x rows (depth) x columns" in failure.message
