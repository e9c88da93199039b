"""Decisions land on the scan that they are about, with the right author and flags."""

import csv
import json
import re
from pathlib import Path

import pytest
from scipy.stats import binomtest

from octgauge import review
from octgauge.adjudication.entries.files import read_incoming_entries
from octgauge.results.review_schema import REVIEW_COLUMNS
from tests.report.drivers import IN_BOTH_BROWSERS

GOOD_SCANS = [f"good-{seed}" for seed in range(5)]


def read_entries(page, path):
    names = {scan_id: name for name, scan_id in page.scan_ids.items()}
    return {names[entry.scan_id]: entry for entry in read_incoming_entries([path])[0]}


@pytest.fixture
def save_entries(page, tmp_path):
    """Save review.csv, and return its entries by scan name as `review` reads them."""
    return lambda: read_entries(page, page.save_review(tmp_path / "review.csv"))


def write_file(page, path, text):
    path.write_text(text.format_map(page.scan_ids), encoding="utf-8")
    return path


def draw_audit(page, size, seed):
    page.tab.click("#show-audit")
    page.tab.fill("#audit-size", str(size))
    page.tab.fill("#audit-seed", str(seed))
    page.tab.click("#draw")
    return page.list_scans()


@IN_BOTH_BROWSERS
def test_keyboard_review_survives_a_reload_and_a_round_trip_through_its_file(page, tmp_path):
    note = '=HYPERLINK("x"), flou; é <b>'
    page.type_name("Zoë")
    page.press("Enter")
    page.wait_for_scan("unscaled")
    page.press("n")
    page.driver.type(note)
    page.press("Enter", "r")
    page.wait_for_scan("angiogram")
    page.press("1", "5", "a")
    page.open_scan("volume")
    page.press("f", "3", "f", "9", "a")
    page.reload()
    file = page.save_review(tmp_path / "review.csv")

    entries = read_entries(page, file)
    assert {
        name: (e.reviewer, e.decision, e.note, e.grades, e.rejected_sectors) for name, e in entries.items()
    } == {
        "unscaled": ("Zoë", "reject", note, {}, ()),
        "angiogram": ("Zoë", "accept", "", {"motion": 1, "shadow": 2}, ()),
        "volume": ("Zoë", "accept", "", {}, ("N1", "T2")),
    }
    header, *rows = csv.reader(file.read_text("utf-8-sig").splitlines())
    assert tuple(header) == REVIEW_COLUMNS
    assert not [cell for row in rows for cell in row if cell.startswith("=")]

    page.clear_storage()
    page.reload()
    page.open_file(file)
    page.driver.click(".resume")
    assert page.save_review(tmp_path / "again.csv").read_bytes() == file.read_bytes()


def test_typing_a_name_starts_another_reviewer(page, results, tmp_path):
    first_name = page.get_reviewer()
    for name in GOOD_SCANS:
        page.decide_scan(name, "a")
    review(results, page.save_review(tmp_path / "first.csv"))
    page.type_name("Ada")
    assert page.get_text("#progress").startswith("0 of")
    for name in GOOD_SCANS[:2]:
        page.decide_scan(name, "r")
    merged = review(results, page.save_review(tmp_path / "second.csv"))
    assert merged.decisions.reviewer.value_counts().to_dict() == {first_name: 5, "Ada": 2}
    assert len(merged.disagreements) == 2


def test_renaming_is_explicit_and_moves_merged_work(page, results, tmp_path):
    page.decide_scan("volume", "a")
    page.decide_scan("circle", "a")
    review(results, page.save_review(tmp_path / "unnamed.csv"))
    page.type_name("Ada")
    page.tab.click("#toast button")
    page.type_name("Ada L.")
    page.decide_scan("volume", "r")
    page.tab.click("#show-reviewers")
    page.tab.click(".adopt")
    decisions = review(results, page.save_review(tmp_path / "named.csv")).decisions
    assert sorted(zip(decisions.reviewer, decisions.decision, strict=True)) == [
        ("Ada L.", "accept"),
        ("Ada L.", "reject"),
    ]


def test_names_are_compared_as_review_compares_them(page):
    page.type_name("Jörg Strauß")
    page.decide_scan("volume", "a")
    for name, decided_count in (("Ada", 0), ("JÖRG  STRAUSS", 1), ("NA", 1)):
        page.type_name(name)
        assert page.get_text("#progress").startswith(f"{decided_count} of")
    assert page.get_reviewer() == "JÖRG  STRAUSS"


def test_each_tab_keeps_its_reviewer_through_a_reload(page):
    page.type_name("Ada")
    key = compute_storage_prefix(page.driver.evaluate("location.pathname")) + "reviewer"
    page.driver.evaluate(f"localStorage['{key}'] = JSON.stringify('Bob')")
    page.reload()
    assert page.get_reviewer() == "Ada"


