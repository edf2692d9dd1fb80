"""Running a model of any architecture that transformers knows. The model's own code is never run."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor
from transformers import AutoTokenizer, PreTrainedModel
from transformers.utils import ModelOutput

from ...data.examples import Example
from ...inference.torch_backend import best_device, inference
from ...messages import InputError
from ...storage.checkpoints import reading

_LONGEST, _ROWS, _CHARACTERS_A_TOKEN = 512, 16, 8


class StockModel:
    def __init__(self, folder: Path, auto_class: type[PreTrainedModel], max_length: int = _LONGEST) -> None:
        with reading(folder):
            self.tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self.model, report = auto_class.from_pretrained(
                folder,
                dtype=torch.float32,
                trust_remote_code=False,
                weights_only=True,
                output_loading_info=True,
                use_kernels=False,
            )
        if missing := sorted(key for key in report["missing_keys"] if "pooler" not in key):
            raise InputError(f"{folder}: {missing[0]} is missing, so the model is not trained or not whole.")
        if len(self.tokenizer) <= len(self.tokenizer.all_special_ids):  # transformers makes an empty one of no files.
            raise InputError(f"{folder}: no tokenizer. Save the tokenizer beside the model.")
        self.model.to(best_device()).eval()
        config = self.model.config
        self.labels = [str(config.id2label[index]) for index in range(config.num_labels)]
        # RoBERTa and its kin reserve two positions.
        positions = getattr(config, "max_position_embeddings", _LONGEST + 2) - 2
        self.max_length = min(max_length, self.tokenizer.model_max_length, positions)

    def read(self, rows: Sequence[Example], pick: Callable[[ModelOutput, Tensor], Tensor]) -> Tensor:
        """What `pick` takes from the model's output and the attention mask, for each row in order."""
        can_pad = self.tokenizer.pad_token is not None and getattr(self.model.config, "pad_token_id", None) is not None
        size, longest = _ROWS if can_pad else 1, _CHARACTERS_A_TOKEN * self.max_length
        order = sorted(range(len(rows)), key=lambda index: len(rows[index].text))
        results = []
        for start in range(0, len(order), size):
            batch = [rows[index] for index in order[start : start + size]]
            texts = [row.text[:longest] for row in batch]
            pairs = [(row.pair or "")[:longest] for row in batch] if any(row.pair for row in batch) else None
            inputs = self.tokenizer(
                texts, pairs, padding=can_pad, truncation=True, max_length=self.max_length, return_tensors="pt"
            ).to(self.model.device)
            with inference(self.model, approximate=True):
                results.append(pick(self.model(**inputs), inputs["attention_mask"]).float().cpu())
        return torch.cat(results)[torch.tensor(order).argsort()]

    def windows(self, text: str) -> Iterator[tuple[list[tuple[int, int]], list[int]]]:
        """For a token classifier: the offsets and the likeliest tags of each window's tokens."""
        encoded = self.tokenizer(
            text,
            truncation=True,
            max_length=self.max_length,
            stride=self.max_length // 4,
            return_overflowing_tokens=True,
            return_offsets_mapping=True,
        )
        for ids, offsets in zip(encoded["input_ids"], encoded["offset_mapping"], strict=True):
            if ids:
                with inference(self.model, approximate=True):
                    logits = self.model(input_ids=torch.tensor([ids], device=self.model.device)).logits
                yield offsets, logits[0].argmax(1).tolist()
