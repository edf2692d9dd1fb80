"""Stock BERT from raw text to label indices, for speed.py. Imports only what the runtime needs, to start fairly.

python benchmarks/stock_bert.py FOLDER torch|int8 TEXTS_FILE
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

INPUTS = ["input_ids", "attention_mask"]


def save(name: str, layers: int, tagging: bool, folder: Path, int8: bool) -> None:
    """The torch model and, if asked, its int8 export by ONNX Runtime's stock quantiser."""
    import torch
    from onnxruntime.quantization import quantize_dynamic
    from transformers import AutoTokenizer, BertForSequenceClassification, BertForTokenClassification

    head = BertForTokenClassification if tagging else BertForSequenceClassification
    model = head.from_pretrained(name, num_hidden_layers=layers, num_labels=17 if tagging else 2).eval()
    model.save_pretrained(folder)
    tokenizer = AutoTokenizer.from_pretrained(name, do_lower_case=True)
    if int8:
        example = tokenizer(["好", "物流很快"], padding=True, return_tensors="pt")
        axes = {part: {0: "rows", 1: "length"} for part in INPUTS}
        inputs = tuple(example[part] for part in INPUTS)
        torch.onnx.export(model, inputs, folder / "float.onnx", dynamo=False, input_names=INPUTS, dynamic_axes=axes)
        quantize_dynamic(folder / "float.onnx", folder / "int8.onnx", per_channel=True, reduce_range=True)
    tokenizer.backend_tokenizer.no_padding()
    tokenizer.backend_tokenizer.enable_truncation(512 if tagging else 130)
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))


def load(folder: Path, runtime: str) -> Callable[[list[str], int], list]:
    """A function of texts and a batch size, which batches them by length."""
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    if runtime == "torch":
        import torch
        import transformers

        head = getattr(transformers, transformers.BertConfig.from_pretrained(folder).architectures[0])
        model = head.from_pretrained(folder)

        @torch.inference_mode()
        def logits(*inputs: np.ndarray) -> np.ndarray:
            return model(*map(torch.from_numpy, inputs)).logits.numpy()
    else:
        import onnxruntime

        session = onnxruntime.InferenceSession(folder / "int8.onnx")

        def logits(*inputs: np.ndarray) -> np.ndarray:
            return session.run(None, dict(zip(INPUTS, inputs, strict=True)))[0]

    def predict(texts: list[str], size: int) -> list:
        rows, answers = sorted((found.ids for found in tokenizer.encode_batch_fast(texts)), key=len), []
        for batch in (rows[start : start + size] for start in range(0, len(rows), size)):
            ids = np.array([row + [0] * (len(batch[-1]) - len(row)) for row in batch])
            answers += logits(ids, ids.clip(max=1)).argmax(-1).tolist()
        return answers

    return predict


if __name__ == "__main__":
    print(load(Path(sys.argv[1]), sys.argv[2])(Path(sys.argv[3]).read_text(encoding="utf-8").splitlines(), 8))
