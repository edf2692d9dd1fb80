"""Adds a class to a trained classifier under a plain `Trainer`, and keeps the other classes' weights.

    python examples/add_a_class.py MODEL EXAMPLES.jsonl OUT

EXAMPLES has rows of the old classes and of the new ones. `ignore_mismatched_sizes` would start every class afresh.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, PreTrainedModel, Trainer, TrainingArguments


def with_classes(folder: str, names: list[str]) -> PreTrainedModel:
    old = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
    config, count = old.config, old.config.num_labels
    config.id2label = dict(enumerate(dict.fromkeys([*(config.id2label[n] for n in range(count)), *names])))
    config.label2id = {label: number for number, label in config.id2label.items()}
    model, weights = type(old)(config), old.state_dict()
    for name, new in model.state_dict().items():
        if new.shape != weights[name].shape:  # The verbalizer has a row for each class, and the n-gram table a column.
            axis = int("ngrams" in name)
            start = weights[name].mean(axis, keepdim=True).repeat_interleave(config.num_labels - count, axis)
            weights[name] = torch.cat([weights[name], start], axis)
    model.load_state_dict(weights)
    return model


def main(folder: str, examples: str, out: str) -> None:
    rows = list(map(json.loads, Path(examples).read_text(encoding="utf-8").splitlines()))
    model, tokenizer = (
        with_classes(folder, [row["label"] for row in rows]),
        AutoTokenizer.from_pretrained(folder, trust_remote_code=True),
    )
    encoded = [
        {**tokenizer(row["text"], truncation=True), "label": model.config.label2id[row["label"]]} for row in rows
    ]
    arguments = TrainingArguments(out, num_train_epochs=10, learning_rate=2e-4, save_strategy="no")
    trainer = Trainer(model, arguments, train_dataset=encoded, processing_class=tokenizer)
    trainer.train()
    trainer.save_model()


if __name__ == "__main__":
    main(*sys.argv[1:])
