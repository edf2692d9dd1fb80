"""The default teacher: a deep BERT that learns the task from the examples, through a template."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from torch.nn import functional as F

from ..data.examples import Example
from ..data.labels.reading import labels_of
from ..distill.pool import affordable
from ..distill.soft_labels import SoftLabels
from ..distill.student import distil
from ..distill.teacher import Teacher
from ..messages import log, progress
from ..storage.checkpoints import load_base
from ..training.options import Hyperparameters
from ..training.stages import Checkpoint, fingerprint
from ..training.trainer import Plan
from . import templates, verbalizer
from .cloze import ClozeClassifier
from .recipe import TeacherRecipe
from .task import LabelWords, one_hot


@dataclass
class ClozeTeacher(Teacher):
    checkpoint: Checkpoint
    examples: list[Example]
    label_words: LabelWords
    probes: list[Example]  # some unlabelled texts, on which its scores are calibrated
    template: str | None
    pairs: bool
    max_length: int
    student_embeddings: str  # the fingerprint of the student's word embeddings
    seed: int
    recipe: TeacherRecipe
    classifier: ClozeClassifier = field(init=False, compare=False, repr=False)
    left_out_accuracy: float | None = field(default=None, compare=False)

    def fit(self, folder: Path) -> None:
        base, tokenizer = load_base(self.checkpoint.name, whole=True)
        self._shares_embeddings = fingerprint(base.get_input_embeddings().weight) == self.student_embeddings
        candidates = [self.template] if self.template else templates.for_teacher(tokenizer, self.pairs)
        if not self.examples:
            sentiments = all(len(word or "") == 1 for word in self.label_words.values())  # such as 好 and 差
            candidates = [candidates[-1 if sentiments else 0]]
        classifiers = [ClozeClassifier(base, tokenizer, self.label_words, one, self.max_length) for one in candidates]
        if self.examples:
            self._fit_to_examples(classifiers)
            self._fine_tune(folder)
        else:
            self._fit_to_label_words(classifiers[0])

    def cost(self, texts: Sequence[Example]) -> list[int]:
        return self.classifier.lengths(texts)

    def label(self, texts: Sequence[Example]) -> SoftLabels:
        features = self.classifier.features(texts)
        # The verbalizer's vectors for the mask positions lie among the word embeddings.
        vectors = self.classifier.get_verbalizer()[0].view(-1, *features.shape[1:])[:, :-1].mean(1)
        label_embeddings = vectors if self._shares_embeddings else None
        states = (features * self._scales).flatten(1).half()
        return SoftLabels(list(texts), self.classifier.logits(features), states, label_embeddings)

    def _fit_to_examples(self, candidates: list[ClozeClassifier]) -> None:
        """Picks the template that best predicts left-out examples, and fits its verbalizer."""
        rows = _stratified(self.examples)
        targets, lengths = one_hot(rows, list(self.label_words)), candidates[0].lengths(rows)
        tried = min(len(rows), max(affordable(lengths, self.recipe.template_tokens), 2 * len(self.label_words)))
        further = max(0, affordable(lengths, self.recipe.example_tokens) - tried)
        with progress("Fitting the teacher", len(candidates) * tried + further):
            trials = []
            for candidate in candidates:
                features = candidate.features(rows[:tried])
                loss = F.cross_entropy(candidate.fit_verbalizer(features, targets[:tried]), targets[:tried]).item()
                favoured = len(self.label_words) <= 3 and templates.asks_for_sentiment(candidate.model.config.template)
                trials.append((loss - favoured * self.recipe.sentiment_bias / tried, candidate, features))
            _, self.classifier, features = min(trials, key=lambda trial: trial[0])
            if rest := rows[tried : affordable(self.cost(rows), self.recipe.example_tokens)]:
                features = torch.cat([features, self.classifier.features(rest)])
        targets, self._scales = targets[: len(features)], verbalizer.block_scales(features - features.mean(0), 1.0)
        right = self.classifier.fit_verbalizer(features, targets).argmax(1) == targets.argmax(1)
        self.left_out_accuracy = right.float().mean().item()
        log.info(
            f"The teacher uses {self.classifier.model.config.template} and gets {self.left_out_accuracy:.0%} "
            f"of {len(features):,} examples right when each is left out."
        )

    def _fine_tune(self, folder: Path) -> None:
        recipe, classifier, count = self.recipe, self.classifier, len(self.examples)
        epochs = min(recipe.most_epochs, recipe.tuning_tokens / sum(self.cost(self.examples)))
        if epochs < recipe.fewest_epochs:
            return
        steps = round(epochs * count / recipe.batch_size) + 1
        plan = Plan("Fine-tuning the teacher", steps, recipe.batch_size, recipe.learning_rate)
        rows = classifier.training_set(self.examples, one_hot(self.examples, list(self.label_words)), count)
        with classifier.weight_interpolation((self.probes or self.examples)[:32]):
            distil(classifier.model, classifier.tokenizer, rows, plan, Hyperparameters(self.seed), folder)

    def _fit_to_label_words(self, classifier: ClozeClassifier) -> None:
        """With no examples, scores the label words alone, centred on some unlabelled texts."""
        self.classifier = classifier
        texts = self.probes[: affordable(self.cost(self.probes), 3 * self.recipe.template_tokens)]
        with progress("Fitting the teacher", len(texts)):
            features = classifier.features(texts)
        self._scales = verbalizer.block_scales(features - features.mean(0), 1.0)
        classifier.set_verbalizer(*verbalizer.from_words(features, classifier.word_vectors))


def _stratified(examples: list[Example]) -> list[Example]:
    """An order that takes one example of each label in turn, so that any first part of it covers them evenly."""
    seen: Counter[str] = Counter()
    turns = []
    for label in labels_of(examples):
        turns.append(seen[label])
        seen[label] += 1
    return [examples[index] for index in sorted(range(len(examples)), key=turns.__getitem__)]
