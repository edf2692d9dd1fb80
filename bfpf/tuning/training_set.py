"""The rows that a model is tuned on. Shapes: N texts, C labels, K numbers of the teacher's to match."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.targets import label_groups

from ..fitting import ngrams
from ..fitting.fit import table_scores
from ..fitting.link import Link
from ..inference.batching import Batch, Encoded, collate, encode
from ..inference.outputs import Outputs, no_outputs, run_network
from ..inference.torch_backend import TorchBackend
from ..targets.base import Answered
from ..targets.clauses import Clauses
from ..targets.kinds import clause_targets, entity_targets, label_targets
from ..teaching.pool import affordable
from .linear import principal_components
from .run import TuningRun
from .sentences import MentionReplacement, Sentence, framed, to_batch, to_sentences

COMPONENTS = 96  # of the teacher's hidden states, which say more of each text than its answer does
_REPLACED = 0.3  # of the entities, in a sentence that has no states of the teacher's
_STATE_FACTOR = 4.0  # A narrow tagger learns more from its teacher's states than from its few entities.
_LOGIT_WEIGHT = 3.0  # of the squared error on the teacher's logits, against 1 for that on its states
_MOST_CLAUSES = 40_000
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
    is_narrow: bool  # whether it is for a narrow model, which has much to learn
    sentences: Sequence[Sentence] = ()

    def epoch(self, generator: np.random.Generator) -> np.ndarray:
        """The examples are repeated up to three times, so that a large pool does not drown them."""
        pool = np.arange(self.examples, len(self.rows))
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
    model: BfpfPreTrainedModel, examples: Answered, pool: Outputs, run: TuningRun, is_narrow: bool = False
) -> TrainingSet:
    student, wanted = TorchBackend(model, run.tokenizer), {}
    if any(target.by_clause or target.name not in pool.by_target for target in label_targets(student.targets)):
        examples, pool = _with_own_answers(student, examples, pool)
    if sentences := _sentences(student, examples, pool, run, is_narrow):
        rows, texts = [framed(own, run.tokenizer) for own in sentences], [own.text for own in sentences]
        augment = MentionReplacement(sentences, _REPLACED, student.max_length)
        sizes = [len(crf[0]) for crf in student.transitions]
        width = next((sentence.states.shape[1] for sentence in sentences if sentence.states is not None), 0)
        lines = [_token_states(sentence, width) for sentence in sentences] if width else None
        wanted["emissions"] = Wanted(lambda row: _emissions(sentences[row], sizes), lines)
    else:
        rows = encode(student.tokenizer, examples.texts + pool.texts, student.max_length)
        texts = list(range(len(rows)))
    if label_targets(student.targets):
        probabilities, logits, states = _labels(student, examples, pool, run)
        by_row = None if states is None else list(states[texts].split(1))
        wanted["logits"] = Wanted(lambda row: logits[texts[row]][None], by_row)

    def make_batch(items: Sequence[int], draws: Sequence[int]) -> Batch:
        if sentences:  # A sentence that has its teacher's states stays as it is.
            generators = (np.random.default_rng([run.hyperparameters.seed, draw]) for draw in draws)
            changed = [
                sentences[item] if sentences[item].states is not None else augment(sentences[item], generator)
                for item, generator in zip(items, generators, strict=True)
            ]
            batch = to_batch(changed, run.tokenizer, is_plain_tagger=not student.model.config.targets)
            if width:
                batch["emissions_states"] = torch.cat([_token_states(sentence, width) for sentence in changed]).numpy()
        else:
            batch = collate([rows[item] for item in items])
        if "logits" in wanted:
            numbers = [texts[item] for item in items]
            batch["labels"] = probabilities[numbers].numpy()
            batch |= {} if states is None else {"logits_states": states[numbers].numpy()}
        return batch

    return TrainingSet(
        rows, texts, sum(text < len(examples) for text in texts), make_batch, wanted, is_narrow, sentences
    )


def _with_own_answers(student: TorchBackend, examples: Answered, pool: Outputs) -> tuple[Answered, Outputs]:
    """Where nobody has answered, as of clauses, the model is to go on saying what it said before any step."""
    by_clause, texts = clause_targets(student.targets), examples.texts + pool.texts
    clauses = list(dict.fromkeys(Clauses.of(texts).rows))[:_MOST_CLAUSES] if by_clause else []
    if not any(target.reads_whole for target in student.targets):
        examples, pool = examples.select([]), no_outputs([])
    own = run_network(TorchBackend(student.model, student.tokenizer, gives_states=True), pool.texts + clauses)
    for target in (target for target in student.targets if target.name in pool.by_target and target.reads_whole):
        if target.by_token:
            own.by_target[target.name] = pool.by_target[target.name]
        elif pool:
            own.by_target[target.name][: len(pool), : len(target.labels)] = pool.by_target[target.name][
                :, : len(target.labels)
            ]
    return examples, replace(own, token_states=pool.token_states)


def _labels(
    student: TorchBackend, examples: Answered, pool: Outputs, run: TuningRun
) -> tuple[Tensor, Tensor, Tensor | None]:
    """For each text: its probabilities, the logits that the table leaves to the encoder, and the states to match."""
    config, probabilities, logits, states = student.model.config, [], [], []
    counts = ngrams.in_buckets(ngrams.of_texts(student, examples.texts + pool.texts), config.ngram_buckets)
    table = table_scores(student.model, counts)
    heads = [(target, head) for target in label_targets(student.targets) for head in target.heads]
    given = np.concatenate([pool.by_target[target.name] for target in label_targets(student.targets)], 1)
    for (target, head), (columns, _) in zip(heads, label_groups(config), strict=True):
        link, taught = Link.of(head), torch.from_numpy(given[:, columns]).float()
        gold = torch.from_numpy(
            head.encode(examples.answers[target.name] if head is target else [None] * len(examples))
        )
        probabilities.append(torch.cat([gold, link.probabilities(taught)]))
        certain = ((4 * gold - 2) * (1 + link.multi_label)).nan_to_num()
        logits.append(link.centred(torch.cat([certain, taught]) - table[:, columns]))
        states.append((logits[-1][len(gold) :] - logits[-1][len(gold) :].mean(0), _LOGIT_WEIGHT))
    if pool.text_states is not None and not run.adapter:  # An adapter has too few weights to match them too.
        states.append((torch.cat(principal_components(torch.from_numpy(pool.text_states).split(1000), COMPONENTS)), 1))
    scaled = [part * (weight / part.square().sum(1).mean().clamp(min=1e-9)).sqrt() for part, weight in states]
    to_match = F.pad(torch.cat(scaled, 1), (0, 0, len(examples), 0)) if len(pool) > 1 else None
    return torch.cat(probabilities, 1), torch.cat(logits, 1), to_match


def _sentences(
    student: TorchBackend, examples: Answered, pool: Outputs, run: TuningRun, is_narrow: bool
) -> list[Sentence]:
    if not (tagged := entity_targets(student.targets)):
        return []
    untagged = [None] * (len(pool) - len(pool.by_target[tagged[0].name]))  # the clauses that follow the pool's texts
    answers = {
        target.name: [*examples.answers[target.name], *target.answers(pool.by_target[target.name]), *untagged]
        for target in tagged
    }
    states: list[Tensor | None] = []
    if pool.token_states and is_narrow:  # A full-width tagger gains nothing from them.
        # The CRF's loss is a sum over a sentence's tokens, and the squared error is a mean.
        factor = (_STATE_FACTOR * np.mean(list(map(len, pool.token_states))) / COMPONENTS) ** 0.5
        components = principal_components(list(map(torch.from_numpy, pool.token_states)), COMPONENTS)
        states = [*[None] * len(examples), *(factor * lines for lines in components), *untagged]
    return to_sentences(
        Answered(examples.texts + pool.texts, answers), tagged, run.tokenizer, student.max_length, states
    )


def _token_states(sentence: Sentence, width: int) -> Tensor:
    return torch.zeros(len(sentence.ids), width) if sentence.states is None else sentence.states


def _emissions(sentence: Sentence, sizes: list[int]) -> Tensor:
    by_set = zip(torch.tensor(sentence.tags).clamp(min=0).T, sizes, strict=True)
    return _CERTAIN * torch.cat([F.one_hot(tags, size) for tags, size in by_set], 1).float()
