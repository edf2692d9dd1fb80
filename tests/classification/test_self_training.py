"""A first teacher knows part of a rule, and the pool shows the rest."""

import random
from dataclasses import dataclass, replace

import pytest
import torch

from bfpf.classification.recipe import RECIPE
from bfpf.classification.sampling import BalancedPool
from bfpf.classification.self_training import MultiLabelSelfTrainingTeacher, SelfTrainingTeacher, _evenness
from bfpf.data.examples import Example
from bfpf.distill.pool import LabellingBudget, RandomPool, Unlabelled
from bfpf.distill.soft_labels import SoftLabels
from bfpf.distill.teachers.base import Teacher, teach

GENERATOR = torch.Generator().manual_seed(0)
CLUSTERS = torch.randint(8, (1300,), generator=GENERATOR)
CENTRES = torch.randn(8, 40, generator=GENERATOR)
STATES = 0.7 * CENTRES[CLUSTERS] + torch.randn(1300, 40, generator=GENERATOR)
HEAD = 0.2 * (CENTRES + 1.2 * torch.randn(8, 40, generator=GENERATOR))
TEXTS = [Example(str(number)) for number in range(1300)]
LABELS = list("abcdefgh")


@dataclass
class NoisyTeacher(Teacher):
    def label(self, texts):
        states = STATES[[int(row.text) for row in texts]]
        return SoftLabels(list(texts), states @ HEAD.T, states)


def taught(count, folder):
    examples = [Example("文本", label=label) for label in LABELS]
    teacher = SelfTrainingTeacher(NoisyTeacher(), examples, LABELS, RECIPE.self_training)
    recipe = replace(RECIPE.pool, ngram_agreement=1.0)
    pool = BalancedPool(Unlabelled(TEXTS[:count]), torch.full((8,), 1 / 8), recipe, LabellingBudget(10**6))
    return teach(teacher, pool, TEXTS[1000:], folder)


def test_self_training_improves_the_pools_labels_and_later_ones_and_keeps_their_confidence(tmp_path):
    outputs = taught(1000, tmp_path)
    for refined in (outputs.pool, outputs.test):
        gold, first = CLUSTERS[[int(row.text) for row in refined.texts]], NoisyTeacher().label(refined.texts)
        before, after = ((own.logits.argmax(1) == gold).float().mean() for own in (first, refined))
        assert after > before + 0.1
        before, after = (own.logits.softmax(1).amax(1).mean().item() for own in (first, refined))
        assert after == pytest.approx(before, abs=0.03)


@dataclass
class BiasedTeacher(NoisyTeacher):
    """Gives the first two labels too often."""

    def label(self, texts):
        found = super().label(texts)
        return replace(found, logits=found.logits + torch.tensor([2.0, 2, 0, 0, 0, 0, 0, 0]))


def test_a_teachers_bias_does_not_grow_in_a_balanced_pool():
    examples = [Example(str(number), label=label) for number, label in enumerate(LABELS)]
    first, gold = BiasedTeacher().label(TEXTS[:1000]), CLUSTERS[:1000]

    def answers(recipe):
        return SelfTrainingTeacher(BiasedTeacher(), examples, LABELS, recipe).refine(first).logits.argmax(1)

    own = answers(RECIPE.self_training)
    as_if_skewed = answers(replace(RECIPE.self_training, even_covariance=-2, uneven_covariance=-1))
    assert (own < 2).sum() < (first.logits.argmax(1) < 2).sum()
    assert (own == gold).float().mean() > (as_if_skewed == gold).float().mean() + 0.01


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([25, 25, 25, 25], [25, 25, 25, 25], 1),
        ([70, 10, 10, 10], [25, 25, 25, 25], 1),  # one model's bias
        ([70, 10, 10, 10], [10, 70, 10, 10], 1),
        ([70, 10, 10, 10], [70, 10, 10, 10], 0),
        ([40, 20, 20, 20], [40, 20, 20, 20], 0.5),  # a variance of (0.6² + 3 × 0.2²) / 4 = 0.12
    ],
)
def test_a_pool_is_uneven_only_where_both_models_find_it_so(first, second, expected):
    scores = (torch.eye(4).repeat_interleave(torch.tensor(counts), 0) for counts in (first, second))
    assert _evenness(*scores, RECIPE.self_training) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("by_words", [True, False])
def test_ngrams_outvote_an_unsure_teacher_only_if_they_predict_left_out_examples(by_words):
    generator = random.Random(0)

    def text(label):
        return "".join(generator.choices("今天的是在了很一", k=4)) + "甲乙丙丁戊己庚辛"[label]

    examples = [Example(text(n % 8 if by_words else generator.randrange(8)), label=LABELS[n % 8]) for n in range(160)]
    noise = torch.Generator().manual_seed(0)
    logits, states = 1.5 * torch.randn(600, 8, generator=noise), torch.randn(600, 4, generator=noise)
    pool = SoftLabels([Example(text(n % 8)) for n in range(600)], logits, states)
    answers = SelfTrainingTeacher(None, examples, LABELS, RECIPE.self_training).refine(pool).logits.argmax(1)
    if by_words:
        assert (answers == torch.arange(600) % 8).float().mean() > 0.4
    else:
        without_ngrams = SelfTrainingTeacher(None, examples[::-1][:8], LABELS, RECIPE.self_training).refine(pool)
        assert (answers == without_ngrams.logits.argmax(1)).float().mean() > 0.95


def test_a_small_pool_is_left_as_it_was_labelled(tmp_path):
    assert torch.equal(taught(300, tmp_path).test.logits, NoisyTeacher().label(TEXTS[1000:]).logits)


@dataclass
class NameTeacher(Teacher):
    """Finds a label only where the text names it, or with `by_words` off, by a rule that no n-gram shows."""

    by_words: bool = True

    def label(self, texts):
        def has(name, text):
            return name in text if self.by_words else random.Random(name + text).random() < 0.4

        return SoftLabels(list(texts), torch.tensor([[3.0 if has(n, t.text) else -1.0 for n in "价油"] for t in texts]))


def posts(count, seed):
    """A topic always brings some of its words, and its name four times in five."""
    generator, texts, gold = random.Random(seed), [], []
    for _ in range(count):
        gold.append([generator.random() < 0.4 for _ in range(2)])
        characters = generator.choices("今天的是在了很一", k=6)
        for present, name, words in zip(gold[-1], "价油", ("贵便宜钱", "省费升耗"), strict=True):
            characters += [*generator.sample(words, 3), name * (generator.random() < 0.8)] * present
        texts.append(Example("".join(generator.sample(characters, len(characters)))))
    return texts, torch.tensor(gold)


@pytest.mark.parametrize("by_words", [True, False])
def test_ngrams_find_the_words_that_go_with_a_labels_name_and_are_left_out_where_words_say_nothing(by_words, tmp_path):
    (pool, _), (test, gold), first = posts(800, 0), posts(300, 1), NameTeacher(by_words)
    examples = [Example("价贵", labels=("价",)), Example("油省", labels=("油",))]
    teacher = MultiLabelSelfTrainingTeacher(first, examples, ["价", "油"], RECIPE.self_training)
    logits = teach(teacher, RandomPool(Unlabelled(pool), LabellingBudget(10**6)), test, tmp_path).test.logits
    if by_words:
        missed = gold & (first.label(test).logits < 0)
        assert logits[missed].mean() > logits[~gold].mean() + 0.5
    else:
        assert torch.equal(logits, first.label(test).logits)
