"""What each part adds on eprstmt, with the examples alone (--quick). Mean accuracy over train_0..2.

python benchmarks/ablation.py --pretrained runs/lore-accuracy
"""

import statistics

import torch
from classification import load_task
from common import BERT, arguments, report

import bfpf
from bfpf.storage.checkpoints import load_base, save


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--pretrained", required=True, help="a folder from `bfpf pretrain`")
    args = parser.parse_args()

    model, tokenizer = load_base(args.pretrained)
    with torch.no_grad():
        model.prompt.load_state_dict(load_base(BERT)[0].prompt.state_dict())
    save(model, tokenizer, args.out / "random-prompt")
    variants = {
        "truncated BERT, learned prompt": {"base": BERT},
        "truncated BERT, fixed template": {"base": BERT, "template": "很[MASK]。{text}"},
        "pre-trained base, pre-trained prompt": {"base": args.pretrained},
        "pre-trained base, random prompt": {"base": args.out / "random-prompt"},
    }
    for name, options in variants.items():
        accuracies = []
        for split in range(3):
            examples, _, test = load_task(args.data, "eprstmt", split, dev=True)
            out = bfpf.train_classifier(examples, args.out / "ablation", quick=True, **options)
            accuracies.append(bfpf.load(out).evaluate(test)["accuracy"])
        report(variant=name, accuracy=statistics.mean(accuracies), splits=accuracies)


if __name__ == "__main__":
    main()
