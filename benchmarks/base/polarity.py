"""Trains a base further, so that it reads a clause's polarity and aspect, under negation and contrast too.

    python benchmarks/base/polarity.py runs/bfpf-distilled runs/bfpf-base --data ../shared/data

The base is its own teacher. On general text it is held to the states that it had. On made opinions, whose polarity and
aspects are known, its features are moved to those of plain clauses that say the same. Repeat the command after a stop.
No made text holds a sentence of negation.csv, though many of their words are the same.

Shapes: B rows, L positions, D features, A aspects.
"""

import argparse
import csv
import gzip
import shutil
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch
from opinions import ASPECTS, Opinion, Writer
from torch import Tensor, nn
from torch.nn import functional as F

from bfpf.data.examples import Example
from bfpf.fitting import templates
from bfpf.inference.batching import Batch, encode, pad, plain_copy
from bfpf.inference.piecewise import PiecewiseTokenizer
from bfpf.inference.torch_backend import cpu_gains_from_bfloat16, tensors
from bfpf.pretraining.student import read_rows
from bfpf.storage.checkpoints import load_base, save
from bfpf.training.options import Hyperparameters
from bfpf.training.trainer import TrainingPlan, train_steps
from modeling_bfpf.template import MASK, slot_id

STEPS, LEARNING_RATE = 4000, 1.5e-3
CLAUSES, REVIEWS, EMOJI, GENERAL, REAL_REVIEWS = 48, 12, 4, 24, 6  # the texts in a step
POLARITY = 1.7  # how far a clause's features are to be from neutral, against a plain clause's before
ASPECT = 2.5  # how far its aspect's are to be from the mean, against before
OWN = 0.7  # the part that it keeps of what is its own
KEPT_FEATURES, KEPT_STATES = 4.0, 12.0  # the weights of the errors on general text, against 1 for made opinions
CHECKS = Path(__file__).parents[1] / "negation.csv"


class Batches:
    """Each is a function of its first draw's number. Its rows are sorted by length."""

    def __init__(self, general: list[str], reviews: list[str], tokenizer: PiecewiseTokenizer, config) -> None:
        self.general, self.reviews, self.tokenizer = general, reviews, tokenizer
        self.before_text = [
            config.cls_token_id,
            *(config.mask_token_id if token == MASK else token for token in config.template_ids[:-1]),
        ]
        with CHECKS.open(encoding="utf-8") as file:
            self.checks = {row["text"] for row in csv.DictReader(file)}

    def __call__(self, draws: Sequence[int]) -> Batch:
        writer = Writer(draws[0])
        made = [
            writer.review(writer.choice([1, -1]), 1) if writer.random() < 0.9 else writer.aside()
            for _ in range(CLAUSES)
        ]
        made += [writer.review(writer.choice([1, -1]), 4) for _ in range(REVIEWS)]
        general = [Opinion(text, (), 0) for text in writer.sample(self.general, GENERAL)]
        general += [Opinion(text, (), 0) for text in writer.sample(self.reviews, REAL_REVIEWS)]
        made += [writer.with_emoji(writer.choice([1, -1])) for _ in range(EMOJI)]
        batch = self.of([own for own in made if not any(check in own.text for check in self.checks)], general)
        # A third of the general texts are read as a tagger and the masked LM read them: after both slots, and masked.
        generator, start = np.random.default_rng(draws[0]), len(self.before_text)
        for row in np.flatnonzero(~batch["is_made"] & (generator.random(len(batch["ids"])) < 1 / 3)):
            tokens = batch["ids"][row, start : batch["mask"][row].sum() - 1]
            tokens[generator.random(len(tokens)) < 0.12] = self.before_text[-1]
            batch["ids"][row, start - 1] = slot_id(2)
        return batch

    def of(self, made: list[Opinion], general: list[Opinion]) -> Batch:
        rows = [*made, *general]
        ids = [
            [*self.before_text, *row.ids[1:]]
            for row in encode(self.tokenizer, [Example(row.text) for row in rows], 120)
        ]
        batch = {
            "ids": pad(ids),
            "mask": pad([[1] * len(row) for row in ids]).astype(bool),
            "shifts": np.zeros((len(rows), 1), np.int64),
            "is_made": np.arange(len(rows)) < len(made),
            "is_clause": np.array([len(row.aspects) == 1 and row.polarity != 0 for row in rows]),
            "polarity": np.array([row.polarity for row in rows]),
            "is_negated": np.array([row.is_negated for row in rows]),
            "aspects": np.array(
                [[row.aspects.count(name) / (len(row.aspects) or 1) for name in ASPECTS] for row in rows], np.float32
            ),
        }
        order = np.argsort(list(map(len, ids)), kind="stable")
        return {name: part[order] for name, part in batch.items()}


