"""Aspects and ratings, through every way of using them."""

import csv
import json
import random
import re

import numpy as np
import pytest
from fastapi.testclient import TestClient
from helpers import DATA, ROOT, in_node, leaves
from openpyxl import load_workbook
from scipy.special import expit, logsumexp, softmax

import bfpf
from bfpf.data.examples import Example
from bfpf.serving.app import create_app
from bfpf.targets import clauses
from bfpf.targets.aspects import Aspects
from bfpf.targets.ratings import rating_in

with (DATA / "takeaway.csv").open(encoding="utf-8-sig") as file:
    ROWS = [{name: row[name] for name in ("评论", "星级", "评价")} for row in csv.DictReader(file)]
ANSWERED = [row for row in ROWS if row["评价"]]
TARGETS = ["评价:aspects", "星级:rating"]
MIXED = "味道不错😍，就是等了一个小时"
ODD = [MIXED, "", "。。", "iPhone 15 很好 3.5折 真划算", "好" * 300, "慢，" * 200, "a\r\nb\u3000c"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    rows = ANSWERED[:120] + [row for row in ROWS if not row["评价"]][:400]
    return bfpf.train_model(rows, tmp_path_factory.mktemp("aspects") / "model", targets=TARGETS)


def said(result):
    return {
        (own["label"], own["polarity"]): result["text"][own["start"] : own["end"]]
        for own in result["targets"]["评价"]["aspects"]
    }


def test_each_aspect_has_its_polarity_and_its_clause(model):
    loaded = bfpf.load(model)
    assert said(result := loaded.predict(MIXED)) == {("口味", "好"): "味道不错😍", ("配送", "差"): "就是等了一个小时"}
    assert [list(own) for own in result["targets"]["评价"]["aspects"]] == [
        ["label", "polarity", "score", "start", "end"]
    ] * 2
    assert loaded.predict(" ")["targets"]["评价"] == {"aspects": None}
    assert [span["text"] for span in loaded.predict(MIXED, explain=True)["targets"]["评价"]["evidence"]] == list(
        said(result).values()
    )
    assert said(loaded.predict("份量很足，" * 400 + "配送太慢了"))["配送", "差"] == "配送太慢了"
    ruled = loaded.predict(MIXED, rules=[{"label": "口味:差", "word": "不错"}])
    assert said(ruled) == {("口味", "差"): "味道不错😍", ("配送", "差"): "就是等了一个小时"}


def test_scores_are_those_of_the_answers(model, tmp_path):
    test, loaded = ANSWERED[120:], bfpf.load(model)
    scores, results = (
        bfpf.evaluate(model, test, html=tmp_path / "scores.html")["targets"],
        loaded.predict([row["评论"] for row in test]),
    )
    gold = {(n, *label.split(":")) for n, row in enumerate(test) for label in row["评价"].split("、") if label != "无"}
    given = {(n, *pair) for n, result in enumerate(results) for pair in said(result)}

    def f1(keep):
        first, second = ({keep(own) for own in side} - {None} for side in (gold, given))
        return pytest.approx(2 * len(first & second) / (len(first) + len(second)))

    assert scores["评价"]["micro_f1"] == f1(tuple) and scores["评价"]["micro_f1"] > 0.8
    assert scores["评价"]["aspect_f1"] == f1(lambda own: own[:2])
    assert scores["评价"]["per_polarity"]["差"]["f1"] == f1(lambda own: own if own[2] == "差" else None)
    parts = [result["targets"]["星级"] for result in results]
    errors = [abs(int(part["label"]) - int(row["星级"])) for part, row in zip(parts, test, strict=True)]
    assert next(iter(scores["星级"].items())) == ("mean_absolute_error", pytest.approx(np.mean(errors)))
    assert [part["expected"] for part in parts] == pytest.approx(
        [np.dot(list(part["scores"].values()), range(1, 6)) for part in parts]
    )
    assert f"{np.mean(errors):.2f}" in (tmp_path / "scores.html").read_text("utf-8")


def test_a_sheet_has_a_column_for_each_aspect_and_numbers_for_stars(model, tmp_path):
    rows = [{"评论": MIXED, "评价": "", "星级": ""}, {"评论": "还行", "评价": "包装：差", "星级": "四星"}]
    header, *cells = load_workbook(bfpf.predict(model, rows, tmp_path / "out.xlsx", final=True)).active.values
    first, second = (dict(zip(header, row, strict=True)) for row in cells)
    assert [first[f"predicted_评价:{name}"] for name in ("口味", "配送", "包装")] == ["好", "差", None]
    assert (second["final_评价"], second["final_评价:包装"], second["final_星级"]) == ("包装:差", "差", 4)
    assert type(first["predicted_星级"]) is int and 1 < first["predicted_星级_期望值"] < 5


def test_the_export_the_server_and_node_give_the_same(model, tmp_path):
    bfpf.export(model, tmp_path, float32=True)
    expected = leaves(bfpf.load(model).predict(ODD))
    assert leaves(bfpf.load(tmp_path).predict(ODD)) == pytest.approx(expected, abs=1e-3)
    with TestClient(create_app(bfpf.load(tmp_path)), base_url="http://127.0.0.1") as client:
        assert said(client.post("/", json={"inputs": [MIXED]}).json()[0] | {"text": MIXED}) == said(
            bfpf.load(model).predict(MIXED)
        )
    if (ROOT / "js/node_modules").is_dir():
        assert leaves(json.loads(in_node(tmp_path, [{"text": text} for text in ODD]).stdout)) == pytest.approx(
            expected, abs=1e-3
        )


@pytest.mark.parametrize("options", [{"max_steps": 3, "adapter": True}, {"width": 128, "max_steps": 80}])
def test_gradient_steps_keep_what_clauses_say(options, tmp_path):
    model = bfpf.load(
        bfpf.train_model(ANSWERED[:120], tmp_path / "m", targets=TARGETS, unlabeled=ROWS[-50:], **options)
    )
    assert bfpf.evaluate(model, ANSWERED[120:])["targets"]["评价"]["micro_f1"] > 0.7


def test_stars_teach_a_column_that_has_two_answers(tmp_path):
    rows = [{"评论": row["评论"], "星级": row["星级"]} for row in ROWS[:400]]
    for mood, stars in (("a", "5"), ("b", "1")):  # The names say nothing, so only the stars can.
        next(row for row in rows if row["星级"] == stars)["mood"] = mood
    test = [{"评论": row["评论"], "mood": "ab"[row["星级"] < "3"]} for row in ROWS[400:800] if row["星级"] in "15"]
    alone, with_stars = (
        bfpf.evaluate(bfpf.train_model(rows, tmp_path, targets=targets, quick=True), test)["targets"]["mood"][
            "accuracy"
        ]
        for targets in (["mood"], ["mood", "星级:rating"])
    )
    assert with_stars > max(0.8, alone + 0.1)


@pytest.mark.parametrize(
    "cell",
    [
        "物流:差、口味:好",
        "物流：差，口味： 好",
        "物流:差 口味:好",
        "物流:差\n口味:好",
        "{'物流': '差', '口味': '好'}",
        {"物流": "差", "口味": "好"},
        ["物流:差", "口味：好"],
        [{"label": "物流", "polarity": "差", "score": 1}, {"label": "口味", "polarity": "好"}],
    ],
)
def test_a_cell_is_read_however_it_is_typed(cell):
    with bfpf.Annotation(
        [{"text": "甲", "评价": cell}, {"text": "乙", "评价": "无"}], targets="评价:aspects", quick=True
    ) as page:
        assert list(page.work.answers.of["评价"].answered.values()) == [("物流:差", "口味:好"), ()]


@pytest.mark.parametrize(
    ("target", "cell", "cause"),
    [
        ("x:aspects", "物流", "has no polarity"),
        ("x:aspects", "物流:差:好", "not an aspect with"),
        ("x:rating", "很好", "not a rating"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row(target, cell, cause, tmp_path):
    with pytest.raises(bfpf.InputError, match=f"row 2.*{cause}"):
        bfpf.train_model([{"text": "甲", "x": ""}, {"text": "乙", "x": cell}], tmp_path / "m", targets=target)


def test_ratings_are_read_as_people_write_them():
    assert {rating_in(cell) for cell in ("4", "4.0", "４", "4星", "四星", "4 分", "4/5", "★★★★☆", "⭐️⭐️⭐️⭐️")} == {4}
    assert [rating_in(cell) for cell in ("-1", "4.5", "十分", "一般", "十一", "4-5", "nan", "")] == [
        -1,
        4.5,
        10,
        *[None] * 5,
    ]


def test_an_aspect_or_a_polarity_is_renamed_wherever_it_stands():
    target, answer = Aspects("x"), ("物流:差", "口味:差", "价格:好")
    assert target.renamed(answer, {"物流": "配送"}) == ("配送:差", "口味:差", "价格:好")
    assert target.renamed(answer, {"差": "负面"}) == ("物流:负面", "口味:负面", "价格:好")
    assert target.renamed(answer, {"口味": None}) == ("物流:差", "价格:好")
    assert target.renamed(answer, {"口味": "物流"}) == ("物流:差", "价格:好")


def test_clauses_hold_every_word_once():
    generator = random.Random(0)
    for text in ("".join(generator.choices("好慢😀a1 ，。.\n！", k=generator.randrange(200))) for _ in range(300)):
        spans = clauses.clause_spans(text)
        assert all(first[1] <= second[0] for first, second in zip(spans, spans[1:], strict=False))
        assert re.findall("[好慢😀a1]", "".join(text[start:end] for start, end in spans)) == re.findall(
            "[好慢😀a1]", text
        )
    assert [own.text for own in clauses.Clauses.of([Example("iPhone 15 很好 3.5折,真划算")]).rows] == [
        "iPhone 15 很好 3.5折",
        "真划算",
    ]
    assert [own.text for own in clauses.Clauses.of([Example("很服帖 不油腻")]).rows] == ["很服帖", "不油腻"]


def test_pooling_is_that_of_each_text_alone():
    split = clauses.Clauses.of([Example("甲，乙，丙"), Example("丁"), Example("戊，己")])
    logits = np.random.default_rng(0).normal(0, 3, (6, 3 + 1 + 2))
    pooled, spans = split.pooled(logits, 3)
    for number, own in enumerate(np.split(logits, [3, 4])):
        about = own[:, :3] - clauses.COMPETITION * logsumexp(own[:, :4], 1, keepdims=True)
        feeling = softmax(own[:, 4:] + clauses.CONTEXT * softmax(own[:, 4:], 1).mean(0), 1)
        score, shares = about.max(0) + clauses.MEAN_WEIGHT * about.mean(0), softmax(about, 0).T @ feeling
        assert expit(pooled[number]) == pytest.approx(
            (expit(score + np.log(shares.max(1)))[:, None] * shares).ravel(), abs=1e-5
        )
        assert (
            spans[number, :, 0].tolist()
            == (2 * np.einsum("ma,mp->map", softmax(about, 0), feeling).argmax(0)).ravel().tolist()
        )


def test_a_file_of_answers_remembers_a_column_that_was_only_confirmed(tmp_path):
    rows = [{**row, "评价": ""} for row in ANSWERED[:30]]
    with bfpf.Annotation(rows, targets=TARGETS, answers=tmp_path / "answers", quick=True) as work:
        work.answer(0, {"评价": ["口味：好。"], "星级": rows[0]["星级"]})
    with bfpf.Annotation(rows, answers=tmp_path / "answers", quick=True) as work:
        assert {own.name for own in work.work.answers.targets} == {"评价", "星级"}
        assert list(work.work.answers.of["评价"].answered.values()) == [("口味:好",)]


def test_a_correction_wins_over_the_copies_of_its_text(tmp_path):
    rows = [{"评论": text} for text in ("价格实惠", "太慢了", "价格实惠")]
    with bfpf.Annotation(rows, targets=TARGETS[:1], quick=True) as work:
        work.answer(0, {"评价": ["价格:好"]})
        work.write(file := tmp_path / "out.xlsx")
    book = load_workbook(file)
    book.active.cell(2, [cell.value for cell in book.active[1]].index("final_评价") + 1).value = "价格:差"
    book.save(file)
    with bfpf.Annotation(rows, targets=TARGETS[:1], reviewed=file, quick=True) as work:
        assert list(work.work.answers.of["评价"].answered.values()) == [("价格:差",)]


def test_a_correction_may_be_typed_into_an_aspects_own_column(tmp_path):
    rows = [{"评论": text} for text in ("价格实惠", "又贵又慢", "太慢了", "很便宜")]
    with bfpf.Annotation(rows, targets=TARGETS[:1], quick=True) as work:
        for number, labels in enumerate((["价格:好"], ["价格:差", "配送:差"], ["配送:差"])):
            work.answer(number, {"评价": labels})
        work.write(file := tmp_path / "out.xlsx")
    book = load_workbook(file)
    places = {cell.value: cell.column for cell in book.active[1]}
    for row, aspect, polarity in ((2, "配送", "好"), (3, "价格", None), (4, "价格", "好")):
        book.active.cell(row, places[f"final_评价:{aspect}"]).value = polarity
    book.active.cell(4, places["final_评价"]).value = "包装:差"
    book.save(file)
    with bfpf.Annotation(rows, targets=TARGETS[:1], reviewed=file, quick=True) as work:
        found = set(map(frozenset, work.work.answers.of["评价"].answered.values()))
    assert found == {frozenset(own.split()) for own in ("价格:好 配送:好", "配送:差", "包装:差")}


def test_the_aspects_own_columns_of_another_computers_sheet_are_not_read(tmp_path, caplog):
    rows = [{"评论": text} for text in ("价格实惠", "又贵又慢", "太慢了")]
    header = "评论,final_评价,final_评价_来源,final_评价:价格"
    (file := tmp_path / "a.csv").write_text(
        f"{header}\n价格实惠,价格:好,person,差\n又贵又慢,价格:好,model,差\n", "utf-8"
    )
    with bfpf.Annotation(rows, targets=TARGETS[:1], reviewed=file, quick=True) as work:
        assert list(work.work.answers.of["评价"].answered.values()) == [("价格:好",)]
    assert "are not read (2 such rows)" in caplog.text