def test_work_is_saved_although_the_browser_refuses_to_store_it(page, save_entries):
    page.driver.evaluate("void (Storage.prototype.setItem = () => { throw new DOMException('full'); })")
    page.decide_scan("volume", "a")
    assert "cannot keep your work" in page.get_text("#progress")
    page.type_name("Ada")
    page.tab.click("#toast button")
    assert [(entry.reviewer, entry.decision) for entry in save_entries().values()] == [("Ada", "accept")]


def test_colleagues_file_is_read_blind_in_one_step(page, tmp_path, save_entries):
    own_name = page.get_reviewer()
    page.decide_scan("unscaled", "r")
    text = "scan_id,reviewer,decision,note\n{volume},Bob,reject,secret\n{circle},Bob,accept,\n"
    page.open_file(write_file(page, tmp_path / "bob.csv", text))
    assert page.get_reviewer() == own_name
    page.tab.click("#read-blind")
    page.wait_for("#scan[data-id]")
    assert page.get_text("#queue-title") == "1 of 2 scans"
    assert not re.search("secret|accepted|rejected|sufficient|good", page.get_text("#scan"))
    page.decide_scan("volume", "a")
    entries = save_entries()
    assert {name: (e.reviewer, e.blind) for name, e in entries.items()} == {
        "unscaled": (own_name, False),
        "volume": (own_name, True),
    }


def test_resumed_file_keeps_every_spelling_that_review_accepts(page, tmp_path, save_entries):
    text = (
        "Reading list\n\nScan ID;Grader;Decision;Comment;Blind;Rejected fields;Motion;reviewed_at\n"
        "{volume};Bob;Accepted;;yes;n1, t2;;31.01.2025 10:00\n"
        '{angiogram};;REJECTED.;"a; b";1,0;NA;2,0;2025-01-31 10:00\n'
        "{circle};;;;;;;\n"
    )
    file = write_file(page, tmp_path / "bob.csv", text)
    page.open_file(file)
    page.tab.click(".resume")

    def describe_entries(entries):
        fields = ("reviewer", "decision", "note", "blind", "rejected_sectors", "grades", "reviewed_at")
        return {name: [getattr(entry, field) for field in fields] for name, entry in entries.items()}

    saved = describe_entries(save_entries())
    assert saved == describe_entries(read_entries(page, file)) and len(saved) == 2


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("{volume},Bob,accept,\n{circle},Bob,maybe,", 'line 3: decision is "maybe"'),
        ('{volume},Bob,accept,"unclosed\n{circle},Bob,reject,', "line 2: a quote is not closed"),
    ],
)
def test_unreadable_file_is_refused_whole(page, tmp_path, rows, message):
    page.type_name("Bob")
    page.open_file(write_file(page, tmp_path / "bob.csv", f"scan_id,reviewer,decision,note\n{rows}\n"))
    assert message in page.get_text("dialog") and page.get_text("#progress").startswith("0 of")


