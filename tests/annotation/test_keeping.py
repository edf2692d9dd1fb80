"""An answer changes only when a person changes that answer."""

import json
import sys
from collections import Counter

import openpyxl
import pytest
from helpers import keyword_texts, python, write_rows

import bfpf
from bfpf.answers.verdicts import Verdicts

TEXTS = list(dict.fromkeys(keyword_texts("好差", 400, seed=0)))
LEVELS = "大类,小类:levels"


@pytest.fixture
def opened(bert, tmp_path):
    def open_sheet(sheet=TEXTS[:8], answers="answers", **options):
        return bfpf.Annotation(sheet, answers=tmp_path / answers, base=bert, **options)

    return open_sheet


def answers_of(work, count, target=None):
    return [row["targets"][target]["answer"] if target else row["answer"] for row in work.rows(range(count))]


def give(work, *answers):
    for number, answer in enumerate(answers):
        work.answer(number, answer)


@pytest.mark.parametrize("option", ["reviewed", "since"])
def test_a_cell_of_another_file_that_is_changed_back(opened, tmp_path, option):
    text = TEXTS[0] if option == "reviewed" else "上个月的"
    for label in "甲乙甲甲乙甲":
        with opened(**{option: write_rows(tmp_path / "other.jsonl", [{"text": text, "label": label}])}) as work:
            assert list(work.work.for_training()[""].values()) == [(label,)]
    assert len(work.work.answers.log.events) == 5


def test_the_sheets_own_cell_that_is_changed_back(opened, tmp_path):
    def with_cell(label):
        return opened(write_rows(tmp_path / "a.jsonl", [{"text": "好", "label": label}, {"text": "差"}]))

    with with_cell("甲") as work:
        work.answer(0, "乙")
    for cell, expected in ("甲乙", "丙丙", "甲甲"):
        with with_cell(cell) as work:
            assert answers_of(work, 1) == [expected]


@pytest.mark.parametrize("deletes_first", [True, False])
def test_deleting_a_class_leaves_what_the_person_could_not_see(opened, tmp_path, deletes_first):
    def delete():
        with opened(person="我") as work:
            give(work, "甲", "乙")
            work.delete_label("甲")

    def answer():
        with opened(answers="theirs", person="他") as theirs:
            give(theirs, "甲", "甲", "甲")

    for step in (delete, answer) if deletes_first else (answer, delete):
        step()
    for own, other in (("answers", "theirs"), ("theirs", "answers")):
        with opened(answers=own, reviewed=tmp_path / other) as work:
            assert answers_of(work, 3) == ["甲", None, "甲"] and "甲" in work.labels
            assert [row["id"] for row in work.disagreements()] == [1]


def test_settling_leaves_an_answer_that_the_person_could_not_see(opened, tmp_path):
    for person in "甲乙丙":
        with opened(answers=person, person=person) as work:
            work.answer(0, f"{person}类")
    with opened(answers="甲", person="甲", reviewed=tmp_path / "乙") as work:
        work.answer(0, "乙类")
    with opened(answers="甲", person="甲", reviewed=tmp_path / "丙") as work:
        assert work.disagreements()[0]["targets"][""]["said"] == {"丙": "丙类", "甲": "乙类"}


def test_two_colleagues_whose_files_have_one_name_are_two_people(opened, tmp_path):
    for label in "甲乙":
        with opened(answers=f"{label}/a.answers") as theirs:
            theirs.answer(0, label)
    for label in "甲乙甲乙":
        with opened(reviewed=tmp_path / label / "a.answers") as work:
            pass
    assert sorted(work.work.answers.of[""].said.popitem()[1]) == ["a.answers", "a.answers (2)"]


def test_a_name_that_was_renamed_means_itself_when_it_is_given_again(opened, tmp_path):
    sheet = write_rows(tmp_path / "a.jsonl", [{"text": "一"}, {"text": "二"}, {"text": "三", "label": "其他"}])
    with opened(sheet) as work:
        work.answer(0, "其他")
        work.rename("其他", "杂项")
        work.answer(1, "其他")
        assert answers_of(work, 3) == ["杂项", "其他", "杂项"]
    with opened(sheet) as work:
        assert answers_of(work, 3) == ["杂项", "其他", "杂项"]


