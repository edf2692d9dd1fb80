"""The masked-LM and next-sentence losses of `compare.py --converge`, arranged to learn a small text by heart.

Masks fall mostly on the tokens that the model last got wrong, and each segment must also pick its neighbour
from all the segments of the batch, where one false pair would teach it a single bit.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bfpf.data.corpora.sentence_pairs import Pairs
from bfpf.inference.batching import IGNORE, Batch
from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

_IN_BATCH_SCALE = 10.0  # the factor on the cosines
_KNOWN_WEIGHT = 0.1  # in the draw of masks, of a token that the model is sure of. An unknown one has 1.


@dataclass(frozen=True)
class Emphasis:
    masked: float  # the fraction of each pair's tokens
    true_every: int  # One pair in this many is true. The true pairs weigh as much as the false ones all the same.
    successor_weight: float  # of the loss for picking, in the batch, each first segment's successor
    predecessor_weight: float  # and for picking each second segment's predecessor


class Objective:
    def __init__(self, model: BfpfForPreTraining, tokenizer: BfpfTokenizer, pairs: Pairs, emphasis: Emphasis) -> None:
        self.pairs, self.tokenizer, self.emphasis = pairs, tokenizer, emphasis
        segments = tokenizer(
            list(map(pairs.source.text, range(len(pairs.source.size)))), add_special_tokens=False
        ).input_ids
        # The text is one array of tokens, which begins with the special ones. A batch is made of places in it.
        special = [tokenizer.pad_token_id, tokenizer.cls_token_id, tokenizer.sep_token_id]
        self.tokens = np.array([*special, *(token for segment in segments for token in segment)])
        self.starts = np.cumsum([len(special), *map(len, segments)])
        self.weights = np.ones(len(self.tokens))
        self.match = model.cls.seq_match
        self.match.register_forward_pre_hook(self._keep_means)

    def _keep_means(self, head: torch.nn.Module, inputs: tuple[Tensor]) -> None:
        self.means = inputs[0]

    def batch(self, draws: Sequence[int]) -> Batch:
        """The false pairs pass their second segments round. `successors` has the row that holds each one's own."""
        generator = np.random.default_rng([0, draws[0]])
        firsts = np.array([self.pairs.draw(number, 0)[0] for number in draws])
        successors = np.arange(len(firsts))
        false = np.flatnonzero(successors % self.emphasis.true_every)
        successors[false] = np.roll(false, 1)
        seconds = (firsts + 1)[successors.argsort()]

        sizes = np.diff(self.starts)
        places = np.zeros((len(firsts), 3 + (sizes[firsts] + sizes[seconds]).max()), dtype=np.int64)
        masked = np.zeros(places.shape, dtype=bool)
        for row, mask, first, second in zip(places, masked, firsts, seconds, strict=True):
            own = np.r_[1, self._places(first), 2, self._places(second), 2]
            row[: len(own)] = own
            text = np.flatnonzero(own >= self.starts[0])
            keys = generator.exponential(size=len(text)) / self.weights[own[text]]  # a weighted draw, by the smallest
            mask[text[keys.argsort()[: max(1, round(self.emphasis.masked * len(text)))]]] = True
        ids, real = self.tokens[places], places > 0
        return {
            "input_ids": np.where(masked, self.tokenizer.mask_token_id, ids),
            "attention_mask": real,
            "token_type_ids": (real & (np.arange(ids.shape[1]) >= sizes[firsts, None] + 2)).astype(np.int64),
            "labels": np.where(masked, ids, IGNORE),
            "next_sentence_label": (seconds != firsts + 1).astype(np.int64),
            "places": places[masked],
            "successors": successors,
        }

    def _places(self, segment: int) -> np.ndarray:
        return np.arange(self.starts[segment], self.starts[segment + 1])

    def loss(self, model: BfpfForPreTraining, batch: dict[str, Tensor]) -> Tensor:
        places, successors = batch.pop("places"), batch.pop("successors")
        is_false = batch.pop("next_sentence_label")
        output, labels = model(**batch), batch["labels"]
        surprise = F.cross_entropy(output["prediction_logits"].detach(), labels[labels != IGNORE], reduction="none")
        self.weights[places.cpu().numpy()] = 1 - (1 - _KNOWN_WEIGHT) * surprise.neg().exp().cpu().numpy()
        first, second = F.normalize(self.means.float() - self.match.centres, dim=2).unbind(1)
        likeness, emphasis = _IN_BATCH_SCALE * first @ second.T, self.emphasis
        following = output["seq_relationship_logits"].float()
        return (
            output["loss"]
            + F.cross_entropy(following, is_false, weight=following.new_tensor([emphasis.true_every - 1, 1]))
            + emphasis.successor_weight * F.cross_entropy(likeness, successors)
            + emphasis.predecessor_weight * F.cross_entropy(likeness.T, successors.argsort())
        )
