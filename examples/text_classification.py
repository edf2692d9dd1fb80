"""python examples/text_classification.py CLASSIFIER"""

import sys

from transformers import pipeline

classify = pipeline("text-classification", sys.argv[1], trust_remote_code=True)
texts = ["快递很快，东西质量很好，非常喜欢。", "用了两天就坏了，客服也不理人。"]
for text, answer in zip(texts, classify(texts), strict=True):
    print(answer["label"], round(answer["score"], 3), text)
