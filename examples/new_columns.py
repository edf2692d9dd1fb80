"""Makes a model for your own columns from the base, and trains it under a plain Trainer.

python examples/new_columns.py BASE OUT
"""

import sys

from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

base, out = sys.argv[1:]
targets = [
    {"name": "类别", "labels": ["质量", "物流"]},
    {"name": "星级", "kind": "rating", "labels": [1, 2, 3, 4, 5]},
    {"name": "评价", "kind": "aspects", "labels": ["质量", "物流"], "polarities": ["好", "差"]},
    {"name": "产品", "kind": "entities", "labels": ["产品"]},
]
rows = [
    {"text": "台灯坏了", "类别": "质量", "星级": 1, "产品": [{"start": 0, "end": 2, "label": "产品"}]},
    {"text": "快递很快", "类别": "物流", "星级": 5, "评价": "物流:好", "产品": []},
    {"text": "质量不错，就是快递太慢了", "评价": "质量:好、物流:差"},
]

tokenizer = AutoTokenizer.from_pretrained(base, trust_remote_code=True, split_characters=True)
model = AutoModelForSequenceClassification.from_pretrained(base, trust_remote_code=True, targets=targets)
arguments = TrainingArguments(out, max_steps=60, learning_rate=1e-3, save_strategy="no", remove_unused_columns=False)
trainer = Trainer(model, arguments, model.collator(tokenizer), rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
