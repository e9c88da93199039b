"""The manual's examples work. Each page's `sh` and `python` examples run in order, on phantoms."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import octgauge
from octgauge.cli.app import app
from tests.phantom_sets import write_phantom_set

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
FENCE = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def find_code_blocks(page, *kinds):
    return [(kind, code) for kind, code in FENCE.findall(page.read_text("utf-8")) if kind in kinds]


def parametrize_pages(*kinds):
    pages = [page for page in PAGES if not kinds or find_code_blocks(page, *kinds)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture(scope="session")
def examples(tmp_path_factory):
    directory = tmp_path_factory.mktemp("examples")
    shutil.copytree(octgauge.demo(tmp_path_factory.mktemp("demo")).folder / "phantoms", directory / "scans")
    write_phantom_set(directory / "labelled")
    return directory


@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@parametrize_pages("sh", "python")
def test_examples_run(page, examples, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(examples, tmp_path / "work"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for kind, code in find_code_blocks(page, "sh", "python"):
        if kind == "python":
            exec(code, names)
        else:
            process = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert process.returncode == 0, f"{code}\n{process.stdout}{process.stderr}"


@parametrize_pages("console", "bash")
def test_commands_that_are_not_run_use_existing_flags_and_scripts(page):
    text = "".join(code for _, code in find_code_blocks(page, "console", "bash")).replace("\\\n", " ")
    for command, rest in re.findall(r"(?:^|&& )octgauge ([\w-]+)(.*)", text, re.MULTILINE):
        known = {flag for parameter in app.commands[command].params for flag in parameter.opts}
        assert {word for word in shlex.split(rest, comments=True) if word.startswith("-")} <= known
    for module in re.findall(r"python -m (benchmarks[\w.]+)", text):
        assert (ROOT / f"{module.replace('.', '/')}.py").is_file()


@parametrize_pages()
def test_links_lead_to_files_and_headings_that_exist(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
