"""The masked-LM and next-sentence losses of `paper.py --converge`, arranged to learn a small text by heart.

Masks fall mostly on the tokens that the model last got wrong, and each first segment must also pick its successor
from all the second segments of the batch, where one false pair would teach it a single bit.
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


@dataclass(frozen=True)
class Emphasis:
    masked: float  # the fraction of each pair's tokens
    known_weight: float  # in the draw of masks, of a token that the model is sure of. An unknown one has 1.
    in_batch_weight: float  # of the loss for picking the successor


class Objective:
    def __init__(self, model: BfpfForPreTraining, tokenizer: BfpfTokenizer, pairs: Pairs, emphasis: Emphasis) -> None:
        self.pairs, self.tokenizer, self.emphasis = pairs, tokenizer, emphasis
        segments = tokenizer(list(pairs.source.table["text"]), add_special_tokens=False).input_ids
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
        """Half the pairs pass their second segments round. `successors` has the row that holds each one's own."""
        generator = np.random.default_rng([0, draws[0]])
        firsts = np.array([self.pairs.draw(number, 0)[0] for number in draws])
        successors, false = np.arange(len(firsts)), np.arange(1, len(firsts), 2)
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
        output, labels = model(**batch), batch["labels"]
        surprise = F.cross_entropy(output["prediction_logits"].detach(), labels[labels != IGNORE], reduction="none")
        self.weights[places.cpu().numpy()] = 1 - (1 - self.emphasis.known_weight) * surprise.neg().exp().cpu().numpy()
        first, second = F.normalize(self.means.float() - self.match.centres, dim=2).unbind(1)
        in_batch = F.cross_entropy(_IN_BATCH_SCALE * first @ second.T, successors)
        return output["loss"] + self.emphasis.in_batch_weight * in_batch
