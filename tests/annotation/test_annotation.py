import json
import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from helpers import keyword_texts, write_rows
from nltk.metrics.agreement import AnnotationTask

import bfpf
from bfpf.answers.agreement import _krippendorff_alpha
from bfpf.evaluation.correction import Confusion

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
        odd = next(row for row in work.search("好") if row["answer"] is None)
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
        rows = map(json.loads, work.write(tmp_path / "out.jsonl").read_text(encoding="utf-8").splitlines())
    found = {row["text"]: row["final_label"] for row in rows if row["final_source"] == "person"}
    assert found == dict(zip(TEXTS, "甲乙甲", strict=False))


def test_deleting_a_label_opens_its_texts_again_and_keeps_the_others(sheet, bert):
    with bfpf.Annotation(sheet, "甲,乙,丙", base=bert) as work:
        for number, name in enumerate("甲丙乙丙"):
            work.answer(number, name)
        work.delete_label("丙")
        with pytest.raises(bfpf.InputError, match="no label '丙'"):
            work.delete_label("丙")
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.labels == ["甲", "乙"] and work.status()["answered"] == 2


def test_an_answer_that_a_full_disk_refuses_is_not_taken(sheet, bert, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with bfpf.Annotation(sheet, "甲", base=bert) as work:
        work.answer(0, "甲")
        with monkeypatch.context() as patch, pytest.raises(bfpf.InputError, match="not saved .*No space"):
            patch.setattr("os.fsync", full)
            work.answer(1, "甲")
        assert work.status()["answered"] == 1
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.status()["answered"] == 1


@pytest.mark.parametrize(
    ("content", "message"), [('{"bfpf": "answers", "format_version": 99}\n', "later bfpf"), ("text\n", "not a file")]
)
def test_another_file_is_left_alone(sheet, bert, content, message):
    (file := Path(f"{sheet}.answers.db")).write_text(content)
    with pytest.raises(bfpf.InputError, match=message):
        bfpf.Annotation(sheet, base=bert)
    assert file.read_text() == content


def test_a_cut_file_gives_a_message_and_keeps_what_can_be_read(sheet, bert):
    with bfpf.Annotation(sheet, base=bert) as work:
        for number in range(5):
            work.answer(number, "甲")
    (file := Path(f"{sheet}.answers.db")).write_bytes(file.read_bytes()[:-100])
    with pytest.raises(bfpf.InputError, match="damaged.* The 4 "):
        bfpf.Annotation(sheet, base=bert)
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.status()["answered"] == 4


def test_too_many_labels_are_refused_whole(sheet, bert):
    with pytest.raises(bfpf.InputError, match="1,001 labels"):
        bfpf.Annotation(sheet, list(map("类{}".format, range(1001))), base=bert)
    with bfpf.Annotation(sheet, base=bert) as work:
        assert work.labels == []


def written(work, folder):
    return [json.loads(line) for line in work.write(folder / "out.jsonl").read_text(encoding="utf-8").splitlines()]


def test_new_rows_and_a_new_label_take_the_figure_away_until_they_are_audited(sheet, bert, tmp_path):
    def restore(work, reason):
        estimate = work.estimate()
        assert (estimate["accuracy"], estimate["reason"]) == (None, reason)
        for row in work.audit(estimate["owed"]):
            work.answer(row["id"], gold(row["text"]))
        estimate, rows = work.estimate(), [row for row in written(work, tmp_path) if row["final_source"] == "model"]
        assert estimate["low"] <= np.mean([row["final_label"] == gold(row["text"]) for row in rows]) <= estimate["high"]
        assert estimate["accuracy"] is not None

    with bfpf.Annotation(sheet, base=bert) as work:
        label(work, 20)
        for row in work.audit(40):
            work.answer(row["id"], gold(row["text"]))
        write_rows(sheet, [{"text": text} for text in [*TEXTS, *(f"新{text}" for text in TEXTS[:200])]])
        restore(work, "new rows")
        work.add_label("丙")
        restore(work, "new label")
        work.answer_many(work.matching(source="model")[:100], "甲")
        assert work.estimate()["reason"] == "picked rows"


def test_another_models_labels_are_audited_and_written(sheet, bert, tmp_path):
    theirs = [{"text": text, "label": gold(text) if number % 2 else "丙"} for number, text in enumerate(TEXTS)]
    with bfpf.Annotation(sheet, predictions=write_rows(tmp_path / "llm.jsonl", theirs), base=bert) as work:
        for row in work.audit(80):
            work.answer(row["id"], gold(row["text"]))
        estimate, rows = work.estimate(), written(work, tmp_path)
    assert 0.3 < estimate["low"] < 0.5 < estimate["high"] < 0.7
    assert all(
        a["final_label"] == b["label"] for a, b in zip(rows, theirs, strict=True) if a["final_source"] == "model"
    )


def test_two_people_label_their_parts_and_settle_what_they_dispute(sheet, bert, tmp_path):
    seen = {}
    for person, part in (("甲组", "1/2"), ("乙组", "2/2")):
        with bfpf.Annotation(sheet, person=person, part=part, answers=tmp_path / person, base=bert) as work:
            for _ in range(32):
                [row] = work.next()
                seen.setdefault(person, []).append(row["text"])
                is_first_shared = person == "乙组" and len(set(seen["甲组"]) & set(seen[person])) == 1
                work.answer(row["id"], "丙" if is_first_shared and row["text"] in seen["甲组"] else gold(row["text"]))
    assert 4 <= len(shared := set(seen["甲组"]) & set(seen["乙组"])) <= 8
    with bfpf.Annotation(
        sheet, person="甲组", answers=tmp_path / "甲组", reviewed=tmp_path / "乙组", base=bert
    ) as work:
        agreement, [row] = work.agreement(), work.disagreements()
        assert (agreement["texts"], agreement["disagreements"]) == (len(shared), 1) and agreement["alpha"] < 1
        assert row["targets"][""]["said"] == {"甲组": gold(row["text"]), "乙组": "丙"}
        assert row["id"] not in work.work.for_training()[""]
        assert written(work, tmp_path)[row["id"]]["final_source"] == "disputed"
        work.answer(row["id"], "丙")
        assert not work.disagreements() and work.work.for_training()[""][row["id"]] == ("丙",)


def test_a_second_column_has_its_own_answers(sheet, bert):
    for column, answer in (("情感", "好评"), ("主题", "物流")):
        with bfpf.Annotation(sheet, targets=column, base=bert) as work:
            assert work.labels == []
            work.answer(0, answer)
    with bfpf.Annotation(sheet, targets=["情感", "主题"], base=bert) as work:
        assert {name: part["answer"] for name, part in work.rows([0])[0]["targets"].items()} == {
            "情感": "好评",
            "主题": "物流",
        }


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
    draws = (generator.choice(5000, 100, replace=False) for _ in range(300))
    audits = (Confusion.of(truth[rows, None], given[rows, None], np.ones(100)) for rows in draws)
    _, low, high = np.hstack([own.shares(given.mean()[None]) for own in audits])
    assert np.mean((low <= truth.mean()) & (truth.mean() <= high)) > 0.92
    assert max(high - low) < 0.2


def test_alpha_is_that_of_nltk():
    generator = np.random.default_rng(0)
    for _ in range(20):
        texts = [generator.choice(list("abc"), generator.integers(2, 5)).tolist() for _ in range(8)]
        codings = [(person, text, label) for text, own in enumerate(texts) for person, label in enumerate(own)]
        assert _krippendorff_alpha(list(map(Counter, texts))) == pytest.approx(AnnotationTask(codings).alpha())


def test_the_first_row_does_not_wait_for_a_model_of_the_stars(bert, monkeypatch):
    monkeypatch.setattr("bfpf.annotation.queue._SLOW_TO_FIT", 50)
    rows = [{"text": text, "星级": 1 + 4 * ("好" in text)} for text in TEXTS[:60]]
    with bfpf.Annotation(rows, targets=["类别", "星级:rating"], base=bert, quick=True) as work:
        assert work.next(wait=False)[0]["targets"]["星级"]["suggestion"] is None
        assert work.next()[0]["targets"]["星级"]["suggestion"] in (1, 5)
