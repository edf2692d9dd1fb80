"""Files, trained models of other architectures, embedding models and committees as teachers."""

import re
import shutil
from dataclasses import replace

import pytest
import torch
import transformers
from helpers import DATA, ENTITIES, REVIEWS, TOPICS, keyword_texts, metrics, scores, spans, write_rows

import bfpf
from bfpf.data.examples import Example, Span
from bfpf.data.options import ReadOptions
from bfpf.targets.labels import OneLabel
from bfpf.teaching.features.deep import DeepFeatures
from bfpf.teaching.files import read_teacher_file
from bfpf.teaching.models import open_teacher
from bfpf.teaching.stock import StockTagger

LEARN = {"max_steps": 120, "learning_rate": 3e-3}
POOL = DATA / "unlabeled.txt"


def labelled(count, seed):
    return [{"text": text, "label": "ab"[n % 2]} for n, text in enumerate(keyword_texts("山水北京", count, seed))]


def test_a_noisy_file_teaches_and_its_agreement_is_reported(base, tmp_path):
    examples, test = labelled(8, seed=0), labelled(40, seed=2)
    rows = [{**row, "label": "ab"[(n + (n % 11 == 0)) % 2]} for n, row in enumerate(labelled(300, seed=1))]
    overlap = [{**examples[0], "label": "b"}, *examples[1:4], *test[:10]]
    out = bfpf.train_classifier(
        examples,
        tmp_path / "m",
        base=base,
        teacher=write_rows(tmp_path / "a.jsonl", rows + overlap),
        eval=test,
        **LEARN,
    )
    found = metrics(out)
    assert found["student"]["accuracy"] > 0.9 and found["tfidf_distilled"]["accuracy"] > 0.9
    assert found["teacher_agreement"]["examples"] == {"texts": 4, "agreement": 0.75}
    assert found["teacher_agreement"]["eval"]["texts"] >= 10
    assert found["unlabeled"] == len({row["text"] for row in rows} - {row["text"] for row in examples + test})
    assert found["agreement"] > 0.7 and found["agreement_texts"] == found["unlabeled"] // 20


def test_scores_count_unless_someone_corrected_the_label():
    rows = [
        {"text": "甲", "scores": {"a": 0.6, "b": 0.2}},
        {"text": "乙", "label": "b", "scores": {"a": 0.9, "b": 0.1}},
        {"text": "丙"},
    ]
    teacher = read_teacher_file(rows, [OneLabel()], ReadOptions())
    torch.testing.assert_close(
        torch.tensor(teacher.label(teacher.texts).by_target[""]).softmax(1),
        torch.tensor([[0.725, 0.275], [0.05, 0.95]]),
    )
    with pytest.raises(bfpf.InputError, match="row 1: `scores` must give probabilities"):
        read_teacher_file([{"text": "甲", "scores": {"a": -1}}], [OneLabel()], ReadOptions())


def test_a_file_of_entities_teaches(base, tmp_path):
    rows = [
        {"text": text, "entities": {"地名": re.findall("上海", text)}}
        for text in keyword_texts(["上海", "张三"], 100, 1)
    ]
    out = bfpf.train_ner(None, tmp_path, base=base, teacher=rows, **LEARN)
    assert [spans(row) for row in bfpf.load(out).predict(["在上海了", "在张三了"])] == [[(1, 3, "地名")], []]
    assert metrics(out)["agreement"] == 1


def distilbert(head, bert, folder, labels):
    """Another architecture, with a tokenizer that keeps words whole."""
    torch.manual_seed(0)
    sizes = {
        "dim": 16,
        "n_layers": 1,
        "n_heads": 2,
        "hidden_dim": 16,
        "max_position_embeddings": 32,
        "initializer_range": 1.0,
    }
    tokenizer = transformers.AutoTokenizer.from_pretrained(bert)
    model = head(transformers.DistilBertConfig(vocab_size=len(tokenizer), id2label=dict(enumerate(labels)), **sizes))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def test_a_classifier_of_another_architecture_teaches_with_no_examples(bert, base, tmp_path):
    other = distilbert(transformers.DistilBertForSequenceClassification, bert, tmp_path / "other", "丙甲乙")
    texts = POOL.read_text(encoding="utf-8").split()
    found = torch.tensor(
        replace(open_teacher(other), targets=[OneLabel("", ("甲", "乙", "丙"))])
        .label(list(map(Example, texts)))
        .by_target[""]
    ).softmax(1)
    expected = [
        {own["label"]: own["score"] for own in row}
        for row in transformers.pipeline("text-classification", other, top_k=None)(texts)
    ]
    torch.testing.assert_close(
        found, torch.tensor([[row[label] for label in "甲乙丙"] for row in expected]), atol=1e-4, rtol=0
    )
    out = bfpf.train_classifier(None, tmp_path / "m", base=base, teacher=other, unlabeled=POOL, max_steps=2)
    assert bfpf.load(out).labels == sorted("甲乙丙")