def test_a_column_keeps_its_answers_under_other_targets(opened):
    with opened(targets="大类") as work:
        give(work, "物流", "质量", "价格")
    with opened(targets=LEVELS) as work:
        assert answers_of(work, 3) == ["物流", "质量", "价格"]
        give(work, "物流 > 太慢", "质量 > 做工", "价格 > 太贵", "物流 > 丢件")
        work.rename("物流 > 丢件", "售后 > 丢件")
    with opened(targets=["小类", "大类"]) as work:
        assert answers_of(work, 4, "大类") == ["物流", "质量", "价格", "售后"]
        assert answers_of(work, 4, "小类") == ["太慢", "做工", "太贵", "丢件"]
        give(work, {"大类": "物流"}, {"大类": "价格"}, {"小类": "涨价"})
        work.rename("物流", "配送", target="大类")
        work.delete_label("丢件", target="小类")
    with opened(targets=LEVELS) as work:
        assert answers_of(work, 4) == ["配送 > 太慢", "价格", "价格 > 涨价", "售后"]
    with opened(targets="大类:several") as work:
        assert answers_of(work, 2) == [["配送"], ["价格"]]
        work.answer(0, ["配送", "价格"])
    with pytest.raises(bfpf.InputError, match="--target 大类:several"):
        opened(targets="大类")
    with opened() as work:
        assert [target["kind"] for target in work.status()["targets"]] == ["several", "label"]


def test_answers_for_no_named_column_go_to_the_one_that_can_be_theirs(opened):
    with opened() as work:
        give(work, "物流", "质量")
    with pytest.raises(bfpf.InputError, match="could be for '类别', '情感'"):
        opened(targets=["类别", "情感"])
    with opened(targets="情感", labels="好评,差评") as work:
        assert answers_of(work, 1) == [None]
    with opened(targets=["类别", "产品:entities"]) as work:
        assert answers_of(work, 2, "类别") == ["物流", "质量"]
        work.answer(2, {"类别": "价格"})
    with opened(targets=["类别", "情感"]) as work:
        assert answers_of(work, 3, "类别") == ["物流", "质量", "价格"]


@pytest.mark.parametrize(
    ("new", "expected"),
    [
        ("物流 > 太慢", ["物流 > 太慢", "物流 > 太慢", "物流 > 丢件"]),
        (None, [None, "物流 > 太慢", "物流 > 丢件"]),
        ("配送", ["配送", "配送 > 太慢", "配送 > 丢件"]),
    ],
)
def test_sub_labels_follow_only_a_new_name(opened, new, expected):
    with opened(targets=LEVELS) as work:
        give(work, "物流", "物流 > 太慢", "物流 > 丢件")
        work.rename("物流", new) if new else work.delete_label("物流")
        assert answers_of(work, 3) == expected


def test_labelling_in_bulk_keeps_peoples_answers_unless_asked(opened):
    with opened(targets=["情感", "方面:several"]) as work:
        work.answer(0, {"情感": "好", "方面": ["价格"]})
        assert work.answer_many([0, 1], {"情感": "差"}) == 1 and answers_of(work, 2, "情感") == ["好", "差"]
        work.answer_many([0, 1], {"方面": "物流"})
        assert answers_of(work, 2, "方面") == [["价格", "物流"], ["物流"]]
        work.answer_many([0, 1], {"情感": "差"}, overwrite=True)
        assert answers_of(work, 2, "情感") == ["差", "差"]


@pytest.mark.parametrize("suffix", [".xlsx", ".csv"])
def test_entities_read_back_as_they_were_written(opened, tmp_path, suffix):
    given = {
        "王芳到杭州": [(0, 2, "人名"), (3, 5, "地名")],
        "杭州和杭州路": [(0, 2, "实体")],
        "甲、乙公司": [(0, 5, "实体")],
        "北京大学": [(0, 2, "地名"), (0, 4, "机构")],
        "耳机和手机": [(0, 2, "实体"), (3, 5, "实体")],
    }
    with opened(list(given), targets="实体:entities") as work:
        give(work, *given.values())
        out = work.write(tmp_path / f"out{suffix}")
    rows = bfpf.inspect(out, targets="final_实体:entities")
    read = [
        [(span["start"], span["end"], span["label"].removeprefix("final_")) for span in row["final_实体"]]
        for row in rows
    ]
    assert read == list(given.values())
    if suffix == ".xlsx":
        assert list(openpyxl.load_workbook(out).active.values)[-1][1] == "耳机、手机"


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files")
def test_a_disk_that_fills_in_the_middle_of_an_answer_leaves_the_file_whole(opened, bert, tmp_path):
    code = """
import os, resource, signal, sys, bfpf
work = bfpf.Annotation(["好", "差"], answers="answers", base=sys.argv[1])
work.answer(0, "甲")
work.wait()
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (os.path.getsize("answers") + 50, -1))
try:
    work.answer(1, "甲")
except bfpf.InputError as error:
    print(error, flush=True)
os._exit(0)
"""
    assert "not saved" in python(code, bert, cwd=tmp_path)
    with opened(["好", "差"]) as work:
        assert answers_of(work, 2) == ["甲", None]


