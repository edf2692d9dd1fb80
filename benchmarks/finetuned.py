"""The usual way with many examples: stock 12-layer BERT, with all of its weights tuned."""

import tempfile

import torch
from transformers import (
    AutoTokenizer,
    BertForSequenceClassification,
    PrinterCallback,
    Trainer,
    TrainingArguments,
    set_seed,
)

from bfpf.evaluation.metrics import answer_scores
from bfpf.targets.labels import OneLabel

TOKENS, FEWEST_EPOCHS = 90_000, 2  # This many tokens take about ten minutes on a core.


def finetuned_scores(base: str, examples: list[dict], test: list[dict]) -> dict:
    set_seed(0)
    labels = sorted({row["label"] for row in examples})
    tokenizer = AutoTokenizer.from_pretrained(base, do_lower_case=True)
    model = BertForSequenceClassification.from_pretrained(base, num_labels=len(labels))

    def encoded(row: dict) -> dict:
        return dict(tokenizer(row["text"], truncation=True, max_length=130))

    rows = [{**encoded(row), "label": labels.index(row["label"])} for row in examples]
    test = sorted(test, key=lambda row: len(row["text"]))
    with tempfile.TemporaryDirectory() as folder:
        settings = TrainingArguments(
            folder,
            num_train_epochs=max(FEWEST_EPOCHS, round(TOKENS / sum(len(row["input_ids"]) for row in rows))),
            per_device_train_batch_size=16,
            train_sampling_strategy="group_by_length",
            learning_rate=5e-5,
            warmup_steps=0.1,
            bf16=torch.cuda.is_available(),
            save_strategy="no",
            logging_strategy="no",
            disable_tqdm=True,
        )
        trainer = Trainer(model, settings, train_dataset=rows, processing_class=tokenizer)
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    # Trainer would predict in the sampler's order, which is not the rows' own.
    with torch.inference_mode():
        parts = (test[start : start + 32] for start in range(0, len(test), 32))
        batches = (tokenizer.pad(list(map(encoded, part)), return_tensors="pt") for part in parts)
        logits = torch.cat([model.eval()(**batch.to(model.device)).logits.float().cpu() for batch in batches])
    target = OneLabel(labels=tuple(labels))
    return answer_scores(target, [(row["label"],) for row in test], target.answers(logits.numpy()))
