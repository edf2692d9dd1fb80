import copy
import json
import random

import pytest
import torch
from helpers import DATA, ENTITIES, python_without_package, spans, write_rows
from safetensors.torch import load_file
from transformers import AutoModelForTokenClassification, DataCollatorForTokenClassification, Trainer, TrainingArguments

import bfpf
from bfpf.cli.display import show_entities
from bfpf.data.options import ReadOptions
from bfpf.tasks.pcbert import cbert
from bfpf.tasks.pcbert import source as stages
from modeling_bfpf.pcbert import _COVERS
from tokenization_bfpf import BfpfTokenizer

WORDS = ["北京", "清华", "大学", "清华大学", "华大", "华大学", "的清华", "的清华大学", "张伟", "上海"]
FILLER = "今天的天气真不错。"


@pytest.fixture(scope="module")
def lexicon(tmp_path_factory):
    file = tmp_path_factory.mktemp("lexicon") / "vectors.txt"
    file.write_text("".join(f"{word} {n} 1 -1\n" for n, word in enumerate(WORDS)), encoding="utf-8")
    return file


@pytest.fixture(scope="module")
def pcbert(base, lexicon, tmp_path_factory):
    out = tmp_path_factory.mktemp("pcbert")
    return bfpf.train_ner(ENTITIES, out, base=base, source=ENTITIES, lexicon=lexicon, max_steps=50, learning_rate=2e-3)


@pytest.fixture(scope="module")
def adapter(base, tmp_path_factory):
    out = tmp_path_factory.mktemp("tagger-adapter")
    return bfpf.train_ner(ENTITIES, out, base=base, adapter=True, max_steps=80, learning_rate=1e-3, max_length=16)


@pytest.fixture(params=["tagger", "pcbert", "adapter"])
def model(request):
    return request.getfixturevalue(request.param)


def test_twenty_sentences_are_learned(model):
    assert bfpf.evaluate(model, ENTITIES)["f1"] > 0.8


def test_scores_do_not_depend_on_the_batch(model):
    tagger, text = bfpf.load(model), ENTITIES[0]["text"]
    alone, (beside, empty, _) = tagger.predict(text), tagger.predict([text, " ", "好" * 400])
    assert spans(alone) == spans(beside) != [] and empty == {"text": " ", "entities": []}
    for first, second in zip(alone["entities"], beside["entities"], strict=True):
        assert 0 < first["score"] <= 1 and first["score"] == pytest.approx(second["score"], abs=1e-4)


def test_gold_labels_in_the_input_change_nothing(model, tmp_path):
    bare = write_rows(tmp_path / "a.jsonl", [{"text": row["text"]} for row in ENTITIES])
    assert bfpf.load(model).predict(bare) == bfpf.load(model).predict(DATA / "entities.jsonl")


def test_the_stock_pipeline_finds_the_same_entities(tagger, pcbert, adapter, tmp_path):
    code = """
import json, sys, transformers as t
for folder in sys.argv[2:]:
    options = {"tokenizer": folder, "trust_remote_code": True, "aggregation_strategy": "simple"}
    tag = t.pipeline("token-classification", folder, **options)
    rows = tag(json.loads(sys.argv[1]), batch_size=2)
    print(json.dumps([[[found["start"], found["end"], found["entity_group"]] for found in row] for row in rows]))
"""
    texts = [row["text"] for row in ENTITIES[:4]]
    texts += ["".join(texts) * 12, "👨‍👩‍👧张伟[SEP]在 北京", " "]
    lines = python_without_package(code, json.dumps(texts), tagger, pcbert, adapter, cwd=tmp_path).splitlines()
    for line, folder in zip(lines, (tagger, pcbert, adapter), strict=True):
        assert json.loads(line) == [list(map(list, spans(row))) for row in bfpf.load(folder).predict(texts)]


