"""A classifier as the student. Shapes: N texts, C labels."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn import functional as F
from transformers import PreTrainedModel

from ...data.examples import Example
from ...data.texts import sample_examples
from ...inference.batching import Batch, Encoded, collate, encode
from ...inference.classifier import MULTI_LABEL, Classifier
from ...inference.torch_backend import TorchBackend
from ...messages import progress
from ...storage.feature_map import FeatureMap
from ...training.saving import backend_for
from ...training.trainer import Plan
from ..features.base import BaseFeatures
from ..features.cloze import as_blocks, cloze_states, word_vectors
from ..features.features import centred_words
from ..head import MOST_EXAMPLES, Head, Link, Scaler, one_hot
from ..pool import affordable
from ..recipe import Recipe, StudentRecipe
from ..ridge import Blocks
from ..soft_labels import SoftLabels
from .linear import principal_components
from .mixing import mix
from .ngram_scores import MOST_LABELS, empty_table, fit_tables, ngram_counts, shared_ngrams, without_rare
from .training import COMPONENTS, Setting, TrainingSet, first_rows, narrow_plan, train_student

_RATE_FACTORS = (("lora_", 6.0), ("answers", 3.0), ("prompt_encoder", 10.0))  # These parts start from nothing.
_WIDE_TOKENS, _WIDE_RATE, _MOST_WIDE_EPOCHS, _FEWEST_STEPS = 250_000, 3e-4, 1.5, 12
_SHORT_TEXT, _ENOUGH_TOKENS, _MIXING_TOKENS = 40, 100_000, 20_000
_INITIAL_TOKENS, _INITIAL_ROWS = 20_000, 2500
_ROUGH_ROWS = 100


def fit_verbalizer(
    backend: TorchBackend,
    setting: Setting,
    examples: Sequence[Example],
    pool: SoftLabels,
    recipe: Recipe,
    feature_map: FeatureMap | None = None,
) -> None:
    """Gives a new classifier its output layer in closed form: the teacher's kind of head, on the student's features.

    With a `feature_map`, those are the features that the base has learned. With no pool, it then gets n-grams too.
    """
    model, config = backend.model, backend.model.config
    link = Link(backend.problem_type == MULTI_LABEL)
    lengths = [len(row.ids) for row in encode(backend.tokenizer, pool.texts[:_INITIAL_ROWS], backend.max_length)]
    taught = pool.select(range(min(len(pool), affordable(lengths, _INITIAL_TOKENS))))
    is_rough = setting.width and len(taught) > len(examples)  # Narrowing keeps little of this fit.
    known = sample_examples(examples, _ROUGH_ROWS if is_rough else _INITIAL_ROWS if len(pool) else MOST_EXAMPLES)
    texts = known + taught.texts
    targets = torch.cat([one_hot(known, backend.labels), link.probabilities(recipe.student.sharpness * taught.logits)])

    names, blocks = list(config.label_words.values()), feature_map or partial(as_blocks, template=config.template)
    with progress("Initialising the student", len(texts)):
        deep = blocks(torch.from_numpy(np.stack(cloze_states(backend, texts))))
    if feature_map:
        words = BaseFeatures(backend, feature_map).of_words(names)
    else:
        words = blocks(centred_words(partial(word_vectors, model, setting.tokenizer), names))
    scaler = Scaler(texts, deep, has_ngrams=False)
    rows = scaler(texts, deep)
    has_table = feature_map and not (len(pool) or setting.adapter or setting.width) and len(names) <= MOST_LABELS
    if has_table:
        table, counts, rarity = shared_ngrams(encode(backend.tokenizer, texts, backend.max_length), len(names))
        rows = Blocks(rows.dense, counts @ sparse.diags(rarity))

    head = Head(dict.fromkeys(backend.labels), words, link, recipe.head)
    head.fit(texts, rows, targets)
    weights = [scale * block for scale, block in zip(scaler.scales, head.linear.dense, strict=True)]
    with torch.no_grad():
        model.prompt.answers.weight.copy_((feature_map.pulled_back(weights) if feature_map else torch.cat(weights)).T)
        model.prompt.answers.bias.copy_(head.linear.bias - torch.cat(scaler.centres) @ torch.cat(weights))
        if has_table:
            table.table.weight.copy_(torch.from_numpy(head.linear.ngrams * rarity[:, None]))
            model.prompt.ngrams, config.ngram_buckets = table.to(model.device).requires_grad_(False), table.buckets


def train_classifier_student(
    backend: TorchBackend,
    setting: Setting,
    examples: Sequence[Example],
    pool: SoftLabels,
    recipe: StudentRecipe,
    held_out: SoftLabels | None = None,
    made: int = 0,
) -> PreTrainedModel:
    """Trains the back end's model, whose verbalizer is fitted already, or a narrow one that is made from it.

    The last `made` texts of the pool were made from others. Those `held_out` weigh and calibrate the model's parts.
    """
    link = Link(backend.problem_type == MULTI_LABEL)
    data, targets = _training_set(backend, examples, pool, setting, link, recipe)
    model = train_student(backend.model, data, _plan(data, setting, recipe), setting)
    if not len(pool):
        return model

    student, held_out = backend_for(model, setting.tokenizer), held_out or pool.select([])
    texts = [*examples, *pool.texts]
    sample = [texts[index] for index in first_rows(data, _MIXING_TOKENS)]
    logits = torch.from_numpy(Classifier(student).logits(sample + held_out.texts)).float()
    parts = [logits.tensor_split([len(sample)])]
    has_table = setting.width and recipe.ngram_powers and not backend.needs_pair and len(backend.labels) <= MOST_LABELS
    if has_table:
        table = empty_table(len(backend.labels))
        student.model.prompt.ngrams, student.model.config.ngram_buckets = table, table.buckets
        counts = ngram_counts(table, encode(backend.tokenizer, texts + held_out.texts, student.model._text_limit()))
        counts = without_rare(counts, len(texts) - made)
        weights = np.concatenate([np.ones(len(examples)), [] if data.repeats is None else data.repeats])
        weights[len(weights) - made :] *= recipe.made_weight
        tables = fit_tables(counts[: len(texts)], targets, weights, recipe.ngram_powers)
        parts += [torch.from_numpy(counts @ own).tensor_split([len(texts)]) for own in tables]

    on_trained, on_held_out = zip(*parts, strict=True)
    factors, bias = mix(on_trained, on_held_out, held_out.logits, link, recipe.sharpness)
    with torch.no_grad():
        answers = student.model.prompt.answers
        answers.weight.mul_(factors[0].item())
        answers.bias.mul_(factors[0].item()).add_(bias.to(answers.bias))
        if has_table:  # The tables are linear, so their mix is one table.
            table.to(student.model.device).table.weight.copy_(torch.tensordot(factors[1:], torch.from_numpy(tables), 1))
    return model


def _plan(data: TrainingSet, setting: Setting, recipe: StudentRecipe) -> Plan:
    if setting.width:
        return narrow_plan(data, setting, recipe)
    rows, tokens = data.epoch_tokens
    size = 32 if data.states and tokens < _SHORT_TEXT * rows else 16
    epochs = min(_MOST_WIDE_EPOCHS, max(1, _WIDE_TOKENS / tokens))
    rate = _WIDE_RATE * min(1, max(0.1, tokens / _ENOUGH_TOKENS))  # On little text, tuning forgets more than it learns.
    return Plan(
        "Training the student", setting.chosen.steps(rows, size, epochs, _FEWEST_STEPS), size, rate, None, _RATE_FACTORS
    )


def _training_set(
    backend: TorchBackend,
    examples: Sequence[Example],
    pool: SoftLabels,
    setting: Setting,
    link: Link,
    recipe: StudentRecipe,
) -> tuple[TrainingSet, Tensor]:
    """Also gives each row's probabilities (N, C)."""
    gold, answers = one_hot(examples, backend.labels), link.probabilities(recipe.sharpness * pool.logits)
    rows = encode(backend.tokenizer, [*examples, *pool.texts], backend.max_length)
    targets = torch.cat([gold, answers])
    logits = link.centred(torch.cat([(4 * gold - 2) * (1 + link.multi_label), recipe.sharpness * pool.logits]))
    states = F.pad(_states(pool, setting, link, recipe), (0, 0, len(examples), 0)) if len(pool) > 1 else None

    def make_batch(items: Sequence[int], draws: Sequence[int]) -> Batch:
        generators = (np.random.default_rng([setting.chosen.seed, draw]) for draw in draws)
        rate = recipe.dropped if setting.width else 0
        batch = collate([_thinned(rows[item], rate, own) for item, own in zip(items, generators, strict=True)])
        batch["labels"] = targets[list(items)].numpy()
        return batch if states is None else {**batch, "states": states[list(items)].numpy()}

    data = TrainingSet(
        rows,
        len(examples),
        make_batch,
        lambda index: logits[index : index + 1],
        None if states is None else list(states.split(1)),
        _repeats(answers, link, recipe.balance) if len(pool) else None,
    )
    return data, targets


