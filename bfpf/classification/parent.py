"""The parent's part: learning the task from the examples, and labelling text for the child."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from ..checkpoints import load_base
from ..folders import Name
from ..messages import log
from ..rows import Row
from ..runs import Hyperparameters
from ..teaching import affordable
from ..training import Plan
from . import answers, templates
from .learner import Learner

# Budgets in tokens, of which 12 layers read about 600 a second on 2 cores, or train on 200.
_AUDITION_TOKENS, _EXAMPLE_TOKENS, _TUNING_TOKENS = 4_000, 45_000, 9_000
_BATCH_SIZE, _MOST_EPOCHS, _RATE = 8, 5, 3e-5


class Parent:
    def __init__(self, name: Name, words: dict[str, str | None], template: str | None, pairs: bool, limit: int):
        self.base, self.tokenizer = load_base(name, whole=True)
        self.words, self.limit = words, limit
        self.templates = [template] if template else templates.for_parent(self.tokenizer, pairs)

    def _learner(self, template: str) -> Learner:
        return Learner(self.base, self.tokenizer, self.words, template, self.limit)

    def _head_start(self, template: str) -> float:
        """In nats. Two or three labels are usually verdicts, and a few dozen examples can say otherwise by chance."""
        return 5.0 if len(self.words) <= 3 and templates.asks_for_verdict(template) else 0.0

    def learn(self, rows: Sequence[Row], targets: Tensor) -> None:
        """Picks the template that best predicts left-out examples, and fits its answer vectors."""
        order = _label_by_label(targets.argmax(1).tolist())
        rows, targets = [rows[index] for index in order], targets[order]
        learners = {template: self._learner(template) for template in self.templates}
        count = max(affordable(learners[self.templates[0]].lengths(rows), _AUDITION_TOKENS), 2 * len(self.words))
        trials = []
        for template, learner in learners.items():
            found = learner.features(rows[:count], "Parent tries a template")
            loss = F.cross_entropy(learner.fit_answers(found, targets[:count]), targets[:count]).item()
            trials.append((loss - self._head_start(template) / len(found), learner, found))
        _, self.learner, found = min(trials, key=lambda trial: trial[0])
        if rest := rows[len(found) : affordable(self.learner.lengths(rows), _EXAMPLE_TOKENS)]:
            found = torch.cat([found, self.learner.features(rest, "Parent reads the examples")])
        right = self.learner.fit_answers(found, targets[: len(found)]).argmax(1) == targets[: len(found)].argmax(1)
        log.info(
            f"The parent uses {self.learner.model.config.template} and gets {right.float().mean():.0%} "
            f"of {len(found):,} examples right when each is left out."
        )

    def tune(self, rows: Sequence[Row], targets: Tensor, probes: Sequence[Row], seed: int, folder: Path) -> None:
        """Tunes through the template, if the budget allows several passes; one pass or two did not help."""
        epochs = min(_MOST_EPOCHS, _TUNING_TOKENS / sum(self.learner.lengths(rows)))
        if epochs >= 3:
            plan = Plan("Tuning the parent", round(epochs * len(rows) / _BATCH_SIZE) + 1, _BATCH_SIZE, _RATE)
            self.learner.tune_halfway(rows, targets, len(rows), probes, plan, Hyperparameters(seed), folder)

    def learn_from_words(self, texts: Sequence[Row]) -> None:
        """With no examples: scores the label words alone, centred on some of `texts`."""
        verdicts = all(len(word or "") == 1 for word in self.words.values())  # 好 and 差, not topics
        self.learner = self._learner(self.templates[-1 if verdicts else 0])
        texts = texts[: affordable(self.learner.lengths(texts[:2000]), 3 * _AUDITION_TOKENS)]
        found = self.learner.features(texts, "Parent weighs the label words")
        answers.install(self.learner.model, *answers.from_words(found, self.learner.words))

    def directions_for(self, child: Learner) -> list[list[float]] | None:
        """The answer vectors, which lie among the word embeddings, if the child has the same ones."""
        ours, theirs = (learner.model.get_input_embeddings().weight for learner in (self.learner, child))
        answer_vectors = self.learner.model.prompt.answers.weight.view(len(self.words), -1, ours.shape[1])
        return answer_vectors[:, :-1].mean(1).tolist() if torch.equal(ours, theirs) else None

    def label(self, rows: Sequence[Row], description: str = "Parent labels texts") -> Tensor:
        return self.learner.logits(self.learner.features(rows, description))


def _label_by_label(labels: list[int]) -> list[int]:
    """An order that takes one example of each label in turn, so that any first part of it covers them evenly."""
    seen: Counter[int] = Counter()
    turns = []
    for label in labels:
        turns.append(seen[label])
        seen[label] += 1
    return sorted(range(len(labels)), key=turns.__getitem__)