def test_exact_offsets_far_into_a_text_across_windows_and_inside_words(base, tmp_path):
    generator = random.Random(0)
    noise = [*FILLER, "👨‍👩‍👧", "  ", "　", "σπδ𠮷", "\u200b", "[MASK]", "iPhone", "Pro", "한"]

    def row(before, name, after):
        start, label = len(before), {"15": "型号", "清华大学": "机构"}[name]
        return {"text": before + name + after, "entities": [{"start": start, "end": start + len(name), "label": label}]}

    def junk(most):
        return "".join(generator.choices(noise, k=generator.randrange(most)))

    rows = [row(junk(12), generator.choice(["15", "清华大学"]), junk(12)) for _ in range(200)]
    out = bfpf.train_ner(rows, tmp_path, base=base, max_length=24, max_steps=150, learning_rate=3e-3)
    tests = [row("iPhone", "15", "Pro"), *(row(junk(8), "清华大学", junk(8)) for _ in range(20))]
    tests += [row((FILLER * 400)[:start], "清华大学", FILLER * 5) for start in (*range(16, 44), 3000)]
    for found, expected in zip(bfpf.load(out).predict(tests), tests, strict=True):
        assert spans(found) == spans(expected)
        assert all(found["text"][e["start"] : e["end"]] == e["text"] for e in found["entities"])


def test_the_lexicon_matches_like_a_plain_search(pcbert):
    adapter, tokenizer = (
        AutoModelForTokenClassification.from_pretrained(pcbert).lexicon,
        BfpfTokenizer.from_pretrained(pcbert),
    )
    generator = random.Random(0)
    texts = ["".join(generator.choices([*WORDS, "的", "京"], k=generator.randrange(1, 6))) for _ in range(30)]
    inputs = tokenizer(texts, padding=True, add_special_tokens=False, return_tensors="pt")
    words, covers = adapter.match(inputs.input_ids, inputs.attention_mask.bool())
    expected = [
        [(n, at) for n, at in _COVERS if at <= place <= len(text) - n + at and text[place - at :][:n] in WORDS][:5]
        for text in texts
        for place in range(len(text))
    ]
    assert [[_COVERS[cover] for cover in row[found >= 0]] for row, found in zip(covers, words, strict=True)] == expected
    assert max(map(len, expected)) == 5


def test_a_plain_trainer_tunes_it_and_leaves_pbert_frozen(pcbert, tmp_path):
    network, tokenizer = AutoModelForTokenClassification.from_pretrained(pcbert), BfpfTokenizer.from_pretrained(pcbert)
    rows = [{**tokenizer("张三丰"), "labels": [-100, 1, -100, 2, -100]}, {**tokenizer(""), "labels": [-100, -100]}]
    arguments = TrainingArguments(tmp_path, max_steps=2, use_cpu=True, save_strategy="no")
    trainer = Trainer(network, arguments, DataCollatorForTokenClassification(tokenizer), rows)
    assert 0 < trainer.train().training_loss < 100
    before = load_file(pcbert / "model.safetensors")
    changed = {
        name.split(".")[0] for name, value in network.state_dict().items() if not torch.equal(value, before[name])
    }
    assert {"bert", "fusion"} <= changed and "pbert" not in changed


def test_finished_stages_are_kept_and_pcbert_teaches_a_plain_student(base, lexicon, tmp_path, monkeypatch, caplog):
    options = {"base": base, "source": ENTITIES[:10], "lexicon": lexicon, "max_steps": 2}
    options.update(unlabeled=DATA / "unlabeled.txt", eval=ENTITIES[10:])
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(cbert, "take_steps", None)  # dies after P-BERT
        bfpf.train_ner(ENTITIES[:10], tmp_path / "a", **options)
    monkeypatch.setattr(stages, "tune", None)
    with monkeypatch.context() as patch:
        patch.setattr(stages, "train_pbert", None)
        out = bfpf.train_ner(ENTITIES[:10], tmp_path / "a", **options)
    assert not any(name.startswith(("pbert", "lexicon")) for name in load_file(out / "model.safetensors"))
    assert {"teacher", "student"} <= json.loads((out / "metrics.json").read_text(encoding="utf-8")).keys()
    bfpf.train_ner(ENTITIES[:5], tmp_path / "b", **options)
    assert "Using the source tagger" in caplog.text


