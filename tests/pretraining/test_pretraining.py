import json
import random

import numpy as np
import pytest
import torch
from datasets import Dataset
from helpers import DATA
from safetensors.torch import load_file
from transformers import BertForPreTraining

import bfpf
from bfpf.data.corpora.documents import segments, size, split_sentences
from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masked_lm import measure
from bfpf.inference.masking import MEASURING, TRAINING, Batches
from bfpf.inference.torch_backend import cpu_gains_from_bfloat16
from bfpf.storage.checkpoints import load_base

CORPUS = DATA / "corpus.txt"
FIVE = {"mlm_acc", "nsp_acc", "mlm_loss", "nsp_loss", "loss"}


@pytest.fixture
def text(tmp_path):
    return Segments([CORPUS], ReadOptions(), 64, tmp_path / "text.arrow")


@pytest.mark.parametrize(
    "sentences",
    [
        ["他说：“走吧！”", "真的？！", "圆周率是3.14。", "后来……", "没有句号"],
        ["It costs 3.5 dollars, e.g. here.", ' "Really?"', " Yes."],
    ],
)
def test_sentences(sentences):
    assert split_sentences("".join(sentences)) == sentences


def test_segments_lose_no_text_and_keep_to_their_size():
    generator = random.Random(0)
    for _ in range(100):
        document = "".join(generator.choices("好。，”\n天", [30, 2, 2, 1, 1, 30], k=generator.randrange(1, 400)))
        found = [segment["text"] for segment in segments([[document]], ReadOptions(), 24)]
        assert "".join(found) == document.replace("\n", "")
        assert all(0 < size(segment) <= 24 for segment in found)


def test_every_tenth_document_is_held_out_whole(text):
    train, held_out = text.split()
    assert set(text.document[held_out.seconds]) == {0, 10}
    used = [index for draw in range(500) for index in train.draw(draw, 0)[:2]]
    assert set(text.document[used]) == set(range(12)) - {0, 10}


def test_length_and_position_do_not_give_the_label_away(tmp_path):
    generator = random.Random(0)
    styles = [generator.randrange(8, 30) for _ in range(300)]  # each document has its own sentence length
    documents = ["".join("好" * (style + generator.randrange(4)) + "。" for _ in range(12)) for style in styles]
    text = Segments([documents], ReadOptions(), 64, tmp_path / "text.arrow")
    pairs = text.pairs()
    first, second, label = np.array([pairs.draw(draw, 0) for draw in range(4000)]).T
    assert label.mean() == 0.5
    assert ((second == first + 1) == (label == 0)).all()
    assert (text.document[second - 1] == text.document[second]).all()  # B never opens a document
    assert (text.size[second] == text.size[first + 1]).mean() > 0.99


def test_masks_are_fresh_each_epoch_and_spare_special_tokens(text, bert):
    pairs, tokenizer = text.pairs(), load_base(bert)[1]
    batches = Batches(pairs, tokenizer, TRAINING, 128, seed=0)
    same_pair = [draw for draw in range(10 * len(pairs)) if pairs.draw(draw, 0) == pairs.draw(0, 0)]
    labels = batches(same_pair)["labels"]
    assert len({row.tobytes() for row in labels}) == len(same_pair) > 1
    assert not np.isin(labels, tokenizer.all_special_ids).any()


def test_metrics_match_stock_bert_and_count_only_mask_tokens(text, bert):
    model, tokenizer = load_base(bert, whole=True)
    model.config.prompt_length = 0
    batch = Batches(text.pairs(), tokenizer, MEASURING, 500, seed=2**40)(range(20))
    batch = {name: torch.from_numpy(part) for name, part in batch.items()}
    assert torch.equal(batch["labels"] != -100, batch["input_ids"] == tokenizer.mask_token_id)
    reference = BertForPreTraining.from_pretrained(bert)(**batch)
    found = measure(model, tokenizer, text.pairs(), 20)
    assert found["loss"] == pytest.approx(reference.loss.item(), abs=1e-4)
    right = reference.seq_relationship_logits.argmax(1) == batch["next_sentence_label"]
    assert found["nsp_acc"] == pytest.approx(right.float().mean().item())


