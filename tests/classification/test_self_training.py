"""A first teacher knows part of a rule, and the pool shows the rest."""

import random
from dataclasses import dataclass, replace

import pytest
import torch

from bfpf.classification.recipe import RECIPE
from bfpf.classification.sampling import BalancedPool
from bfpf.classification.self_training import MultiLabelSelfTrainingTeacher, SelfTrainingTeacher
from bfpf.data.examples import Example
from bfpf.distill.pool import LabellingBudget, RandomPool, Unlabelled
from bfpf.distill.soft_labels import SoftLabels
from bfpf.distill.teacher import Teacher, teach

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
