import json
import shutil
from unittest.mock import patch

import numpy as np
import pytest
from helpers import ENTITIES, REVIEWS, TEXTS, TOPICS, python, scores, spans
from huggingface_hub import ModelCard

import bfpf
from bfpf.exporting.int8 import quantise
from bfpf.inference.model import Model
from bfpf.inference.torch_backend import TorchBackend
from bfpf.storage.models import open_model

VARIED = [*TEXTS, "好" * 5000, *(row["text"] for row in ENTITIES)]


@pytest.fixture(scope="module")
def int8(classifier, tmp_path_factory):
    out = tmp_path_factory.mktemp("int8")
    bfpf.export(classifier, out)
    return out


def test_float32_gives_the_torch_scores_at_any_size(classifier, adapters, tmp_path):
    for model in (classifier, *adapters):
        report = bfpf.export(model, tmp_path, float32=True)
        assert report["agreement"] == 1 and report["largest_score_change"] < 1e-4
        for texts in (VARIED, [""], [("好" * 300, "物流很快"), "好"]):
            np.testing.assert_allclose(scores(tmp_path, texts), scores(model, texts), atol=1e-4)


def test_pairs(base, tmp_path):
    rows = [{**row, "text_pair": row["text"][::-1]} for row in TOPICS]
    model = bfpf.train_classifier(rows, tmp_path / "model", base=base, quick=True, max_steps=1)
    bfpf.export(model, tmp_path / "export", float32=True)
    np.testing.assert_allclose(scores(tmp_path / "export", rows), scores(model, rows), atol=1e-4)


def test_int8_is_close_and_independent_of_the_batch(classifier, int8):
    together = scores(int8, VARIED)
    # Rounding moves a model this narrow by up to about 0.02, and its trained weights differ from one CPU to the next.
    assert 0 < np.abs(together - scores(classifier, VARIED)).mean() < 0.04
    model = bfpf.load(int8)
    np.testing.assert_allclose([list(model.predict(text)["scores"].values()) for text in VARIED], together, atol=5e-3)


def test_an_export_stays_in_float32_where_int8_would_change_its_answers(classifier, tmp_path):
    def spoiled(model, *batches):
        quantise(model, *batches).prompt.answers.bias.data[0] = 1000

    texts = [row["text"] for row in REVIEWS]
    assert bfpf.export(classifier, tmp_path, eval=texts)["precision"] == "int8"
    with patch("bfpf.exporting.onnx.quantise", spoiled):
        report = bfpf.export(classifier, tmp_path, eval=texts)
    assert (report["precision"], report["agreement"]) == ("float32", 1)
    np.testing.assert_allclose(scores(tmp_path), scores(classifier), atol=1e-4)


def test_int8_operators_add_no_error_to_the_rounding(classifier, tmp_path):
    with patch("bfpf.exporting.onnx.quantise", wraps=quantise) as spy:
        bfpf.export(classifier, tmp_path)
    rounded = TorchBackend(spy.call_args.args[0], open_model(classifier, None)[2])
    expected = [list(row["scores"].values()) for row in Model(rounded).predict(VARIED)]
    assert np.abs(scores(tmp_path, VARIED) - expected).mean() < 1e-3


@pytest.mark.parametrize("float32", [True, False])
def test_a_tagger_finds_the_same_entities(tagger, tmp_path, float32):
    texts = [row["text"] for row in ENTITIES]
    assert bfpf.export(tagger, tmp_path, float32=float32, eval=texts)["agreement"] == 1
    texts += ["", "好", "".join(texts) * 3] if float32 else []
    assert list(map(spans, bfpf.load(tmp_path).predict(texts))) == list(map(spans, bfpf.load(tagger).predict(texts)))


def test_an_export_runs_without_torch(int8, tmp_path):
    code = """
import sys
sys.modules.update(torch=None, transformers=None)
from bfpf.cli import app
app(["predict", *sys.argv[1:]])
"""
    (tmp_path / "a.txt").write_text("物流很快", encoding="utf-8")
    assert json.loads(python(code, int8, "a.txt", cwd=tmp_path)) == bfpf.load(int8).predict("物流很快")


def test_what_cannot_be_exported_says_why(base, classifier, int8, tmp_path):
    (tmp_path / "words").write_text("北京", encoding="utf-8")
    heavy = bfpf.train_ner(ENTITIES, tmp_path / "heavy", base=base, lexicon=tmp_path / "words", max_steps=1)
    for model, message in ((base, "only classifiers"), (heavy, "--unlabeled"), (int8, "already an export")):
        with pytest.raises(bfpf.InputError, match=message):
            bfpf.export(model, tmp_path / "out")
    with pytest.raises(bfpf.InputError, match="would replace"):
        bfpf.export(classifier, classifier)
    assert not (tmp_path / "out").exists()


def test_a_damaged_export_is_refused(int8, tmp_path):
    file = shutil.copytree(int8, tmp_path / "export") / "model.onnx"
    file.write_bytes(file.read_bytes()[:1000])
    with pytest.raises(bfpf.InputError, match="damaged"):
        bfpf.load(file.parent)


def test_an_export_has_a_card(int8):
    card = ModelCard.load(int8 / "README.md")
    assert card.data.library_name == "onnx" and "` 好评 `" in card.text
    assert "bfpf.load" in card.text and "pipeline(" not in card.text
