"""From raw text to answers: BFPF beside stock BERT at 12 and 3 layers, in torch and in ONNX Runtime int8.

    python benchmarks/speed.py short runs/eprstmt-taught-0

Workloads: short (eprstmt test texts), long (csldcp's, with any classifier) and ner (Weibo's, with a tagger).
All are timed in turns. The peers get length-sorted batches, at the best of several batch sizes.
"""

import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from classification import load_task
from common import BERT, arguments, in_turns, report
from ner import sentences
from onnxruntime.quantization import quantize_dynamic
from transformers import AutoTokenizer, BertForSequenceClassification, BertForTokenClassification

import bfpf

# The peak comes from /proc, since getrusage would count this process's memory in its child's.
MEASURED_COMMAND = """
import atexit, re, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
from bfpf.cli import main
main()
"""


def peers(layers: int, tagging: bool, folder: Path) -> dict[str, Callable]:
    """Functions from texts and a batch size to label indices."""
    head = BertForTokenClassification if tagging else BertForSequenceClassification
    model = head.from_pretrained(BERT, num_hidden_layers=layers, num_labels=17 if tagging else 2).eval()
    tokenizer = AutoTokenizer.from_pretrained(BERT, do_lower_case=True)
    names = ["input_ids", "attention_mask", "token_type_ids"]
    example = tokenizer(["好", "物流很快"], padding=True, return_tensors="pt")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        axes = {name: {0: "rows", 1: "length"} for name in names}
        inputs = tuple(example[name] for name in names)
        torch.onnx.export(model, inputs, folder / "a.onnx", dynamo=False, input_names=names, dynamic_axes=axes)
    quantize_dynamic(folder / "a.onnx", folder / f"{layers}.onnx", per_channel=True, reduce_range=True)
    session = onnxruntime.InferenceSession(folder / f"{layers}.onnx")

    @torch.inference_mode()
    def in_torch(batch: dict) -> np.ndarray:
        return model(**{name: torch.from_numpy(part) for name, part in batch.items()}).logits.numpy()

    def predict(run: Callable, texts: list[str], size: int) -> list:
        rows = tokenizer(texts, truncation=True, max_length=512 if tagging else 130).input_ids
        rows.sort(key=len)
        batches = (
            tokenizer.pad({"input_ids": rows[n : n + size]}, return_tensors="np") for n in range(0, len(rows), size)
        )
        return [run({**batch, "token_type_ids": batch["input_ids"] * 0}).argmax(-1) for batch in batches]

    return {
        f"bert-{layers} torch": partial(predict, in_torch),
        f"bert-{layers} int8": partial(predict, lambda batch: session.run(None, batch)[0]),
    }


def command(*words: object) -> dict[str, float]:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", MEASURED_COMMAND, *map(str, words)], capture_output=True, check=True)
    return {"seconds": round(time.perf_counter() - start, 2), "peak_mb": int(done.stderr.split()[-1]) // 1000}


def matrix_share(model: Path, texts: list[str], seconds: float, tagging: bool) -> dict[str, float]:
    """The torch model's rate in its full layers' products, against the machine's on one large product."""
    left, right = torch.randn(1024, 3072), torch.randn(3072, 768)
    machine = 2 * 1024 * 3072 * 768 / in_turns({"": lambda: left @ right}, 15)[""]
    rows = AutoTokenizer.from_pretrained(model, trust_remote_code=True)(texts).input_ids
    tokens = sum(len(row) + 2 if tagging else min(len(row), 130) + 3 for row in rows)
    ours = 2 * 12 * 768**2 * (3 if tagging else 2) * tokens / seconds
    return {"machine_gflops": round(machine / 1e9), "share": round(ours / machine, 2)}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("workload", choices=["short", "long", "ner"])
    parser.add_argument("model", type=Path)
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    tagging = args.workload == "ner"
    if tagging:
        test = sentences(args.data, "weibo", "test")
        texts = ["".join(row["tokens"]) for row in test]
    else:
        test = load_task(args.data, "eprstmt" if args.workload == "short" else "csldcp", 0)[2]
        texts = [row["text"] for row in test]
    texts = random.Random(0).sample(texts, min(args.texts, len(texts)))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        report(export=bfpf.export(args.model, folder / "int8"))
        ours = {"bfpf torch": bfpf.load(args.model), "bfpf int8": bfpf.load(folder / "int8")}
        contenders = {name: model.predict for name, model in ours.items()}
        shallow, deep = (peers(layers, tagging, folder) for layers in (3, 12))
        for pair in zip(shallow.items(), deep.items(), strict=True):  # the layers are alike, and so is the best size
            trials = in_turns({size: partial(pair[0][1], texts, size) for size in (4, 8, 16, 32)}, 1)
            contenders.update({name: partial(run, size=min(trials, key=trials.get)) for name, run in pair})

        seconds = in_turns({name: partial(run, texts) for name, run in contenders.items()}, args.rounds)
        for name, run in contenders.items():
            single = [in_turns({name: partial(run, [text])}, 1)[name] for text in texts[: args.texts // 2]]
            median, p99 = np.percentile(single, [50, 99]) * 1000
            report(
                model=name,
                texts_per_second=round(len(texts) / seconds[name], 1),
                times_bert=round(seconds["bert-12 torch"] / seconds[name], 2),
                median_ms=round(median, 1),
                p99_ms=round(p99, 1),
            )
        report(**matrix_share(args.model, texts, seconds["bfpf torch"], tagging))
        if args.workload != "long":
            report(**{name: model.evaluate(test)["f1" if tagging else "accuracy"] for name, model in ours.items()})

        report(command="--help", **command("--help"))
        for count in (1, len(texts), 10 * len(texts)):
            (folder / "texts.txt").write_text("\n".join((texts * 10)[:count]), encoding="utf-8")
            report(command="predict int8", texts=count, **command("predict", folder / "int8", folder / "texts.txt"))


if __name__ == "__main__":
    main()
