"""C-BERT: the tagger with a lexicon adapter and, given a source task, the features of a frozen P-BERT."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from transformers import PreTrainedModel

from modeling_bfpf import BfpfForPreTraining, BfpfForTokenClassification
from modeling_bfpf.pcbert import LONGEST_WORD

from ...data.entities.lexicon import DEFAULT, Lexicon, read_lexicon
from ...data.examples import TaggedExample
from ...data.labels.words import read_label_words
from ...data.options import ReadOptions, Source
from ...distill.student.sentences import Sentence, framed, to_batch
from ...distill.student.tagger import Collator, augmenting_collator, count_tokens, train_tagger
from ...distill.student.training import Setting
from ...inference.batching import Batch
from ...inference.torch_backend import best_device, inference, tensors
from ...messages import InputError, progress
from ...storage.folders import Name
from ...training.processes import run_batches
from ..student import new_tagger
from ..task import texts_of
from .lexicon import compile_lexicon
from .source import SourceTask, pretrained_pbert, read_source

_MOST_CACHED_TOKENS = 150_000  # P-BERT's features take 6 kB a token.


@dataclass(frozen=True)
class Pcbert:
    """With no source task, this is the plain tagger with a lexicon adapter, as in LEBERT."""

    lexicon: Lexicon
    source: SourceTask | None

    def train(
        self,
        description: str,
        base: BfpfForPreTraining,
        setting: Setting,
        labels: list[str],
        examples: list[TaggedExample],
    ) -> PreTrainedModel:
        if self.source:  # P-BERT is both the frozen feature extractor and C-BERT's starting point.
            base = pretrained_pbert(base, setting, self.source, texts_of(examples))
        config, buffers = compile_lexicon(self.lexicon, setting.tokenizer)
        model = new_tagger(base, labels, setting.chosen.seed, pbert=bool(self.source), **config)
        model.get_submodule("lexicon").load_state_dict(buffers, strict=False)
        if model.pbert:
            model.pbert.load_state_dict(base.bert.state_dict())
        return train_tagger(description, model, setting, labels, examples, collator=_collator)


def read_pcbert(
    source: Source | None, lexicon: Name | None, type_names: Name | Mapping[str, str] | None, reading: ReadOptions
) -> Pcbert | None:
    """What `--source` and `--lexicon` ask for, if either is given."""
    if type_names is not None and source is None:
        raise InputError("--label-words names the types of --source for P-BERT. Add --source, or leave it out.")
    if source is None and lexicon is None:
        return None
    names = {} if type_names is None else read_label_words(type_names)
    source_task = None if source is None else read_source(source, reading, names)
    return Pcbert(read_lexicon(lexicon or DEFAULT, LONGEST_WORD), source_task)


def _collator(model: BfpfForTokenClassification, setting: Setting, sentences: list[Sentence]) -> Collator:
    """Computes P-BERT's features once, if they fit in memory. The sentences are then not augmented."""
    if not model.pbert or count_tokens(sentences) > _MOST_CACHED_TOKENS:
        return augmenting_collator(model, setting, sentences)
    pbert = model.pbert.to(best_device())

    def run(batch: Batch) -> list[np.ndarray]:
        inputs = tensors(batch, pbert)
        with inference(pbert):
            states = pbert._cloze_states(inputs["input_ids"], inputs["attention_mask"].bool())
        return np.split(states.half().cpu().numpy(), (batch["attention_mask"].sum(1) - 2).cumsum()[:-1])

    with progress("Computing P-BERT's features", len(sentences)):
        features = run_batches(run, [framed(sentence, setting.tokenizer) for sentence in sentences], pbert)

    def collate(items: Sequence[int], draws: Sequence[int]) -> Batch:
        batch = to_batch([sentences[item] for item in items], setting.tokenizer)
        return {**batch, "cloze_states": np.concatenate([features[item] for item in items])}

    return collate