def test_a_file_that_an_editor_saved_opens(opened, tmp_path):
    with opened() as work:
        give(work, "甲")
    file = tmp_path / "answers"
    file.write_text(file.read_text(encoding="utf-8") + "\n", encoding="utf-8-sig", newline="\r\n")
    with opened() as work:
        work.answer(1, "乙")
    with opened(answers="another", reviewed=file) as work:
        assert answers_of(work, 2) == ["甲", "乙"]


def test_an_answer_looks_at_no_other_text(opened, monkeypatch):
    """So it takes as long with many answers as with few. `benchmarks/answering.py` times it."""
    with opened(TEXTS) as work:
        work.answer_many(range(300), "甲")
        work.status()
        looked_at, audited = Counter(), Verdicts.audited
        monkeypatch.setattr(Verdicts, "audited", lambda self, key: looked_at.update([key]) or audited(self, key))
        work.answer(350, "乙")
        assert work.status()["answered"] == 301 and len(looked_at) == 1


def gold(text):
    return "甲" if "好" in text else "乙"


def test_a_gap_in_another_models_labels_is_marked_and_counted(opened, tmp_path):
    theirs = [{"text": text, "label": gold(text)} for text in TEXTS[1:8]] + [{"text": TEXTS[0]}]
    with opened(predictions=write_rows(tmp_path / "llm.jsonl", theirs)) as work:
        for _ in range(2):
            rows, counts = (list(sheet.values) for sheet in openpyxl.load_workbook(work.write(tmp_path / "a.xlsx")))
            assert [row[1] for row in rows[1:]] == [None, *map(gold, TEXTS[1:8])] and rows[1][2] == "unlabelled"
            assert ("(The model gave these rows no label.)", 1) in [row[:2] for row in counts]
            assert work.status()["targets"][0]["unlabelled"] == 1 and work.matching(source="unlabelled") == [0]
            for number in range(1, 6):  # Now the page has a model of its own, which must not fill the gap.
                work.answer(number, gold(TEXTS[number]))


