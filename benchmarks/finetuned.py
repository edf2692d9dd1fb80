"""The usual way with many examples: stock 12-layer BERT, with all of its weights tuned. It wants a GPU."""

import tempfile

import numpy as np
import torch
from transformers import (
    AutoTokenizer,
    BertForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from bfpf.data.examples import Example
from bfpf.evaluation.metrics import label_scores

ROWS_SEEN = 15_000  # 15 epochs of 1,000 examples, or 3 of 5,000


def finetuned_scores(base: str, examples: list[dict], test: list[dict]) -> dict:
    set_seed(0)
    labels = sorted({row["label"] for row in examples})
    tokenizer = AutoTokenizer.from_pretrained(base, do_lower_case=True)
    model = BertForSequenceClassification.from_pretrained(base, num_labels=len(labels))

    def encoded(row: dict) -> dict:
        return dict(tokenizer(row["text"], truncation=True, max_length=130))

    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder,
            num_train_epochs=min(15, ROWS_SEEN / len(examples)),
            per_device_train_batch_size=32,
            per_device_eval_batch_size=128,
            learning_rate=4e-5,
            warmup_steps=0.1,
            bf16=torch.cuda.is_available(),
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        rows = [{**encoded(row), "label": labels.index(row["label"])} for row in examples]
        trainer = Trainer(model, settings, train_dataset=rows, processing_class=tokenizer)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
        logits = np.asarray(trainer.predict(list(map(encoded, test))).predictions)
    gold = [Example(row["text"], label=row["label"]) for row in test]
    return label_scores(gold, torch.from_numpy(logits).softmax(1).numpy(), labels)
