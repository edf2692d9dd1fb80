"""What each labelled row would be taken for by a model that never saw it. Shapes: N rows, C labels."""

from collections.abc import Sequence

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict
from torch import Tensor

from ..data.examples import Example
from ..messages import progress
from ..storage.checkpoints import load_base
from ..storage.folders import Name
from . import multi_label, templates, verbalizer
from .cloze import ClozeClassifier
from .ngrams import joined, ngram_vectorizer
from .task import LabelWords, one_hot

_FOLDS = 10
_MOST_ROWS = 4000  # The closed form inverts a matrix with a row for each.
_DEEP_CHARACTERS, _MOST_CHARACTERS = 80_000, 400_000  # Either takes about two minutes on 2 cores: 12 layers, or 3.


def out_of_fold(rows: Sequence[Example], words: LabelWords, encoder: Name | None, is_multi_label: bool) -> Tensor:
    """Probabilities (N, C), from character n-grams and from the features of `encoder`.

    The reviewed model's own features would not do: it was trained on these rows, and has learned their mistakes.
    """
    targets = one_hot(rows, list(words))
    ngrams = ngram_vectorizer(max_features=200_000).fit_transform(joined(rows))
    folds = KFold(min(_FOLDS, len(rows)), shuffle=True, random_state=0)
    ridge = Ridge(0.3, fit_intercept=False)  # An intercept would hold a trace of the left-out labels.
    parts = [
        torch.from_numpy(cross_val_predict(ridge, ngrams, multi_label.standardised(targets).numpy(), cv=folds)).float()
    ]
    characters = sum(min(128, len(row.text) + len(row.pair or "")) for row in rows)
    if encoder and len(rows) <= _MOST_ROWS and characters <= _MOST_CHARACTERS:
        parts.append(_by_features(rows, targets, words, encoder, characters <= _DEEP_CHARACTERS, is_multi_label))
    if is_multi_label:
        stacked = torch.stack([*parts, multi_label.name_matches(rows, words)])
        weights, bias = multi_label.combine(stacked, targets)
        return (torch.einsum("p,pnc->nc", weights, stacked) + bias).sigmoid()
    stacked = torch.stack([part / verbalizer.spread(part) for part in parts])
    return torch.einsum("p,pnc->nc", verbalizer.weigh(stacked, targets, np.zeros(len(parts))), stacked).softmax(1)


def _by_features(
    rows: Sequence[Example], targets: Tensor, words: LabelWords, encoder: Name, whole: bool, is_multi_label: bool
) -> Tensor:
    base, tokenizer = load_base(encoder, whole=whole)
    pairs = any(row.pair for row in rows)
    is_sentiment = len(words) <= 3 and not is_multi_label
    template = (
        templates.for_topics(tokenizer, pairs)
        if is_multi_label
        else templates.for_teacher(tokenizer, pairs)[-is_sentiment]
    )
    classifier = ClozeClassifier(base, tokenizer, words, template, 128)
    with progress("Reading the labelled rows", len(rows)):
        features = classifier.features(rows)
    return (
        multi_label.fit_linear(features, targets).left_out
        if is_multi_label
        else classifier.fit_verbalizer(features, targets)
    )
