import cv2
import numpy as np
import pytest

from octgauge.core.errors import DatasetError
from octgauge.datasets.vessels import load_masked_angiograms


@pytest.fixture
def load_index_text(tmp_path):
    for name, level in (("a", 1), ("b", 255)):
        cv2.imwrite(str(tmp_path / f"{name}.png"), np.eye(40, dtype=np.uint8) * level)

    def load_text(sheet):
        (tmp_path / "dataset.csv").write_text(sheet, encoding="utf-8")
        return load_masked_angiograms(tmp_path)

    return load_text


def test_masks_of_one_and_of_255_read_alike(load_index_text):
    first, second = load_index_text("image,faz,vessels,field_mm\na.png,a.png,,3\nb.png,b.png,,\n")
    assert np.array_equal(first.read_mask("faz"), np.eye(40))
    assert np.array_equal(second.read_mask("faz"), np.eye(40))
    assert first.read_mask("vessels") is None
    assert (first.field_mm, second.field_mm) == (3, None)


@pytest.mark.parametrize(("spelling", "split"), [("Test", "test"), ("val", "validation")])
def test_a_stated_split_holds_for_the_whole_case(load_index_text, spelling, split):
    assert [
        angiogram.split for angiogram in load_index_text(f"image,case,split\na.png,1,{spelling}\nb.png,1,\n")
    ] == [split] * 2


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("image,faz\na.png,gone.png\n", "gone.png"),
        ("image,split\na.png,holdout\n", "holdout"),
        ("image,case,split\na.png,1,train\nb.png,1,test\n", "one split"),
        ("image,faz\na.png,a.png\na.png,b.png\n", "two different"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_cause(load_index_text, sheet, message):
    with pytest.raises(DatasetError, match=message):
        load_index_text(sheet)