def test_a_run_writes_metrics_and_curves_and_trains_the_prompt(base, bert):
    metrics = json.loads((base / "metrics.json").read_text())
    assert set(metrics["train"]) == set(metrics["held_out"]) == set(bfpf.evaluate(base, CORPUS)) == FIVE
    assert (base / "curves.png").read_bytes().startswith(b"\x89PNG")
    before, after = load_base(bert)[0].state_dict(), load_file(base / "model.safetensors")
    for name in ("slots", "link"):
        assert not torch.equal(*(weights[f"bert.prompt_encoder.{name}.weight"] for weights in (before, after)))


def test_from_scratch_learns_on_a_dataset(tmp_path):
    documents = Dataset.from_dict({"text": CORPUS.read_text(encoding="utf-8").split("\n\n")})
    out = bfpf.pretrain(documents, tmp_path / "out", from_scratch=True, hidden_size=32, layers=1, max_steps=150)
    curve = json.loads((out / "metrics.json").read_text())["curve"]
    assert curve[-1]["train"]["mlm_loss"] < curve[0]["train"]["mlm_loss"] - 0.1


def test_minutes_end_a_run_and_resume_extends_it(bert, tmp_path):
    out = bfpf.pretrain(CORPUS, tmp_path / "out", base=bert, minutes=1e-5)
    assert json.loads((out / "metrics.json").read_text())["steps"] == 1
    bfpf.pretrain(CORPUS, out, base=bert, max_steps=3, resume=True)
    assert json.loads((out / "metrics.json").read_text())["curve"][-1]["step"] == 3


def test_bfloat16_on_a_cpu_learns_what_float32_does_and_ends_with_the_run(bert, tmp_path, monkeypatch):
    def run(name, faster):
        monkeypatch.setattr("bfpf.pretraining.train.cpu_gains_from_bfloat16", lambda width: faster)
        out = bfpf.pretrain(CORPUS, tmp_path / name, base=bert, max_steps=8, learning_rate=3e-3)
        assert {weights.dtype for weights in load_file(out / "model.safetensors").values()} == {torch.float32}
        return json.loads((out / "metrics.json").read_text())

    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    plain, fast, after = run("plain", False), run("fast", True), run("after", False)
    assert plain["train"] == after["train"] != fast["train"]
    assert plain["train"]["mlm_loss"] < plain["curve"][0]["train"]["mlm_loss"] - 0.2
    assert fast["train"]["mlm_loss"] == pytest.approx(plain["train"]["mlm_loss"], abs=0.01)


@pytest.mark.parametrize(("native", "width", "expected"), [(True, 768, True), (True, 192, False), (False, 768, False)])
def test_only_a_wide_model_on_a_native_cpu_gets_bfloat16(native, width, expected, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: native)
    assert cpu_gains_from_bfloat16(width) is expected


def test_one_document_is_split_with_a_warning(bert, tmp_path, caplog):
    bfpf.pretrain([CORPUS.read_text(encoding="utf-8").replace("\n\n", "\n")], tmp_path / "a", base=bert, max_steps=1)
    assert "last tenth" in caplog.text


@pytest.mark.parametrize("content", ["", "\n \n", "只有一句"])
def test_too_little_text_is_refused_before_any_model_is_opened(tmp_path, content):
    (tmp_path / "a.txt").write_text(content, encoding="utf-8")
    with pytest.raises(bfpf.InputError, match="a.txt"):
        bfpf.pretrain(tmp_path / "a.txt", tmp_path / "out", base="no/such-model")
    assert [file.name for file in tmp_path.iterdir()] == ["a.txt"]


def test_each_mask_is_filled_wherever_it_stands(base):
    texts = ["天[MASK]很[MASK]", "", "好" * 3000 + "[MASK]" + "好" * 700 + "[MASK]"]
    rows = bfpf.load(base).predict(texts)
    assert [row["text"] for row in rows] == texts
    assert [[len(fillers) for fillers in row["masks"]] for row in rows] == [[5, 5], [], [5, 5]]
