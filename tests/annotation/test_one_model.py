"""The page, its saved folder and `bfpf train` have one model. These use the package's base."""

import csv
import json

import numpy as np
import openpyxl
import pytest
from helpers import DATA, ENTITIES, python_without_package, write_rows

import bfpf

with (
    (DATA / "october.csv").open(encoding="utf-8-sig") as old,
    (DATA / "november.csv").open(encoding="utf-8-sig") as new,
):
    OCTOBER, NOVEMBER = list(csv.DictReader(old)), list(csv.DictReader(new))
TEXT = "反馈内容"
ANSWERED = list({row[TEXT]: row for row in OCTOBER if row["类别"]}.values())
CELLS = {
    "类别": lambda row: row["类别"],
    "方面": lambda row: [row["类别"], row["情感"]],
    "产品": lambda row: [name for name in row["产品"].split("、") if name],
}


def lines(file):
    return [json.loads(line) for line in file.read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def sheet(tmp_path):
    return write_rows(tmp_path / "a.jsonl", [{"text": row[TEXT]} for row in [*ANSWERED, *OCTOBER, *NOVEMBER]])


@pytest.mark.parametrize("has_teacher", [False, True])
@pytest.mark.parametrize(
    "targets", [["类别"], ["类别", "方面:several"], ["类别", "产品:entities"], ["产品:entities"]], ids=str
)
def test_the_saved_model_gives_the_pages_sheet(targets, has_teacher, sheet, bert, tmp_path):
    names, teacher = (
        [target.partition(":")[0] for target in targets],
        {"parent": bert} if has_teacher else {"quick": True},
    )
    with bfpf.Annotation(sheet, targets=targets, **teacher) as work:
        for number, row in enumerate(ANSWERED[:60]):
            work.answer(number, {name: CELLS[name](row) for name in names})
        if "产品" in names:
            assert work.mark_everywhere("客服", target="产品")
        written, model = lines(work.write(tmp_path / "out.jsonl")), bfpf.load(work.train(tmp_path / "model"))
        assert {figures["model"] for figures in work.written.values()} == {model.id}
    assert model.id in (tmp_path / "out-counts.csv").read_text(encoding="utf-8")
    for name, target in zip(names, model.targets, strict=True):
        theirs = [row for row in written if row[f"final_{name}_来源"] == "model"]
        given = (target.answer(target.part(result)) for result in model.predict(theirs))
        cells = [target.as_json(answer, row["text"]) for answer, row in zip(given, theirs, strict=True)]
        as_set = set if target.kind == "several" else list
        assert len(theirs) > 500 and [as_set(row[f"final_{name}"]) for row in theirs] == list(map(as_set, cells))
    assert (model.teacher is not None) == (has_teacher and "类别" in names)


@pytest.mark.parametrize("has_teacher", [False, True])
def test_the_same_answers_in_any_order_give_the_model_that_training_does(has_teacher, sheet, bert, tmp_path):
    options, models = {"targets": "类别", **({"parent": bert} if has_teacher else {"quick": True})}, []
    for order in (1, -1):
        with bfpf.Annotation(sheet, answers=tmp_path / f"{order}.answers", **options) as work:
            for number in range(60)[::order]:
                work.answer(number, ANSWERED[number]["类别"])
                work.next(wait=False)
            models.append(work.estimate()["model"])
    trained = bfpf.train_model(sheet, tmp_path / "m", reviewed=tmp_path / "1.answers", **options)
    assert models == [bfpf.load(trained).id] * 2


def test_training_on_the_answers_keeps_a_string_that_was_marked_everywhere(sheet, tmp_path):
    with bfpf.Annotation(sheet, targets="产品:entities", answers=tmp_path / "answers") as work:
        work.answer(0, [(0, 2)])
        work.mark_everywhere("外壳")
        model = work.estimate()["model"]
    trained = bfpf.load(bfpf.train_model(sheet, tmp_path / "m", reviewed=tmp_path / "answers", quick=True))
    assert trained.id == model
    assert "外壳" in [own["text"] for own in trained.predict("外壳裂了")["targets"]["产品"]["entities"]]
    report = bfpf.export(tmp_path / "m", tmp_path / "e")
    assert (report["source_model"], report["model"]) == (model, bfpf.load(tmp_path / "e").id)


def test_two_examples_do_not_make_a_model_certain(tmp_path):
    rows = [{"text": "很好用", "label": "好评"}, {"text": "太差了", "label": "差评"}]
    results = bfpf.load(bfpf.train_classifier(rows, tmp_path, quick=True)).predict([row[TEXT] for row in ANSWERED])
    wrong = [result["score"] for result, row in zip(results, ANSWERED, strict=True) if result["label"] != row["情感"]]
    assert np.mean(wrong) < 0.9


def test_the_curve_needs_no_answer_in_another_column(sheet):
    with bfpf.Annotation(sheet, targets=["类别", "情感"], quick=True) as work:
        for number, row in enumerate(ANSWERED[:40]):
            work.answer(number, {name: row[name] for name in ("类别", "情感")[: 1 + (number > 30)]})
        for row in work.audit(10):
            work.answer(row["id"], {"类别": ANSWERED[0]["类别"], "情感": ANSWERED[0]["情感"]})
        assert len(work.estimate()["targets"]["类别"]["curve"]) == 3


def test_a_pool_that_is_all_examples_needs_no_teacher(tmp_path):
    folder = bfpf.train_classifier(DATA / "reviews.jsonl", tmp_path, unlabeled=DATA / "reviews.jsonl")
    assert bfpf.load(folder).teacher is None


def test_a_sheet_and_a_report_name_their_model(sheet, tmp_path):
    model = bfpf.load(bfpf.train_model(DATA / "october.csv", tmp_path / "m", targets="类别", quick=True))
    header, first, *_ = openpyxl.load_workbook(bfpf.predict(model, sheet, tmp_path / "out.xlsx")).active.values
    assert (header[-1], first[-1]) == ("predicted_model", model.id)
    assert bfpf.report(model, sheet, html=tmp_path / "a.html")["model"] == model.id
    assert model.id in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert model.with_rules([{"label": ANSWERED[0]["类别"], "word": "好"}]).id != model.id


STOCK = """
import json, sys, transformers as t
base, adapter, head, *texts = sys.argv[1:]
model = getattr(t, head).from_pretrained(base, trust_remote_code=True)
model.load_adapter(adapter)
tokenizer = t.AutoTokenizer.from_pretrained(adapter + "-whole", trust_remote_code=True)
inputs = tokenizer(texts, padding=True, return_tensors="pt")
whole = getattr(t, head).from_pretrained(adapter + "-whole", trust_remote_code=True)
print(json.dumps([own(**inputs).logits.tolist() for own in (model, whole)]))
"""


@pytest.mark.parametrize("kind", ["classifier", "model", "ner"])
def test_a_task_that_was_not_tuned_is_an_adapter_of_the_shipped_base_with_no_loss(kind, tmp_path):
    pool = [first[TEXT][:12] + second[TEXT][-12:] for first in OCTOBER for second in NOVEMBER[:7]]
    rows = [{"text": row[TEXT], "label": row["情感"], "类别": row["类别"]} for row in ANSWERED]
    options = {"targets": ["label", "类别"]} if kind == "model" else {}
    for name in ("a", "a-whole"):
        getattr(bfpf, f"train_{kind}")(
            ENTITIES if kind == "ner" else rows,
            tmp_path / name,
            quick=True,
            unlabeled=pool,
            adapter=name == "a",
            **options,
        )
    assert bfpf.load(tmp_path / "a").id == bfpf.load(tmp_path / "a-whole").id
    assert (bfpf.load(tmp_path / "a").backend.model.config.ngram_margin is None) == (kind == "ner")
    head = f"AutoModelFor{'Token' if kind == 'ner' else 'Sequence'}Classification"
    texts = [row[TEXT] for row in NOVEMBER[:20]]
    adapted, whole = json.loads(python_without_package(STOCK, bfpf.base(), tmp_path / "a", head, *texts, cwd=tmp_path))
    np.testing.assert_allclose(adapted, whole, atol=1e-4)


def test_an_export_of_entities_in_closed_form_agrees_with_its_model(tmp_path):
    folder = bfpf.train_model(DATA / "october.csv", tmp_path / "m", targets=["类别", "产品:entities"], quick=True)
    assert bfpf.export(folder, tmp_path / "e", float32=True, eval=DATA / "november.csv")["agreement"] == 1
