"""`crashtest`, `evaluate` and `degrade` as a user types them."""

import numpy as np
import pandas as pd
from click.testing import CliRunner
from PIL import Image

from octgauge.cli.app import app
from tests.evaluation import replicas

MODEL = f"{replicas.__file__}:predict_labels"


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_crashtest_prints_the_bracket_of_each_family(tmp_path):
    options = "--model", MODEL, "--families", "contrast", "--workers", 1, "--no-report"
    result = run_command("crashtest", replicas.write_set(tmp_path / "set"), "-o", tmp_path / "out", *options)
    assert result.exit_code == 0
    assert "Clean: MAE 1.00 px, Dice 0.900" in result.output
    limit = pd.read_csv(tmp_path / "out/limits.csv").iloc[0]
    assert (
        f"passes {limit.last_passed:g} and fails at {limit.first_failed:g} (contrast kept)" in result.output
    )


def test_evaluate_prints_the_error_and_exits_with_1_if_a_file_is_unreadable(tmp_path):
    labelled = replicas.write_set(tmp_path / "set")
    (labelled / "images/0.png").write_bytes(b"")
    result = run_command("evaluate", labelled, "-o", tmp_path / "out", "--model", MODEL, "--workers", 1)
    assert result.exit_code == 1
    assert "MAE 1.50 px, Dice 0.850" in result.output
    assert "Left out images/0.png" in result.output


def test_degrade_writes_the_image(tmp_path):
    Image.fromarray(np.full((8, 8), 200, np.uint8)).save(tmp_path / "scan.png")
    result = run_command(
        "degrade",
        tmp_path / "scan.png",
        "-o",
        tmp_path / "dim.png",
        "--family",
        "attenuation",
        "--severity",
        5,
    )
    assert result.exit_code == 0
    assert (np.asarray(Image.open(tmp_path / "dim.png")) == 30).all()
