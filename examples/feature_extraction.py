"""python examples/feature_extraction.py MODEL"""

import sys

from transformers import pipeline

extract = pipeline("feature-extraction", sys.argv[1], trust_remote_code=True)
states = extract("今天天气很好。", return_tensors=True)  # one vector a token; the prompt's slots are left out
print(tuple(states.shape))
