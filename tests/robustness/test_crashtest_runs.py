"""Running a study: failing models, several models, resuming, workers, and scans without labels."""

import shutil
import threading

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats

import octgauge
from octgauge.core.errors import ModelError, OutputError, SettingsError
from octgauge.core.segmentation import BOUNDARY_NAMES
from octgauge.evaluation.study import score_store
from octgauge.evaluation.study.scoring import score_scan
from octgauge.oct.segmentation.external.network_adapter import NetworkAdapter
from octgauge.robustness.api import MARGIN_PX
from octgauge.simulation.degradations.ladders import STANDARD, Ladder
from octgauge.simulation.phantoms.oct import generate_volume_phantom
from tests.evaluation import replicas
from tests.oct.segmentation.test_user_models import write_onnx

SHORT = Ladder("short", {"gaussian": (0.1,), "attenuation": (0.5,)}, ("gaussian", "attenuation"))
SHORT_EVALUATIONS = 5
FIVE = ",".join(replicas.NAMES)


def run_crashtest(dataset, output, model=replicas.predict_labels, **options):
    return octgauge.crashtest(
        dataset, output, model=model, **{"ladder": SHORT, "report": False, "workers": 1} | options
    )


def read_tables(result):
    return {path.name: path.read_bytes() for path in result.output.glob("*.csv")}


def has_note(result, text):
    return any(text in note for note in result.notes)


@pytest.fixture
def labelled(tmp_path):
    return replicas.write_set(tmp_path / "set")


@pytest.fixture
def output(tmp_path):
    return tmp_path / "out"


def raise_error():
    raise RuntimeError("no retina")


@pytest.mark.parametrize(
    "failure",
    [
        raise_error,
        lambda: np.nan,
        lambda: np.full((6, 64, 20), np.nan),
        lambda: None,
        lambda: np.zeros((3, 3)),
    ],
)
def test_failure_on_one_image_gets_the_worst_score_and_the_run_continues(labelled, output, failure):
    dimmed = replicas.create_image(1) / 255 / 2

    def fail_on_dimmed_image(image):
        return failure() if np.allclose(image, dimmed) else replicas.predict_labels(image)

    result = run_crashtest(labelled, output, fail_on_dimmed_image)
    failed = result.evaluations.query("failed == 1")[["case", "family", "macro_mae", "macro_dice"]]
    assert failed.to_numpy().tolist() == [["eye1", "attenuation", replicas.HEIGHT, 0]]
    assert has_note(result, "no answer in 1 of 15")


def test_a_failure_on_the_first_clean_scan_does_not_stop_the_run(labelled, output):
    first = replicas.create_image(0) / 255
    result = run_crashtest(
        labelled,
        output,
        lambda image: raise_error() if np.allclose(image, first) else replicas.predict_boundaries(image),
    )
    assert result.evaluations["failed"].sum() == 1
    assert "RuntimeError: no retina" in result.first_error


def test_columns_left_unanswered_count_as_the_worst_and_are_mentioned(labelled, output):
    def abstain_on_five_columns(image):
        return np.where(np.arange(replicas.WIDTH) < 5, np.nan, replicas.predict_constant(image))

    result = run_crashtest(labelled, output, abstain_on_five_columns)
    assert set(result.evaluations["macro_mae"]) == {replicas.HEIGHT / 4}
    assert has_note(result, "25.0% of the valid columns unanswered")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda image: replicas.predict_labels(image).T, r"shape \(20, 64\)"),
        (lambda image: replicas.predict_labels(image) + 1, "labels up to 6"),
        (lambda image: replicas.predict_labels(image) // 2, "labels up to 2 only"),
        (lambda image: replicas.predict_scores(image)[:4], "scores for 4 classes"),
        (lambda image: image, "not whole numbers"),
        (lambda image: raise_error(), "failed on every clean scan"),
    ],
)
def test_a_model_that_does_not_fit_is_refused_before_anything_is_written(labelled, output, model, message):
    with pytest.raises(ModelError, match=message):
        run_crashtest(labelled, output, model)
    assert not output.exists()


