from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from octgauge.core.errors import DatasetError
from octgauge.datasets.layers import load_layer_set
from octgauge.datasets.splits import split_cases
from octgauge.evaluation.study.selection import select_labelled
from tests.evaluation import replicas


@pytest.fixture
def directory(tmp_path):
    return replicas.write_set(tmp_path)


def test_oct5k_is_read_as_downloaded(tmp_path):
    replicas.write_oct5k(tmp_path / "OCT5k")
    scans = load_layer_set(tmp_path).scans
    assert Counter(scan.case for scan in scans) == {case: count for case, _, count in replicas.CASES}
    bscan = scans[0].read()
    assert bscan.gradings.shape == (3, 5, replicas.WIDTH)
    assert (bscan.consensus[:, :-2].T == replicas.CONSENSUS).all()
    assert np.isnan(bscan.consensus[:, -2:]).all()


def test_the_cases_of_oct5k_split_as_in_the_paper():
    groups = {
        f"{group} {n}": group
        for group, count in (("AMD", 21), ("DME", 19), ("Normal", 20))
        for n in range(count)
    }
    split = split_cases(groups)
    assert Counter(split.values()) == {"train": 42, "validation": 9, "test": 9}
    assert Counter(groups[case] for case in split if split[case] == "test") == {
        "AMD": 3,
        "DME": 3,
        "Normal": 3,
    }
    assert split != split_cases(groups, seed=1)


@given(st.dictionaries(st.text(max_size=3), st.sampled_from("ab"), max_size=20))
def test_a_split_covers_every_case_whatever_the_order_of_the_rows(groups):
    assert split_cases(groups) == split_cases(dict(reversed(groups.items())))
    assert split_cases(groups).keys() == groups.keys()


def test_the_test_split_is_the_default_only_where_one_is_recorded(tmp_path):
    plain = replicas.write_set(tmp_path / "plain")
    with_split = replicas.write_set(tmp_path / "with_split", split=["Training", "val", "TEST"])
    selections = [
        select_labelled(load_layer_set(path), [replicas.predict_labels], split, 0)[0]
        for path, split in ((plain, None), (with_split, None), (with_split, "all"))
    ]
    assert [len(selection.scans) for selection in selections] == [3, 1, 3]
    assert selections[1].scans[0].case == "eye2"


def test_index_spellings_of_paths_cases_and_splits_are_normalized(directory):
    (directory / "dataset.csv").write_text(
        "Image;Boundaries;Case;Group;Split\n"
        "images\\0.png;lines\\0.csv;Eye A;AMD;test\n"
        "./images/1.png;lines/1.csv;eye  a;;\n"
        "images/2.png;lines/2.csv;Eye B;amd;n/a\n"
    )
    scans = [(scan.key, scan.case, scan.group, scan.split) for scan in load_layer_set(directory).scans]
    assert scans == [
        ("images/0.png", "Eye A", "AMD", "test"),
        ("images/1.png", "Eye A", "AMD", "test"),
        ("images/2.png", "Eye B", "AMD", ""),
    ]


def test_boundary_file_accepts_any_separator_case_and_row_order(directory):
    (directory / "lines/0.csv").write_text(
        "obrpe;X;ilm;remark\n50,5;3;10;\n40;1;40;thin\n50;2;-1;\n9;4;10;\n99;5;10;\n"
    )
    layer_set = load_layer_set(directory)
    consensus = layer_set.scans[0].read().consensus
    assert layer_set.names == ("ILM", "OBRPE")
    assert np.flatnonzero(np.isfinite(consensus[0])).tolist() == [1, 3]
    assert consensus[:, 3].tolist() == [10, 50.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            "images/0.png,lines/0.csv,a,train\nimages/1.png,lines/1.csv,a,test",
            "case a has more than one split",
        ),
        ("images/0.png,lines/0.csv,a,\nimages/0.png,lines/1.csv,b,", "more than one case"),
        ("images/0.png,lines/0.csv,a,holdout", "split is 'holdout'"),
        ("images/7.png,lines/0.csv,a,", r"image is 'images/7\.png'"),
        ("", "lists no image"),
    ],
)
def test_invalid_index_error_names_the_cause(directory, rows, message):
    (directory / "dataset.csv").write_text(f"image,boundaries,case,split\n{rows}")
    with pytest.raises(DatasetError, match=message):
        load_layer_set(directory)


def test_columns_counted_from_one_are_refused(directory):
    replicas.create_boundary_table().assign(x=range(1, replicas.WIDTH + 1)).to_csv(
        directory / "lines/0.csv", index=False
    )
    with pytest.raises(DatasetError, match="from 0 to 19"):
        load_layer_set(directory).scans[0].read()


def write_lesion_set(directory, masks):
    for index, mask in enumerate(masks):
        mask.save(directory / f"mask{index}.png")
    rows = [f"images/0.png,mask{index}.png,{index}" for index in range(len(masks))]
    (directory / "dataset.csv").write_text("\n".join(["Image,Lesions,grader", *rows]))
    return load_layer_set(directory)


def create_mask(value):
    return Image.new("L", (replicas.WIDTH, replicas.HEIGHT), value)


def test_lesion_only_set_gives_the_majority_of_stored_mask_values(directory):
    indexed = create_mask(2)
    indexed.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0])
    layer_set = write_lesion_set(directory, [indexed, create_mask(2).convert("RGB"), create_mask(1)])
    bscan = layer_set.scans[0].read()
    assert (layer_set.names, layer_set.has_lesions, bscan.consensus.shape) == ((), True, (0, replicas.WIDTH))
    assert (bscan.lesions == 2).all()


@pytest.mark.parametrize(
    ("mask", "message"), [(create_mask(255), "values up to 255"), (Image.new("L", (3, 2)), r"shape \(2, 3\)")]
)
def test_invalid_lesion_mask_is_refused(directory, mask, message):
    with pytest.raises(DatasetError, match=message):
        write_lesion_set(directory, [mask]).scans[0].read()
