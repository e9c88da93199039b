"""`octgauge check` as a command: its messages, its exit status, and unusual platforms."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import octgauge
from octgauge.cli.app import main
from tests.pipeline.cohorts import COMMAND, generate_angiogram, generate_line, save_image


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    """Run the command in this process on the directory `scans`; return its status and its output."""
    monkeypatch.chdir(tmp_path)
    Path("scans").mkdir()

    def run_check_command(*options):
        monkeypatch.setattr(sys, "argv", ["octgauge", "check", "scans", "-o", "out", *options])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, "".join(capsys.readouterr())

    return run_check_command


@pytest.mark.parametrize(("modality", "empty"), [("oct", "angiograms.csv"), ("octa", "thickness.csv")])
def test_single_modality_leaves_other_tables_header_only(command, modality, empty):
    save_image(Path("scans/a.png"), generate_line().pixels[0] if modality == "oct" else generate_angiogram())
    status, printed = command()
    assert status == 0
    assert printed.startswith("Measured 1 scan: 1 ")
    assert printed.endswith(f"Report: {Path('out/report/index.html').absolute()}\n")
    assert [row.split(",")[0] for row in Path("out", empty).read_text().splitlines()] == ["scan_id"]


def test_unreadable_file_is_named_and_the_status_is_1(command):
    save_image(Path("scans/a.png"), generate_line().pixels[0])
    Path("scans/b.png").touch()
    status, printed = command()
    assert status == 1
    assert "b.png: The" in printed


@pytest.mark.parametrize("name", ["empty.png", "notes.txt"])
def test_with_nothing_to_measure_the_status_is_2_and_each_file_has_its_row(command, name):
    Path("scans", name).write_text("" if name == "empty.png" else "Dilated at ten.")
    status, printed = command()
    assert (status, printed.splitlines()[0]) == (2, "No scan was measured.")
    assert name in Path("out/scans.csv").read_text()
    assert Path("out/report/index.html").is_file()


def test_empty_directory_is_refused_without_output(command):
    Path("scans/.DS_Store").write_text("litter")
    assert command() == (2, "Error: There is nothing to check in scans.\n")
    assert not Path("out").exists()


def test_invalid_flag_error_shows_the_expected_format(command):
    status, printed = command("--spacing", "3.87")
    assert status == 2
    assert "AXIALxLATERAL" in printed


def test_help_loads_no_numerical_library():
    program = "import sys, octgauge.cli.app; print({'numpy', 'pandas', 'tqdm'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


def test_console_in_cp1252_on_a_system_without_fcntl_or_the_extras(tmp_path):
    directory = tmp_path / "眼 #1 & é"
    save_image(directory / "a.png", generate_line().pixels[0])
    (directory / "Łódź.png").touch()
    absent = ["fcntl", "torch", "distributed", "pandas", "matplotlib"]
    program = f"import sys; sys.modules.update(dict.fromkeys({absent})); import octgauge.__main__"
    run = subprocess.run(
        [sys.executable, "-c", program, "check", directory, "-o", directory / "results"],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252:strict"},
    )
    assert run.stdout.startswith(b"Measured 1 scan"), run.stderr
    assert run.returncode == 1
    assert "Łódź.png" in (directory / "results" / "scans.csv").read_text("utf-8")


def test_read_only_install_and_home(tmp_path):
    """A file stands where each cache directory would go, which stops root too."""
    package = tmp_path / "site" / "octgauge"
    shutil.copytree(Path(octgauge.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in list(package.rglob("__init__.py")):
        module.with_name("__pycache__").touch()
    nowhere = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(package / "__pycache__"))
    scan = save_image(tmp_path / "a.png", generate_line().pixels[0])
    printed = subprocess.check_output(
        [*COMMAND, "check", scan, "-o", tmp_path / "out"],
        env=os.environ | nowhere | {"PYTHONPATH": str(package.parent)},
    )
    assert printed.startswith(b"Measured 1 scan")


@pytest.mark.parametrize("spelling", ["LOCAL_MEAN", " local-mean "])
def test_choices_accept_any_case_and_underscores(command, spelling):
    save_image(Path("scans/a.png"), generate_angiogram())
    assert (
        command("--vessel-method", spelling, "--grid", "Scan", "--report", "NONE", "--export", "CSV")[0] == 0
    )
    assert "local-mean" in Path("out/vessels.csv").read_text()


def test_ctrl_c_exits_with_130_and_says_how_to_resume(command, monkeypatch):
    def raise_interrupt(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr("octgauge.pipeline.api.check", raise_interrupt)
    status, printed = command()
    assert status == 130 and "resumes" in printed