def test_some_of_a_models_columns_are_audited(opened, base, tmp_path):
    rows = [{"text": text, "类别": gold(text), "情感": gold(text) * 2} for text in TEXTS[20:40]]
    model = bfpf.train_model(rows, tmp_path / "model", targets=["类别", "情感"], base=base, quick=True, max_steps=1)
    with opened(targets="情感", predictions=model) as work:
        written = map(json.loads, work.write(tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines())
    expected = [result["targets"]["情感"]["label"] for result in bfpf.load(model).predict(TEXTS[:8])]
    assert [row["final_情感"] for row in written] == expected
    with pytest.raises(bfpf.InputError, match="some of the model's columns"):
        opened(targets="地区", predictions=model)


def test_a_spent_audit_is_begun_anew_for_its_own_column_alone(opened):
    def audit(rows):
        for row in work.audit(rows):
            work.answer(row["id"], dict.fromkeys(["类别", "情感"], gold(row["text"])))
        return {name: (own["reason"], own["rows"]) for name, own in work.estimate()["targets"].items()}

    with opened(TEXTS, targets=["类别", "情感"]) as work:
        give(work, *(dict.fromkeys(["类别", "情感"], gold(text)) for text in TEXTS[:10]))
        assert audit(60) == {"类别": (None, 60), "情感": (None, 60)}
        assert work.answer_many(range(100, 200), {"类别": "丙"}, overwrite=True) == 100
        assert audit(10) == {"类别": (None, 10), "情感": (None, 60)}


def test_a_team_shares_the_audit(opened, tmp_path):
    theirs = write_rows(tmp_path / "llm.jsonl", [{"text": text, "label": "甲"} for text in TEXTS])
    asked = {}
    for person, rows in (("1", 30), ("2", 40)):
        with opened(TEXTS, person, person=person, part=f"{person}/2", predictions=theirs) as work:
            asked[person] = {row["id"]: gold(row["text"]) for row in work.audit(rows)}
            for number, label in asked[person].items():
                work.answer(number, label)
            assert work.estimate()["reason"] == "other parts"
    assert asked["1"].keys().isdisjoint(asked["2"])
    with opened(TEXTS, "1", reviewed=tmp_path / "2", predictions=theirs) as work:
        estimate = work.estimate()
    assert estimate["rows"] == 70 and 0.3 < estimate["low"] < 0.5 < estimate["high"] < 0.7


def test_training_takes_its_targets_from_the_answers(opened, base, run, tmp_path):
    sheet = write_rows(tmp_path / "a.jsonl", [{"text": text} for text in TEXTS[:8]])
    with opened(sheet, targets=["情感", LEVELS]) as work:
        give(work, *({"情感": gold(text), "大类,小类": f"{gold(text)} > 一"} for text in TEXTS[:4]))
    options = ["--base", base, "--quick", "--max-steps", 1, "--out", tmp_path / "model"]
    assert run("train", "model", sheet, "--reviewed", tmp_path / "answers", *options)[0] == 0
    assert [target.name for target in bfpf.load(tmp_path / "model").targets] == ["情感", "大类,小类"]


def test_a_column_that_is_full_needs_no_audit_and_spoils_none(opened, base, tmp_path):
    sheet = [{"text": text, "星级": 1 + number % 2} for number, text in enumerate(TEXTS[:30])]
    options = {"base": base, "quick": True, "max_steps": 1}
    with opened(sheet, targets=["类别", "星级"]) as work:
        give(work, *({"类别": label} for label in "甲乙甲乙"))
        for row in work.audit(10):
            work.answer(row["id"], {"类别": "甲"})
        assert work.status()["audit_rows"] == 10
        models = [work.train(tmp_path / "page", small=False, **options)]
    models.append(
        bfpf.train_model(
            sheet, tmp_path / "command", reviewed=tmp_path / "answers", targets=["类别", "星级"], **options
        )
    )
    for model in models:
        assert bfpf.report(model, sheet, reviewed=tmp_path / "answers")["columns"]["类别"]["accuracy"]["reason"] is None


def test_answers_remember_the_columns_of_their_texts(opened, classifier, tmp_path):
    sheet = [{"标题": text[:2], "内容": text} for text in TEXTS[:8]]
    with opened(sheet, text_column="标题,内容") as work:
        give(work, "好评")
    with opened(sheet) as work:
        assert answers_of(work, 1) == ["好评"]
    with pytest.raises(bfpf.InputError, match="Pass --text-column 标题,内容"):
        bfpf.report(classifier, sheet, reviewed=tmp_path / "answers")


def test_confirming_a_card_leaves_the_cells_of_other_rows_with_its_text(opened, tmp_path):
    with opened([{"text": "还行", "星级": stars} for stars in (5, 1)], targets=["类别", "星级"]) as work:
        work.answer(0, {"类别": "甲", "星级": work.rows([0])[0]["targets"]["星级"]["answer"]})
        rows = map(json.loads, work.write(tmp_path / "a.jsonl").read_text(encoding="utf-8").splitlines())
    assert [(row["final_类别"], row["final_星级"]) for row in rows] == [("甲", "5"), ("甲", "1")]


def test_looking_at_another_sheet_changes_no_answer(opened, tmp_path):
    mine, theirs = (write_rows(tmp_path / f"{label}.jsonl", [{"text": "好", "类别": label}]) for label in "无乙")
    with opened(mine, targets="类别") as work:
        work.answer(0, "丙")
    opened(theirs, targets="类别").close()
    opened(theirs, "theirs", targets="类别", reviewed=tmp_path / "answers").close()
    with opened(mine, targets="类别:several") as work:
        assert answers_of(work, 1) == [["丙"]]
    with opened(mine, targets="类别", reviewed=tmp_path / "theirs") as work:
        assert answers_of(work, 1) == ["丙"]


def test_answers_for_one_column_are_not_hidden_by_joining_another(opened, tmp_path):
    sheet = [{"评论": "很好", "追评": "坏了"}, {"评论": "", "追评": "太慢"}]
    with opened(sheet, text_column="评论") as work:
        give(work, "甲")
    opened(sheet).close()
    events = map(json.loads, (tmp_path / "answers").read_text(encoding="utf-8").splitlines())
    write_rows(
        tmp_path / "answers", [{name: own for name, own in event.items() if "text_" not in name} for event in events]
    )
    with pytest.raises(bfpf.InputError, match="Pass --text-column 评论,"):
        opened(sheet, text_column="评论,追评")


def test_a_path_that_a_merge_brings_back_means_itself(opened):
    with opened(targets=LEVELS) as work:
        give(work, "物流 > 慢", "快递 > 慢")
        work.rename("物流 > 慢", "物流 > 太慢")
        work.rename("快递", "物流")
        work.answer(2, "物流 > 慢")
        assert answers_of(work, 3) == ["物流 > 太慢", "物流 > 慢", "物流 > 慢"]


def test_adding_in_bulk_leaves_rows_of_one_text_whose_cells_differ(opened):
    with opened([{"text": "好", "方面": label} for label in ("价格", "质量")], targets="方面:several") as work:
        assert work.answer_many([0], "物流") == 0


def test_a_sub_label_alone_is_not_lost_among_levels(opened):
    with opened(targets="小类") as work:
        give(work, "太慢")
    with pytest.raises(bfpf.InputError, match="1 texts have a sub-label and no label"):
        opened(targets=LEVELS)


def test_renamed_cells_keep_their_new_name_under_other_targets(opened):
    sheet = [{"text": "好", "大类": "物流", "小类": "慢"}]
    with opened(sheet, targets=LEVELS) as work:
        work.rename("物流 > 慢", "物流 > 太慢")
    with opened(sheet, targets=["大类", "小类"]) as work:
        assert answers_of(work, 1, "大类") + answers_of(work, 1, "小类") == ["物流", "太慢"]


@pytest.mark.parametrize("writer", ["page", "predict"])
def test_a_correction_in_a_written_sheet_counts_and_its_copies_do_not(opened, classifier, tmp_path, writer):
    with opened(person="我") as work:
        give(work, "好评", "差评")
        out = work.write(tmp_path / "a.xlsx")
    if writer == "predict":
        out = bfpf.predict(classifier, TEXTS[:8], tmp_path / "b.xlsx", reviewed=tmp_path / "answers")
    book = openpyxl.load_workbook(out)
    book.active.cell(5, 1 + next(book.active.values).index("final_label"), "中评")
    book.save(tmp_path / "corrected.xlsx")
    with opened(person="我", reviewed=tmp_path / "corrected.xlsx") as work:
        assert answers_of(work, 5) == ["好评", "差评", None, "中评", None] and work.agreement()["texts"] == 0


def test_an_old_written_sheet_does_not_undo_a_later_cell(opened, tmp_path):
    with opened([{"text": "好", "label": "甲"}]) as work:
        out = work.write(tmp_path / "a.xlsx")
    with opened([{"text": "好", "label": "乙"}], reviewed=out) as work:
        assert answers_of(work, 1) == ["乙"]


def test_a_colleague_who_starts_later_with_the_old_labels_follows_a_renaming(opened, tmp_path):
    with opened(labels="甲,乙") as work:
        work.rename("甲", "丙")
    with opened(answers="theirs", labels="甲,乙") as theirs:
        give(theirs, "甲")
    with opened(reviewed=tmp_path / "theirs") as work:
        assert answers_of(work, 1) == ["丙"] and work.labels == ["丙", "乙"]


def test_labels_keep_their_keys_and_an_edited_text_is_counted(opened):
    with opened(["好", "差"], labels="甲,乙") as work:
        give(work, "甲")
    with opened([{"text": "好的"}, {"text": "差", "label": "乙"}]) as work:
        assert work.labels == ["甲", "乙"] and work.status()["departed"] == 1


def test_another_computers_sheet_is_not_taken_for_corrections(opened, tmp_path, monkeypatch):
    for name, labels in (("theirs", "甲乙甲"), ("mine", "甲乙乙")):
        monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / f"{name}-cache"))
        with opened(TEXTS[:40], name) as work:
            give(work, *labels)
            work.write(tmp_path / f"{name}.xlsx")
    with opened(TEXTS[:40], reviewed=tmp_path / "theirs.xlsx") as work:
        assert work.status()["answered"] == 3


def test_a_written_sheets_entities_win_over_an_empty_cell(opened, tmp_path):
    sheet = [{"text": "耳机坏了", "类别": "甲", "产品": ""}, {"text": "台灯好", "类别": "乙", "产品": "台灯"}]
    with opened(sheet, targets=["类别", "产品:entities"]) as work:
        work.answer(0, {"产品": "耳机"})
        out = work.write(tmp_path / "a.xlsx")
    with opened(sheet, "again", targets=["类别", "产品:entities"], reviewed=out) as work:
        assert [span["text"] for span in answers_of(work, 1, "产品")[0]] == ["耳机"]
