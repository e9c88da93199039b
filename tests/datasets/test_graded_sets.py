import shutil

import numpy as np
import pandas as pd
import pytest

from octgauge.core.errors import DatasetError, OctgaugeError
from octgauge.core.scan import EnFaceContent
from octgauge.datasets.grades import is_graded_set, load_graded_set, load_graded_training_sets
from octgauge.octa.quality.grades import ARTIFACTS
from tests.datasets.graded_sets import AROMA_HEADINGS, create_aroma_row, write_ari_images


def load_index_text(directory, text, encoding="utf-8"):
    for name in ("a.png", "b.png", "c.png"):
        (directory / name).touch()  # images are read only when they are needed
    (directory / "dataset.csv").write_bytes(text.encode(encoding))
    return load_graded_set(directory)


@pytest.fixture(scope="module")
def ari_names(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ari")
    write_ari_images(directory, "P1")
    return directory


@pytest.fixture
def replica(ari_names, tmp_path):
    """Writes empty files with the 14 names for each scan, and a table."""

    def write_replica(scans, rows):
        for scan in scans:
            for file in ari_names.iterdir():
                path = tmp_path / file.name.replace("P1", scan)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.touch()
        pd.DataFrame(rows).to_csv(tmp_path / "labels.csv", index=False)
        return tmp_path

    return write_replica


def test_each_grader_gives_one_reading_and_a_blank_is_not_graded(tmp_path):
    (scan,) = load_index_text(tmp_path, "image,grader,motion,tilt\na.png,B,3,\na.png,A,1,2\nb.png,A,,\n")
    assert scan.graders == ("A", "B")
    np.testing.assert_array_equal(scan.readings[:, [0, 2]], [[1, 2], [3, np.nan]])
    assert scan.poor_fraction == 0.5


def test_slabs_with_one_scan_id_are_one_scan_with_the_worse_grade(tmp_path):
    (scan,) = load_index_text(
        tmp_path, "image,scan_id,slab,grader,shadow\na.png,s,Superficial,A,1\nb.png,s,deep,A,2\n"
    )
    assert set(scan.images) == {("superficial", EnFaceContent.ANGIO), ("deep", EnFaceContent.ANGIO)}
    assert scan.readings[:, ARTIFACTS.index("shadow")].tolist() == [2]


def test_the_papers_names_for_the_artifacts_are_understood(tmp_path):
    (scan,) = load_index_text(tmp_path, "image,Patient,Motion/Blink,Focus\na.png,p,1,3\n")
    assert (scan.case, *scan.readings[0, :2]) == ("p", 1, 3)


def test_a_sheet_saved_by_a_spreadsheet_reads_the_same(tmp_path):
    text = "My study\r\n\r\nImage;Case;Split;Refractive shift\r\na.png;é1;Training;2,0\r\n;;;\r\n"
    (scan,) = load_index_text(tmp_path, text, "utf-16")
    assert (scan.case, scan.split, scan.readings[0, -1]) == ("é1", "train", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,motion\na.png,4", "line 2: motion is 4"),
        ("image,motion\na.png,1.5", "line 2: motion is 1.5"),
        ("image,motion\na.png,bad", "line 2: motion is 'bad'"),
        ("image,motion\nz.png,1", "line 2: image is 'z.png', which is not a file"),
        (
            "image,case,split,motion\na.png,e,train,1\nb.png,e,test,1",
            "case e has more than one split: test, train",
        ),
        ("image,split,motion\na.png,later,1", "split is 'later'"),
        ("image,scan_id,motion\na.png,s,1\nb.png,s,1", "already has an image"),
        ("image,grader,motion\na.png,A,1\na.png,A,3", "line 3: A has already graded a.png"),
        ("image,note\na.png,x", "grades in some of"),
    ],
)
def test_a_faulty_sheet_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(OctgaugeError, match=message):
        load_index_text(tmp_path, text)


