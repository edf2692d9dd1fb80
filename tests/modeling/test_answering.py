"""`model.predict` and `model.collator`, which travel in a checkpoint, against the package's own results."""

import json
import math
import random
import re

import pandas
import pytest
import torch
from datasets import Dataset
from helpers import ENTITIES, ROOT, TEXTS, leaves, python_without_package, write_rows
from huggingface_hub import ModelCard
from transformers import Trainer, TrainingArguments, pipeline

import bfpf
from bfpf.storage.models import open_model
from bfpf.targets import clauses
from modeling_bfpf import BfpfForSequenceClassification
from modeling_bfpf.clauses import clause_spans

PATHS = {"坏了": ("质量", "损坏"), "很好": ("质量", "满意"), "太慢了": ("物流", "太慢"), "很快": ("物流", None)}
ROWS = [
    {
        "text": f"{thing}{first}，快递{second}",
        "大类": PATHS[first][0],
        "小类": PATHS[first][1] or "很快",
        "类别": PATHS[first][1] or "其他",
        "星级": 1 + 2 * (first[0] == "很") + 2 * (second[0] == "很"),
        "问题": [PATHS[word][1] for word in dict.fromkeys((first, second)) if word[0] != "很"],
        "评价": [f"质量:{'好差'[first[0] != '很']}", f"物流:{'好差'[second[0] != '很']}"],
        "产品": [{"start": 0, "end": 2, "label": "产品"}],
        "修饰": [{"start": 0, "end": 2 + len(first), "label": "修饰"}],
    }
    for thing in ("台灯", "手机", "电脑")
    for first in PATHS
    for second in ("太慢了", "很快")
]
LABELS = ["大类,小类:levels", "类别", "星级:rating", "问题:several", "评价:aspects"]
ODD = [
    *TEXTS,
    " ",
    "。。",
    "😀台灯😀坏了 iPhone 15 3.5折",
    "한국 手机很好",
    "手机坏了，" * 150,
    *(r["text"] for r in ROWS[:4]),
]


@pytest.fixture(scope="module")
def models(base, tmp_path_factory):
    kinds = {"labels": LABELS, "all": [*LABELS, "产品:entities", "修饰:entities"], "aspects": ["评价:aspects"]}
    kinds |= {"entities": ["产品:entities"], "whole": ["类别", "星级:rating"]}
    return {
        name: bfpf.train_model(ROWS, tmp_path_factory.mktemp(name) / "model", targets=targets, base=base, quick=True)
        for name, targets in kinds.items()
    }


def assert_same(given, expected):
    given, expected = dict(leaves(given)), dict(leaves(expected))
    assert given == pytest.approx(expected, abs=2e-4)


def test_the_answers_are_those_of_the_package(models, classifier, adapters, tagger):
    texts = [*ODD, *(row["text"] for row in ENTITIES[:5])]
    for folder in (*models.values(), classifier, adapters[1], tagger):
        _, model, tokenizer = open_model(folder)
        assert_same(model.predict(texts, tokenizer), bfpf.load(folder).predict(texts))
        assert_same(model.predict(ODD[0], tokenizer), bfpf.load(folder).predict(ODD[0]))
        assert model.predict([], tokenizer) == []
    found = bfpf.load(models["all"]).predict(ROWS[0]["text"])["targets"]
    assert found["产品"]["entities"] and found["评价"]["aspects"] and found["问题"]["labels"]
    _, model, tokenizer = open_model(models["labels"])
    pairs = [{"text": text, "text_pair": "很好"} for text in ODD]
    assert_same(model.predict(pairs, tokenizer), bfpf.load(models["labels"]).predict(pairs))


def test_rows_are_read_as_the_package_reads_them(base, tmp_path):
    rows = [{"标题": row["text"][:2], "内容": row["text"], "类别": row["类别"]} for row in ROWS]
    folder = bfpf.train_model(rows, tmp_path / "model", targets="类别", text_column="标题,内容", base=base, quick=True)
    _, model, tokenizer = open_model(folder)
    frame = pandas.DataFrame([*rows[:3], {"内容": "很好"}])
    assert_same(model.predict(frame, tokenizer), bfpf.load(folder).predict(frame))
    with pytest.raises(ValueError, match="one string"):
        model.predict({"text": ["好", "差"]}, tokenizer)
    with pytest.warns(UserWarning, match="no answer under"):
        model.collator(tokenizer)([{"text": "好", "类别": " ", "类目": "满意"}])


