"""A state machine over check, review, reruns and interruptions, against a model of the stored decisions."""

import csv
import os
import shutil
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from unittest import mock

import numpy as np
import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import octgauge
from octgauge.simulation.phantoms.oct import generate_bscan_phantom
from octgauge.storage.run_info import INCOMPLETE_MARKER
from tests.adjudication.synthetic_results import SyntheticResults, build_volume, write_csv

IMAGES = [generate_bscan_phantom(seed, height=160, width=128).pixels[0] for seed in range(3)]
SCAN_INDEX = st.integers(0, len(IMAGES) - 1)


class Interruption(BaseException):
    """Like a kill, it is caught by no `except Exception`."""


@contextmanager
def interrupt_at_replacement(number):
    """Interrupt the block before it moves its `number`-th file into place; never, for None."""
    replace, remaining = os.replace, iter(range(number or 0, -1, -1))

    def replace_or_interrupt(*arguments):
        if number is not None and next(remaining, 0) == 0:
            raise Interruption
        replace(*arguments)

    with mock.patch("os.replace", replace_or_interrupt), suppress(Interruption):
        yield


def segment_flat_retina(image):
    return np.repeat([[20.0], [40.0]], image.shape[1], axis=1)


class StudyMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.root = Path(mkdtemp())
        self.results = self.root / "results"
        self.ever_stored = set()  # (scan_id, reviewer, decision, note); each merge has a note of its own
        self.merge_count = 0

    def teardown(self):
        shutil.rmtree(self.root)

    def run_check(self, images, axial_um):
        options = {"model": segment_flat_retina, "boundaries": ["ILM", "OBRPE"], "spacing": (axial_um, 10)}
        return octgauge.check(images, self.results, modality="oct", report="none", workers=1, **options)

    def read_decisions(self, pattern):
        rows = (
            row
            for path in self.results.glob(pattern)
            for row in csv.DictReader(path.read_text().splitlines())
        )
        return {
            (row["scan_id"], row["reviewer"], row["decision"], row["note"]) for row in rows if row["decision"]
        }

    @initialize()
    def check_and_review_all_scans(self):
        self.scan_ids = self.run_check(IMAGES, 4).scans.scan_id.tolist()
        self.merge_review("Ada", {1: "accept", 2: "reject"}, fresh=False, stop=None)

    @rule(
        absent=st.sets(st.integers(1, 2)),
        axial_um=st.sampled_from([2, 4]),
        stop=st.none() | st.integers(0, 8),
    )
    def check_again(self, absent, axial_um, stop):
        before = self.read_decisions("review/decisions.csv")
        with interrupt_at_replacement(stop):
            self.run_check([image for index, image in enumerate(IMAGES) if index not in absent], axial_um)
        assert self.read_decisions("review/decisions.csv") == before

    @rule(
        reviewer=st.sampled_from(["Ada", "Bo", None]),
        answers=st.dictionaries(SCAN_INDEX, st.sampled_from(["accept", "reject", ""])),
        fresh=st.sampled_from([False] * 5 + [True]),
        stop=st.none() | st.integers(0, 3),
    )
    def merge_review(self, reviewer, answers, fresh, stop):
        if (self.results / INCOMPLETE_MARKER).exists():
            with pytest.raises(octgauge.OctgaugeError, match="incomplete"):
                octgauge.review(self.results)
            self.run_check(IMAGES, 4)
        self.merge_count += 1
        note = f"merge {self.merge_count}"
        decisions = {self.scan_ids[index]: answer for index, answer in ({0: "reject"} | answers).items()}
        rows = [
            {"scan_id": scan_id, "reviewer": reviewer, "decision": decision, "note": note * bool(decision)}
            for scan_id, decision in decisions.items()
        ]
        before, result = self.read_decisions("review/decisions.csv"), None
        with interrupt_at_replacement(stop):
            result = octgauge.review(self.results, write_csv(self.root / "review.csv", rows), fresh=fresh)
        after = self.read_decisions("review/decisions.csv")
        self.ever_stored |= after
        if not fresh:
            # Only its own author can supersede a decision, and the merge counts each one.
            assert all(author == reviewer and key in decisions for key, author, *_ in before - after)
        if result is not None:
            assert {(key, d) for key, _, d, n in after if n == note} == {i for i in decisions.items() if i[1]}
            changes = result.decision_changes
            assert fresh or changes.replaced + changes.withdrawn == len(before - after)

    @rule(name=st.sampled_from([".octgauge", "cache"]))
    def delete_directory(self, name):
        shutil.rmtree(self.results / name, ignore_errors=True)

    @invariant()
    def assert_every_decision_is_in_the_review_directory(self):
        assert self.ever_stored <= self.read_decisions("review/decisions*.csv")


TestStudy = StudyMachine.TestCase
# Shrinking would repeat whole runs for minutes.
TestStudy.settings = settings(max_examples=8, stateful_step_count=12, phases=[Phase.generate])


@pytest.mark.parametrize("stop", range(3))
def test_interrupted_merge_into_copied_results_keeps_the_stored_decisions(tmp_path, stop):
    results = SyntheticResults(tmp_path, [build_volume(0)])
    results.review(results.write_review("Ada", {0: "reject"}))
    shutil.rmtree(tmp_path / ".octgauge")
    with interrupt_at_replacement(stop):
        results.review(results.write_review("Bo", {0: "reject"}))
    assert results.review().measurements.reviewers[0].startswith("Ada")
