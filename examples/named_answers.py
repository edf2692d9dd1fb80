"""Each column's answer, with transformers alone.

python examples/named_answers.py MODEL
"""

import sys

from transformers import AutoModelForSequenceClassification, AutoTokenizer

[folder] = sys.argv[1:]
tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained(folder, trust_remote_code=True)
print(model.predict("台灯不错，就是快递太慢了", tokenizer))
