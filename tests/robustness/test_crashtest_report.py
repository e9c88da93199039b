"""The crash test's report: its content, and its first screen in a browser."""

import base64
import re
from html import unescape

import cv2
import numpy as np
import pytest

from octgauge import crashtest
from octgauge.evaluation.study.models import validate_models
from octgauge.evaluation.study.scoring import StudyPlan
from octgauge.robustness.layers.limits import Trial
from octgauge.robustness.layers.report.examples import build_trial_example
from octgauge.robustness.unlabelled import ArrayBScan
from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import STANDARD
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.evaluation import replicas
from tests.report.drivers import launch_chromium

MARKUP_TEXT = "<i>$\\x$</i>"
VIEWPORT = {"width": 1280, "height": 720}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    labelled = replicas.write_set(
        directory / "set", 4, case=["a", "b", "=1+1", MARKUP_TEXT], group=MARKUP_TEXT
    )
    models = {"weak": replicas.predict_labels, MARKUP_TEXT: replicas.predict_constant}
    return crashtest(labelled, directory / "out", model=models, families="axial,gaussian+defocus,contrast")


def test_report_has_the_papers_tables_and_figures_and_needs_no_other_file(study):
    page = study.report.read_text("utf-8")
    assert set(re.findall(r"Table (\d)", page)) == set("135678")
    for extension in ("png", "pdf"):
        assert {file.name[6] for file in study.output.glob(f"figures/*.{extension}")} == set("2456789")
    assert all(link.startswith("data:") for link in re.findall(r'(?:src|href)="([^"]*)', page))
    assert str(study.output.parent) not in page
    assert "1.50 ± 1.29" in page  # the cases' errors are 0, 1, 2 and 3
    for setting in ("contrast kept: 0.9, 0.8, 0.65, 0.5, 0.35", "seed 20260927", "30 tests", "±1 px"):
        assert setting in unescape(page)


def test_users_text_stays_text(study):
    page = study.report.read_text("utf-8")
    assert MARKUP_TEXT not in page and MARKUP_TEXT in unescape(page)
    assert ",'=1+1," in (study.output / "evaluations.csv").read_text("utf-8")


def test_first_screen_agrees_with_the_limits_and_its_example_can_be_toggled_and_enlarged(study):
    with launch_chromium() as driver:
        page = driver.tab
        page.set_viewport_size(VIEWPORT)
        page.goto(study.report.as_uri())
        for index, (_, limits) in enumerate(study.limits.groupby("model", sort=False)):
            page.locator("#first-screen nav button").nth(index).click()
            rows = page.locator(".overview:visible tbody tr")
            for text, limit in zip(rows.all_inner_texts(), limits.itertuples(), strict=True):
                parameters = [
                    "-" if np.isnan(value) else f"{value:g}"
                    for value in (limit.last_passed, limit.first_failed)
                ]
                assert text.split("\t")[:4] == [limit.family, *parameters, limit.unit]
                assert text.split("\t")[4].startswith(limit.boundary or "-")
            box = page.locator("#first-screen").bounding_box()
            assert box["y"] + box["height"] <= VIEWPORT["height"]
        rows.last.click()
        assert page.inner_text(".view:visible").startswith(limits["family"].iloc[-1])
        page.click("button:visible:text('Clean scan')")
        assert page.inner_text(".view:visible").startswith("clean")
        page.click(".view:visible svg")
        assert page.locator(".view:visible svg").bounding_box()["width"] > 0.9 * VIEWPORT["width"]
        page.keyboard.press("Escape")
        assert page.locator(".is-enlarged").count() == 0
        assert driver.errors == []


def test_example_hides_text_that_is_burned_in_beside_the_retina():
    phantom = generate_bscan_phantom(1)
    image, baseline = phantom.pixels[0].copy(), int(phantom.boundaries[0, 0].min()) - 10
    cv2.putText(image, "DOE, JANE 1950-01-01", (130, baseline), cv2.FONT_HERSHEY_SIMPLEX, 0.5, 255)
    models = validate_models(
        {"model": lambda image: phantom.boundaries[0]}, lambda: [image], None, None, None
    )
    plan = StudyPlan(models, phantom.names, build_conditions(STANDARD, "contrast"), seed=0)
    trial = Trial(
        condition=plan.conditions[1],
        dice_loss=0,
        boundary="ILM",
        boundary_change_px=0,
        example=(ArrayBScan(image, "", ""), 1),
    )
    example = build_trial_example(plan, 0, trial)
    for view in (example.clean, example.degraded):
        shown = cv2.imdecode(np.frombuffer(base64.b64decode(view.jpeg), np.uint8), cv2.IMREAD_GRAYSCALE)
        assert shown[:24].max() < 100 < shown[30:].max()
