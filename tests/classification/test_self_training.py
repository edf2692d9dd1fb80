"""Texts lie in eight clusters, and the first teacher's head is a noisy guess at them."""

from dataclasses import dataclass, replace

import pytest
import torch

from bfpf.classification.recipe import RECIPE
from bfpf.classification.sampling import BalancedPool
from bfpf.classification.self_training import SelfTrainingTeacher
from bfpf.data.examples import Example
from bfpf.distill.pool import LabellingBudget, Unlabelled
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
