"""After training, a student's labels get their n-gram table and their calibration. Shapes: N texts, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from modeling_bfpf.prompt import NgramScores
from modeling_bfpf.targets import label_groups

from ..data.examples import Example
from ..inference.batching import encode
from ..inference.outputs import Outputs, run_model, text_windows
from ..inference.torch_backend import TorchBackend
from ..targets.labels import LabelTarget
from ..teacher.link import Link
from .mixing import mix
from .ngram_table import MOST_LABELS, empty_table, fit_tables, ngram_counts, without_rare
from .settings import StudentSettings
from .training_set import TrainingSet

_MIXING_TOKENS = 20_000


@torch.no_grad()
def finish_labels(
    student: TorchBackend,
    targets: Sequence[LabelTarget],
    texts: list[Example],
    data: TrainingSet,
    held_out: Outputs,
    made: int,
    negated: int,
    settings: StudentSettings,
    is_narrow: bool,
) -> None:
    """`texts` are those that it trained on, of which the last `made` were made from others.

    The last `negated` of those would mislead the table, which cannot tell what a negation or a contrast applies to.
    """
    model, config = student.model, student.model.config
    sample = [texts[data.texts[row]] for row in data.first_rows(_MIXING_TOKENS)]
    by_encoder = run_model(student, sample + held_out.texts).by_target
    if has_table := is_narrow and settings.ngram_powers and not student.needs_pair and config.num_labels <= MOST_LABELS:
        table = empty_table(config.num_labels)
        model.prompt.ngrams, config.ngram_buckets = table.to(model.device), table.buckets
        student.max_length = model._text_limit()
        counts = without_rare(text_counts(student, table, texts + held_out.texts), len(texts) - made)
        weights = np.ones(len(texts))
        weights[data.texts[data.examples :]] = data.repeats
        weights[len(weights) - made :] *= settings.made_weight
        weights[len(weights) - negated :] = 0

    for target, (columns, _) in zip(targets, label_groups(config), strict=True):
        parts = [torch.from_numpy(by_encoder[target.name]).tensor_split([len(sample)])]
        if has_table:
            given = np.flatnonzero(~data.probabilities[:, columns.start].isnan())
            tables = fit_tables(
                counts[given], data.probabilities[given, columns], weights[given], settings.ngram_powers
            )
            parts += [torch.from_numpy(counts @ fitted).tensor_split([len(texts)]) for fitted in tables]
        on_trained, on_held_out = zip(*parts, strict=True)
        taught = torch.from_numpy(held_out.by_target[target.name]).float()
        factors, bias = mix(on_trained, on_held_out, taught, Link.of(target), settings.sharpness)
        answers = model.prompt.answers
        answers.weight[columns].mul_(factors[0].item())
        answers.bias[columns].mul_(factors[0].item()).add_(bias.to(answers.bias))
        if has_table:  # The tables are linear, so their mix is one table.
            table.table.weight[:, columns] = torch.tensordot(factors[1:], torch.from_numpy(tables), 1).to(model.device)


def text_counts(student: TorchBackend, table: NgramScores, texts: Sequence[Example]) -> sparse.csr_matrix:
    """(N, buckets). A model that finds entities takes the mean of a text's windows."""
    if not student.transitions:
        return ngram_counts(table, encode(student.tokenizer, texts, student.max_length))
    pieces, places = text_windows(student, [student.tokenizer.ids(row.text) for row in texts])
    owners = np.array([place[0] for place in places])
    means = sparse.csr_matrix((1 / np.bincount(owners)[owners], (owners, np.arange(len(owners)))), dtype=np.float32)
    return means @ ngram_counts(table, pieces)
