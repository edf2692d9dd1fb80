"""The prompt encoder, which also holds all else that belongs to one task.

PEFT copies, switches and saves this one module (`modules_to_save=["prompt_encoder"]`). Keeping the task's output
layer, template and label names inside it is what lets adapters with different labels share a backbone.
"""

import json
from typing import Any

import torch
from safetensors.torch import load, save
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
    "ngram_margin",
    "gate_buckets",
    "negation_tokens",
    "window",
    "tag_buckets",
    "targets",
    "problem_type",
    "columns",
)
_COUNTED_TOKENS = 8191  # Tokens are counted by their ids modulo this, which keeps Chinese BERT's characters apart.
_AROUND = ((0,), (-1,), (1,), (-2,), (2,), (-1, 0), (0, 1), (-2, -1), (1, 2))  # n-grams, as offsets from a token
HASHES = 2_147_483_647


class Verbalizer(nn.Module):
    """A soft verbalizer: each label has a vector for each mask position, and one for the mean state."""

    def __init__(self, labels: int, masks: int, hidden_size: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(labels, (masks + 1) * hidden_size))
        self.bias = nn.Parameter(torch.empty(labels))

    def forward(self, features: Tensor) -> Tensor:
        return F.linear(features.flatten(1), self.weight, self.bias)


def text_ngrams(ids: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """For left-aligned rows (B, L): the hash of each token and each pair of them, and its weight, both (B, 2L - 1)."""
    pairs = (ids[:, :-1] * 104_729 + ids[:, 1:]) * 7_919 % HASHES
    tokens, slots = valid.float(), ids % _COUNTED_TOKENS
    # A token counts once however often it stands in a text, or the commonest ones would drown the rest.
    counts = tokens.new_zeros(ids.shape[0], _COUNTED_TOKENS).scatter_add(1, slots, tokens).gather(1, slots)
    weights = torch.cat([tokens / counts.clamp(min=1), tokens[:, 1:]], 1)
    return torch.cat([ids, pairs], 1), weights / (2 * tokens.sum(1, keepdim=True) - 1).sqrt()


def token_ngrams(ids: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
    """The hashes of the n-grams around each token of `text` (B, L), and their weights, both (tokens, n-grams)."""
    edge = torch.zeros_like(ids[:, :2])
    padded = torch.cat([edge, ids * text.long(), edge], 1)
    at = {offset: padded[:, 2 + offset : offset - 2 or None][text] for offset in range(-2, 3)}
    keys = [(at[first] * 104_729 + (at[rest[0]] if rest else 0)) * 16 + n for n, (first, *rest) in enumerate(_AROUND)]
    hashes = torch.stack(keys, 1) * 7_919 % HASHES
    return hashes, torch.ones_like(hashes).float() * len(_AROUND) ** -0.5


class NgramScores(nn.Module):
    """A linear model on hashed n-grams. A narrow encoder has no room to remember rare words."""

    def __init__(self, buckets: int, outputs: int) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(torch.zeros(buckets, outputs), freeze=False)

    def forward(self, hashes: Tensor, weights: Tensor) -> Tensor:
        scores = self.table(hashes.flatten() % int(self.table.weight.shape[0]))
        return (weights[:, None].to(scores.dtype) @ scores.view(*hashes.shape, scores.shape[1]))[:, 0]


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
    gate_ngrams: NgramScores  # those n-grams
    tags: Tags  # attached by a model that finds entities
    tag_ngrams: NgramScores  # attached by such a model that was not tuned

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        joined = MAX_SLOTS * config.prompt_width
        self.slots = nn.Embedding(MAX_SLOTS, config.hidden_size)
        self.narrow = nn.Linear(config.hidden_size, config.prompt_width)
        self.link = nn.Linear(joined, joined)
        self.widen = nn.Linear(config.prompt_width, config.hidden_size)
        self.task: dict[str, Any] = {name: getattr(config, name) for name in _TASK_SETTINGS}
        has = {
            "ngrams": config.ngram_buckets,
            "gate": config.ngram_margin is not None,
            "gate_ngrams": config.gate_buckets,
            "tag_ngrams": config.tag_buckets,
        }
        self._lacking = tuple(f"{name}." for name, is_there in has.items() if not is_there)

    def forward(self) -> Tensor:
        """(MAX_SLOTS, H)."""
        slots = self.slots.weight
        linked = F.gelu(self.link(F.gelu(self.narrow(slots)).flatten()))
        return slots + self.widen(linked.view(MAX_SLOTS, -1))

    def state_dict(self, *args: Any, prefix: str = "", **kwargs: Any) -> Any:
        """A whole model has its settings in config.json. An adapter's copy has no such file, so they go in as bytes.

        PEFT loads only the parts that the backbone has too, so the others follow in those bytes.
        """
        state = super().state_dict(*args, prefix=prefix, **kwargs)
        if not prefix.endswith(("prompt_encoder.", "original_module.")):
            further = [name for name, _ in self.named_parameters() if name.startswith(self._lacking)]
            parts = save({name: state.pop(prefix + name).detach().cpu() for name in further})
            content = bytearray(json.dumps(self.task).encode() + b"\0" + parts)
            state[prefix + "task"] = torch.frombuffer(content, dtype=torch.uint8)
        return state

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if prefix + "task" in state_dict:
            settings, _, parts = state_dict.pop(prefix + "task").cpu().numpy().tobytes().partition(b"\0")
            task = json.loads(settings)
            check_format(task["format_version"])
            self.task = {
                **self.task,
                "text_window": None,  # An earlier version's adapter does not name these.
                "gate_buckets": 0,
                **task,
                "id2label": {int(index): name for index, name in task["id2label"].items()},
            }
            for name, weight in (load(parts) if parts else {}).items():
                state_dict[prefix + name], part = weight, name.partition(".")[0]
                if not hasattr(self, part):
                    module = Gate(len(weight)) if part == "gate" else NgramScores(*weight.shape)
                    self.add_module(part, module.to(self.slots.weight))
            for name, parameter in self.named_parameters():  # the task's own number of labels and mask positions
                saved = state_dict.get(prefix + name, parameter)
                if saved.shape != parameter.shape and name.startswith(("answers.", "ngrams.", "gate", "tags.")):
                    parameter.data = parameter.new_empty(saved.shape)
        super()._load_from_state_dict(state_dict, prefix, *args)
