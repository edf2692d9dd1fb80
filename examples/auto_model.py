"""Load a saved folder with the Auto classes, and save it again. Needs only torch and transformers.

python examples/auto_model.py MODEL COPY
"""

import sys

from transformers import AutoModel, AutoTokenizer

folder, copy = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
model = AutoModel.from_pretrained(folder, trust_remote_code=True)

states = model(**tokenizer("今天天气很好。", return_tensors="pt")).last_hidden_state
print(
    f"{model.config.num_hidden_layers} layers, {model.config.prompt_length} prompt slots, output {tuple(states.shape)}"
)

model.save_pretrained(copy)
tokenizer.save_pretrained(copy)
