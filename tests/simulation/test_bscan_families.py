import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from octgauge import crashtest, degrade
from octgauge.core.errors import OctgaugeError, SettingsError
from octgauge.degradations import bscan
from octgauge.simulation.degradations.conditions import build_conditions
from octgauge.simulation.degradations.ladders import HARSH, STANDARD, load_ladder
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from tests.evaluation import replicas

TEXTURE = np.random.default_rng(0).random((60, 50), np.float32)


def create_rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize("name", bscan.FAMILIES)
def test_the_neutral_parameter_changes_nothing(name):
    family = bscan.FAMILIES[name]
    np.testing.assert_allclose(family.apply(TEXTURE, family.neutral, create_rng()), TEXTURE, atol=1e-6)


@given(st.sampled_from(list(bscan.FAMILIES)), st.integers(0, 4), st.integers(1, 40), st.integers(1, 40))
def test_any_image_gives_a_new_one_in_unit_range_whatever_its_type(name, step, height, width):
    stored = np.random.default_rng(0).integers(256, size=(height, width), dtype=np.uint8)
    image = stored / np.float32(255)
    results = [
        bscan.FAMILIES[name].apply(typed_image, HARSH.steps[name][step], create_rng())
        for typed_image in (image, stored, stored / 255)
    ]
    for result in results:
        assert (result.dtype, result.shape[1]) == (np.float32, width)
        assert len(result) == height or name == "deep_frame"
        assert 0 <= result.min() <= result.max() <= 1
        np.testing.assert_allclose(result, results[0], atol=1e-5)
    np.testing.assert_array_equal(image, stored / np.float32(255))


def test_the_pointwise_families_follow_their_formulas():
    z = create_rng().standard_normal(TEXTURE.shape, np.float32)
    for actual, expected in (
        (bscan.speckle(TEXTURE, 0.3, create_rng()), TEXTURE * (1 + 0.3 * z)),
        (bscan.gaussian(TEXTURE, 0.3, create_rng()), TEXTURE + 0.3 * z),
        (bscan.contrast(TEXTURE, 0.3), TEXTURE.mean() + 0.3 * (TEXTURE - TEXTURE.mean())),
        (bscan.attenuation(TEXTURE, 0.3), 0.3 * TEXTURE),
    ):
        np.testing.assert_allclose(actual, expected.clip(0, 1), atol=1e-6)


def test_shadow_is_a_gaussian_around_one_column():
    profile = bscan.shadow(np.ones((2, 200), np.float32), 0.8, create_rng())[0]
    expected = 1 - 0.8 * np.exp(-((np.arange(200) - profile.argmin()) ** 2) / (2 * 12**2))
    np.testing.assert_allclose(profile, expected, atol=1e-6)


@pytest.mark.parametrize("sigma", [0.5, 0.75, 3, 12])
def test_defocus_agrees_with_scipy(sigma):
    expected = ndimage.gaussian_filter(TEXTURE, sigma, mode="nearest", radius=math.ceil(2 * sigma))
    np.testing.assert_allclose(bscan.defocus(TEXTURE, sigma), expected, atol=1e-5)


@pytest.mark.parametrize("factor", [1.5, 2, 6])
def test_axial_loss_is_a_widened_triangle_filter_down_and_a_plain_one_up(factor):
    def build_resize_matrix(rows, new_rows):
        centres = (np.arange(new_rows)[:, None] + 0.5) * rows / new_rows
        weights = np.maximum(0, 1 - np.abs(np.arange(rows) + 0.5 - centres) / max(1, rows / new_rows))
        return weights / weights.sum(axis=1, keepdims=True)

    coarse_rows = round(60 / factor)
    np.testing.assert_allclose(
        bscan.axial(TEXTURE, factor),
        build_resize_matrix(coarse_rows, 60) @ build_resize_matrix(60, coarse_rows) @ TEXTURE,
        atol=1e-5,
    )


@pytest.mark.parametrize(("family", "parameter"), [("jitter", 2), ("tilt", 20), ("cutoff", 0.1)])
def test_boundaries_move_with_the_retina(family, parameter):
    image = replicas.create_image() / np.float32(255)
    moved, boundaries = bscan.degrade_with_boundaries(
        image, replicas.predict_constant(image), family, parameter, create_rng()
    )
    assert (boundaries != replicas.predict_constant(image)).any()
    np.testing.assert_array_equal(boundaries[-1], (moved > 0.8).argmax(axis=0))
    np.testing.assert_array_equal(moved, bscan.FAMILIES[family].apply(image, parameter, create_rng()))


def test_displacement_parameters_have_their_stated_units():
    wide, flat = np.zeros((40, 20_000), np.float32), np.full((1, 20_000), 20.0)
    assert bscan.degrade_with_boundaries(wide, flat, "jitter", 3, create_rng())[1].std() == pytest.approx(
        3, rel=0.1
    )
    tilted = bscan.degrade_with_boundaries(wide[:, :21], flat[:, :21], "tilt", 45, create_rng())[1]
    assert np.ptp(tilted) == 20
    band = np.zeros((300, 40), np.float32)
    band[100:200] = 0.8
    assert bscan.cutoff(band, 0.3).sum() / band.sum() == pytest.approx(0.7, abs=0.015)