def groups(batch: dict[str, Tensor]) -> Tensor:
    """(B,): clauses with the same aspect and polarity, that are both negated or both plain, have the same number."""
    return batch["aspects"].argmax(1) * 4 + (batch["polarity"] > 0) * 2 + batch["is_negated"]


class Wanted:
    """The features that made opinions should have, from those that a sample of clauses had."""

    def __init__(self, features: Tensor, batch: dict[str, Tensor]) -> None:
        members = F.one_hot(groups(batch), 4 * len(ASPECTS)).float()
        self.group_means = members.T @ features / members.sum(0).clamp(min=1)[:, None]
        bad, good = self.group_means.view(len(ASPECTS), 2, 2, -1)[:, :, 0].unbind(1)  # (A, D), of the plain clauses
        self.direction, self.centre = (good - bad).mean(0) / 2, (good + bad).mean(0) / 2
        self.aspects = self.neutral((good + bad) / 2 - self.centre)

    def neutral(self, offsets: Tensor) -> Tensor:
        return offsets - (offsets @ self.direction / self.direction.square().sum())[:, None] * self.direction

    def __call__(self, features: Tensor, batch: dict[str, Tensor]) -> Tensor:
        aspects = batch["aspects"] @ self.aspects
        of_clause = aspects + OWN * (features - self.group_means[groups(batch)])
        own = torch.where(batch["is_clause"][:, None], of_clause, features - self.centre)
        along = (features - self.centre) @ self.direction / self.direction.square().sum()
        at_least = batch["polarity"] * (batch["polarity"] * along).clamp(min=1)
        polarity = torch.where(batch["is_clause"], POLARITY * batch["polarity"], at_least)
        moved = self.centre + self.neutral(own) + (ASPECT - 1) * aspects + polarity[:, None] * self.direction
        return torch.where(batch["is_made"][:, None], moved, features)


class Student(nn.Module):
    def __init__(self, model, batches: Batches) -> None:
        super().__init__()
        self.model, self.before = model, deepcopy(model).requires_grad_(False)
        for part in (model.bert.embeddings, model.cls, model.bert.pooler):
            part.requires_grad_(False)
        writer = Writer(0)
        sample = tensors(batches.of([writer.clause(writer.choice([1, -1])) for _ in range(8000)], []), model)
        with torch.no_grad():
            features = read_rows(model, sample)[1]
            states = read_rows(model, tensors(batches([0]), model))[0]
        self.wanted = Wanted(features, sample)
        # The mask's state and the mean state count alike, and each error is against its variance.
        self.scales = features.var(0).view(2, -1).mean(1).repeat_interleave(features.shape[1] // 2)
        self.state_scale = states.var(0).mean()

    def forward(self, **batch: Tensor) -> dict[str, Tensor]:
        with torch.no_grad():
            states_before, features_before = read_rows(self.before, batch)
            with torch.autocast(features_before.device.type, enabled=False):
                wanted = self.wanted(features_before.float(), batch)
        states, features = read_rows(self.model, batch)
        errors = ((features.float() - wanted).square() / self.scales).mean(1)
        tokens = batch["mask"].sum(1) - len(self.model.config.template_ids) - 1
        is_general = ~batch["is_made"].repeat_interleave(tokens)
        in_states = F.mse_loss(states[is_general].float(), states_before[is_general].float()) / self.state_scale
        kept = KEPT_FEATURES * errors[~batch["is_made"]].mean() + KEPT_STATES * in_states
        return {"loss": errors[batch["is_made"]].mean() + kept}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("base", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    args = parser.parse_args()
    files = {
        file.name.split(".")[0]: gzip.decompress(file.read_bytes()).decode().splitlines()
        for file in sorted(args.data.glob("general/*.txt.gz"))
    }
    general, reviews = [line for lines in files.values() for line in lines], files["asap_reviews"] + files["diaasq"]
    model, tokenizer = load_base(args.base)
    model.config.template_ids = templates.compile_template(templates.for_base(model.config.prompt_length), tokenizer)
    batches = Batches(general, reviews, PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer)), model.config)
    plan = TrainingPlan(
        "Polarity",
        STEPS,
        1,
        LEARNING_RATE,
        loss=lambda student, batch: student(**batch)["loss"],
        muon=True,
        cpu_bfloat16=cpu_gains_from_bfloat16(model.config.hidden_size, 256),
    )
    work = args.out.with_suffix(".partial")
    train_steps(Student(model, batches), tokenizer, batches, plan, Hyperparameters(), work)
    shutil.copytree(args.base, args.out, dirs_exist_ok=True)
    save(model, tokenizer, args.out)
    shutil.rmtree(work)


if __name__ == "__main__":
    main()
