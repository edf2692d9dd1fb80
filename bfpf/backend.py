"""Runs a torch model on batches of numpy arrays, on a GPU if there is one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from modeling_bfpf.template import PAIR

from .batching import BATCH_TOKENS, Batch, plain_copy


def supports_bfloat16() -> bool:
    """CUDA only: on a CPU without native support, bfloat16 products are a hundred times slower."""
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def inference(model: Any) -> Iterator[None]:
    on_gpu = model.device.type == "cuda"
    with torch.no_grad(), torch.autocast("cuda", torch.bfloat16, enabled=on_gpu and supports_bfloat16()):
        yield


def batch_tokens(model: Any) -> int:
    return BATCH_TOKENS * (32 if model.device.type == "cuda" else 1)


def tensors(batch: Batch, model: Any) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(part).to(model.device) for name, part in batch.items()}


class TorchBackend:
    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model.to("cuda" if torch.cuda.is_available() else "cpu").eval()
        self.tokenizer = plain_copy(tokenizer.backend_tokenizer)
        self.labels = [model.config.id2label[index] for index in range(model.config.num_labels)]
        self.max_length: int = model._text_limit()
        self.needs_pair = PAIR in (model.config.template_ids or [])
        self.batch_tokens = batch_tokens(model)

    def __call__(self, batch: Batch) -> np.ndarray:
        with inference(self.model):
            return self.model(**tensors(batch, self.model)).logits.float().cpu().numpy()
