import copy
import importlib
import json
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import DATA, ROOT

import bfpf
from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masking import TRAINING, Batches
from bfpf.inference.torch_backend import tensors

MODELS = ["bfpf", "bert", "bert-cnn", "bert-bilstm", "birnn", "word2vec-lda"]


@pytest.fixture
def paper(monkeypatch):
    pytest.importorskip("gensim", reason="gensim has no build for this Python")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("paper")


def test_the_quick_run_reports_every_model_and_keeps_its_rows(paper, tmp_path, monkeypatch, capsys):
    (tmp_path / "lol").mkdir()
    (tmp_path / "lol/biographies.txt").symlink_to(DATA / "corpus.txt")
    options = ["--quick", "--width", "16", "--tokens", "1", "--data", str(tmp_path), "--out", str(tmp_path)]
    monkeypatch.setattr(sys, "argv", ["paper.py", *options])
    paper.main()
    rows = json.loads(capsys.readouterr().out)
    assert [(row["texts"], row["model"]) for row in rows] == [(texts, m) for texts in ("long", "short") for m in MODELS]
    for row in rows:
        assert row["train"].keys() == row["held_out"].keys() == {"mlm_acc", "nsp_acc", "mlm_loss", "nsp_loss", "loss"}
        assert row["train"]["loss"] != row["held_out"]["loss"] > 0
    assert "| long | ChpoBERT | not run |" in next(tmp_path.glob("*/table.md")).read_text()

    monkeypatch.setattr(paper, "run", None)
    paper.main()
    assert json.loads(capsys.readouterr().out) == rows


def test_a_named_checkpoint_goes_on_training_whole_and_without_a_prompt(paper, bert, tmp_path):
    entry = paper.Entry("mine", "short", checkpoint=str(bert))
    text = Segments([DATA / "corpus.txt"], ReadOptions(), 24, tmp_path / "a.arrow")
    config = importlib.import_module("paper_runs").new_model(entry, text, 16, passes=1)[0].config
    assert (config.num_hidden_layers, config.hidden_size, config.prompt_length) == (4, 32, 0)
    row = paper.run(entry, DATA / "corpus.txt", 16, 5000, 500, tmp_path)
    assert row["curve"][-1]["train"]["mlm_loss"] < row["curve"][0]["train"]["mlm_loss"]


@pytest.mark.parametrize("name", MODELS[1:])
def test_baselines_read_both_sides_and_no_padding(paper, name, tmp_path):
    text = Segments([DATA / "corpus.txt"], ReadOptions(), 24, tmp_path / "a.arrow")
    model, tokenizer, _ = importlib.import_module("paper_runs").new_model(
        paper.Entry(name, "short"), text, 16, passes=1
    )
    batch = tensors(Batches(text.pairs(), tokenizer, TRAINING, 48, 0)([0]), model.eval())
    ids, mask, types = batch["input_ids"], batch["attention_mask"].bool(), batch["token_type_ids"]
    states = model.encoder(ids, mask, types)
    padded = model.encoder(*(torch.nn.functional.pad(part, (0, 5)) for part in (ids, mask, types)))
    torch.testing.assert_close(padded[:, :-5], states, atol=1e-3, rtol=0)
    for neighbour in (3, 5):
        changed = model.encoder(ids.index_fill(1, torch.tensor(neighbour), tokenizer.unk_token_id), mask, types)
        assert not torch.allclose(changed[0, 4], states[0, 4], atol=1e-6)


def test_a_run_to_convergence_saves_an_ordinary_checkpoint(paper, tmp_path):
    size = paper.paper_converge.Size(width=16, minutes=0.01, pairs=32)
    [row] = paper.paper_converge.main(DATA / "corpus.txt", size, tmp_path, ["bfpf-short"])
    assert not row["reached"] and row["train"] != row["held_out"]
    assert bfpf.load(tmp_path / "short").predict("[MASK]好")["masks"]


def test_a_run_stops_as_soon_as_it_has_the_papers_figures(paper, tmp_path, monkeypatch):
    monkeypatch.setitem(paper.paper_converge.PAPER, "short", (0, 0))
    size = paper.paper_converge.Size(width=16, minutes=0.2, pairs=32)
    row = paper.paper_converge.converge("bfpf-no-prompt", "short", DATA / "corpus.txt", size, tmp_path)
    assert row["reached"] and len(row["curve"]) <= 2


@pytest.fixture
def objective(paper, tmp_path):
    text = Segments([DATA / "corpus.txt"], ReadOptions(), 24, tmp_path / "a.arrow")
    model, tokenizer, _ = paper.paper_converge.new_model(paper.Entry("bfpf", "short"), text, 16, passes=1)
    return paper.paper_converge.Objective(model, tokenizer, text.split()[0], paper.paper_converge.FIRST.emphasis), model