def test_models_are_compared_on_the_same_images(labelled, output):
    result = run_crashtest(
        labelled,
        output,
        {
            "labels": replicas.predict_labels,
            "normalising": replicas.predict_normalized,
            "copy": replicas.predict_labels,
        },
    )
    by_model = dict(list(result.evaluations.groupby("model")))
    assert by_model["labels"]["macro_mae"].tolist() == by_model["copy"]["macro_mae"].tolist()
    dimmed = result.cases.query("family == 'attenuation'").pivot(
        index="case", columns="model", values="macro_dice"
    )
    row = result.comparison.query(
        "model == 'normalising' and family == 'attenuation' and outcome == 'macro_dice'"
    )
    assert row["p"].item() == pytest.approx(stats.ttest_rel(dimmed["normalising"], dimmed["labels"]).pvalue)
    assert row["mean_difference"].item() == pytest.approx((dimmed["normalising"] - dimmed["labels"]).mean())
    assert has_note(result, "normalising gives the same result at every severity of attenuation")
    assert not has_note(result, "labels gives the same")


def test_models_with_different_boundaries_are_scored_on_those_in_common(labelled, output):
    def predict_outer_boundaries(image):
        return replicas.predict_boundaries(image)[[0, -1]]

    result = run_crashtest(
        labelled, output, [replicas.predict_boundaries, predict_outer_boundaries], boundaries=["ILM", "OBRPE"]
    )
    assert [name for name in result.cases if name.startswith("mae_")] == ["mae_ILM", "mae_OBRPE"]
    assert (result.comparison["mean_difference"] == 0).all()


def test_a_change_that_is_not_significant_does_not_pass(labelled, output):
    def fail_on_one_image(image):
        return replicas.predict_constant(image) + 6 * np.allclose(image, replicas.create_image(1) / 255 / 2)

    tests = run_crashtest(labelled, output, fail_on_one_image).tests
    assert (tests["p"] > 0.4).all()
    assert tests["margin_result"].tolist() == ["passed", "passed", "inconclusive", "inconclusive"]


def test_a_model_that_never_answers_does_not_pass_for_never_getting_worse(labelled, output):
    tests = run_crashtest(labelled, output, lambda image: replicas.predict_boundaries(image) * np.nan).tests
    assert (tests["mean_change"] == 0).all()
    assert set(tests["margin_result"]) == {"inconclusive"}


def test_two_cases_get_no_p_value_and_pass_nothing(tmp_path, output):
    result = run_crashtest(replicas.write_set(tmp_path / "two", cases=2), output)
    assert result.tests[["p", "p_adjusted"]].isna().all(axis=None)
    assert set(result.tests["margin_result"]) == {"untested"}
    assert has_note(result, "Too few cases")


def test_further_families_and_pairs_are_scored_against_labels_that_moved_with_the_retina(tmp_path, output):
    ladder = Ladder("mine", {"tilt": (20,), "attenuation": (1,), "jitter": (1,)})
    result = run_crashtest(
        replicas.write_set(tmp_path / "one", 1), output, ladder=ladder, families="jitter,tilt+attenuation"
    )
    moved = result.evaluations.query("family != 'clean'")
    assert moved["family"].tolist() == ["jitter"] * 3 + ["tilt+attenuation"] * 3
    assert (moved["macro_mae"] == 0).all()


@pytest.fixture
def onnx_model(tmp_path):
    return write_onnx(tmp_path / "bands.onnx")


def test_interrupted_run_resumes_and_ends_as_an_uninterrupted_one(
    labelled, output, tmp_path, onnx_model, monkeypatch
):
    def interrupt_last_scan(plan, scan):
        if scan.case == "eye2":
            raise KeyboardInterrupt
        return score_scan(plan, scan)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(score_store, "score_scan", interrupt_last_scan)
        run_crashtest(labelled, output, onnx_model)
    resumed = run_crashtest(labelled, output, onnx_model)
    assert resumed.reused == 2
    assert read_tables(resumed) == read_tables(
        run_crashtest(labelled, tmp_path / "uninterrupted", onnx_model)
    )