def test_the_deep_teacher_teaches_with_the_default_lexicon(base, tmp_path):
    out = bfpf.train_ner(ENTITIES, tmp_path, base=base, lexicon="jieba", unlabeled=DATA / "unlabeled.txt", max_steps=1)
    assert json.loads((out / "metrics.json").read_text()).items() >= {"examples": 20, "unlabeled": 20}.items()


def test_a_trained_teacher_gives_the_student_of_one_whole_run(bert, tmp_path):
    teacher = bfpf.train_ner(ENTITIES, tmp_path / "teacher", base=bert, layers=4)
    options = {"base": bert, "max_steps": 6, "learning_rate": 3e-3, "unlabeled": DATA / "unlabeled.txt"}
    whole = load_file(bfpf.train_ner(ENTITIES, tmp_path / "a", **options) / "model.safetensors")
    halves = load_file(bfpf.train_ner(ENTITIES, tmp_path / "b", teacher=teacher, **options) / "model.safetensors")
    torch.testing.assert_close(whole, halves)


def test_a_teacher_that_does_not_fit_is_refused(tagger, classifier, tmp_path):
    rows = [{"text": "张三", "entities": [[0, 2, "XYZ"]]}]
    for options, message in [
        ({"teacher": tagger, "unlabeled": ["好"], "lexicon": "jieba"}, "trained already"),
        ({"teacher": tagger, "unlabeled": ["好"]}, "which the examples lack"),
        ({"teacher": classifier, "unlabeled": ["好"]}, "is to be a tagger"),
    ]:
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.train_ner(rows, tmp_path, base="no/such-model", **options)
    with pytest.raises(bfpf.InputError, match="Add --unlabeled"):
        bfpf.train_ner(None, tmp_path, base="no/such-model", teacher=tagger)


def test_a_nested_row_of_the_source_keeps_its_longest_entity(caplog):
    rows = [{"text": "北京大学", "entities": [[0, 4, "ORG"], [0, 2, "LOC"]]}, *ENTITIES]
    assert stages.read_source(rows, ReadOptions(), {}).examples[0].spans == [(0, 4, "ORG")]
    assert "the longest is kept" in caplog.text


def test_source_types_need_names(tmp_path):
    source = [{"text": "好人", "entities": [[0, 1, "XYZ"], [1, 2, "PER.NOM"]]}]
    with pytest.raises(bfpf.InputError, match="types 'XYZ' need Chinese names"):
        bfpf.train_ner(ENTITIES, tmp_path, base="no/such-model", source=source)


def test_highlighting_keeps_text_as_text(capsys):
    entity = {"start": 7, "end": 9, "label": "PER", "text": "张三"}
    show_entities({"text": "[bold]\x1b张三来了", "entities": [entity]})
    assert capsys.readouterr().out == "[bold] [张三 PER]来了\n"


def test_a_tagger_of_other_types_is_the_start_of_a_small_students_teacher(run, bert, tmp_path, monkeypatch):
    """The manual's route for a source set."""
    other = [{**row, "entities": [{**own, "label": "别的"} for own in row["entities"]]} for row in ENTITIES]
    source, pool = tmp_path / "source", tmp_path / "pool.txt"
    pool.write_text("".join(f"{FILLER}{row['text']}\n" for row in ENTITIES), encoding="utf-8")
    train = ["train", "ner", "--base", bert, "--max-steps", 3]
    assert run(*train, write_rows(tmp_path / "other.jsonl", other), "--layers", 4, "--out", source)[0] == 0

    starts = []
    monkeypatch.setattr(
        "bfpf.tuning.teacher.tune", lambda model, *rest: starts.append(copy.deepcopy(model.state_dict()))
    )
    taught = ["--parent", source, "--unlabeled", pool, "--width", 16, "--out", tmp_path / "small"]
    assert run(*train, DATA / "entities.jsonl", *taught)[0] == 0
    last = "bert.encoder.layer.3.output.dense.weight"
    assert torch.equal(starts[0][last], load_file(source / "model.safetensors")[last])
    assert "别的" not in bfpf.load(tmp_path / "small").labels