@pytest.mark.parametrize("every", [2, 4])
def test_a_batch_is_the_tokenizers_own_pairs_of_training_text_with_their_true_labels(objective, every):
    objective, _ = objective
    objective.emphasis = replace(objective.emphasis, true_every=every)
    texts, tokenizer = objective.pairs.source.table["text"], objective.tokenizer
    for draws in (range(9), range(9, 21)):
        batch = objective.batch(draws)
        firsts = [objective.pairs.draw(number, 0)[0] for number in draws]
        seconds = dict(zip(batch["successors"].tolist(), (first + 1 for first in firsts), strict=True))
        assert set(seconds.values()) <= set(objective.pairs.seconds.tolist())
        expected = tokenizer([texts[n] for n in firsts], [texts[n] for _, n in sorted(seconds.items())], padding=True)
        masked = batch["labels"] >= 0
        assert np.where(masked, batch["labels"], batch["input_ids"]).tolist() == expected.input_ids
        assert batch["token_type_ids"].tolist() == expected.token_type_ids
        assert batch["attention_mask"].tolist() == expected.attention_mask
        assert (batch["input_ids"][masked] == tokenizer.mask_token_id).all() and masked.any(1).all()
        assert batch["next_sentence_label"].tolist() == [int(row % every > 0) for row in range(len(draws))]


def test_the_loss_weighs_true_and_false_pairs_alike_and_picks_neighbours_both_ways(objective):
    objective, model = objective
    objective.emphasis = replace(objective.emphasis, true_every=4, successor_weight=2, predecessor_weight=3)
    batch = tensors(objective.batch(range(12)), model.train())
    model(batch["input_ids"], batch["attention_mask"], batch["token_type_ids"])  # This settles the running means.
    model.cls.seq_relationship.bias.data[0] = 2  # so that the two kinds of pair have unlike losses
    loss = objective.loss(model, dict(batch)).item()

    with torch.no_grad():
        output = model(batch["input_ids"], batch["attention_mask"], batch["token_type_ids"], batch["labels"])
    following, is_true = output.seq_relationship_logits.log_softmax(1), batch["next_sentence_label"] == 0
    expected = output.loss - (following[is_true, 0].mean() + following[~is_true, 1].mean()) / 2
    firsts, seconds = (objective.means - objective.match.centres).unbind(1)
    for first, second in enumerate(batch["successors"].tolist()):
        expected -= 2 * (10 * torch.cosine_similarity(firsts[first, None], seconds)).log_softmax(0)[second] / 12
        expected -= 3 * (10 * torch.cosine_similarity(seconds[second, None], firsts)).log_softmax(0)[first] / 12
    assert loss == pytest.approx(expected.item(), rel=1e-4)


def test_averaging_moves_every_weight_once_even_a_tied_one(paper, objective):
    _, model = objective
    before, other = copy.deepcopy(model.state_dict()), copy.deepcopy(model)
    for parameter in other.parameters():
        parameter.data += 1
    paper.paper_converge.average_in(model, other, 0.1)
    for name, parameter in model.named_parameters():
        torch.testing.assert_close(parameter.data, before[name] + 0.1)


def test_a_token_that_the_model_knows_is_masked_less_often(objective):
    objective, model = objective
    first = objective.batch(range(8))
    known = np.bincount(first["labels"][first["labels"] >= 0]).argmax()
    model.cls.predictions.bias.data[known] = 50
    objective.loss(model.train(), tensors(first, model))
    is_known = objective.tokens[first["places"]] == known
    np.testing.assert_allclose(objective.weights[first["places"]], np.where(is_known, 0.1, 1), atol=1e-4)
    again = np.isin(first["places"], objective.batch(range(8))["places"])  # the same draw, under the new weights
    assert again[~is_known].all() and again[is_known].mean() < 0.5


def test_the_second_stage_goes_on_from_the_first_and_bert_gets_the_first_ones_minutes(paper, tmp_path):
    module, corpus = paper.paper_converge, DATA / "corpus.txt"
    size = module.Size(width=16, minutes=0.02, pairs=16, second_minutes=0.001)
    assert module.main(corpus, size, tmp_path, ["bfpf-second-stage-short"]) == []
    module.main(corpus, size, tmp_path, ["bfpf-short"])
    saved = (tmp_path / "short/model.safetensors").read_bytes()
    size = replace(size, minutes=60)
    first, second, bert = module.main(corpus, size, tmp_path, ["bfpf-second-stage-short", "bert-short"])
    assert second["curve"][0]["train"] == pytest.approx(first["curve"][-1]["train"])
    assert (tmp_path / "short/model.safetensors").read_bytes() != saved
    assert module.minutes("bert", size, first) == first["train_seconds"] / 60 and bert["steps"] > 0
    assert module.minutes(module.SECOND_STAGE, size, {"reached": True}) == 0
