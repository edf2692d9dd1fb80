"""The output layers of pre-training."""

import torch
from torch import Tensor, distributed, nn
from torch.nn import functional as F
from transformers.activations import ACT2FN

from .configuration_bfpf import BfpfConfig


class WordHead(nn.Module):
    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.transform = nn.ModuleDict(
            {"dense": nn.Linear(size, size), "LayerNorm": nn.LayerNorm(size, config.layer_norm_eps)}
        )
        self.activation = ACT2FN[config.hidden_act]
        self.bias = nn.Parameter(torch.empty(config.vocab_size))

    def forward(self, states: Tensor) -> Tensor:
        """Maps states into the space of the word embeddings."""
        return self.transform["LayerNorm"](self.activation(self.transform["dense"](states)))


class SegmentMatch(nn.Module):
    """Next-sentence evidence from how alike the two segments' mean states are.

    From its first position alone, a 3-layer model stays at chance for longer than a CPU run lasts.
    `gain` starts at 0, which is BERT.
    """

    centres: Tensor

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.empty(1))
        self.bias = nn.Parameter(torch.empty(1))
        self.register_buffer("centres", torch.empty(2, config.hidden_size))  # running mean of each segment's states

    def forward(self, means: Tensor) -> Tensor:
        """(B, 2 segments, H) to (B, 2): follows, does not follow."""
        if self.training:
            seen = means.detach().mean(0).to(self.centres.dtype)
            if distributed.is_available() and distributed.is_initialized():
                distributed.all_reduce(seen.div_(distributed.get_world_size()))
            self.centres.lerp_(seen, 0.1 if self.centres.any() else 1.0)
        first, second = (means - self.centres).unbind(1)
        likeness = F.cosine_similarity(first, second)
        return F.pad((self.gain * likeness + self.bias)[:, None], (0, 1))


class PreTrainingHeads(nn.Module):
    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        self.predictions = WordHead(config)
        self.seq_relationship = nn.Linear(config.hidden_size, 2)
        self.seq_match = SegmentMatch(config)
