import os
import subprocess
import sys

import pytest

from octgauge.core.errors import SettingsError
from octgauge.core.reasons import Reason
from octgauge.readers.discovery import discover_sources, find_stack_candidates
from tests.readers.heidelberg_writers import write_xml
from tests.readers.writers import read_results, read_single_error, write_image, write_stack


def list_source_names(directory, **options):
    return [
        source.path.relative_to(directory).as_posix() for source in discover_sources([directory], **options)
    ]


def test_directories_are_searched_in_natural_order_without_system_files(volume, tmp_path):
    expected = ["visit 2/é #1 & 2.png", "visit 10/scan 2.png", "visit 10/Scan 10.png"]
    system_files = [
        "visit 10/._scan 2.png",
        "__MACOSX/scan.png",
        ".hidden/scan.png",
        "Thumbs.db",
        ".DS_Store",
    ]
    for name in (*expected, *system_files):
        write_image(tmp_path / name, volume.pixels[0], format="PNG")
    assert list_source_names(tmp_path) == expected


def test_file_that_is_named_twice_is_read_once(volume, tmp_path):
    file = write_image(tmp_path / "a" / "scan.png", volume.pixels[0])
    assert len(discover_sources([tmp_path, file, tmp_path / "a" / ".." / "a"])) == 1


def test_images_of_export_belong_to_it(volume, tmp_path):
    write_xml(tmp_path, volume)
    write_image(tmp_path / "other.png", volume.pixels[0])
    assert (
        list_source_names(tmp_path) == list_source_names(tmp_path, stack=True) == ["export.xml", "other.png"]
    )


def test_results_are_skipped_but_user_files_beside_them_are_not(volume, tmp_path):
    results = [
        "excluded/a.png",
        "out/report/s0123456789abcdef/a.png",
        "out/export/masks/s0123456789abcdef/0.png",
    ]
    inputs = ["out/boundaries/scan.png", "out/export/images/scan.png", "out/report/scan.png", "scan.png"]
    for name in (*results, *inputs):
        write_image(tmp_path / name, volume.pixels[0])
    (tmp_path / "out" / "run.json").touch()
    assert list_source_names(tmp_path, exclude=[tmp_path / "excluded"]) == inputs


def test_only_numbered_images_of_one_size_are_stack_candidates(volume, tmp_path):
    write_stack(tmp_path / "volume", volume.pixels)
    write_image(tmp_path / "volume" / "localizer.png", volume.pixels[0, :8])
    write_stack(tmp_path / "few", volume.pixels[:3])
    write_stack(tmp_path / "sizes", [frame[index:] for index, frame in enumerate(volume.pixels)])
    for index, frame in enumerate(volume.pixels):
        write_image(tmp_path / "patients" / f"DME-{index * 97}-1.png", frame)
    assert find_stack_candidates(discover_sources([tmp_path])) == [tmp_path / "volume"]
    assert find_stack_candidates(discover_sources([tmp_path], stack=True)) == []


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_link_cycles_end_pipes_are_skipped_and_broken_links_get_error(volume, tmp_path):
    directory = write_image(tmp_path / "in" / "a" / "scan.png", volume.pixels[0]).parents[1]
    write_image(tmp_path / "beside.png", volume.pixels[0])
    for name, target in {"a/loop": directory, "up": tmp_path, "self": "self", "gone.png": "nowhere"}.items():
        (directory / name).symlink_to(target)
    os.mkfifo(directory / "pipe.png")
    actual = {result.path.name: result.error is None for result in read_results(directory)}
    assert actual == {"scan.png": True, "gone.png": False, "self": False}


def test_empty_directory_has_no_sources_and_missing_one_is_error(tmp_path):
    assert discover_sources([tmp_path]) == []
    with pytest.raises(SettingsError, match="no file or directory"):
        discover_sources([tmp_path / "absent"])


@pytest.mark.parametrize(
    ("name", "reason", "advice"),
    [
        ("scan.oct", Reason.UNSUPPORTED, "DICOM"),
        ("0001.sdb", Reason.UNSUPPORTED, "E2E or XML"),
        ("scans.zip", Reason.UNSUPPORTED, "Unpack"),
        ("scan.vol", Reason.UNREADABLE, "lacks the signature"),
        ("notes.txt", Reason.NOT_A_SCAN, "no format"),
    ],
)
def test_unsupported_file_error_gives_export_advice(name, reason, advice, tmp_path):
    (tmp_path / name).write_text("something else")
    error = read_single_error(tmp_path)
    assert error.reason is reason and advice in str(error)


def test_reading_image_imports_no_other_formats_library(volume, tmp_path):
    script = (
        "import sys; from octgauge.readers import discovery, registry;"
        "[list(registry.read_source(source)) for source in discovery.discover_sources(sys.argv[1:])];"
        "print(*{'PIL', 'pydicom', 'gdcm', 'pandas', 'scipy', 'openpyxl'} & sys.modules.keys())"
    )
    file = write_image(tmp_path / "scan.tif", volume.pixels[0])
    assert subprocess.check_output([sys.executable, "-c", script, file], text=True).split() == ["PIL"]
