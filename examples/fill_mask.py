"""python examples/fill_mask.py MODEL"""

import sys

from transformers import pipeline

fill = pipeline("fill-mask", sys.argv[1], trust_remote_code=True)
for guess in fill("物流很[MASK]，第二天就到了。", top_k=3):
    print(guess["token_str"], round(guess["score"], 3))