def test_only_changed_scans_and_settings_are_scored_again(labelled, output, onnx_model):
    run_crashtest(labelled, output, onnx_model)
    assert run_crashtest(labelled, output, onnx_model, margin_px=2).reused == 3
    replicas.create_boundary_table(1).to_csv(labelled / "lines/1.csv", index=False)
    result = run_crashtest(labelled, output, onnx_model)
    assert result.reused == 2
    assert result.cases.query("family == 'clean'")["macro_mae"].tolist() == [0, 0, 2]
    assert run_crashtest(labelled, output, onnx_model, seed=1).reused == 0
    write_onnx(onnx_model, gray_levels=replicas.GRAY_LEVELS + 1)
    assert run_crashtest(labelled, output, onnx_model, seed=1).reused == 0


def test_function_model_is_never_cached_across_runs(labelled, output):
    assert [run_crashtest(labelled, output).reused for _ in range(2)] == [0, 0]


def test_scan_that_ran_out_of_memory_is_tried_again(labelled, output, onnx_model, monkeypatch):
    predict = NetworkAdapter.__call__

    def exhaust_memory(adapter, image):
        if np.allclose(image, replicas.create_image(1) / 255 / 2):
            raise MemoryError
        return predict(adapter, image)

    with monkeypatch.context() as patch:
        patch.setattr(NetworkAdapter, "__call__", exhaust_memory)
        assert run_crashtest(labelled, output, onnx_model).evaluations["failed"].sum() == 1
    result = run_crashtest(labelled, output, onnx_model)
    assert (result.reused, result.evaluations["failed"].sum()) == (2, 0)


def test_the_tables_are_the_same_for_any_number_of_workers(labelled, tmp_path):
    model = f"{replicas.__file__}:predict_boundaries"
    alone, shared = (
        run_crashtest(labelled, tmp_path / str(n), model, workers=n, bisections=0) for n in (1, 2)
    )
    assert read_tables(alone) == read_tables(shared)


def test_unpicklable_function_runs_in_this_process(labelled, output):
    lock = threading.Lock()
    result = run_crashtest(labelled, output, lambda image: lock and replicas.predict_labels(image), workers=2)
    assert len(result.evaluations) == 3 * SHORT_EVALUATIONS


def test_a_scan_gets_the_same_noise_whatever_its_name_and_the_other_scans(labelled, tmp_path):
    whole = run_crashtest(labelled, tmp_path / "whole").evaluations.query("case == 'eye2'")
    shutil.copy(labelled / "images/2.png", labelled / "renamed.png")
    (labelled / "dataset.csv").write_text("image,boundaries,case\nrenamed.png,lines/2.csv,x\n")
    alone = run_crashtest(labelled, tmp_path / "alone").evaluations
    assert alone["macro_dice"].tolist() == whole["macro_dice"].tolist()
    assert alone.query("family == 'gaussian'")["macro_dice"].nunique() == 3


def test_an_unreadable_scan_is_named_and_the_rest_are_scored(labelled, output):
    (labelled / "images/0.png").write_bytes(b"not an image")
    result = run_crashtest(labelled, output)
    assert list(result.unreadable) == ["images/0.png"]
    assert set(result.evaluations["case"]) == {"eye1", "eye2"}


def test_neither_a_users_file_nor_another_commands_results_are_overwritten(labelled, output, tmp_path):
    before = read_tables(run_crashtest(labelled, output))
    with pytest.raises(OutputError, match="crashtest"):
        octgauge.evaluate(labelled, output, model=replicas.predict_labels)
    assert before == {path.name: path.read_bytes() for path in output.glob("*.csv")}
    (tmp_path / "tests.csv").write_text("mine")
    with pytest.raises(OutputError, match="not written by octgauge"):
        run_crashtest(labelled, tmp_path)
    assert (tmp_path / "tests.csv").read_text() == "mine"


