import errno
import pickle
import shutil
from pathlib import Path

import pytest

from octgauge.core.errors import OutputError
from octgauge.storage.atomic import write_new_file
from octgauge.storage.manifest import STATE_DIRECTORY
from octgauge.storage.output_directory import OutputDirectory
from octgauge.storage.result_cache import CACHE_FILE, ResultCache
from octgauge.storage.run_info import read_run_info, require_complete_run, write_run_info


def write_once(path, name, content):
    with OutputDirectory(path) as output:
        output.write_file(name, content)
        return output


def test_later_run_replaces_our_file(tmp_path):
    write_once(tmp_path, "a/b.csv", "one")
    assert write_once(tmp_path, "a/b.csv", "two").backups == []
    assert (tmp_path / "a/b.csv").read_text() == "two"


def test_users_file_is_not_overwritten(tmp_path):
    (tmp_path / "scans.csv").write_text("mine")
    with pytest.raises(OutputError, match="not written by octgauge"):
        write_once(tmp_path, "scans.csv", "generated")
    assert (tmp_path / "scans.csv").read_text() == "mine"


def test_edit_to_our_file_is_kept_under_another_name(tmp_path):
    for edit in ("first edit", "second edit"):
        write_once(tmp_path, "scans.csv", "generated")
        (tmp_path / "scans.csv").write_text(edit)
    assert write_once(tmp_path, "scans.csv", "new").backups == [tmp_path / "scans.edited-2.csv"]
    assert sorted(p.read_text() for p in tmp_path.glob("*.csv")) == ["first edit", "new", "second edit"]


def test_copied_directory_keeps_its_manifest(tmp_path):
    write_once(tmp_path / "a", "scans.csv", "one")
    shutil.copytree(tmp_path / "a", tmp_path / "b", copy_function=shutil.copyfile)
    assert write_once(tmp_path / "b", "scans.csv", "two").backups == []


def test_after_corruption_of_the_manifest_the_same_content_is_accepted(tmp_path):
    write_once(tmp_path, "scans.csv", "one")
    (tmp_path / STATE_DIRECTORY / "ledger.sqlite").write_bytes(b"rubbish" * 1000)
    write_once(tmp_path, "scans.csv", "one")
    write_once(tmp_path, "scans.csv", "two")
    assert (tmp_path / "scans.csv").read_text() == "two"


def test_only_our_stale_unedited_files_are_removed(tmp_path):
    for name in ("r/old/stale", "r/kept", "r/edited", "elsewhere"):
        write_once(tmp_path, name, "generated")
    (tmp_path / "r/edited").write_text("edited")
    (tmp_path / "r/foreign").write_text("foreign")
    with OutputDirectory(tmp_path) as output:
        output.retain_files(["r/kept"])
        output.write_file("r/new", "generated")
        output.remove_stale_files("r")
    assert {p.name for p in (tmp_path / "r").iterdir()} == {"kept", "edited", "foreign", "new"}
    assert (tmp_path / "elsewhere").exists()


def test_interrupted_stream_leaves_the_old_file(tmp_path):
    write_once(tmp_path, "t.csv", "old")
    with (
        pytest.raises(KeyboardInterrupt),
        OutputDirectory(tmp_path) as output,
        output.open_file("t.csv") as file,
    ):
        file.write(b"half")
        raise KeyboardInterrupt
    assert (tmp_path / "t.csv").read_text() == "old"


def test_worker_stages_and_the_run_commits(tmp_path):
    with OutputDirectory(tmp_path) as output:
        staged = pickle.loads(pickle.dumps(output.staging)).stage_file(b"pixels")
        output.commit_files({"b/s.npz": staged})
        assert output.get_digest("b/s.npz") == staged.digest
    assert (tmp_path / "b/s.npz").read_bytes() == b"pixels"


def test_inaccessible_staging_area_mentions_shared_storage(tmp_path):
    with pytest.raises(OutputError, match="shared storage"):
        OutputDirectory(tmp_path / "not mounted").staging.require_access()


