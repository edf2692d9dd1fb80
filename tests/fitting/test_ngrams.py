import random

import numpy as np
import pytest
import torch
from helpers import ENTITIES
from scipy import sparse

import bfpf
from bfpf.data.examples import Example
from bfpf.fitting import ngrams
from bfpf.inference.outputs import text_windows
from modeling_bfpf.prompt import text_ngrams


def test_a_token_counts_once_and_a_pair_each_time_whatever_the_batch():
    ids = torch.tensor([[101, 7, 7, 7, 9], [101, 7, 9, 0, 0]])
    hashes, weights = text_ngrams(ids, ids > 0)
    assert sum(weights[0][hashes[0] == 7]) == pytest.approx(1 / 3) and weights[0, 5:].tolist() == pytest.approx(
        [1 / 3] * 4
    )
    assert hashes[0, 6] == hashes[0, 7] == (7 * 104_729 + 7) * 7_919 % 2_147_483_647  # Saved tables depend on it.
    alone = text_ngrams(ids[1:, :3], ids[1:, :3] > 0)
    assert [part[1][weights[1] > 0].tolist() for part in (hashes, weights)] == [part[0].tolist() for part in alone]


def test_copies_of_a_text_count_once_toward_the_floor_and_a_public_ngram_needs_none():
    different = [[1, 1, 0, *np.eye(5)[number]] for number in range(5)]
    rows = sparse.csr_matrix(np.array([*different, *[[0, 0, 1, 0, 0, 0, 0, 0]] * 9], np.float32))
    assert set(ngrams.without_rare(rows).indices) == {0, 1}
    assert set(ngrams.without_rare(rows, public=[2]).indices) == {0, 1, 2}
    assert not ngrams.without_rare(rows, np.arange(14) // 2).nnz


@pytest.mark.parametrize("kind", ["labels", "entities"])
def test_rare_names_leave_no_trace_though_they_share_buckets(kind, tmp_path, monkeypatch):
    """Each example has a name of its own. The table scores those as it does names that it has never seen."""
    monkeypatch.setattr(ngrams, "_MOST_BUCKETS", 997)
    generator, label = random.Random(0), ENTITIES[0]["entities"][0]["label"]
    characters = [chr(code) for code in range(0x4E00, 0x6000) if chr(code).encode("gb2312", "ignore")]
    names = ["".join(characters.pop(generator.randrange(len(characters))) for _ in range(3)) for _ in range(200)]
    rows = [{"text": f"我见到{name}了", "label": "甲", "entities": [[3, 6, label]]} for name in names[:100]]
    rows += [{"text": f"{row['text'][:5]}{n}", "label": "乙", "entities": []} for n in range(9) for row in ENTITIES[:5]]
    keys = ("text", "label" if kind == "labels" else "entities")
    train = bfpf.train_classifier if kind == "labels" else bfpf.train_ner
    backend = bfpf.load(train([{key: row[key] for key in keys} for row in rows], tmp_path, quick=True)).backend
    texts = [Example(f"我见到{name}了") for name in names]
    if kind == "labels":
        hashed, table = ngrams.of_texts(backend, texts), backend.model.prompt.ngrams.table.weight
    else:  # those around each name's middle
        hashed, table = (
            ngrams.of_tokens(text_windows(backend, texts)[0])[4::7],
            backend.model.prompt.tag_ngrams.table.weight,
        )
    touched = ngrams.in_buckets(hashed, len(table)).sign() @ table.detach().any(1).numpy()
    assert table.any() and abs(touched[:100].mean() - touched[100:].mean()) < 0.3
    assert table.any(1).float().mean() < 0.3
