"""The CRF against brute force."""

import itertools
import random

import numpy as np
import pytest
import torch
from seqeval.metrics import f1_score, precision_score
from seqeval.scheme import IOB2, IOBES

from bfpf.data.entities.tags import to_spans
from bfpf.evaluation.metrics import answer_scores
from bfpf.inference import decoding
from bfpf.targets.entities import Entities
from modeling_bfpf import crf, tagging

SCHEMES = {IOB2: ["O", "B-X", "I-X", "B-Y", "I-Y"], IOBES: ["O", "B-X", "I-X", "E-X", "S-X", "S-Y"]}
LENGTHS = [4, 1, 3]


def is_legal(tags):
    closed = any(tag[0] in "ES" for tag in tags)
    for before, after in zip(["O", *tags], [*tags, "O"], strict=True):
        if after[0] in "IE" and not (before[0] in "BI" and before[2:] == after[2:]):
            return False
        if closed and before[0] in "BI" and after[0] not in "IE":
            return False
    return True


@pytest.fixture(params=itertools.product(SCHEMES, range(4)))
def case(request):
    """Emissions, their mask, transitions, tag names, and each row's legal paths with their scores."""
    scheme, seed = request.param
    names, generator = SCHEMES[scheme], torch.Generator().manual_seed(seed)
    layer = crf.Tags(1, len(names)).requires_grad_(False)
    layer.moves.normal_(generator=generator)
    emissions = 2 * torch.randn(3, 4, len(names), generator=generator)
    paths = []
    for row, length in zip(emissions, LENGTHS, strict=True):
        paths.append({})
        for path in itertools.product(range(len(names)), repeat=length):
            if is_legal([names[tag] for tag in path] + ["O", "S-X"] * (scheme is IOBES)):
                steps = sum(layer.moves[a, b] for a, b in zip((-1, *path), (*path, -1), strict=True))
                paths[-1][path] = float(steps + row[range(length), path].sum())
    return emissions, torch.arange(4) < torch.tensor(LENGTHS)[:, None], layer.transitions(names), names, paths


def total(scores):
    return np.logaddexp.reduce(list(scores), initial=-np.inf)


def test_loss(case):
    emissions, valid, moves, _, paths = case
    gold = [random.Random(0).choice(list(row)) for row in paths]
    padded = torch.tensor([[*path, *[1] * (4 - len(path))] for path in gold])
    expected = [total(row.values()) - row[path] for row, path in zip(paths, gold, strict=True)]
    np.testing.assert_allclose(crf.negative_log_likelihood(emissions, padded, valid, moves), expected, atol=1e-4)


@pytest.mark.parametrize(("reduce", "brute"), [(torch.amax, max), (torch.logsumexp, total)])
def test_marginals(case, reduce, brute):
    emissions, valid, moves, names, paths = case
    found = crf.through(emissions, valid, moves, reduce)
    for row, length in enumerate(LENGTHS):
        for place, tag in itertools.product(range(length), range(len(names))):
            scores = [value for path, value in paths[row].items() if path[place] == tag]
            if scores:
                assert found[row, place, tag].item() == pytest.approx(brute(scores), abs=1e-4)
            else:
                assert found[row, place, tag] < -1000


def test_decoding_and_entity_probabilities(case):
    emissions, _, moves, names, paths = case
    rows = [row[:length].numpy() for row, length in zip(emissions, LENGTHS, strict=True)]
    decoded = decoding.decode(*decoding.padded(rows), [part.numpy() for part in moves], names)
    for row, scores in enumerate(paths):
        found, best = decoded.spans.get(row, []), torch.tensor(list(scores.values())).softmax(0).max()
        assert decoded.probabilities[row] == pytest.approx(best.item(), abs=1e-4)
        spans = {path: to_spans([names[tag] for tag in path], "E-X" in names) for path in scores}
        assert [span for span, _ in found] == spans[max(scores, key=scores.get)]
        for span, probability in found:
            having = total(value for path, value in scores.items() if span in spans[path])
            assert probability == pytest.approx(np.exp(having - total(scores.values())), abs=1e-5)


def test_ignored_positions_are_skipped(case):
    emissions, _, moves, _, _ = case
    rows, labels = emissions.flatten(0, 1)[:10].view(2, 5, -1), torch.tensor([[-100, 1, -100, 2, -100], [-100] * 5])
    expected = crf.negative_log_likelihood(rows[:1, [1, 3]], torch.tensor([[1, 2]]), torch.ones(1, 2).bool(), moves)
    loss = tagging.crf_loss(rows, labels, labels != -100, moves)
    assert loss.isfinite() and loss.item() == pytest.approx(expected.item() / 2)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_f1_is_seqevals_strict_f1(scheme):
    generator, closing = random.Random(0), ["O", "S-X"] * (scheme is IOBES)
    drawn = (generator.choices(SCHEMES[scheme], k=4) for _ in range(6000))
    legal = [tags for tags in drawn if is_legal(tags + closing)]
    gold, predicted = legal[:150], legal[150:300]
    found = answer_scores(
        Entities(), *([to_spans(tags, scheme is IOBES) for tags in rows] for rows in (gold, predicted))
    )
    assert 0 < found["f1"] == pytest.approx(f1_score(gold, predicted, mode="strict", scheme=scheme))
    assert found["precision"] == pytest.approx(precision_score(gold, predicted, mode="strict", scheme=scheme))


def test_windows_cover_each_token_once_away_from_their_edges():
    for length, width in itertools.product(range(120), (1, 8, 16, 33)):
        found = decoding.windows(length, width)
        assert found == tagging.windows(length, width)
        assert [place for *_, first, last in found for place in range(first, last)] == list(range(length))
        assert sum(end - start for start, end, *_ in found) <= length + len(found) * (2 * (width // 8) + 1)
        for start, end, first, last in found:
            assert end - start <= width
            assert (first == 0 or first - start >= width // 8) and (last == length or end - last >= width // 8)


@pytest.mark.parametrize("roles", ["BI", "BIES", "BMES", "BILU"])
def test_the_crf_allows_the_tags_that_the_parser_reads(roles):
    """A checkpoint cannot import the package's tag parser, so the two must agree on every sequence."""
    names = ["O", *(f"{role}-{label}" for label in "XY" for role in roles)]
    legal = crf._legal(tuple(names))
    for path in itertools.product(range(len(names)), repeat=3):
        if all(legal[before][after] for before, after in itertools.pairwise([-1, *path, -1])):
            tags = [names[tag] for tag in path]
            found = to_spans(tags, closed=len(roles) > 2)
            assert [span.start for span in found] == [place for place, tag in enumerate(tags) if tag[0] in "BSU"]