def compute_storage_prefix(pathname):
    """The prefix that 0.1.0 gave its keys."""
    state = 0x811C9DC5
    for character in pathname:
        state = (state ^ ord(character)) * 0x01000193 & 0xFFFFFFFF
    state = (state ^ state >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    return f"octgauge {state ^ state >> 13} "


@IN_BOTH_BROWSERS
def test_work_that_the_page_of_0_1_0_stored_opens_whole(page, save_entries):
    """The JSON is localStorage after one named and one unnamed reviewer used the page of commit c59ce47."""
    stored = json.loads(Path(__file__).with_name("storage_of_0_1_0.json").read_text("utf-8"))
    text = json.dumps(stored["localStorage"])
    assert text.count(compute_storage_prefix(stored["pathname"])) == len(stored["localStorage"])
    pathname = page.driver.evaluate("location.pathname")
    text = text.replace(compute_storage_prefix(stored["pathname"]), compute_storage_prefix(pathname))
    for name, scan_id in stored["scans"].items():
        text = text.replace(scan_id, page.scan_ids[name])
    page.clear_storage()
    page.driver.evaluate(f"void Object.assign(localStorage, {text})")
    page.reload()

    assert {name: (e.reviewer, e.decision, e.grades, e.blind) for name, e in save_entries().items()} == {
        "volume": ("reader-ofdi", "accept", {}, True),
        "swollen": ("reader-ofdi", "reject", {}, True),
        "angiogram": ("reader-ofdi", "accept", {"motion": 2}, True),
    }
    page.type_name("Zoë")
    (entry,) = save_entries().values()
    assert (entry.decision, entry.note, entry.rejected_sectors) == ("reject", "flou, à revoir", ("N1",))


def test_double_click_and_following_note_stay_on_their_scan(page, save_entries):
    page.open_scan("unscaled")
    page.tab.dblclick("#accept")
    page.tab.fill("#note", "clicked")
    page.press("Enter")
    assert {name: (e.decision, e.note) for name, e in save_entries().items()} == {
        "unscaled": ("accept", "clicked")
    }


def test_note_straight_after_a_key_decision_goes_to_the_decided_scan(page, save_entries):
    page.decide_scan("unscaled", "r")
    page.press("n")
    page.driver.type("too dark")
    page.press("Enter")
    page.wait_for_scan("angiogram")
    page.press("n")
    page.driver.type("tilted")
    page.press("Enter")
    assert {name: e.note for name, e in save_entries().items()} == {
        "unscaled": "too dark",
        "angiogram": "tilted",
    }


def test_scan_that_is_still_loading_cannot_be_decided(page, save_entries):
    page.open_scan("unscaled")
    page.driver.evaluate(
        "['a', 'a'].map((key) => new KeyboardEvent('keydown', {key, bubbles: true}))"
        ".forEach((event) => document.body.dispatchEvent(event))"
    )
    assert list(save_entries()) == ["unscaled"]


def test_pending_f_ends_with_its_scan(page, save_entries):
    page.open_scan("volume")
    page.press("f")
    page.open_scan("angiogram")
    page.press("1", "f")
    page.tab.click("#findings")
    page.press("2")
    (entry,) = save_entries().values()
    assert (entry.rejected_sectors, entry.grades) == ((), {"motion": 1, "defocus": 1})


def test_first_click_after_typing_a_name_counts(page, save_entries):
    page.tab.fill("#reviewer", "Ada")
    page.tab.click(f"tr[data-id={page.scan_ids['angiogram']}]")
    page.wait_for_scan("angiogram")
    page.tab.fill("#reviewer", "Bob")
    page.tab.click("[data-artifact=motion] button >> text=2")
    (entry,) = save_entries().values()
    assert (entry.reviewer, entry.grades) == ("Bob", {"motion": 2})


def test_disagreements_become_the_queue_while_another_scan_is_open(page, tmp_path):
    page.open_scan("volume")
    text = "scan_id,item,readings\n{swollen},decision,a: accept; b: reject\n{disc},ILM in bscan 3,a; b\n"
    page.open_file(write_file(page, tmp_path / "disagreements.csv", text))
    assert sorted(page.list_scans()) == ["disc", "swollen"]
    page.open_scan("swollen")
    assert "In dispute: decision" in page.get_text("#findings")


def test_reload_keeps_a_search_by_file_name(page):
    page.tab.fill("#search", "good-")
    page.tab.click("#start")
    page.reload()
    assert page.get_text("#queue-title") == "1 of 6 scans"


def test_only_the_last_audit_sample_counts(page, results, tmp_path):
    first = draw_audit(page, 3, 1)
    assert len(first) == 3 and not {"unscaled", "angiogram", "volume"} & set(first)
    for name in first:
        page.decide_scan(name, "r")
    review(results, page.save_review(tmp_path / "first.csv"))
    page.press("Escape")
    second = next(sample for seed in range(2, 9) if set(sample := draw_audit(page, 3, seed)) != set(first))
    for name in set(second) - set(first):
        page.decide_scan(name, "a")
    page.press("Escape")

    rejected_count = len(set(first) & set(second))
    decisions = review(results, page.save_review(tmp_path / "second.csv")).decisions
    assert set(decisions.scan_id[decisions.audit == 1]) == {page.scan_ids[name] for name in second}
    low, high = binomtest(rejected_count, 3).proportion_ci()
    expected = (
        f"{rejected_count} of 3 rejected: {rejected_count / 3:.0%} (95% interval {low:.0%} to {high:.0%})"
    )
    assert expected in page.get_text("#audit-result")
    assert draw_audit(page, 3, 1) == first


def test_review_is_blind_only_if_the_verdict_was_never_on_screen(page, save_entries):
    page.open_scan("volume")
    page.open_scan("circle")
    page.tab.click("#reject")
    page.press("b", "u", "a")
    page.reload()
    for name in ("volume", "disc", "swollen"):
        page.decide_scan(name, "a")
    page.open_scan("angiogram")
    page.press("2", "g")
    page.open_scan("swollen")
    page.press("b", "r")
    entries = save_entries()
    assert {name for name, entry in entries.items() if entry.blind} == {"disc", "angiogram"}
    assert (entries["angiogram"].grades["defocus"], entries["angiogram"].grades["tilt"]) == (1, 0)
