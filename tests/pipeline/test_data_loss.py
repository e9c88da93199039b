"""No run under default settings destroys results, corrections or a user's own files."""

import shutil

import pytest

from octgauge import check, demo
from octgauge.core.errors import OutputError
from octgauge.pipeline import runner
from octgauge.storage.run_info import require_complete_run
from tests.pipeline.cohorts import generate_line, read_output_files, save_image, write_lines


@pytest.fixture
def lines(tmp_path):
    return write_lines(tmp_path / "lines", 2)


@pytest.mark.parametrize("content", [b"", b"Not a scan."])
def test_run_that_measures_nothing_changes_nothing(lines, output, tmp_path, content):
    before = read_output_files(check(lines, output, export="csv").folder)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/file.png").write_bytes(content)
    result = check(tmp_path / "other", output, export="csv")
    assert (result.exit_status, len(result.scans)) == (2, 1)
    assert "left as they are" in result.notes[0]
    assert read_output_files(output) == before
    assert check(lines, output, export="csv").reused == 2


@pytest.mark.parametrize("is_finished", [True, False])
def test_demo_refuses_the_directory_of_a_study(lines, output, is_finished):
    check(lines, output)
    if not is_finished:
        (output / "scans.csv").unlink()
    before = read_output_files(output)
    with pytest.raises(OutputError, match="directory of its own"):
        demo(output)
    assert read_output_files(output) == before


@pytest.mark.parametrize("edited_pattern", ["boundaries/*/*.csv", "dataset.csv"])
@pytest.mark.parametrize("export", [None, "csv"])
def test_corrected_export_survives_any_rerun(lines, output, edited_pattern, export):
    check(lines, output, export="masks")
    for path in (output / "export").glob(edited_pattern):
        path.write_bytes(path.read_bytes() + b"\r\n")
    before = read_output_files(output / "export")
    (lines / "1.png").unlink()
    save_image(lines / "2.png", generate_line(2).pixels[0])
    result = check(lines, output, export=export, spacing="2x23")
    assert before.items() <= read_output_files(output / "export").items()
    assert any("has been edited" in note for note in result.notes) == bool(export)
    assert check(lines, output, export=export, spacing="2x23").reused == 2


def test_users_cache_database_is_left_alone(lines, output):
    (output / "cache").mkdir(parents=True)
    (output / "cache/records.sqlite").write_text("mine")
    check(lines, output)
    assert (output / "cache/records.sqlite").read_text() == "mine"


def test_output_equal_to_input_finds_scans_in_directories_with_our_names(tmp_path):
    directories = ("report", "boundaries", "figures", "cache", "review")
    for seed, name in enumerate(directories):
        save_image(tmp_path / name / "mine.png", generate_line(seed).pixels[0])
    for _ in range(2):
        scans = check(tmp_path, tmp_path, export="masks").scans
        assert sorted(scans["path"]) == sorted(str(tmp_path / name / "mine.png") for name in directories)


def test_interrupted_run_with_new_settings_is_detected(lines, output, monkeypatch):
    def interrupt_at_second_source(config, staging, job):
        if job.index == 1:
            raise KeyboardInterrupt
        return process_source(config, staging, job)

    check(lines, output)
    process_source = runner.process_source
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(runner, "process_source", interrupt_at_second_source)
        check(lines, output, spacing="3.87x23")
    assert not (output / "report/index.html").exists()
    with pytest.raises(OutputError, match="incomplete"):
        require_complete_run(output)
    assert check(lines, output, spacing="3.87x23").reused == 1
    assert read_output_files(output) == read_output_files(
        (fresh := check(lines, spacing="3.87x23")).folder
    ), fresh


def test_results_copied_without_manifest_can_be_updated(lines, output):
    table = (check(lines, output).folder / "thickness.csv").read_bytes()
    shutil.rmtree(output / ".octgauge")
    result = check(lines, output, spacing="3.87x23")
    assert result.thickness["thickness_um"].notna().all()
    assert (output / "backup-1/thickness.csv").read_bytes() == table
    assert "backup-1" in result.notes[-1]
