"""The tagger's steps around the encoder: windows over long rows, and the CRF over the labelled positions.

Shapes: B rows, L positions, T tokens of text in the batch, K tags.
"""

import math

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from .crf import Transitions, negative_log_likelihood, through
from .encoder import Packing


def windows(length: int, width: int) -> list[tuple[int, int, int, int]]:
    """For each window: where it starts and ends, and from where to where its scores are the ones used.

    They are as few and as short as can be, so that a row just over `width` does not cost twice as much.
    """
    overlap = 2 * (width // 8)
    count = max(1, math.ceil((length - overlap) / (width - overlap)))
    width = math.ceil((length + (count - 1) * overlap) / count)
    starts = [n * (length - width) // max(1, count - 1) for n in range(count)]
    cuts = [0, *((start + before + width) // 2 for before, start in zip(starts, starts[1:], strict=False)), length]
    return [(start, start + width, cuts[n], cuts[n + 1]) for n, start in enumerate(starts)]


def in_windows(ids: Tensor, mask: Tensor, width: int) -> tuple[Tensor, Tensor, Tensor]:
    """The ids and mask of all rows' windows, and which of the windows' text tokens to keep, in packed order."""
    rows, kept = [], []
    for row in (row[real] for row, real in zip(ids, mask, strict=True)):
        for start, end, first, last in windows(len(row) - 2, width):
            rows.append(torch.cat([row[:1], row[1 + start : 1 + end], row[-1:]]))
            kept += [first <= place < last for place in range(start, end)]
    present = [torch.ones_like(row, dtype=torch.bool) for row in rows]
    return pad_sequence(rows, batch_first=True), pad_sequence(present, batch_first=True), mask.new_tensor(kept)


def window_means(scores: Tensor, mask: Tensor, width: int) -> Tensor:
    """From `scores` for each window of `in_windows`, their means for each of the rows of `mask`."""
    counts = [len(windows(length - 2, width)) for length in mask.sum(1).tolist()]
    return torch.stack([part.mean(0) for part in scores.split(counts)])


def crf_loss(emissions: Tensor, labels: Tensor, labelled: Tensor, transitions: Transitions) -> Tensor:
    """The mean over rows. Positions outside `labelled` are skipped, as if they were not there."""
    if not labelled.any():
        return emissions.sum() * 0
    packing = Packing(labelled)
    scores, gold = packing.rows(emissions[labelled]), packing.rows(labels[labelled])
    return negative_log_likelihood(scores, gold, packing.valid, transitions).mean()


@torch.no_grad()
def max_marginals(emissions: Tensor, text: Tensor, transitions: Transitions) -> Tensor:
    """(T, K), with each position's best at 0."""
    if not text.any():
        return emissions[text]
    packing = Packing(text)
    # The sums grow with the row, and rounding must not change which tag is best. So they are in float64, and on the
    # CPU, because Apple's GPUs have no float64.
    rows, on_cpu = packing.rows(emissions[text]).cpu().double(), Transitions(*(part.cpu() for part in transitions))
    scores = through(rows, packing.valid.cpu(), on_cpu, torch.amax)
    return packing.packed((scores - scores.amax(2, keepdim=True)).float().to(emissions.device))