def _states(pool: SoftLabels, setting: Setting, link: Link, recipe: StudentRecipe) -> Tensor:
    """The teacher's logits and the principal components of its features, each scaled to its weight in the loss."""
    parts = [(link.centred(pool.logits - pool.logits.mean(0)), recipe.logit_weight)]
    if pool.hidden_states is not None and not setting.adapter:  # An adapter has too few weights to match them too.
        parts.append((torch.cat(principal_components(pool.hidden_states.split(1000), COMPONENTS)), recipe.state_weight))
    return torch.cat(
        [part * (weight / part.square().sum(1).mean().clamp(min=1e-9)).sqrt() for part, weight in parts], 1
    )


def _repeats(answers: Tensor, link: Link, balance: float) -> np.ndarray:
    """A model that is unsure leans to the labels that it saw most, so texts with rare ones are drawn more often."""
    rarity = (answers.mean(0) + 1 / len(answers)) ** -balance
    repeats = (answers * rarity).amax(1).clamp(min=rarity.min().item()) if link.multi_label else answers @ rarity
    return (repeats / repeats.mean()).double().numpy()


def _thinned(row: Encoded, rate: float, generator: np.random.Generator) -> Encoded:
    """Without some of its tokens, so that a narrow student cannot learn the pool by heart."""
    kept = generator.random(len(row.ids)) >= rate
    kept[[0, row.types.count(0) - 1, -1]] = True
    return Encoded(np.array(row.ids)[kept].tolist(), np.array(row.types)[kept].tolist())
