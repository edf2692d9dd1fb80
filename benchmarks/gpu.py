"""Prediction and pre-training steps on a GPU, beside stock 12-layer BERT. Random weights and ids; no download."""

import argparse
from functools import partial

import torch
from common import in_turns, report
from transformers import BertConfig, BertForPreTraining, BertForSequenceClassification

from bfpf.inference.torch_backend import supports_bfloat16
from modeling_bfpf import BfpfConfig, BfpfForPreTraining, BfpfForSequenceClassification


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=256)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    if not torch.cuda.is_available():
        parser.error("torch sees no GPU")

    torch.manual_seed(0)
    torch.set_default_device("cuda")
    ids = torch.randint(200, 8000, (args.rows, 64))
    mask = torch.arange(64) < torch.randint(48, 65, (args.rows, 1))
    inputs = {"input_ids": ids, "attention_mask": mask.long()}
    targets = {"labels": ids.where(mask & (torch.rand(ids.shape) < 0.25), -100), "next_sentence_label": ids[:, 0] % 2}

    def step(model: torch.nn.Module, optimizer: torch.optim.Optimizer | None) -> None:
        training = optimizer is not None
        with torch.set_grad_enabled(training), torch.autocast("cuda", torch.bfloat16, enabled=supports_bfloat16()):
            output = model.train(training)(**inputs, **(targets if training else {}))
        if optimizer:
            output.loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        torch.cuda.synchronize()

    ours, theirs = BfpfConfig(), BertConfig(vocab_size=21128)
    for job, models in {
        "predict": {"bfpf": BfpfForSequenceClassification(ours), "bert": BertForSequenceClassification(theirs)},
        "pretrain": {"bfpf": BfpfForPreTraining(ours), "bert": BertForPreTraining(theirs)},
    }.items():
        steps = {
            name: partial(
                step,
                torch.compile(model) if args.compile else model,
                torch.optim.AdamW(model.parameters(), fused=True) if job == "pretrain" else None,
            )
            for name, model in models.items()
        }
        in_turns(steps, 3)  # warm up
        rates = {name: round(args.rows / seconds) for name, seconds in in_turns(steps, 21).items()}
        report(job=job, card=torch.cuda.get_device_name(), rows_per_second=rates)


if __name__ == "__main__":
    main()
