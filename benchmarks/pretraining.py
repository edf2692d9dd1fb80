"""Pre-training on the lore.

accuracy  ten minutes on biographies.txt, every tenth document held out
scratch   the same from a new 192-wide model
memory    peak memory on ten times the text
step      one optimiser step beside stock BertForPreTraining at 12 and 3 layers, on the same batches
"""

import json
import tempfile
from pathlib import Path

import torch
from common import BERT, arguments, in_turns, isolated, report
from transformers import BertForPreTraining

import bfpf
from bfpf.data.corpora.sentence_pairs import Segments
from bfpf.data.options import ReadOptions
from bfpf.inference.masking import TRAINING, Batches
from bfpf.inference.torch_backend import tensors
from bfpf.storage.checkpoints import load_base

PEERS = {"bert": 12, "bert-3": 3}


def step_seconds(corpus: Path) -> dict[str, float]:
    ours, tokenizer = load_base(BERT)
    ours.get_input_embeddings().requires_grad_(False)  # as in `bfpf pretrain`
    with tempfile.TemporaryDirectory() as folder:
        pairs = Segments([corpus], ReadOptions(), 96, Path(folder, "lore.arrow")).pairs()
        draw = Batches(pairs, tokenizer, TRAINING, 192, seed=0)
        batches = [tensors(draw(range(start, start + 8)), ours) for start in range(0, 40, 8)]

    def stepper(model):
        optimizer = torch.optim.AdamW([p for p in model.train().parameters() if p.requires_grad], 1e-5, fused=True)
        queue = iter(batches[:1] + batches)

        def step():
            model(**next(queue)).loss.backward()
            optimizer.step()
            optimizer.zero_grad()

        step()  # warm up
        return step

    stock = {name: BertForPreTraining.from_pretrained(BERT, num_hidden_layers=depth) for name, depth in PEERS.items()}
    return in_turns({name: stepper(model) for name, model in {"bfpf": ours, **stock}.items()}, len(batches))


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("part", choices=["accuracy", "scratch", "memory", "step"])
    args = parser.parse_args()
    corpus, out = args.data / "lol/biographies.txt", args.out / f"lore-{args.part}"
    if args.part == "step":
        seconds = step_seconds(corpus)
        report(seconds=seconds, speed_up=seconds["bert"] / seconds["bfpf"])
    elif args.part == "memory":
        report(**isolated(bfpf.pretrain, [corpus] * 10, out, max_steps=20))
    else:
        cost = isolated(bfpf.pretrain, corpus, out, minutes=10, from_scratch=args.part == "scratch")
        metrics = json.loads((out / "metrics.json").read_text())
        report(**{key: metrics[key] for key in ("train", "held_out", "steps")}, **cost)


if __name__ == "__main__":
    main()
