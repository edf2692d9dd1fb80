"""What a base learns from BERT: each token's state, and each text's features. Shapes: N texts, K components."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from filelock import FileLock
from safetensors.torch import load_file, save_file
from torch import Tensor

from modeling_bfpf.encoder import Packing
from modeling_bfpf.template import TEXT

from ..data.examples import Example
from ..inference.batching import Encoded, by_length, collate, encode
from ..inference.torch_backend import inference, recording, tensors
from ..storage.emoji import emoji_names
from ..teaching.features.cloze import ClozeEncoder
from ..tuning.linear import principal_axes

COMPONENTS = 256
STEP = 1 / 8  # Components are stored as int8, in steps of this size.
_AXES = "axes.safetensors"


class Shard(NamedTuple):
    """The teacher's outputs for some texts, as principal components in int8."""

    states: list[Tensor]  # (tokens of text, K) for each text, from the input of the teacher's last layer
    features: Tensor  # (N, blocks, K): a block for each run of masks in the teacher's template, and the mean state


@dataclass
class TeacherOutputs:
    """Shards of texts, which the teacher reads when they are first needed. Its outputs stay in `folder` until dropped.

    The first shard decides the principal axes.
    """

    encoder: ClozeEncoder
    texts: Sequence[Sequence[str]]
    folder: Path

    def __getitem__(self, number: int) -> Shard:
        saved = load_file(self.read(number))
        return Shard(list(saved["states"].split(saved["lengths"].tolist())), saved["features"])

    def read(self, number: int) -> Path:
        """Has the teacher read a shard, unless this or another process has done so."""
        if number and not (self.folder / _AXES).exists():
            self.read(0)
        file = self.folder / f"{number}.safetensors"
        with FileLock(file.with_suffix(".lock")):
            if not file.exists():
                _save(self._components(*self._outputs(self.texts[number])), file)
        return file

    def drop(self, number: int) -> None:
        """The first shard stays, since a resumed run builds its model from it."""
        if number:
            (self.folder / f"{number}.safetensors").unlink(missing_ok=True)

    def _components(self, states: list[Tensor], features: Tensor) -> dict[str, Tensor]:
        blocks = [torch.cat(states), *self.encoder.blocks(features)]
        if not (self.folder / _AXES).exists():
            found = [principal_axes(block.split(100), COMPONENTS) for block in blocks]
            count = min(len(shift) for _, shift in found)
            _save(
                {str(n): torch.cat([axes, shift[None]])[:, :count] for n, (axes, shift) in enumerate(found)},
                self.folder / _AXES,
            )
        axes = load_file(self.folder / _AXES)
        rounded = [
            ((block.float() @ axes[str(n)][:-1] + axes[str(n)][-1]) / STEP).round().clamp(-127, 127).to(torch.int8)
            for n, block in enumerate(blocks)
        ]
        lengths = torch.tensor(list(map(len, states)))
        return {"states": rounded[0], "lengths": lengths, "features": torch.stack(rounded[1:], 1)}

    def _outputs(self, texts: Sequence[str]) -> tuple[list[Tensor], Tensor]:
        """The teacher reads an emoji as its name, and the emoji's state is the mean over that name."""
        backend, _ = self.encoder.model
        model, last = backend.model, backend.model.bert.encoder.layers[-1]
        before_text = 1 + model.config.template_ids.index(TEXT)
        rows = encode(backend.tokenizer, list(map(Example, texts)), self.encoder.max_length)
        spelled = [[self._spelling.get(token, [token]) for token in row.ids] for row in rows]
        rows = [Encoded(ids := sum(names, []), [0] * len(ids)) for names in spelled]
        states: dict[int, Tensor] = {}
        features: dict[int, Tensor] = {}
        for indices in by_length(rows, backend.batch_tokens):
            batch = tensors(collate([rows[index] for index in indices]), model)
            with inference(model, approximate=True), recording([last]) as calls:
                inputs = batch["input_ids"], batch["attention_mask"].bool(), batch["token_type_ids"]
                features.update(zip(indices, model._features(*inputs).half().cpu(), strict=True))
            packed, packing = layer_input(calls[last][0])
            for index, row in zip(indices, packed.float().cpu().split(packing.valid.sum(1).tolist()), strict=True):
                lengths = np.array(list(map(len, spelled[index][1:-1])), dtype=int)
                states[index] = _means(row[before_text:], lengths).half()
        order = range(len(rows))
        return [states[index] for index in order], torch.stack([features[index] for index in order])

    @cached_property
    def _spelling(self) -> dict[int, list[int]]:
        backend, tokenizer = self.encoder.model
        names = emoji_names(tokenizer)
        return {tokenizer.convert_tokens_to_ids(emoji): backend.tokenizer.ids(name) for emoji, name in names.items()}


def layer_input(arguments: Sequence[Any]) -> tuple[Tensor, Packing]:
    """From a recorded call of an encoder layer: the states of all the tokens, and how they are packed."""
    return arguments[2], arguments[3]


def _means(states: Tensor, lengths: np.ndarray) -> Tensor:
    """The mean of each run of these lengths. Runs that the teacher had no room for are zeros."""
    owners = torch.from_numpy(np.repeat(np.arange(len(lengths)), lengths))[: len(states)]
    sums = states.new_zeros(len(lengths), states.shape[1]).index_add(0, owners, states[: len(owners)])
    return sums / torch.from_numpy(lengths)[:, None]


def _save(arrays: dict[str, Tensor], file: Path) -> None:
    save_file({name: array.contiguous() for name, array in arrays.items()}, file.with_suffix(".tmp"))
    file.with_suffix(".tmp").replace(file)
