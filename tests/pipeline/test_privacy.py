"""A patient's identity stays where it was, and users' text stays text."""

import csv
import io
import sqlite3
import sys
import zlib
from contextlib import closing

import numpy as np
import pytest
from PIL.PngImagePlugin import PngInfo

from octgauge import check
from tests.pipeline.cohorts import generate_angiogram, generate_line, generate_volume, save_image
from tests.readers import dicom_writers, heidelberg_writers, writers

BIRTH = "19470315"
IN_HEADERS = (writers.SURNAME, "llerov", writers.PATIENT_ID, BIRTH)
NAME, NUMBER, BORN = IN_PATHS = ("Quixote", "ID5550199", "1951-07-23")
MAY_HOLD_PATHS = {"scans.csv", "metadata_template.csv", "paths.js"}


def write_named_cohort(directory):
    directory.mkdir()
    volumes = (
        writers.create_raster_volume(np.roll(generate_volume().pixels[3:6], shift, axis=2))
        for shift in range(9)
    )
    stem = f"{NAME}_{NUMBER}_{BORN}"
    heidelberg_writers.write_vol(directory / f"{stem}.vol", next(volumes))
    heidelberg_writers.write_xml(directory / stem, next(volumes))
    heidelberg_writers.write_e2e(
        directory / f"{stem}.E2E", heidelberg_writers.build_e2e_records(next(volumes))
    )
    writers.write_topcon(directory / f"{stem}.fda", next(volumes))
    dicom_writers.save_dataset(
        directory / stem.upper(), dicom_writers.create_bscan_dataset(next(volumes), PatientBirthDate=BIRTH)
    )
    caption = PngInfo()
    caption.add_text("Comment", " ".join(IN_HEADERS))
    writers.write_image(directory / f"{stem}.png", generate_line().pixels[0], pnginfo=caption)
    plex = f"{NAME}__{NUMBER}_{BORN}_Male_Angio (3mmx3mm)_120000_OS_120000_Angiography_Superficial.bmp"
    save_image(directory / plex, generate_angiogram())
    (directory / f"{stem} cut.vol").write_bytes((directory / f"{stem}.vol").read_bytes()[:3000])
    (directory / f"{stem}.txt").write_text(" ".join(IN_HEADERS))
    return directory


def read_decompressed(path):
    """A file's bytes, with whatever it holds compressed."""
    content = path.read_bytes()
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            content += b" ".join([*map(str.encode, arrays), arrays["metadata"].item()])
    if path.name == "octgauge.sqlite":
        with closing(sqlite3.connect(path)) as cache:
            content += b"".join(
                zlib.decompress(body) for (body,) in cache.execute("SELECT value FROM results")
            )
    return content


def test_headers_are_written_nowhere_and_paths_only_to_documented_files(tmp_path, capfd):
    result = check(write_named_cohort(tmp_path / NAME), tmp_path / f"{NAME} out", export="masks", workers=1)
    assert (result.measured, result.counts["error"], result.counts["skipped"]) == (7, 1, 1)
    files = [path for path in result.folder.rglob("*") if path.is_file()]
    written = {path.relative_to(result.folder).as_posix(): read_decompressed(path) for path in files}
    written["the terminal"] = "".join(capfd.readouterr()).encode()

    def find_files_containing(secrets):
        encodings = ("utf-8", "latin-1", "utf-16-le")
        spellings = [secret.encode(encoding).lower() for secret in secrets for encoding in encodings]
        return {
            name
            for name, content in written.items()
            if any(spelling in name.lower().encode() + content.lower() for spelling in spellings)
        }

    assert find_files_containing(IN_HEADERS) == set()
    assert find_files_containing(IN_PATHS) == MAY_HOLD_PATHS


def test_skipped_image_gets_no_thumbnail(tmp_path):
    page = np.full((300, 400), 255, np.uint8)
    page[40:260:20, 30:370] = 0
    result = check(save_image(tmp_path / "letter.png", page))
    assert result.scans["verdict"].tolist() == ["skipped"]
    assert not list(result.folder.rglob("*.jpg"))


@pytest.mark.skipif(sys.platform == "win32", reason="Windows allows no such file name")
def test_name_or_cell_that_looks_like_a_formula_or_html_stays_text(tmp_path, output, monkeypatch):
    name, cell = "=1+1 <img src=x onerror=alert(1)>.png", '@SUM(A1)\n"</script>"'
    monkeypatch.chdir(tmp_path)
    save_image(tmp_path / name, generate_line().pixels[0])
    with (tmp_path / "sheet.csv").open("w", newline="") as sheet:
        csv.writer(sheet).writerows([["path", "=dose", "participant"], [name, "-2+3", cell]])
    result = check(name, output, metadata="sheet.csv", export="csv")

    for table in output.rglob("*.csv"):
        rows = csv.reader(io.StringIO(table.read_text("utf-8-sig"), newline=""))
        assert not [text for row in rows for text in row if text.startswith(("=", "@", "-2+"))], table.name
    assert result.scans.loc[0, ["path", "=dose", "participant"]].tolist() == [name, "-2+3", cell]
    assert set(result.thickness["participant"]) == {cell}
    assert not [page for page in output.glob("report/**/*.*") if b"alert(1)" in page.read_bytes()]
    # The template names the scan and carries the cells, in spite of the apostrophes that protect them.
    again = check(name, metadata=output / "metadata_template.csv")
    assert again.scans.loc[0, ["=dose", "participant"]].tolist() == ["-2+3", cell]