def test_only_the_harsh_ladder_rounds_to_8_bits():
    for ladder, rounded in ((STANDARD, False), (HARSH, True)):
        levels = degrade(TEXTURE, family="attenuation", severity=1, ladder=ladder).image * 255
        assert np.allclose(levels, levels.round(), atol=1e-3) == rounded


def test_family_groups_expand_to_their_conditions():
    assert [len(build_conditions(STANDARD, name)) - 1 for name in (None, "all", "pairs", "paper, Tilt")] == [
        35,
        80,
        105,
        40,
    ]
    with pytest.raises(SettingsError, match="no family 'fog'"):
        build_conditions(STANDARD, "gaussian+fog")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("l.json", '{"Gaussian": [0.1, 0.2], "contrast": [0.5]}'),
        ("l.toml", "gaussian = [0.1, 0.2]\ncontrast = [0.5]"),
        ("l.csv", "family,1,2\ngaussian,0.1,0.2\ncontrast,0.5,"),
        ("l.csv", "Family;Severity;Parameter\ngaussian;2;0,2\ngaussian;1;0,1\ncontrast;1;0,5"),
    ],
)
def test_ladder_loads_from_json_toml_and_sheets(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert load_ladder(tmp_path / name).steps == {"gaussian": (0.1, 0.2), "contrast": (0.5,)}


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("l.json", '{"fog": [1]}', "no family"),
        ("l.json", '{"contrast": [50]}', "between 0 and 1"),
        ("l.json", '{"contrast": [0.2, 0.8]}', "mildest to worst"),
        ("l.json", "[1]", "not a ladder"),
        ("l.csv", "family,severity,parameter\ngaussian,1,0.1\ngaussian,3,0.2", "each severity"),
        ("l.csv", "family,severity,parameter\ngaussian,1,\ngaussian,2,0.2", "each severity"),
    ],
)
def test_invalid_ladder_error_names_the_cause(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SettingsError, match=message):
        load_ladder(tmp_path / name)


def test_degrade_gives_the_image_that_the_crash_test_uses(tmp_path):
    labelled, inputs = replicas.write_set(tmp_path / "set", 1), []

    def predict_labels(image):
        inputs.append(image)
        return replicas.predict_boundaries(image)

    crashtest(
        labelled, tmp_path / "out", model=predict_labels, families="speckle", report=False, bisections=0
    )
    degrade(labelled / "images/0.png", tmp_path / "noisy.npy", family="speckle", severity=5)
    np.testing.assert_array_equal(np.load(tmp_path / "noisy.npy"), inputs[-3])


def test_degrade_keeps_16_bits_and_never_writes_over_its_input(tmp_path):
    source = tmp_path / "deep.png"
    Image.fromarray(np.full((8, 8), 40_000, np.uint16)).save(source)
    degrade(source, tmp_path / "dim.png", family="attenuation", severity=2)
    assert np.asarray(Image.open(tmp_path / "dim.png"))[0, 0] == 28_000
    with pytest.raises(OctgaugeError, match="never changed"):
        degrade(source, source, family="attenuation", severity=2)
    assert np.asarray(Image.open(source))[0, 0] == 40_000


def test_degrade_does_not_overwrite_another_file(tmp_path):
    (tmp_path / "other.png").write_bytes(b"another scan")
    with pytest.raises(OctgaugeError, match="not overwritten"):
        degrade(TEXTURE, tmp_path / "other.png", family="attenuation", severity=2)
    assert (tmp_path / "other.png").read_bytes() == b"another scan"
    for _ in range(2):  # repeating a command is harmless
        degrade(TEXTURE, tmp_path / "new.png", family="attenuation", severity=2)


def test_export_faults_follow_their_definitions():
    image = generate_bscan_phantom(width=100).pixels[0] / np.float32(255)
    np.testing.assert_array_equal(bscan.saturation(image, 2), np.minimum(2 * image, 1))
    deep = bscan.deep_frame(image, 1.5, create_rng())
    np.testing.assert_array_equal(deep[:496], image)
    assert len(deep) == 744 and deep[496:].mean() < 0.06 and deep[496:].std() > 0.01
    banded, boundaries = bscan.degrade_with_boundaries(
        image, np.ones((1, 100)), "black_band", 0.3, create_rng()
    )
    np.testing.assert_array_equal(banded.any(axis=0), np.isfinite(boundaries[0]))
    assert np.isnan(boundaries).sum() == 30
    errors = [np.abs(bscan.jpeg(image, quality) - image).mean() for quality in (90, 50, 5)]
    assert 0 < errors[0] < errors[1] < errors[2]


def test_vignetting_fades_one_side_and_a_ghost_adds_a_fainter_copy():
    image = np.full((100, 50), 0.05, np.float32)
    image[48:50] = 0.8
    band = bscan.vignetting(image, 0.5, create_rng())[48]
    assert sorted(band[[0, -1]]) == pytest.approx([0.3, 0.8]) and np.abs(np.diff(band)).max() < 0.04
    assert np.unique(bscan.ghost(image, 0.5, create_rng())) == pytest.approx([0.05, 0.4, 0.8])


def test_ladder_as_a_dict_is_validated_like_a_file():
    assert load_ladder({"Deep frame": np.array([1.5, 2])}).steps == {"deep_frame": (1.5, 2)}
    with pytest.raises(SettingsError, match="gaussian needs a list of numbers"):
        load_ladder({"gaussian": 0.1})
