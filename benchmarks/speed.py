"""From raw text to answers: BFPF models beside length-sorted 12-layer BERT in torch, timed in turns.

    python benchmarks/speed.py shopping runs/shopping-small-0 runs/shopping-small-0-int8

Each MODEL is a checkpoint or an export. Prints one JSON line a contender. The task `step` needs no model, and times
pre-training steps on the lore. BERT gets the best of several batch sizes.
"""

import random
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import stock_bert
import torch
from classification import TASKS
from common import BERT, arguments, cold_start, in_turns, report
from ner import FILES
from pretraining import step_seconds
from pruning import pool_and_test

import bfpf
from bfpf.data.examples import Example
from bfpf.inference.batching import encode
from bfpf.messages import silenced
from modeling_bfpf import BfpfConfig


def machine_gflops() -> float:
    left, right = torch.randn(1024, 3072), torch.randn(3072, 768)
    return 2 * 1024 * 3072 * 768 * 5 / min(timeit.repeat(lambda: left @ right, number=5, repeat=10)) / 1e9


def operations(folder: Path, model, texts: list[str], tagging: bool) -> float:
    """In the linear layers that every token passes. An export NAME-int8 has the shape of the checkpoint NAME."""
    config = BfpfConfig.from_pretrained(str(folder).removesuffix("-int8"))
    shapes = [config.layer_shape(depth) for depth in range(config.num_hidden_layers - (not tagging))]
    rows = encode(model.backend.tokenizer, list(map(Example, texts)), 10**6 if tagging else model.backend.max_length)
    tokens = sum(len(row.ids) + config.prompt_length + (not tagging) for row in rows)
    return tokens * sum(2 * config.hidden_size * (4 * heads * size + 2 * units) for heads, size, units in shapes)


def compare(paths: list[Path], texts: list[str], tagging: bool, args, folder: Path) -> None:
    ours = {path.name: bfpf.load(path) for path in paths}
    contenders = {name: loaded.predict for name, loaded in ours.items()}
    commands = {path.name: ("bfpf", "predict", path.resolve()) for path in paths}
    for layers, runtimes in ((12, ("torch", "int8")), (3, ("torch", "int8"))) if args.stock else ((12, ("torch",)),):
        stock_bert.save(BERT, layers, tagging, folder / str(layers), int8=args.stock)
        for runtime in runtimes:
            run = stock_bert.load(folder / str(layers), runtime)
            trials = in_turns({size: partial(run, texts[:64], size) for size in (4, 8, 16)}, 1)
            contenders[f"bert-{layers} {runtime}"] = partial(run, size=min(trials, key=trials.get))
            commands[f"bert-{layers} {runtime}"] = ("stock_bert", folder / str(layers), runtime)

    seconds = in_turns({name: partial(run, texts) for name, run in contenders.items()}, args.rounds)
    (folder / "one.txt").write_text(texts[0], encoding="utf-8")
    work, machine = {path.name: operations(path, ours[path.name], texts, tagging) for path in paths}, machine_gflops()
    for name, run in contenders.items():  # These are not in turns: one runtime's idle threads would slow the next.
        single = [in_turns({name: partial(run, [text])}, 1)[name] for text in texts[:50]]
        report(
            task=args.task,
            model=name,
            texts_per_second=round(len(texts) / seconds[name], 1),
            times_bert=round(seconds["bert-12 torch"] / seconds[name], 1),
            median_ms=round(1000 * np.median(single), 1),
            **({"matrix_share": round(work[name] / seconds[name] / 1e9 / machine, 2)} if name in work else {}),
            **({"first_answer": cold_start(*commands[name], folder / "one.txt")} if args.cold else {}),
        )
    report(machine_gflops=round(machine))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("task", choices=[*TASKS, *FILES, "step"])
    parser.add_argument("models", type=Path, nargs="*")
    parser.add_argument("--texts", type=int, default=300, help="how many of the test's texts to time")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--stock", action="store_true", help="also stock BERT at 3 layers, and both in int8")
    parser.add_argument(
        "--cold", action="store_true", help="also cold starts, and the last model on 10 times the input"
    )
    args = parser.parse_args()
    if args.task == "step":
        return report(seconds=step_seconds(args.data / "lol/biographies.txt"))
    with tempfile.TemporaryDirectory() as name, silenced():
        folder, every = Path(name), [row["text"] for row in pool_and_test(args.data, args.task)[1]]
        compare(
            args.models, random.Random(0).sample(every, min(args.texts, len(every))), args.task in FILES, args, folder
        )
        for count in (4096, 40960) if args.cold else ():
            (folder / "texts.txt").write_text("\n".join(np.resize(every, count)), encoding="utf-8")
            report(texts=count, **cold_start("bfpf", "predict", args.models[-1].resolve(), folder / "texts.txt"))


if __name__ == "__main__":
    main()
