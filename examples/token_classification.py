"""python examples/token_classification.py TAGGER"""

import sys

from transformers import pipeline

tag = pipeline("token-classification", sys.argv[1], trust_remote_code=True, aggregation_strategy="simple")
text = "张伟在北京的清华大学教书。"
print([(text[found["start"] : found["end"]], found["entity_group"]) for found in tag(text)])
