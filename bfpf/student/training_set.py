"""The rows that a student trains on. Shapes: N texts, C labels, K numbers of the teacher's to match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..inference.batching import Batch, Encoded, collate, encode
from ..inference.outputs import Outputs
from ..inference.torch_backend import TorchBackend
from ..targets.base import Answered, Target
from ..targets.kinds import entity_targets, label_targets
from ..teacher.link import Link
from ..teacher.pool import affordable
from .linear import principal_components
from .run import StudentRun
from .sentences import MentionReplacement, Sentence, framed, to_batch, to_sentences
from .settings import StudentSettings

COMPONENTS = 96  # of the teacher's hidden states, which say more of each text than its answer does
_REPLACED = 0.3  # of the entities, in a sentence that has no states of the teacher's
_STATE_FACTOR = 4.0  # A narrow tagger learns more from its teacher's states than from its few entities.
_SHORT_ROW = 12  # tokens
_CERTAIN = 8.0  # the emission that a new output layer is fitted to give the right tag


class Wanted(NamedTuple):
    """What one output layer should give. A row has one line of logits, and a line of emissions for each token."""

    scores: Callable[[int], Tensor]  # (lines, outputs) for a row, to which a new layer is fitted
    states: list[Tensor] | None  # (lines, K) for each row, and zeros where the teacher gave none


@dataclass(frozen=True)
class TrainingSet:
    """The rows of the user's examples, numbered from 0, and after them those of the pool that a teacher labelled."""

    rows: list[Encoded]
    texts: list[int]  # the number of each row's text, where the examples come first too
    examples: int
    # A batch, from the numbers of some rows and those of their draws, which seed any augmentation.
    collate: Callable[[Sequence[int], Sequence[int]], Batch]
    wanted: dict[str, Wanted]  # under the names of `output_layers`
    probabilities: Tensor  # (N, C) for each text, and NaN where it has no answer
    repeats: np.ndarray | None = None  # how often each row of the pool is drawn in an epoch, on average
    sentences: Sequence[Sentence] = ()

    def epoch(self, generator: np.random.Generator) -> np.ndarray:
        """The examples are repeated up to three times, so that a large pool does not drown them."""
        pool = np.arange(self.examples, len(self.rows))
        if self.repeats is not None:
            ends = np.append(0, self.repeats.cumsum())  # Systematic sampling, so that few texts are missed or doubled.
            pool = pool[np.searchsorted(ends, np.arange(len(pool)) + generator.random()).clip(1, len(pool)) - 1]
        times = min(3, max(1, len(pool) // (8 * max(1, self.examples))))
        return generator.permutation(np.concatenate([np.tile(np.arange(self.examples), times), pool]))

    @property
    def epoch_tokens(self) -> tuple[int, int]:
        """The rows in an epoch, and about how many tokens they hold with their prompts."""
        epoch = self.epoch(np.random.default_rng(0))
        return len(epoch), sum(len(self.rows[index].ids) + 2 for index in epoch)

    def first_rows(self, tokens: int) -> list[int]:
        """A fixed random sample of about this many tokens."""
        order = np.random.default_rng(0).permutation(len(self.rows)).tolist()
        return order[: affordable([len(self.rows[index].ids) for index in order], tokens)]


def training_set(
    student: TorchBackend,
    targets: Sequence[Target],
    examples: Answered,
    pool: Outputs,
    run: StudentRun,
    settings: StudentSettings,
) -> TrainingSet:
    sentences, wanted = _sentences(student, targets, examples, pool, run, settings), {}
    if sentences:
        rows, texts = (
            [framed(sentence, run.tokenizer) for sentence in sentences],
            [sentence.text for sentence in sentences],
        )
        augment, sizes = (
            MentionReplacement(sentences, _REPLACED, student.max_length),
            [len(crf[0]) for crf in student.transitions],
        )
        width = next((sentence.states.shape[1] for sentence in sentences if sentence.states is not None), 0)
        lines = [_token_states(sentence, width) for sentence in sentences] if width else None
        wanted["emissions"] = Wanted(lambda row: _emissions(sentences[row], sizes), lines)
    else:
        rows = encode(student.tokenizer, examples.texts + pool.texts, student.max_length)
        texts = list(range(len(rows)))
    probabilities, logits, states, repeats = _labels(targets, examples, pool, run, settings)
    if label_targets(targets):
        wanted["logits"] = Wanted(
            lambda row: logits[texts[row]][None], None if states is None else list(states[texts].split(1))
        )

    def make_batch(items: Sequence[int], draws: Sequence[int]) -> Batch:
        generators = (np.random.default_rng([run.hyperparameters.seed, draw]) for draw in draws)
        drawn = zip(items, generators, strict=True)
        if sentences:  # A sentence that has its teacher's states stays as it is.
            changed = [
                sentences[item] if sentences[item].states is not None else augment(sentences[item], generator)
                for item, generator in drawn
            ]
            batch = to_batch(changed, run.tokenizer, is_plain_tagger=not student.model.config.targets)
            if width:
                batch["emissions_states"] = torch.cat([_token_states(sentence, width) for sentence in changed]).numpy()
        else:
            batch = collate(
                [_thinned(rows[item], settings.dropped if run.width else 0, generator) for item, generator in drawn]
            )
        numbers = [texts[item] for item in items]
        if "logits" in wanted:
            batch["labels"] = probabilities[numbers].numpy()
        return batch if states is None else {**batch, "logits_states": states[numbers].numpy()}

    first_of_pool = sum(text < len(examples) for text in texts)
    if repeats is not None:
        repeats = repeats[np.array(texts[first_of_pool:]) - len(examples)]
        repeats /= repeats.mean()
    return TrainingSet(rows, texts, first_of_pool, make_batch, wanted, probabilities, repeats, sentences)


def _labels(
    targets: Sequence[Target], examples: Answered, pool: Outputs, run: StudentRun, settings: StudentSettings
) -> tuple[Tensor, Tensor, Tensor | None, np.ndarray | None]:
    """For each text, its probabilities, its logits and the states to match. For each of the pool, its repeats."""
    if not label_targets(targets):
        return torch.zeros(0), torch.zeros(0), None, None
    probabilities, logits, states, repeats = [], [], [], []
    for target in label_targets(targets):
        link, taught = Link.of(target), torch.from_numpy(pool.by_target[target.name]).float()
        gold = torch.from_numpy(target.encode(examples.answers[target.name]))
        answers = link.probabilities(settings.sharpness * taught)
        probabilities.append(torch.cat([gold, answers]))
        certain = ((4 * gold - 2) * (1 + link.multi_label)).nan_to_num()
        logits.append(link.centred(torch.cat([certain, settings.sharpness * taught])))
        states.append((link.centred(taught - taught.mean(0)), settings.logit_weight))
        repeats += [_repeats(answers, link, settings.balance)] if len(pool) else []
    if pool.text_states is not None and not run.adapter:  # An adapter has too few weights to match them too.
        components = principal_components(torch.from_numpy(pool.text_states).split(1000), COMPONENTS)
        states.append((torch.cat(components), settings.state_weight))
    scaled = [part * (weight / part.square().sum(1).mean().clamp(min=1e-9)).sqrt() for part, weight in states]
    to_match = F.pad(torch.cat(scaled, 1), (0, 0, len(examples), 0)) if len(pool) > 1 else None
    return torch.cat(probabilities, 1), torch.cat(logits, 1), to_match, np.mean(repeats, 0) if repeats else None


def _repeats(answers: Tensor, link: Link, balance: float) -> np.ndarray:
    """A model that is unsure leans to the labels that it saw most, so texts with rare ones are drawn more often."""
    rarity = (answers.mean(0) + 1 / len(answers)) ** -balance
    repeats = (answers * rarity).amax(1).clamp(min=rarity.min().item()) if link.multi_label else answers @ rarity
    return (repeats / repeats.mean()).double().numpy()


def _thinned(row: Encoded, rate: float, generator: np.random.Generator) -> Encoded:
    """Without some of its tokens, so that a narrow student cannot learn the pool by heart.

    A short text stays whole, since one lost 不 would turn its meaning round.
    """
    kept = generator.random(len(row.ids)) >= rate * (len(row.ids) > _SHORT_ROW)
    kept[[0, row.types.count(0) - 1, -1]] = True
    return Encoded(np.array(row.ids)[kept].tolist(), np.array(row.types)[kept].tolist())


def _sentences(
    student: TorchBackend,
    targets: Sequence[Target],
    examples: Answered,
    pool: Outputs,
    run: StudentRun,
    settings: StudentSettings,
) -> list[Sentence]:
    if not (tagged := entity_targets(targets)):
        return []
    answers = {
        target.name: [*examples.answers[target.name], *target.answers(pool.by_target[target.name])] for target in tagged
    }
    states: list[Tensor | None] = []
    if pool.token_states and run.width and settings.state_weight:  # A full-width tagger gains nothing from them.
        # The CRF's loss is a sum over a sentence's tokens, and the squared error is a mean.
        factor = (
            _STATE_FACTOR * settings.state_weight * np.mean(list(map(len, pool.token_states))) / COMPONENTS
        ) ** 0.5
        components = principal_components(list(map(torch.from_numpy, pool.token_states)), COMPONENTS)
        states = [*[None] * len(examples), *(factor * lines for lines in components)]
    return to_sentences(
        Answered(examples.texts + pool.texts, answers), tagged, run.tokenizer, student.max_length, states
    )


def _token_states(sentence: Sentence, width: int) -> Tensor:
    return torch.zeros(len(sentence.ids), width) if sentence.states is None else sentence.states


def _emissions(sentence: Sentence, sizes: list[int]) -> Tensor:
    by_set = zip(torch.tensor(sentence.tags).clamp(min=0).T, sizes, strict=True)
    return _CERTAIN * torch.cat([F.one_hot(tags, size) for tags, size in by_set], 1).float()
