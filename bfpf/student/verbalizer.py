"""A new model's output layer for its labels, in closed form: the teacher's kind of head, on the student's features."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from ..inference.batching import encode
from ..inference.outputs import Outputs
from ..inference.torch_backend import TorchBackend
from ..messages import progress
from ..storage.feature_map import FeatureMap
from ..targets.base import Answered
from ..targets.labels import LabelTarget
from ..teacher.assembly import MOST_EXAMPLES
from ..teacher.features.base import BaseFeatures
from ..teacher.features.cloze import as_blocks, cloze_states, word_vectors
from ..teacher.features.features import centred_words
from ..teacher.head import fit_head
from ..teacher.link import Link
from ..teacher.pool import affordable, sample_answered
from ..teacher.ridge import Blocks
from ..teacher.scaler import Scaler
from ..teacher.settings import HeadSettings
from .ngram_table import MOST_LABELS, shared_ngrams
from .run import StudentRun

_POOL_TOKENS, _MOST_ROWS, _ROUGH_ROWS = 20_000, 2500, 100


@torch.no_grad()
def fit_verbalizer(
    student: TorchBackend,
    targets: Sequence[LabelTarget],
    examples: Answered,
    pool: Outputs,
    run: StudentRun,
    sharpness: float,
    settings: HeadSettings,
    feature_map: FeatureMap | None = None,
) -> None:
    """With a `feature_map`, the features are those that the base learned. With no pool, it then gets n-grams too."""
    model, config = student.model, student.model.config
    lengths = [len(row.ids) for row in encode(student.tokenizer, pool.texts[:_MOST_ROWS], student.max_length)]
    taught = pool.select(range(min(len(pool), affordable(lengths, _POOL_TOKENS))))
    is_rough = run.width and len(taught) > len(examples)  # Narrowing keeps little of this fit.
    known = sample_answered(examples, targets, _ROUGH_ROWS if is_rough else _MOST_ROWS if len(pool) else MOST_EXAMPLES)
    texts, blocks = known.texts + taught.texts, feature_map or partial(as_blocks, template=config.template)
    with progress("Initialising the teacher" if run.is_teacher else "Initialising the student", len(texts)):
        deep = blocks(torch.from_numpy(np.stack(cloze_states(student, texts))))
    scaler = Scaler.fit(deep)
    rows = scaler(texts, deep)
    is_final = not (len(pool) or run.adapter or run.width or student.transitions)
    if has_table := feature_map and is_final and config.num_labels <= MOST_LABELS:
        table, counts, rarity = shared_ngrams(encode(student.tokenizer, texts, student.max_length), config.num_labels)
        rows = Blocks(rows.dense, counts @ sparse.diags(rarity))

    linears = []
    for target in targets:
        if feature_map:
            words = BaseFeatures(student, feature_map).of_words(target.words)
        else:
            words = blocks(centred_words(partial(word_vectors, model, run.tokenizer), target.words))
        soft = Link.of(target).probabilities(sharpness * torch.from_numpy(taught.by_target[target.name]).float())
        wanted = torch.cat([torch.from_numpy(target.encode(known.answers[target.name])), soft])
        given = (~wanted[:, 0].isnan()).nonzero()[:, 0].tolist()
        unnamed = replace(target, words=())  # A verbalizer cannot see whether a label's word stands in the text.
        linears.append(
            fit_head(unnamed, words, [texts[place] for place in given], rows[given], wanted[given], settings)[0].linear
        )
    by_block = zip(*(linear.dense for linear in linears), strict=True)
    weights = [scale * torch.cat(block, 1) for scale, block in zip(scaler.scales, by_block, strict=True)]
    model.prompt.answers.weight.copy_((feature_map.pulled_back(weights) if feature_map else torch.cat(weights)).T)
    model.prompt.answers.bias.copy_(
        torch.cat([linear.bias for linear in linears]) - torch.cat(scaler.centres) @ torch.cat(weights)
    )
    if has_table:
        ngrams = np.concatenate([linear.ngrams for linear in linears], 1)  # type: ignore[misc]
        table.table.weight.copy_(torch.from_numpy(ngrams * rarity[:, None]))
        model.prompt.ngrams, config.ngram_buckets = table.to(model.device).requires_grad_(False), table.buckets
