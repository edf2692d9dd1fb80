"""The prompt encoder, which also holds all else that belongs to one task.

PEFT copies, switches and saves this one module (`modules_to_save=["prompt_encoder"]`). Keeping the task's output
layer, template and label names inside it is what lets adapters with different labels share a backbone.
"""

import json
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_bfpf import MAX_SLOTS, BfpfConfig, check_format
from .crf import Tags

_TASK_SETTINGS = (
    "format_version",
    "id2label",
    "prompt_length",
    "template_ids",
    "max_text_length",
    "text_window",
    "ngram_buckets",
    "window",
    "problem_type",
    "columns",
)
_COUNTED_TOKENS = 8191  # Tokens are counted by their ids modulo this, which keeps Chinese BERT's characters apart.


class Verbalizer(nn.Module):
    """A soft verbalizer: each label has a vector for each mask position, and one for the mean state."""

    def __init__(self, labels: int, masks: int, hidden_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(labels, (masks + 1) * hidden_size))
        self.bias = nn.Parameter(torch.empty(labels))

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features.flatten(1), self.weight, self.bias)


class NgramScores(nn.Module):
    """A linear model on a text's tokens and pairs of tokens. A narrow encoder has no room to remember rare words."""

    def __init__(self, buckets: int, labels: int) -> None:
        super().__init__()
        self.table = nn.Embedding(buckets, labels)

    @property
    def buckets(self) -> int:
        return int(self.table.weight.shape[0])

    def places(self, ids: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """For left-aligned rows (B, L): each n-gram's row in the table and its weight, both (B, 2L - 1)."""
        pairs = (ids[:, :-1] * 104_729 + ids[:, 1:]) * 7_919 % 2_147_483_647
        tokens, slots = valid.float(), ids % _COUNTED_TOKENS
        # A token counts once however often it stands in a text, or the commonest ones would drown the rest.
        counts = tokens.new_zeros(ids.shape[0], _COUNTED_TOKENS).scatter_add(1, slots, tokens).gather(1, slots)
        weights = torch.cat([tokens / counts.clamp(min=1), tokens[:, 1:]], 1)
        return torch.cat([ids, pairs], 1) % self.buckets, weights / (2 * tokens.sum(1, keepdim=True) - 1).sqrt()

    def forward(self, ids: Tensor, valid: Tensor) -> Tensor:
        places, weights = self.places(ids, valid)
        scores = self.table(places.flatten()).view(*places.shape, -1)
        return (weights[:, None].to(scores.dtype) @ scores)[:, 0]


class Gate(nn.Module):
    """Calibrates the n-gram table's scores, for the texts that it answers without the encoder."""

    def __init__(self, labels: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.empty(labels))
        self.bias = nn.Parameter(torch.empty(labels))

    def forward(self, scores: Tensor) -> Tensor:
        return scores * self.scale + self.bias


class PromptEncoder(nn.Module):
    """Trainable vectors for `[unused1]`, `[unused2]`, …, and an MLP over their whole sequence that links them."""

    answers: Verbalizer  # attached by the classifier; saved checkpoints fix this name
    ngrams: NgramScores  # attached by a classifier that has them
    gate: Gate  # attached by a classifier whose n-grams answer the easy texts
    tags: Tags  # attached by a model that finds entities

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        joined = MAX_SLOTS * config.prompt_width
        self.slots = nn.Embedding(MAX_SLOTS, config.hidden_size)
        self.narrow = nn.Linear(config.hidden_size, config.prompt_width)
        self.link = nn.Linear(joined, joined)
        self.widen = nn.Linear(config.prompt_width, config.hidden_size)
        self.task: dict[str, Any] = {name: getattr(config, name) for name in _TASK_SETTINGS}

    def forward(self) -> Tensor:
        """(MAX_SLOTS, H)."""
        slots = self.slots.weight
        linked = F.gelu(self.link(F.gelu(self.narrow(slots)).flatten()))
        return slots + self.widen(linked.view(MAX_SLOTS, -1))

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        # A whole model has its settings in config.json. An adapter's copy has no such file, so they go in as bytes.
        if not prefix.endswith(("prompt_encoder.", "original_module.")):
            destination[prefix + "task"] = torch.tensor(list(json.dumps(self.task).encode()), dtype=torch.uint8)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if prefix + "task" in state_dict:
            task = json.loads(bytes(state_dict.pop(prefix + "task").tolist()))
            check_format(task["format_version"])
            self.task = {
                **self.task,
                "text_window": None,  # An earlier version's adapter does not name it.
                **task,
                "id2label": {int(index): name for index, name in task["id2label"].items()},
            }
            for name, parameter in self.named_parameters():  # the task's own number of labels and mask positions
                saved = state_dict.get(prefix + name, parameter)
                if saved.shape != parameter.shape and name.startswith(("answers.", "ngrams.", "tags.")):
                    parameter.data = parameter.new_empty(saved.shape)
        super()._load_from_state_dict(state_dict, prefix, *args)
