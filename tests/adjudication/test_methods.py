"""The methods paragraph and the drawn exclusion flow."""

from xml.etree import ElementTree

import pytest

from tests.adjudication.synthetic_results import (
    SyntheticResults,
    build_angiogram,
    build_measured_scan,
    build_refused_file,
    build_volume,
)


@pytest.fixture
def result(tmp_path):
    rows = [
        build_measured_scan(0, participant="Quillfeather", visit=1, device="Spectralis", anatomy="macula"),
        build_volume(1, "poor", "weak_signal", participant="P2", visit=1, device="spectralis"),
        build_volume(2, participant="P3", visit=1, device="Cirrus", bscans=128),
        build_angiogram(3, participant="P3", visit=1),
        build_refused_file("error", "truncated"),
    ]
    results = SyntheticResults(tmp_path, rows)
    return results.review(
        results.write_review("Ada", {0: "accept", 2: "reject"}),
        results.write_review("Bo", {0: {"decision": "accept", "blind": 1}, 2: "reject"}),
        results.write_corrections("Ada", [(bscan, "ILM", x, 45) for bscan in (5, 6) for x in (0, 63)]),
    )


def test_paragraph_has_the_studys_facts_in_checklist_order(result):
    facts = [
        "Spectralis (n = 2) and Cirrus (n = 1); the device was not recorded for 1 scan",
        "2 volumes (49 or 128 B-scans",
        "1 macular volume",
        "field width 6.0 mm",
        "octgauge 9.9 (SHA-256 of the layer model abababababab)",
        "retina (ILM to OBRPE)",
        "the scan's centre (n = 1)",
        "for 6 artifacts",
        "2 scans were accepted or rejected by 2 reviewers, with the automatic verdict hidden for 1 of 4",
        "(Cohen's kappa 1.00)",
        "Of 5 inputs, 1 gave no measurement: truncated file (n = 1)",
        "2 scans were excluded: weak signal (n = 1) and rejected by reviewer (n = 1)",
        "included 2 scans of 2 eyes of 2 participants",
        "boundaries were redrawn in 2 B-scans",
    ]
    assert [fact for fact in facts if fact not in result.methods] == []
    assert sorted(facts, key=result.methods.index) == facts
    assert (result.folder / "review/methods.txt").read_text("utf-8") == result.methods + "\n"
    assert not any(name in result.methods for name in ("Quillfeather", "Ada", "nan"))


def test_paragraph_omits_what_the_study_lacks(tmp_path):
    methods = SyntheticResults(tmp_path, [build_angiogram(0, field_mm="")]).review().methods
    for absent in ("acquired", "Structural", "layer", "ILM", "reviewer", "excluded", "participant", "audit"):
        assert absent not in methods
    assert "scale was unknown in 1 scan" in methods


def test_figure_shows_the_counts_of_the_flow(result):
    svg = ElementTree.parse(result.folder / "review/flow.svg").getroot()
    assert [element.text for element in svg.iterfind("{*}text")] == [
        "Inputs found (n = 5)",
        "Not measured (n = 1)", "Truncated file (n = 1)",
        "Scans measured (n = 4)", "3 structural, 1 angiography", "3 participants, 3 eyes",
        "2 reviewed, 1 corrected",
        "Excluded (n = 2)", "Weak signal (n = 1)", "Rejected by reviewer (n = 1)",
        "Left without any included scan:", "1 participant, 1 eye",
        "Scans included (n = 2)", "1 structural, 1 angiography", "2 participants, 2 eyes",
        "1 reviewed, 1 corrected",
    ]  # fmt: skip
