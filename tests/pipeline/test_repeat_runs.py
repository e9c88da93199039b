"""A repeated run does only what is new, and ends as a fresh one would."""

import os
import shutil

import numpy as np
import pytest

from octgauge import check
from octgauge.core.errors import OutputError
from octgauge.pipeline import runner
from octgauge.results import stored_table
from tests.pipeline.cohorts import generate_line, read_output_files, save_image, write_lines


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines", 3)


def assert_equals_fresh_run(result, inputs, **options):
    fresh = check(inputs, **options)
    assert read_output_files(result.folder) == read_output_files(fresh.folder)


def test_repeat_measures_nothing(lines, output, monkeypatch):
    before = read_output_files(check(lines, output).folder)
    monkeypatch.setattr(runner, "process_source", pytest.fail)
    assert check(lines, output).reused == 3
    assert read_output_files(output) == before


def test_file_replaced_with_the_same_size_and_mtime_is_reprocessed(lines, output):
    file = save_image(lines / "extra.bmp", generate_line(1).pixels[0])
    check(lines, output)
    before = file.stat()
    save_image(file, generate_line(2).pixels[0])
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    again = check(lines, output)
    assert again.reused == 3
    assert_equals_fresh_run(again, lines)


def test_removed_file_leaves_every_output(lines, output):
    check(lines, output, export="csv")
    (lines / "1.png").unlink()
    assert_equals_fresh_run(check(lines, output, export="csv"), lines, export="csv")


@pytest.mark.parametrize("options", [{"spacing": "3.87x23"}, {"report": "none"}])
def test_changed_setting_is_applied_and_reverted(lines, output, options):
    plain = read_output_files(check(lines, output).folder)
    assert_equals_fresh_run(check(lines, output, **options), lines, **options)
    assert read_output_files(output) != plain
    assert read_output_files(check(lines, output).folder) == plain


def test_interrupted_run_with_other_settings_keeps_the_cache(lines, output, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    check(lines, output)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "process_source", raise_interrupt)
        check(lines, output, spacing="3.87x23")
    assert check(lines, output).reused == 3


def test_function_model_is_not_cached_across_runs(lines, output):
    def predict_labels(image):
        return np.repeat(np.arange(5.0)[:, None] * gap + 100, image.shape[1], axis=1)

    for gap in (10, 12):
        assert set(check(lines, output, model=predict_labels).thickness["thickness_px"]) == {gap, 4 * gap}


def test_pass_through_columns_do_not_invalidate_the_cache(lines, output, tmp_path):
    sheet = tmp_path / "sheet.csv"
    sheet.write_text("path,axial_um,visit\n0.png,3.9,1\n1.png,3.9,1\n")
    check(lines, output, metadata=sheet)
    sheet.write_text("path,axial_um,visit\n0.png,3.9,2\n1.png,3.5,1\n")
    again = check(lines, output, metadata=sheet)
    assert again.reused == 2
    assert_equals_fresh_run(again, lines, metadata=sheet)


@pytest.mark.parametrize("lost", ["cache", ".octgauge", "boundaries", "report"])
def test_deleted_directory_is_restored(lines, output, lost):
    before = read_output_files(check(lines, output).folder)
    shutil.rmtree(output / lost)
    assert read_output_files(check(lines, output).folder) == before


def test_corrupt_cache_is_recreated(lines, output):
    before = read_output_files(check(lines, output).folder)
    file = output / "cache" / "octgauge.sqlite"
    file.write_bytes(file.read_bytes()[:6000])
    assert read_output_files(check(lines, output).folder) == before


def test_users_files_in_the_output_directory_survive(lines, output):
    check(lines, output)
    user_files = dict.fromkeys(
        ("review.csv", "report/notes.txt", "boundaries/mine.npz", "cache/todo"), b"mine"
    )
    for name, content in user_files.items():
        (output / name).write_bytes(content)
    check(lines / "0.png", output)
    assert {name: (output / name).read_bytes() for name in user_files} == user_files


def test_foreign_file_with_a_table_name_is_refused_early(lines, output):
    output.mkdir()
    (output / "thickness.csv").write_text("mine")
    with pytest.raises(OutputError, match=r"thickness\.csv was not written by octgauge"):
        check(lines, output)
    assert read_output_files(output) == {"thickness.csv": b"mine"}


@pytest.mark.parametrize("inside", ["results", "."])
def test_output_may_lie_in_the_input(lines, inside):
    for _ in range(2):
        assert len(check(lines, lines / inside, export="masks").scans) == 3


def test_scans_in_a_directory_with_the_name_of_our_exports_are_found(tmp_path):
    write_lines(tmp_path / "export", 2)
    for _ in range(2):
        assert len(check(tmp_path, tmp_path, export="csv").scans) == 2


def test_result_never_shows_a_later_runs_numbers(lines, output, monkeypatch):
    small = check(lines, output)
    monkeypatch.setattr(stored_table, "MAX_BUFFERED_BYTES", 0)
    large = check(lines, output)
    assert len(large.bscans) == 3
    check(lines, output, spacing="3.87x23")
    assert small.thickness["thickness_um"].isna().all()
    with pytest.raises(OutputError, match="replaced"):
        _ = large.thickness
    with pytest.raises(OutputError, match="replaced"):
        small.boundaries(small.scans["scan_id"][0])


def test_only_the_worst_scans_of_a_large_cohort_get_images(lines, output, monkeypatch):
    for rows in (200, 170):  # the retina leaves through the bottom edge
        save_image(
            lines / f"cut {rows}.png",
            np.vstack([generate_line().pixels[0, :40]] * 3 + [generate_line().pixels[0, :rows]]),
        )
    monkeypatch.setattr(runner, "MAX_WORST_SCANS", 1)
    scans = check(lines, output, report="worst", modality="oct").scans
    worst = scans.loc[scans["expected_error_px"].idxmax(), "scan_id"]
    assert [image.name[:17] for image in output.glob("report/**/*.jpg")] == [worst]
    assert check(lines, output, report="worst", modality="oct").reused == 5
