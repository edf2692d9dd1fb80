"""From raw text to answers: BFPF beside stock BERT at 12 and 3 layers, in torch and in ONNX Runtime int8.

    python benchmarks/speed.py short runs/eprstmt-taught-0

Workloads: short (eprstmt test texts), long (csldcp's, with any classifier), ner (Weibo's, with a tagger) and
step (pre-training steps on the lore, which needs no model).
All are timed in turns. The peers get length-sorted batches, at the best of several batch sizes.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import stock_bert
import torch
from classification import load_task
from common import BERT, arguments, in_turns, report
from matplotlib.figure import Figure
from ner import sentences
from pretraining import step_seconds
from transformers import AutoTokenizer

import bfpf

# The peak comes from /proc, since getrusage would count this process's memory in its child's.
MEASURED_MODULE = """
import atexit, re, runpy, sys
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr))
runpy.run_module(sys.argv.pop(1), run_name="__main__")
"""


def cold_start(module: str, *words: object) -> dict[str, float]:
    line, start = [sys.executable, "-c", MEASURED_MODULE, module, *map(str, words)], time.perf_counter()
    done = subprocess.run(line, cwd=Path(__file__).parent, capture_output=True, check=True)
    return {"seconds": round(time.perf_counter() - start, 2), "peak_mb": int(done.stderr.split()[-1]) // 1000}


def matrix_share(model: Path, texts: list[str], seconds: float, tagging: bool) -> dict[str, float]:
    """The torch model's rate in its full layers' products, against the machine's on one large product."""
    left, right = torch.randn(1024, 3072), torch.randn(3072, 768)
    machine = 2 * 1024 * 3072 * 768 / min(timeit.repeat(lambda: left @ right, number=5, repeat=10)) * 5
    rows = AutoTokenizer.from_pretrained(model, trust_remote_code=True)(texts).input_ids
    tokens = sum(len(row) + 2 if tagging else min(len(row), 130) + 3 for row in rows)
    ours = 2 * 12 * 768**2 * (3 if tagging else 2) * tokens / seconds
    return {"machine_gflops": round(machine / 1e9), "share": round(ours / machine, 2)}


def plot(speeds: dict[str, float], accuracies: dict[str, float], file: Path) -> None:
    names = {
        "bert-12 torch": "12-layer BERT (the parent)",
        "bert-3 torch": "3 layers, tuned directly",
        "bfpf torch": "BFPF",
        "bfpf int8": "BFPF, int8",
    }
    figure = Figure(figsize=(6.5, 3.2), layout="constrained")
    axes = figure.subplots()
    for key, name in names.items():
        point = speeds[key], 100 * accuracies[key]
        axes.plot(*point, "o", color="C0" if "bfpf" in key else "grey")
        axes.annotate(name, point, xytext=(-6, 8), textcoords="offset points")
    axes.set(xlabel="texts a second on 2 cores", ylabel="eprstmt accuracy %", xlim=(0, 1.2 * max(speeds.values())))
    axes.margins(y=0.25)
    axes.grid(alpha=0.3)
    figure.savefig(file, dpi=110)


def compare(model: Path, texts: list[str], tagging: bool, rounds: int, folder: Path) -> tuple[dict, dict]:
    """Reports on all six. Returns their texts a second, and BFPF's two models."""
    report(export=bfpf.export(model, folder / "int8"))
    paths = {"bfpf torch": model.resolve(), "bfpf int8": folder / "int8"}
    ours = {name: bfpf.load(path) for name, path in paths.items()}
    contenders = {name: loaded.predict for name, loaded in ours.items()}
    commands = {name: ("bfpf", "predict", path) for name, path in paths.items()}
    sizes: dict[str, int] = {}
    for layers in (3, 12):
        stock_bert.save(BERT, layers, tagging, folder / str(layers))
        for runtime in ("torch", "int8"):
            run = stock_bert.load(folder / str(layers), runtime)
            if runtime not in sizes:  # the layers are alike, and so is the best size
                trials = in_turns({size: partial(run, texts, size) for size in (4, 8, 16, 32)}, 1)
                sizes[runtime] = min(trials, key=trials.get)
            contenders[f"bert-{layers} {runtime}"] = partial(run, size=sizes[runtime])
            commands[f"bert-{layers} {runtime}"] = ("stock_bert", folder / str(layers), runtime)
    report(peers_batch_size=sizes)

    seconds = in_turns({name: partial(run, texts) for name, run in contenders.items()}, rounds)
    (folder / "one.txt").write_text(texts[0], encoding="utf-8")
    for name, run in contenders.items():  # not in turns: one runtime's idle threads would slow the next
        single = [in_turns({name: partial(run, [text])}, 1)[name] for text in texts[:100]]
        median, p99 = np.percentile(single, [50, 99]) * 1000
        report(
            model=name,
            texts_per_second=round(len(texts) / seconds[name], 1),
            times_bert=round(seconds["bert-12 torch"] / seconds[name], 2),
            median_ms=round(median, 1),
            p99_ms=round(p99, 1),
            first_answer=cold_start(*commands[name], folder / "one.txt"),
        )
    report(**matrix_share(model, texts, seconds["bfpf torch"], tagging))
    return {name: len(texts) / taken for name, taken in seconds.items()}, ours


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("workload", choices=["short", "long", "ner", "step"])
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("--texts", type=int, help="a sample of this many, instead of the whole test")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--plot", type=Path, help="for short: accuracy against speed. Train the model with --peers.")
    args = parser.parse_args()
    if args.workload == "step":
        return report(seconds=step_seconds(args.data / "lol/biographies.txt"))
    if not args.model or (args.plot and args.workload != "short"):
        parser.error("Give a model, and --plot only with short.")
    tagging = args.workload == "ner"
    if tagging:
        test = sentences(args.data, "weibo", "test")
        texts = [row["text"] for row in test]
    else:
        examples, _, test = load_task(args.data, "eprstmt" if args.workload == "short" else "csldcp", 0)
        texts = [row["text"] for row in test]
    texts = random.Random(0).sample(texts, min(args.texts or len(texts), len(texts)))

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        speeds, ours = compare(args.model, texts, tagging, args.rounds, folder)
        if args.workload != "long":
            scores = {name: model.evaluate(test)["f1" if tagging else "accuracy"] for name, model in ours.items()}
            report(**scores)
        if args.workload == "short":
            report(command="--help", **cold_start("bfpf", "--help"))
            for count in (1024, 10240):  # `predict` reads 1,024 rows at a time
                (folder / "texts.txt").write_text("\n".join(np.resize(texts, count)), encoding="utf-8")
                report(texts=count, **cold_start("bfpf", "predict", folder / "int8", folder / "texts.txt"))
        if args.plot:
            direct = bfpf.load(bfpf.train_classifier(examples, folder / "direct", quick=True)).evaluate(test)
            parent = json.loads((args.model / "metrics.json").read_text(encoding="utf-8"))["parent"]
            peers = {"bert-12 torch": parent["accuracy"], "bert-3 torch": direct["accuracy"]}
            report(**peers)
            plot(speeds, {**scores, **peers}, args.plot)


if __name__ == "__main__":
    main()
