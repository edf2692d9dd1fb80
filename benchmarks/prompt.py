"""What the prompt and pre-training add. Prints one JSON line a variant.

python benchmarks/prompt.py --pretrained runs/lore-accuracy
    eprstmt with the examples alone (--quick): the mean accuracy over train_0..2 on development texts.
python benchmarks/prompt.py --pool shopping
    Distillation from one teacher's cached labels, scored on development texts. The base is pre-trained on the pool.
"""

import statistics
from argparse import Namespace
from pathlib import Path

import torch
from classification import TASKS, load_task
from common import BERT, arguments, report

import bfpf
from bfpf.storage.checkpoints import load_base, save
from bfpf.storage.folders import read_metrics

PRETRAINING_STEPS = 200


def with_random_prompt(pretrained: Path, out: Path) -> Path:
    model, tokenizer = load_base(pretrained)
    with torch.no_grad():
        model.prompt.load_state_dict(load_base(BERT)[0].prompt.state_dict())
    save(model, tokenizer, out / "random-prompt")
    return out / "random-prompt"


def alone(args: Namespace) -> None:
    variants = {
        "truncated BERT, learned prompt": {"base": BERT},
        "truncated BERT, fixed template": {"base": BERT, "template": "很[MASK]。{text}"},
        "pre-trained base, pre-trained prompt": {"base": args.pretrained},
        "pre-trained base, random prompt": {"base": with_random_prompt(args.pretrained, args.out)},
    }
    for name, options in variants.items():
        accuracies = []
        for split in range(3):
            examples, _, test = load_task(args.data, "eprstmt", split, dev=True)
            out = bfpf.train_classifier(examples, args.out / "ablation", quick=True, **options)
            accuracies.append(bfpf.evaluate(out, test)["accuracy"])
        report(variant=name, accuracy=statistics.mean(accuracies), splits=accuracies)


def taught(args: Namespace) -> None:
    examples, pool, test = load_task(args.data, args.pool, 0, dev=True)
    corpus = args.out / "pool.txt"
    corpus.write_text("\n\n".join(row["text"] for row in pool), encoding="utf-8")
    pretrained = bfpf.pretrain(corpus, args.out / "pool-base", max_steps=PRETRAINING_STEPS)
    model, tokenizer = load_base(BERT)
    model.config.prompt_length = 0
    save(model, tokenizer, args.out / "no-prompt")
    bases = {
        "truncated BERT, learned prompt": BERT,
        "truncated BERT, no prompt": args.out / "no-prompt",
        "pre-trained on the pool, pre-trained prompt": pretrained,
        "pre-trained on the pool, random prompt": with_random_prompt(pretrained, args.out),
    }
    for name, base in bases.items():
        out = bfpf.train_classifier(examples, args.out / "ablation", base=base, parent=BERT, unlabeled=pool)
        accuracy = bfpf.evaluate(out, test)["accuracy"]
        report(variant=name, accuracy=accuracy, agreement=read_metrics(out)["agreement"])


def main() -> None:
    parser = arguments(__doc__)
    modes = parser.add_mutually_exclusive_group(required=True)
    modes.add_argument("--pretrained", type=Path, help="a folder from `bfpf pretrain`")
    modes.add_argument("--pool", choices=TASKS)
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    (taught if args.pool else alone)(args)


if __name__ == "__main__":
    main()