def test_clauses_are_those_of_the_package():
    draw = random.Random(0)
    for _ in range(500):
        text = "".join(draw.choices("好慢a1 .,，。!\n\u3000…", k=draw.randrange(90)))
        assert clause_spans(text) == clauses.clause_spans(text)


def test_the_collator_reads_each_form_of_an_answer(models):
    _, model, tokenizer = open_model(models["all"])
    collate = model.collator(tokenizer)
    other = {"评价": "质量：差、物流:差", "问题": "损坏、太慢", "星级": 1.0}
    for changed in (other, {"评价": {"质量": "差", "物流": "差"}}):
        batch, expected = collate([{**ROWS[0], **changed}]), collate([ROWS[0]])
        torch.testing.assert_close(batch, expected, equal_nan=True)
    batch = collate(
        [{"text": "台灯", "大类": "质量", "类别": None, "产品": ROWS[0]["产品"]}, {"text": "好", "产品": []}]
    )
    assert {model.config.id2label[n]: p for n, p in enumerate(batch["labels"][0].tolist()) if p > 0} == {
        "大类,小类: 质量 > 损坏": 0.5,
        "大类,小类: 质量 > 满意": 0.5,
    }
    assert batch["labels"][1].isnan().all() and batch["clause_answers"].isnan().all()
    assert batch["tag_ids"][..., 0].tolist() == [[-100, 1, 2, -100], [-100, 0, -100, -100]]
    assert (batch["tag_ids"][..., 1] == -100).all() and model(**batch).loss.isfinite()
    wrong = [({"类别": "别的"}, "'别的' is not among the labels of 类别"), ({"产品": ROWS[0]["产品"] * 2}, "overlaps")]
    for cells, message in [*wrong, ({"产品": [{"start": 0, "end": 9, "label": "产品"}]}, "inside its text")]:
        with pytest.raises(ValueError, match=message):
            collate([{"text": "台灯", **cells}])
    with pytest.raises(ValueError, match="remove_unused_columns=False"):
        collate([{"label": "好"}])


def test_trainer_lowers_the_loss_on_a_dataset_with_gaps(models, tmp_path):
    _, model, tokenizer = open_model(models["all"])
    rows = Dataset.from_list([{**row, list(row)[1 + n % 8]: None} for n, row in enumerate(ROWS)])
    arguments = TrainingArguments(tmp_path, learning_rate=1e-4, save_strategy="no", remove_unused_columns=False)
    trainer = Trainer(model, arguments, model.collator(tokenizer), rows, rows)
    before = trainer.evaluate()["eval_loss"]
    trainer.train()
    assert trainer.evaluate()["eval_loss"] < before


def test_plain_models_learn_from_rows(classifier, tagger):
    for folder, row in ((classifier, {"text": "物流很快", "label": "差评"}), (tagger, ENTITIES[0])):
        _, model, tokenizer = open_model(folder)
        loss = model(**model.collator(tokenizer)([row])).loss.item()
        if "label" in row:
            assert loss == pytest.approx(-math.log(model.predict(row, tokenizer)["scores"]["差评"]), abs=1e-4)
        else:
            assert 0 < loss < model(**model.collator(tokenizer)([{**row, "entities": []}])).loss


def test_a_table_that_does_not_learn_stops_answering(base):
    settings = {"gate_buckets": 8, "ngram_buckets": 8, "ngram_margin": 0.0}
    model = BfpfForSequenceClassification.from_pretrained(base, **settings)
    tokenizer = open_model(base).tokenizer
    model.prompt.answers.bias.data[0] = 100
    assert model.predict("好", tokenizer)["score"] < 0.9
    model.train()(**model.collator(tokenizer)([{"text": "好", "label": "LABEL_0"}]))
    assert model.predict("好", tokenizer)["score"] > 0.9 and model.training


