import json
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import openpyxl
import pytest
from helpers import keyword_texts, write_rows

import bfpf
from bfpf.annotation.audit import share_estimates

TEXTS = list(dict.fromkeys(keyword_texts("好差", 400, seed=0)))


def gold(text):
    return "甲" if "好" in text else "乙"


@pytest.fixture
def sheet(tmp_path):
    return write_rows(tmp_path / "a.jsonl", [{"text": text, "id": number} for number, text in enumerate(TEXTS)])


def label(work, count):
    work.wait()
    for _ in range(count):
        [row] = work.next()
        work.answer(row["id"], gold(row["text"]))


def test_every_row_is_labelled_and_a_persons_answer_wins(sheet, bert, tmp_path):
    before = sheet.read_bytes()
    with bfpf.Annotation(sheet, "甲,乙", base=bert) as work:
        label(work, 40)
        for number, text in enumerate(TEXTS[:100]):  # Chosen rows alone are all hard, and vary with the machine.
            work.answer(number, gold(text))
        [odd] = work.search("好", count=1)
        work.answer(odd["id"], "乙")
        assert odd["id"] in [row["id"] for row in work.mistakes(3)]
        assert work.estimate()["accuracy"] is None
        for row in work.audit(60):
            assert row["suggestion"] is None and not row["evidence"]
            work.answer(row["id"], gold(row["text"]))
        estimate, book = work.estimate(), openpyxl.load_workbook(work.write(tmp_path / "out.xlsx"))
    header, *rows = book.worksheets[0].values
    assert header == ("text", "id", "final_label", "final_source", "final_score") and sheet.read_bytes() == before
    assert rows[odd["id"]][2:4] == ("乙", "person")
    accuracy = np.mean([row[2] == gold(row[0]) for row in rows if row[3] == "model"])
    assert estimate["rows"] == 60 and 0.8 < estimate["low"] <= accuracy <= estimate["high"]
    assert {row[:2] for row in book.worksheets[1].values} >= {("甲", sum(row[2] == "甲" for row in rows))}


def test_the_audit_is_never_trained_on(sheet, bert):
    with bfpf.Annotation(sheet, base=bert) as work:
        label(work, 30)
        for row in work.audit(200):
            work.answer(row["id"], "甲" if gold(row["text"]) == "乙" else "乙")
        assert work.estimate()["accuracy"] < 0.15


def test_answers_survive_a_kill_and_a_sorted_longer_sheet(sheet, bert, tmp_path):
    code = """
import os, sys, bfpf
work = bfpf.Annotation(sys.argv[1], ["甲", "乙", "丙"], base=sys.argv[2])
work.answer(0, "甲"); work.answer(1, "乙"); work.answer(2, "丙"); work.answer(3, "甲"); work.undo()
work.rename("丙", "甲")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code, sheet, bert]).returncode == -9
    write_rows(sheet, [{"text": text} for text in sorted([*TEXTS, "新"])])
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.labels == ["甲", "乙"]
        with pytest.raises(bfpf.InputError, match="open elsewhere"):
            bfpf.Annotation(sheet, base=bert)
        rows = map(json.loads, work.write(tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines())
    found = {row["text"]: row["final_label"] for row in rows if row["final_source"] == "person"}
    assert found == dict(zip(TEXTS, "甲乙甲", strict=False))


def test_an_answer_that_a_full_disk_refuses_is_not_taken(sheet, bert):
    with bfpf.Annotation(sheet, "甲", base=bert) as work:
        work._answers._database.execute("PRAGMA max_page_count = 2")
        with pytest.raises(bfpf.InputError, match="not saved .*full"):
            for saved in range(len(TEXTS)):
                work.answer(saved, "甲")
        assert work.status()["answered"] == saved
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.status()["answered"] == saved > 0


@pytest.mark.parametrize(
    ("change", "message"), [("user_version = 99", "later bfpf"), ("application_id = 1", "not a file")]
)
def test_another_file_is_left_alone(sheet, bert, change, message):
    bfpf.Annotation(sheet, "甲", base=bert).close()
    with closing(sqlite3.connect(f"{sheet}.answers.db")) as database:
        database.execute(f"PRAGMA {change}")
    with pytest.raises(bfpf.InputError, match=message):
        bfpf.Annotation(sheet, base=bert)


def test_several_labels_and_suggestions(bert):
    suggestions = [{"text": TEXTS[-1], "labels": ["丙"]}]
    with bfpf.Annotation(TEXTS, multi_label=True, suggestions=suggestions, base=bert) as work:
        for number, text in enumerate(TEXTS[:60]):
            work.answer(number, ["甲"] * ("好" in text) + ["乙"] * ("今" in text))
        work.next()
        rows = {row["text"]: row["suggestion"] for row in work.search("", count=400)}
    assert rows.pop(TEXTS[-1]) == ["丙"]
    assert np.mean([("甲" in own) == ("好" in text) for text, own in rows.items()]) > 0.9


def test_a_shares_interval_holds_the_truth_though_the_model_is_biased():
    generator = np.random.default_rng(0)
    truth = generator.random(5000) < 0.2
    given = truth & (generator.random(5000) < 0.7)
    errors = (truth * 1.0 - given)[:, None]
    draws = (errors[generator.choice(5000, 100, replace=False)] for _ in range(300))
    found = [share_estimates(np.zeros(1), given.sum()[None], own, 5000, 5000)[0] for own in draws]
    assert np.mean([own["low"] <= truth.mean() <= own["high"] for own in found]) > 0.92
    assert max(own["high"] - own["low"] for own in found) < 0.2