def test_a_bfpf_classifier_and_its_export_teach(classifier, base, tmp_path):
    bfpf.export(classifier, tmp_path / "export")
    pool = [first["text"][:8] + second["text"][8:] for first in REVIEWS for second in REVIEWS[:8]]
    for teacher in (classifier, tmp_path / "export"):
        out = bfpf.train_classifier(None, tmp_path / "m", base=base, teacher=teacher, unlabeled=pool, **LEARN)
        assert (scores(out, pool).argmax(1) == scores(classifier, pool).argmax(1)).mean() > 0.7


def test_a_token_classifier_of_another_architecture_teaches(bert, base, tmp_path):
    other = distilbert(
        transformers.DistilBertForTokenClassification, bert, tmp_path / "other", ["O", "B-X", "I-X", "B-Y", "I-Y"]
    )
    texts = [row["text"] for row in ENTITIES if len(row["text"]) < 28]
    expected = transformers.pipeline("token-classification", other, aggregation_strategy="simple")(texts)
    found = StockTagger(other).outputs(list(map(Example, texts))).by_target[""]
    assert [list(row.spans) for row in found] == [
        [Span(e["start"], e["end"], e["entity_group"]) for e in row] for row in expected
    ]
    [long] = StockTagger(other).outputs([Example(joined := "".join(texts) + " abc123 def")]).by_target[""]
    assert long.spans[-1].end > len(joined) - 30 and all(
        a.end <= b.start for a, b in zip(long.spans, long.spans[1:], strict=False)
    )
    assert bfpf.load(
        bfpf.train_ner(None, tmp_path / "m", base=base, teacher=other, unlabeled=POOL, max_steps=1)
    ).labels == ["X", "Y"]


@pytest.fixture
def embedder(bert, tmp_path):
    folder = shutil.copytree(bert, tmp_path / "embedder")
    (folder / "modules.json").write_text("[]")
    return folder


def test_an_embedding_model_is_read_through_its_pooled_vectors(embedder, tmp_path):
    examples = [Example(row["text"], label=row["label"]) for row in REVIEWS]
    [found] = DeepFeatures.open([embedder], pairs=False).of(examples)
    model, tokenizer = (
        transformers.AutoModel.from_pretrained(embedder),
        transformers.AutoTokenizer.from_pretrained(embedder),
    )
    means = torch.cat(
        [model(**tokenizer(row.text, return_tensors="pt")).last_hidden_state.mean(1) for row in examples]
    ).detach()
    assert torch.cosine_similarity(found.float(), means).min() > 0.999


def test_a_committee_teaches(run, bert, base, embedder, tmp_path):
    options = ["--base", base, "--unlabeled", POOL, "--out", tmp_path / "m", "--max-steps", 1]
    code, _, _ = run("train", "classifier", DATA / "reviews.jsonl", *options, "--parent", bert, "--parent", embedder)
    assert code == 0 and bfpf.load(tmp_path / "m").labels == ["好评", "差评"]
    alone, both = (DeepFeatures.open(models, False).of([Example("好")]) for models in ([bert], [bert, embedder]))
    assert len(both) == len(alone) + 1


def test_a_teacher_that_does_not_fit_is_refused(bert, classifier, tagger, tmp_path):
    for data, options, message in [
        (None, {"teacher": classifier}, "Add --unlabeled"),
        (TOPICS, {"teacher": classifier, "unlabeled": POOL}, "Name them alike"),
        (TOPICS, {"teacher": REVIEWS}, "Name them alike"),
        (None, {"teacher": tagger, "unlabeled": POOL}, "is to be a classifier"),
        (None, {"teacher": bert, "unlabeled": POOL}, "goes in --parent"),
        (None, {"teacher": "absent.jsonl"}, "no such file"),
        (None, {"teacher": classifier, "parent": bert}, "Leave out --parent"),
        (REVIEWS, {"teacher": REVIEWS}, "nothing to teach"),
    ]:
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.train_classifier(data, tmp_path, base="no/such-model", **options)


@pytest.mark.parametrize(("train", "data"), [("train_classifier", REVIEWS), ("train_ner", ENTITIES)])
def test_minutes_end_a_run_that_would_go_on_for_days(base, tmp_path, train, data):
    assert bfpf.load(
        getattr(bfpf, train)(data, tmp_path, base=base, unlabeled=POOL, minutes=0.001, max_steps=10**7)
    ).labels
