"""Fine-tune a saved folder under a plain Trainer.

python examples/plain_trainer.py MODEL OUT
"""

import json
import sys
from pathlib import Path

from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

folder, out = sys.argv[1:]
labels = ["好评", "差评"]
tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained(
    folder, trust_remote_code=True, id2label=dict(enumerate(labels))
)

rows = map(json.loads, (Path(__file__).parent / "data/reviews.jsonl").read_text(encoding="utf-8").splitlines())
dataset = [{**tokenizer(row["text"]), "label": labels.index(row["label"])} for row in rows]

arguments = TrainingArguments(out, num_train_epochs=3, learning_rate=1e-4, save_strategy="no")
trainer = Trainer(model, arguments, train_dataset=dataset, processing_class=tokenizer)
trainer.train()
trainer.save_model()
