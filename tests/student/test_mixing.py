"""The n-gram table, and its weight beside the encoder."""

from collections import Counter

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.stats import zscore

from bfpf.inference.batching import Encoded
from bfpf.student.mixing import mix
from bfpf.student.ngram_table import empty_table, fit_tables, ngram_counts
from bfpf.teacher.link import Link
from bfpf.teacher.ngrams import evidence_scales


def as_rows(texts):
    return [Encoded([101, *ids, 102], [0] * (len(ids) + 2)) for ids in texts]


def test_a_token_counts_once_and_a_pair_each_time_whatever_the_batch():
    generator, table = np.random.default_rng(0), empty_table(2)
    texts = [generator.integers(200, 206, length).tolist() for length in (0, 1, 5, 40)]
    for ids, found in zip(texts, ngram_counts(table, as_rows(texts)), strict=True):
        tokens = [101, *ids]
        expected = [1] * len(set(tokens)) + list(Counter(zip(tokens, ids, strict=False)).values())
        assert sorted(found.data * (len(tokens) + len(ids)) ** 0.5) == pytest.approx(sorted(expected), abs=1e-4)


def test_a_high_power_finds_the_few_words_that_decide():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=900)
    texts = [[*generator.integers(300, 3000, 150), 200 + 10 * own + generator.integers(10)] for own in labels]
    counts = ngram_counts(empty_table(2), as_rows(texts))
    tables = fit_tables(counts[:500], torch.eye(2)[labels[:500]], np.ones(500), (0, 1.25))
    plain, selective = (((counts[500:] @ table).argmax(1) == labels[500:]).mean() for table in tables)
    assert selective > max(0.95, plain + 0.05)


@pytest.mark.parametrize("multi_label", [False, True])
@pytest.mark.parametrize("good", [0, 1])
def test_the_part_that_predicts_the_teacher_decides_with_its_confidence(multi_label, good):
    link, (teacher, noise) = Link(multi_label), 2 * torch.randn(2, 600, 3, generator=torch.Generator().manual_seed(0))
    parts = [noise, noise / 10]
    parts[good] = teacher * (2, 0.1)[good]
    factors, bias = mix([own[:200] for own in parts], [own[200:400] for own in parts], teacher[200:400], link, 2)
    mixed = torch.tensordot(factors, torch.stack(parts), 1) + bias
    assert (link.probabilities(mixed) - link.probabilities(teacher))[400:].abs().mean() < 0.04


@pytest.mark.parametrize("count", [0, 3])
def test_with_too_few_held_out_texts_only_the_sharpness_is_undone(count):
    scores = torch.arange(30.0).view(10, 3)
    factors, bias = mix([scores], [scores[:count]], -scores[:count], Link(True), 2)
    assert factors.tolist() == [0.5] and not bias.any()


def test_evidence_is_each_ngrams_z_score_and_keeps_the_rows_length():
    generator = np.random.default_rng(0)
    counts, targets = generator.poisson(0.5, (60, 7)).astype(float), generator.random((60, 3))
    sums = [zscore(targets)[column > 0].sum(0) / (1 + (column > 0).sum()) ** 0.5 for column in counts.T]
    expected = np.sqrt(np.square(sums).mean(1)) + 0.3
    scales = evidence_scales(sparse.csr_matrix(counts), targets, np.ones(60), 1.0)
    assert scales / scales[0] == pytest.approx(expected / expected[0], rel=1e-4)
    assert np.linalg.norm(counts * scales) == pytest.approx(np.linalg.norm(counts), rel=1e-4)