def test_a_drawn_split_keeps_cases_whole_and_has_poor_scans_in_every_part(tmp_path):
    rows = [f"a.png,s{number},eye{number // 2},{3 * (number % 10 == 0)}" for number in range(280)]
    load_index_text(tmp_path, "\n".join(["image,scan_id,case,motion", *rows]))
    scans = pd.DataFrame(
        [(s.case, s.split, s.poor_fraction) for s in load_graded_training_sets([tmp_path], 0)]
    )
    assert (scans.groupby(0)[1].nunique() == 1).all()
    assert scans[1].value_counts().to_dict() == pytest.approx(
        {"train": 196, "validation": 49, "test": 36}, abs=2
    )
    assert (scans.groupby(1)[2].sum() > 0).all()


def test_all_fourteen_aroma_images_are_read_and_the_faz_outline_keeps_its_colour(ari_names, tmp_path):
    directory = shutil.copytree(ari_names, tmp_path / "aroma")
    grades = dict(zip(AROMA_HEADINGS.values(), (0, 1, 2, 3, 0, 1, 2), strict=True))
    pd.DataFrame([{"ID": "P1"} | grades]).to_excel(directory / "grades.xlsx", index=False)
    assert is_graded_set(directory)
    (scan,) = load_graded_set(directory)
    assert dict(zip(ARTIFACTS, scan.readings[0], strict=True)) == {
        name: grades[heading] for name, heading in AROMA_HEADINGS.items()
    }
    images = scan.load().images
    assert len(images) == 14
    assert images["retina", EnFaceContent.FAZ].ndim == 3


@pytest.mark.parametrize(
    ("scans", "cells"),
    [
        (["1", "11", "111"], [{"ID": 1}, {"ID": 11}, {"ID": 111}]),
        (["007/x", "070/x", "700/x"], [{"Folder": 7}, {"Folder": 70}, {"Folder": 700}]),
        (["a", "b", "c"], [{"File": f"{name}_SuperficialAngioEnface.png"} for name in "abc"]),
        (
            ["P1/3x3/s", "P1/6x6/s", "P2/6x6/s"],
            [
                {"Patient": patient, "Size": size}
                for patient, size in (("P1", "3x3"), ("P1", "6x6"), ("P2", "6x6"))
            ],
        ),
    ],
)
def test_aroma_rows_find_their_images_whatever_the_layout(replica, scans, cells):
    rows = [create_aroma_row(motion, **row) for motion, row in enumerate(cells)][::-1]
    motion_by_scan = {
        scan.name.lower(): scan.readings[0, 0] for scan in load_graded_set(replica(scans, rows))
    }
    assert motion_by_scan == {name.lower(): motion for motion, name in enumerate(scans)}


def test_a_running_number_is_not_taken_for_the_scans_name(replica):
    rows = [create_aroma_row(0, Row=1, Scan="eye2"), create_aroma_row(3, Row=2, Scan="eye1")]
    scans = load_graded_set(replica(["eye1", "eye2"], rows))
    assert {scan.name: scan.poor_fraction for scan in scans} == {"eye1": 1, "eye2": 0}


def test_aroma_patients_are_the_cases(replica):
    rows = [create_aroma_row(Scan=name, Patient=name[:2]) for name in ("P1_V1", "P1_V2", "P2_V1")]
    assert [scan.case for scan in load_graded_set(replica([row["Scan"] for row in rows], rows))] == [
        "P1",
        "P1",
        "P2",
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (
            [create_aroma_row(ID="a_1"), create_aroma_row(ID="a_2"), create_aroma_row(ID="z")],
            "line 4: ID 'z' has no images",
        ),
        ([create_aroma_row(Row=1, ID=2), create_aroma_row(Row=2, ID=1)], "both Row and ID could name"),
        ([create_aroma_row(ID="a")], "fits a_1 and a_2"),
        ([create_aroma_row(ID="z")], "No column of labels.csv names the scans"),
        ([{"ID": "a_1", "Tilt": 1}], "has no column motion, defocus"),
    ],
)
def test_unmatched_aroma_table_error_names_the_cause(replica, rows, message):
    with pytest.raises(DatasetError, match=message):
        load_graded_set(replica(["a_1", "a_2"], rows))


def test_a_missing_aroma_image_is_named(replica):
    directory = replica(["a"], [create_aroma_row(ID="a")])
    (directory / "a_DeepStructuralEnface.png").unlink()
    with pytest.raises(DatasetError, match=r"scan a lacks .*: deep structure"):
        load_graded_set(directory)