def predict_bright_band(image):
    """Two boundaries around each column's brightest row."""
    return ndimage.uniform_filter(image, 9).argmax(axis=0) + np.array([[-5.0], [5.0]])


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    directory = tmp_path_factory.mktemp("unlabelled")
    (directory / "volumes").mkdir()
    (directory / "loose").mkdir()
    (directory / "volumes/Roe notes.txt").write_text("not a scan")
    for seed in range(3):
        first, second = map(
            Image.fromarray, generate_volume_phantom(seed, bscans=2, height=256, width=256).pixels
        )
        first.save(directory / f"volumes/Jane Roe {seed}.tif", save_all=True, append_images=[second])
        first.save(directory / f"loose/{seed}.png")
    return directory


def test_loose_images_measure_stability_and_get_no_p_values(unlabelled, output):
    result = run_crashtest(unlabelled / "loose", output, predict_bright_band)
    assert result.summary.query("family == 'clean'")["mean"].tolist() == [0, 1]
    assert result.tests["p"].isna().all()
    assert result.summary["ci_low"].isna().all()
    assert has_note(result, "stability, not accuracy")
    assert not has_note(result, "hardly depends")
    with pytest.raises(SettingsError, match="no test split"):
        run_crashtest(unlabelled / "loose", output, split="test")


def test_a_sheet_can_give_loose_images_their_cases(unlabelled, output):
    (unlabelled / "cases.csv").write_text("image,case\nloose/0.png,a\nloose/1.png,b\nloose/2.png,c\n")
    result = run_crashtest(unlabelled / "cases.csv", output, predict_bright_band)
    assert set(result.cases["case"]) == set("abc")
    assert result.tests["p"].notna().all()


def test_a_volume_is_one_case_and_file_names_stay_in_one_table(unlabelled, output):
    result = run_crashtest(unlabelled / "volumes", output, predict_bright_band)
    assert result.cases.drop_duplicates("case")["scans"].tolist() == [2, 2, 2]
    assert result.tests["p"].notna().all()
    assert [name for name, content in read_tables(result).items() if b"Roe" in content] == ["scans.csv"]
    assert read_tables(result)["scans.csv"].count(b"Roe") == 4


@pytest.mark.parametrize("model", [replicas.predict_constant, lambda image: np.zeros(image.shape, int)])
def test_a_model_that_ignores_its_input_is_flagged_and_passes_nothing(unlabelled, output, model):
    result = run_crashtest(unlabelled / "volumes", output, model)
    assert has_note(result, "hardly depends on its input")
    assert "passed" not in set(result.tests["margin_result"])


def test_without_labels_boundaries_need_no_names(output):
    result = run_crashtest(
        replicas.create_image(), output, lambda image: replicas.predict_boundaries(image)[:3]
    )
    assert [name for name in result.cases if name.startswith("mae_")] == ["mae_B1", "mae_B2", "mae_B3"]


def test_report_says_which_degradations_the_shipped_model_was_trained_on(output):
    result = run_crashtest(
        generate_volume_phantom(bscans=2, height=256, width=256).pixels, output, None, bisections=0
    )
    assert {f"mae_{name}" for name in BOUNDARY_NAMES} <= set(result.cases)
    assert has_note(result, "shipped was trained on these degradations")


@pytest.mark.acceptance
def test_shipped_model_passes_the_standard_ladders_last_steps_on_the_miami_validation_eye(
    shared_data, output
):
    ladder = {family: STANDARD.steps[family][-1:] for family in ("defocus", "saturation", "deep_frame")}
    result = run_crashtest(
        shared_data / "miami", output, None, ladder=ladder, boundaries=FIVE, split="validation", bisections=0
    )
    assert (result.tests.query("outcome == 'macro_mae'")["mean_change"] < MARGIN_PX).all()
