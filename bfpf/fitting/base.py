"""The base that `fit` builds on. It stays frozen, so it reads each text once. Shapes: N texts, T tokens."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.prompt import HASHES
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example, Key
from ..inference.outputs import run_network
from ..inference.torch_backend import TorchBackend
from ..storage.cache import Arrays
from ..storage.download import locate
from ..storage.folders import FEATURE_MAP, Name
from ..targets.kinds import entity_targets
from ..training.stages import Checkpoint
from . import ngrams, templates
from .architecture import kind_for, load_backbone, new_classifier, new_tagger, table_of, with_targets
from .encoder import Encoder
from .ridge import Features
from .task import Task


def has_learned_features(base: Name) -> bool:
    """Whether it was pre-trained with a teacher, as the package's base was. Other states are of little use frozen."""
    return (locate(base) / FEATURE_MAP).exists()


@dataclass
class FrozenBase(Encoder):
    """The features are the very inputs of a model's output layers, so a fitted model gives what its head did."""

    checkpoint: Checkpoint
    settings: str  # its config, which says how it reads a text
    max_length: int
    has_table: bool
    blank: BfpfPreTrainedModel = field(compare=False)  # with no output layers yet
    tokenizer: BfpfTokenizer = field(compare=False)
    reader: TorchBackend = field(compare=False)
    reader_name = "The base"

    @classmethod
    def open(cls, name: Name, task: Task, layers: int | None = None, is_teacher: bool = False) -> Self:
        """A teacher keeps all of its layers. It gets no table, and no slots, which it has never seen."""
        tagged, is_tagger = entity_targets(task.targets), kind_for(task.targets) == "tagger"
        # A plain tagger's own tokenizer leaves emoji out of its names, since the stock pipeline would not.
        backbone, tokenizer = load_backbone(
            name, layers, task.max_length if tagged else None, is_teacher, is_tagger and not is_teacher
        )
        slots = 0 if is_teacher else backbone.config.prompt_length
        as_pretrained = has_learned_features(name) and not task.pairs
        template = task.template or (
            templates.for_base(slots) if as_pretrained else templates.for_student(slots, task.pairs)
        )
        blank = (
            new_tagger(backbone)
            if is_tagger
            else new_classifier(backbone, tokenizer, template, task.max_length, bool(tagged))
        )
        reading = with_targets(blank, [target.with_labels(target.some_labels) for target in task.targets])
        if has_table := not (task.pairs or is_teacher or is_tagger) and len(tagged) < len(task.targets):
            reading.config.ngram_buckets = 2  # A table reads further than the encoder does.
            reading.prompt.ngrams = table_of(torch.zeros(2, reading.config.num_labels), reading)
        reader = TorchBackend(reading, tokenizer, gives_states=True, approximate=is_teacher)
        settings, blank.config.columns = blank.config.to_json_string(), task.columns or None
        return cls(Checkpoint.of(name), settings, reader.max_length, has_table, blank, tokenizer, reader)

    def compute(self, texts: Sequence[Example]) -> list[Arrays]:
        states = run_network(self.reader, texts).text_states
        assert states is not None
        return [{"states": row} for row in states]

    def features(
        self, texts: Sequence[Example], words: Sequence[str | None], buckets: int, owners: np.ndarray | None = None
    ) -> tuple[Features, Features]:
        """Those of some texts to learn from, and of each label's word. `owners` says whose clauses they are."""
        counts = self.ngrams_to_learn(texts, words, buckets, owners)[0]
        return self._as_features(self.states(texts), counts), self.of_words(words, buckets)

    def of_words(self, words: Sequence[str | None], buckets: int) -> Features:
        """Each is read as a text."""
        as_texts = [Example(word or "", "" if self.reader.needs_pair else None) for word in words]
        states = centred_words(torch.from_numpy(self.states(as_texts)), words).numpy()
        return self._as_features(states, ngrams.in_buckets(ngrams.of_words(self.reader, words), buckets))

    def ngrams_to_learn(
        self, texts: Sequence[Example], words: Sequence[str | None], buckets: int, owners: np.ndarray | None = None
    ) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
        """The texts' n-grams, without the rare ones, and the label words' own."""
        names = ngrams.of_words(self.reader, words)
        shared = ngrams.without_rare(self._hashes(texts), owners, public=names.indices)
        return ngrams.in_buckets(shared, buckets), ngrams.in_buckets(names, buckets)

    def _as_features(self, states: np.ndarray, counts: sparse.csr_matrix) -> Features:
        width = self.blank.config.hidden_size
        return Features(torch.from_numpy(states), counts, [width] * (states.shape[1] // width))

    @cached_property
    def _hashed(self) -> dict[Key, tuple[np.ndarray, np.ndarray]]:
        return {}

    def ngrams(self, texts: Sequence[Example], buckets: int) -> sparse.csr_matrix:
        """(N, buckets)."""
        return ngrams.in_buckets(self._hashes(texts), buckets)

    def _hashes(self, texts: Sequence[Example]) -> sparse.csr_matrix:
        if new := [row for row in texts if (row.text, row.pair) not in self._hashed]:
            found = ngrams.of_texts(self.reader, new)
            for row, start, end in zip(new, found.indptr, found.indptr[1:], strict=False):
                self._hashed[row.text, row.pair] = found.data[start:end], found.indices[start:end]
        weights, hashes = zip(*(self._hashed[row.text, row.pair] for row in texts), strict=True)
        parts = np.concatenate(weights), np.concatenate(hashes), np.cumsum([0, *map(len, hashes)])
        return sparse.csr_matrix(parts, (len(texts), HASHES))

    def token_states(self, texts: Sequence[Example]) -> Tensor:
        """(T, hidden size)."""
        with self._known[1]:
            by_character = run_network(self.reader, texts).token_states or ()
        starts = ([start for start, _ in self.reader.tokenizer.offsets(row.text)] for row in texts)
        return torch.from_numpy(np.concatenate([lines[own] for lines, own in zip(by_character, starts, strict=True)]))


def centred_words(states: Tensor, words: Sequence[str | None]) -> Tensor:
    """What all the words have in common says nothing of which label applies."""
    named = torch.tensor(list(map(bool, words)))
    return (states - states[named].mean(0) * (named.sum() > 1)).nan_to_num() * named[:, None]
