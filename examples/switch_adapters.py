"""Serve several tasks from one backbone. Needs only torch, transformers and peft.

python examples/switch_adapters.py BACKBONE ADAPTER...
"""

import sys

from transformers import AutoModelForSequenceClassification, AutoTokenizer

backbone, *adapters = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(backbone, trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained(backbone, trust_remote_code=True)
for number, adapter in enumerate(adapters):
    model.load_adapter(adapter, f"task{number}")

inputs = tokenizer("快递很快，东西质量很好。", return_tensors="pt")
for number in range(len(adapters)):
    model.set_adapter(f"task{number}")  # brings its own template and label names
    print(model.config.id2label[model(**inputs).logits.argmax().item()])