def test_no_pipeline_drops_a_column_in_silence(models):
    with pytest.warns(UserWarning, match=r"answers 类别, 星级.*model\.predict"):
        scores = pipeline("text-classification", str(models["whole"]), top_k=None, trust_remote_code=True)("台灯坏了")[
            0
        ]
    expected = bfpf.load(models["whole"]).predict("台灯坏了")["targets"]
    assert {own["label"]: own["score"] for own in scores} == pytest.approx(
        {f"{name}: {label}": score for name, part in expected.items() for label, score in part["scores"].items()},
        abs=1e-5,
    )
    for task, name in (("text", "labels"), ("text", "entities"), ("token", "all"), ("token", "whole")):
        with pytest.raises(ValueError, match=r"model\.predict\(texts, tokenizer\)"):
            pipeline(f"{task}-classification", str(models[name]), trust_remote_code=True)("台灯坏了")


def test_without_the_package(base, models, tmp_path):
    """The examples and the cards run, and the package opens and exports what they save."""
    rows = [{name: cell for name, cell in row.items() if name != "类别" or n % 2} for n, row in enumerate(ROWS)]
    rows = write_rows(tmp_path / "rows.jsonl", rows)
    runs = [
        ["new_columns.py", base, "new"],
        ["tune_columns.py", models["all"], rows, "tuned"],
        ["tune_columns.py", models["all"], rows, "prompt", "--prompt"],
        ["tune_columns.py", models["entities"], rows, "tags", "--prompt"],
        ["named_answers.py", "tuned"],
    ]
    runs = [[str(ROOT / "examples" / script), *map(str, arguments)] for script, *arguments in runs]
    for name, folder in models.items():
        card = (folder / "README.md").read_text(encoding="utf-8").replace("path-or-repo-id", folder.as_posix())
        (tmp_path / f"{name}.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", card, re.S)), "utf-8")
        assert "model.collator" in card
    runs[:0] = [[f"{name}.py"] for name in ("all", "entities")]
    code = "import json, runpy\nfor sys.argv in json.loads(sys.argv[1]): runpy.run_path(sys.argv[0], {}, '__main__')"
    printed = python_without_package(code, json.dumps(runs), cwd=tmp_path).splitlines()[-1]

    text = "台灯不错，就是快递太慢了"
    assert_same(eval(printed), bfpf.load(tmp_path / "tuned").predict(text))
    for name, origin in (("tuned", "all"), ("prompt", "all"), ("tags", "entities")):
        before, after = (dict(leaves(bfpf.load(own).predict(ROWS[0]))) for own in (models[origin], tmp_path / name))
        assert before.keys() == after.keys() and before != after
        bfpf.export(tmp_path / name, exported := tmp_path / f"{name}-export", float32=True)
        assert_same(bfpf.load(exported).predict(text), bfpf.load(tmp_path / name).predict(text))
    lamp, both = (
        own["targets"] for own in bfpf.load(tmp_path / "new").predict(["台灯坏了", "质量不错，就是快递太慢了"])
    )
    assert (lamp["类别"]["label"], lamp["星级"]["label"], lamp["产品"]["entities"][0]["text"]) == ("质量", "1", "台灯")
    assert {(own["label"], own["polarity"]) for own in both["评价"]["aspects"]} == {("质量", "好"), ("物流", "差")}


def test_a_card_has_the_hubs_metadata(tmp_path):
    folder = bfpf.train_model(ROWS[::2], tmp_path / "model", targets=["类别"], eval=ROWS[1::2], quick=True)
    data = ModelCard.load(folder / "README.md").data
    assert (data.license, data.language) == ("apache-2.0", "zh") and data.base_model
    assert {(result.metric_name, round(result.metric_value, 3)) for result in data.eval_results} >= {
        ("类别: accuracy", round(bfpf.evaluate(folder, ROWS[1::2])["targets"]["类别"]["accuracy"], 3))
    }
