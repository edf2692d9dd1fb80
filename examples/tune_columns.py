"""Tunes a model of named columns under a plain Trainer. With --prompt, it saves an adapter of the prompt alone.

python examples/tune_columns.py MODEL ROWS.jsonl OUT [--prompt]
"""

import json
import sys
from pathlib import Path

from peft import LoraConfig, get_peft_model
from peft.utils.constants import DUMMY_TARGET_MODULES
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

folder, file, out, *options = sys.argv[1:]
rows = list(map(json.loads, Path(file).read_text(encoding="utf-8").splitlines()))  # A datasets.Dataset does too.
tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
if "--prompt" in options:
    model = get_peft_model(model, LoraConfig(target_modules=DUMMY_TARGET_MODULES, modules_to_save=["prompt_encoder"]))

arguments = TrainingArguments(out, learning_rate=1e-4, save_strategy="no", remove_unused_columns=False)
trainer = Trainer(model, arguments, model.collator(tokenizer), rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
