"""C-BERT: the tagger with a lexicon adapter and, given a source task, the features of a frozen P-BERT."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from transformers import PreTrainedModel, set_seed

from modeling_bfpf import BfpfForPreTraining, BfpfModel
from modeling_bfpf.pcbert import LONGEST_WORD

from ...data.entities.lexicon import DEFAULT, Lexicon, read_lexicon
from ...data.labels.words import read_label_words
from ...data.options import ReadOptions, Source
from ...fitting.architecture import new_tagger, with_targets
from ...inference.batching import Batch
from ...inference.outputs import no_outputs
from ...inference.torch_backend import best_device, inference, tensors
from ...messages import InputError, progress
from ...storage.folders import Name
from ...targets.base import Answered
from ...targets.entities import Entities
from ...training.processes import run_batches
from ...tuning.run import TuningRun
from ...tuning.sentences import Sentence, framed, to_batch
from ...tuning.training_set import training_set
from ...tuning.tune import take_steps
from .lexicon import compile_lexicon
from .source import SourceTask, pretrained_pbert, read_source

_MOST_CACHED_TOKENS = 150_000  # P-BERT's features take 6 kB a token.


@dataclass(frozen=True)
class Pcbert:
    """With no source task, this is the plain tagger with a lexicon adapter, as in LEBERT."""

    lexicon: Lexicon
    source: SourceTask | None

    def train(
        self, backbone: BfpfForPreTraining, target: Entities, examples: Answered, run: TuningRun
    ) -> PreTrainedModel:
        if self.source:  # P-BERT is both the frozen feature extractor and C-BERT's starting point.
            backbone = pretrained_pbert(backbone, run, self.source, examples.texts)
        config, buffers = compile_lexicon(self.lexicon, run.tokenizer)
        set_seed(run.hyperparameters.seed)
        model = with_targets(new_tagger(backbone, pbert=bool(self.source), **config), [target])
        model.get_submodule("lexicon").load_state_dict(buffers, strict=False)
        data = training_set(model, examples, no_outputs([target]), run)
        if model.pbert:
            model.pbert.load_state_dict(backbone.bert.state_dict())
            if sum(len(row.ids) for row in data.rows) <= _MOST_CACHED_TOKENS:
                data = replace(data, collate=_with_features(model.pbert, run, data.sentences))
        return take_steps(model, data, run)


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


def _with_features(
    pbert: BfpfModel, run: TuningRun, sentences: Sequence[Sentence]
) -> Callable[[Sequence[int], Sequence[int]], Batch]:
    """Computes P-BERT's features once. The sentences are then not augmented."""
    pbert.to(best_device())

    def read(batch: Batch) -> list[np.ndarray]:
        inputs = tensors(batch, pbert)
        with inference(pbert):
            states = pbert._cloze_states(inputs["input_ids"], inputs["attention_mask"].bool())
        return np.split(states.half().cpu().numpy(), (batch["attention_mask"].sum(1) - 2).cumsum()[:-1])

    with progress("Computing P-BERT's features", len(sentences)):
        features = run_batches(read, [framed(sentence, run.tokenizer) for sentence in sentences], pbert)

    def collate(items: Sequence[int], draws: Sequence[int]) -> Batch:
        batch = to_batch([sentences[item] for item in items], run.tokenizer)
        return {**batch, "cloze_states": np.concatenate([features[item] for item in items])}

    return collate