def test_one_command_does_not_replace_the_results_of_another(tmp_path):
    with OutputDirectory(tmp_path) as output:
        output.begin_run("evaluate")  # a run without results reserves nothing
        output.begin_run("crashtest")
        output.write_file("run.json", "{}")
        output.begin_run("crashtest")
        with pytest.raises(OutputError, match="results of octgauge crashtest"):
            output.begin_run("check")


def test_second_run_is_refused_while_the_first_lasts(tmp_path):
    with OutputDirectory(tmp_path), pytest.raises(OutputError, match="Another octgauge run"):
        write_once(tmp_path, "t.csv", "two")


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        (PermissionError(errno.EACCES, "Access is denied"), "Excel"),
        (OSError(errno.ENOSPC, "No space"), "full"),
    ],
)
def test_failed_write_gives_advice_and_can_be_retried(tmp_path, monkeypatch, error, advice):
    def raise_error(*_):
        raise error

    write_once(tmp_path, "t.csv", "old")
    with monkeypatch.context() as patch, pytest.raises(OutputError, match=advice):
        patch.setattr(Path, "replace", raise_error)
        write_once(tmp_path, "t.csv", "new")
    assert (tmp_path / "t.csv").read_text() == "old"
    assert write_once(tmp_path, "t.csv", "newer").backups == []


def run_command(path, content, *, finish=True):
    with OutputDirectory(path) as output:
        output.begin_run("check", entry_page="index.html")
        output.write_file("t.csv", content)
        if finish:
            output.write_file("index.html", "page")
            write_run_info(output, "check", {"counts": {}})
        return output


def test_run_that_stops_after_replacing_a_file_is_detected(tmp_path):
    run_command(tmp_path, "old")
    run_command(tmp_path, "old", finish=False)
    require_complete_run(tmp_path)
    run_command(tmp_path, "new", finish=False)
    assert not (tmp_path / "index.html").exists()
    with pytest.raises(OutputError, match="incomplete"):
        require_complete_run(tmp_path)
    run_command(tmp_path, "new")
    require_complete_run(tmp_path)
    assert (tmp_path / "index.html").exists()
    assert read_run_info(tmp_path)["command"] == "check"


def test_results_copied_without_manifest_are_backed_up_not_refused(tmp_path):
    run_command(tmp_path, "old")
    shutil.rmtree(tmp_path / STATE_DIRECTORY)
    write_once(tmp_path, "run.json", (tmp_path / "run.json").read_text())  # the adoption outlasts one run
    assert run_command(tmp_path, "new").backups == [tmp_path / "backup-1" / "t.csv"]
    assert (tmp_path / "backup-1" / "t.csv").read_text() == "old"


def test_edited_stale_file_is_backed_up_when_its_name_returns(tmp_path):
    write_once(tmp_path, "r/a.csv", "generated")
    (tmp_path / "r/a.csv").write_text("edited")
    with OutputDirectory(tmp_path) as output:
        output.remove_stale_files("r")
    assert write_once(tmp_path, "r/a.csv", "new").backups == [tmp_path / "r/a.edited-1.csv"]


def test_cache_recovers_from_corruption_and_leaves_other_files(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "cache/records.sqlite").write_text("mine")
    (tmp_path / CACHE_FILE).write_bytes(b"rubbish" * 1000)
    with OutputDirectory(tmp_path) as output, ResultCache(output) as cache:
        cache.put("a", b"1")
        cache.put("b", b"2")
        cache.retain_only(["b"])
        assert ("a" in cache, cache.get("b")) == (False, b"2")
    assert (tmp_path / "cache/records.sqlite").read_text() == "mine"


def test_write_new_file_refuses_to_replace_other_content(tmp_path):
    path = tmp_path / "new" / "scan.png"
    write_new_file(path, b"one")
    write_new_file(path, b"one")
    with pytest.raises(OutputError, match="not overwritten"):
        write_new_file(path, b"two")
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"one"]
