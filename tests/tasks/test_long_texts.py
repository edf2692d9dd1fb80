"""How much of a text a classifier reads, and that it says so when it reads less."""

import csv

import numpy as np
import pytest
from helpers import REVIEWS, scores

import bfpf
from bfpf.data.examples import Example
from bfpf.data.texts import length_for
from bfpf.inference import onnx_backend


@pytest.mark.parametrize(
    ("texts", "length"),
    [
        (["好" * 470] * 10, 480),
        (["好"] * 200 + ["好" * 3000], 480),
        (["好"] * 20 + ["好" * 700], 2048),
        (["한" * 200] * 3, 2048),
        (["好" * 900_000], 8192),
    ],
)
def test_the_texts_decide_the_length(texts, length):
    assert length_for(list(map(Example, texts))) == length


def test_a_model_of_short_texts_reads_the_end_of_a_long_one(classifier):
    first, second = (
        bfpf.load(classifier).outputs([Example("的" * 400 + ending) for ending in ("很好", "坏了")]).by_target[""]
    )
    assert np.abs(first - second).max() > 1e-3


def test_a_cut_text_is_marked_in_a_result_and_in_a_sheet(classifier, tmp_path):
    # The n-gram table reads as many tokens as have a position beside the template.
    texts = ["好", "好" * 506, "好" * 507, "好！" * 300]
    assert [result.get("cut") for result in bfpf.load(classifier).predict(texts)] == [None, None, True, True]
    for count, expected in ((2, [None] * 2), (4, ["", "", "True", "True"])):
        with bfpf.predict(classifier, texts[:count], tmp_path / f"{count}.csv").open(encoding="utf-8-sig") as file:
            assert [row.get("predicted_cut") for row in csv.DictReader(file)] == expected


def test_korean_is_counted_in_tokens(tmp_path):
    model = bfpf.train_classifier(REVIEWS, tmp_path / "m", base="bfpf", quick=True, max_length=128, adapter=True)
    assert bfpf.load(model).predict("한" * 30 + " 한" * 170)["cut"]
    assert "predicted_cut" in bfpf.predict(model, ["한" * 30 + " 한" * 145], tmp_path / "a.jsonl").read_text()


@pytest.mark.parametrize("width", [None, 16])
def test_an_export_encodes_a_few_windows_at_a_time_with_the_same_result(base, tmp_path, monkeypatch, width):
    rows = [*REVIEWS, {"text": "好" * 2000, "label": "好评"}]
    model = bfpf.train_classifier(rows, tmp_path / "m", base=base, width=width, max_steps=2, unlabeled=["山水"])
    bfpf.export(model, tmp_path / "e", float32=True)
    long = "".join(row["text"] for row in REVIEWS) * 5
    texts = [long[:length] for length in (5, 257, 464, 465, 2400)]
    monkeypatch.setattr(onnx_backend, "_WINDOWS", 2)
    exported, encoded = bfpf.load(tmp_path / "e"), []
    run = exported.backend._session.run

    def recording(outputs, inputs):
        encoded.append(min(inputs["input_ids"].shape[1], inputs.get(onnx_backend.ENCODED, np.inf)))
        return run(outputs, inputs)

    exported.backend._session.run, exported.backend.batch_tokens = recording, 2 * 128
    together = np.array([list(result["scores"].values()) for result in exported.predict(texts)])
    assert together == pytest.approx(scores(model, texts), abs=1e-4) and max(encoded) <= 2 * 128
