"""Stock 12-layer BERT from raw text to label indices, which speed.py times."""

from collections.abc import Callable

import torch
from transformers import AutoTokenizer, BertForSequenceClassification, BertForTokenClassification


def load(name: str, is_tagging: bool) -> Callable[[list[str], int], list]:
    """A function of texts and a batch size, which batches them by length."""
    head = BertForTokenClassification if is_tagging else BertForSequenceClassification
    model = head.from_pretrained(name, num_labels=17 if is_tagging else 2).eval()
    tokenizer = AutoTokenizer.from_pretrained(name, do_lower_case=True).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(512 if is_tagging else 130)

    @torch.inference_mode()
    def predict(texts: list[str], size: int) -> list:
        rows, answers = sorted((encoding.ids for encoding in tokenizer.encode_batch_fast(texts)), key=len), []
        for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
            ids = torch.tensor([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            answers += model(ids, ids.clamp(max=1)).logits.argmax(-1).tolist()
        return answers

    return predict
