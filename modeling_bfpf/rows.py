"""Plain rows as the model's inputs, and their answers as its labels. Shapes: B rows, M clauses, L positions."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedTokenizerBase

from .clauses import clause_spans
from .configuration_bfpf import BfpfConfig
from .targets import BETWEEN_LEVELS, IGNORE, Target, logit_columns
from .template import PAIR

Row = str | tuple[str, str] | Mapping[str, Any]
_INPUTS = "input_ids", "attention_mask", "token_type_ids"


class Text(NamedTuple):
    text: str
    pair: str | None = None

    @property
    def is_blank(self) -> bool:
        return not (self.text.strip() or self.pair)

    def clauses(self) -> list["Text"]:
        return [Text(self.text[start:end], self.pair) for start, end in clause_spans(self.text)]


class Encoded(NamedTuple):
    inputs: Tensor  # (L, 3): ids, mask and segments
    offsets: list[tuple[int, int]]  # of the text's own tokens


def text_of(row: Row, config: BfpfConfig) -> Text:
    if isinstance(row, Mapping):
        names = config.columns or {}
        own = "text" if "text" in row else names.get("text", "text")
        if not (cells := [_as_text(row[name]) for name in ([own] if own in row else own.split(",")) if name in row]):
            raise ValueError(
                f"A row needs {own!r}, and this one has {list(row)}. "
                "Under Trainer, pass remove_unused_columns=False to TrainingArguments."
            )
        joined = cells[0] if len(cells) == 1 else "\n".join(dict.fromkeys(filter(None, map(str.strip, cells))))
        row = joined, row.get("text_pair", row.get(names.get("pair", "")))
    text, pair = row if isinstance(row, tuple | list) else (row, None)
    found = Text(_as_text(text), None if pair is None else _as_text(pair))
    if PAIR in (config.template_ids or ()) and found.pair is None and not found.is_blank:
        raise ValueError('This model reads pairs. Give each as {"text": ..., "text_pair": ...}.')
    return found


def _as_text(cell: object) -> str:
    if isinstance(cell, list | tuple | Mapping):
        raise ValueError(f"A text is one string, and not {cell!r:.60}. Give a list of rows.")
    return cell if isinstance(cell, str) else "" if _is_missing(cell) else str(cell)


def encode(tokenizer: PreTrainedTokenizerBase, row: Text, finds_entities: bool) -> Encoded:
    """Nothing is cut, since the model does that. One that finds entities reads a text with no token as a full stop."""
    options: dict[str, Any] = {"split_special_tokens": True, "return_offsets_mapping": True, "verbose": False}
    found = tokenizer(row.text, None if finds_entities else row.pair or None, **options)
    offsets = found["offset_mapping"][1:-1]
    found = tokenizer(".") if finds_entities and not offsets else found
    return Encoded(torch.tensor([found[name] for name in _INPUTS]).T, offsets)


def padded(rows: Iterable[Encoded]) -> Tensor:
    """(B, L, 3)."""
    return pad_sequence([row.inputs for row in rows], batch_first=True)


@dataclass
class Collator:
    config: BfpfConfig
    targets: list[Target]
    tokenizer: PreTrainedTokenizerBase

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Tensor]:
        tagged = [target for target in self.targets if "tag_sets" in target]
        texts = [text_of(row, self.config) for row in rows]
        if all(self._cell(target, row) is None for target in self.targets for row in rows):
            names = [target["name"] or "label" for target in self.targets]
            warnings.warn(f"A batch has no answer under {names}. Its first row has {list(rows[0])}.", stacklevel=1)
        encoded = [encode(self.tokenizer, text, bool(tagged)) for text in texts]
        batch = dict(zip(_INPUTS, padded(encoded).unbind(2), strict=True))
        labels, by_clause = torch.full((len(rows), self.config.num_labels), torch.nan), []
        for target, columns in logit_columns(self.targets):
            wanted = torch.stack([self._probabilities(target, row) for row in rows])
            if "softmax" in target:
                labels[:, columns.start : columns.start + wanted.shape[1]] = wanted
            by_clause += [wanted] * ("clause_heads" in target)
        if by_clause:
            clauses = [[encode(self.tokenizer, own, bool(tagged)) for own in text.clauses()] for text in texts]
            every = padded(own for of_text in clauses for own in of_text).split(list(map(len, clauses)))
            batch |= {"clause_inputs": pad_sequence(every, batch_first=True), "clause_answers": torch.cat(by_clause, 1)}
        if tagged:
            tags = [
                torch.cat([self._tags(target, row, text, own) for target in tagged], 1)
                for row, text, own in zip(rows, texts, encoded, strict=True)
            ]
            batch["tag_ids"] = pad_sequence(tags, batch_first=True, padding_value=IGNORE)
        if not self.config.targets and tagged:
            labels = batch.pop("tag_ids")[..., 0]
        return {**batch, "labels": labels}

    def _cell(self, target: Target, row: Mapping[str, Any]) -> Any:
        """None if the row has no answer."""
        if target["kind"] == "levels" and target["name"] not in row:
            steps = (row.get(name) for name in target["name"].split(","))
            return BETWEEN_LEVELS.join(str(step) for step in steps if not _is_missing(step)) or None
        usual = "entities", "labels", "label", (self.config.columns or {}).get("label", "label")
        cells = (row.get(name) for name in ([target["name"]] if target["name"] else usual))
        return next((cell for cell in cells if not _is_missing(cell)), None)

    def _probabilities(self, target: Target, row: Mapping[str, Any]) -> Tensor:
        """NaN if the row has no answer. Part of a path is spread over those that have it."""
        cell, labels = self._cell(target, row), target["labels"]
        if cell is None:
            if not self.config.targets:
                raise ValueError(f"A row needs 'label' or 'labels', and this one has {list(row)}.")
            return torch.full((len(labels),), torch.nan)
        if target["kind"] == "regression":
            return torch.tensor(cell).float().view(-1)
        wanted = torch.zeros(len(labels))
        for name in _names(target, cell):
            found = [
                f"{BETWEEN_LEVELS}{label}{BETWEEN_LEVELS}".find(name.join([BETWEEN_LEVELS] * 2)) for label in labels
            ]
            places = [place for place, start in enumerate(found) if start == 0 or (start > 0 and 0 not in found)]
            if not places:
                raise _unknown(target, name)
            wanted[places] = 1 / len(places)
        return wanted

    def _tags(self, target: Target, row: Mapping[str, Any], text: Text, encoded: Encoded) -> Tensor:
        """(L, tag sets)."""
        tags, entities = torch.full((len(encoded.inputs), len(target["tag_sets"])), IGNORE), self._cell(target, row)
        if entities is None:
            return tags
        outside = torch.tensor([names.index("O") for names in target["tag_sets"]])
        tags[1:-1] = outside
        for entity in entities:
            if not (isinstance(entity, Mapping) and 0 <= entity["start"] < entity["end"] <= len(text.text)):
                raise ValueError(f"An entity is a start, an end and a label inside its text, not {entity!r:.80}.")
            sets = [number for number, names in enumerate(target["tag_sets"]) if f"B-{entity['label']}" in names]
            if not sets:
                raise _unknown(target, entity["label"])
            offsets = enumerate(encoded.offsets, 1)
            places = [place for place, (start, end) in offsets if start < entity["end"] and entity["start"] < end]
            if (tags[places, sets[0]] != outside[sets[0]]).any():
                raise ValueError(f"{entity!r:.80} overlaps another entity. Give their types a target each.")
            names = target["tag_sets"][sets[0]]
            for roles, own in (
                ("IM", places),
                ("EL", places[-1:]),
                ("B", places[:1]),
                ("SU", places * (len(places) == 1)),
            ):
                for tag in {f"{role}-{entity['label']}" for role in roles}.intersection(names):
                    tags[own, sets[0]] = names.index(tag)
        return tags


def _names(target: Target, cell: Any) -> list[str]:
    if target["kind"] not in ("several", "aspects"):
        return [f"{float(cell):.12g}" if isinstance(cell, float) or target["kind"] == "rating" else str(cell).strip()]
    if isinstance(cell, Mapping):
        cell = [f"{aspect}:{polarity}" for aspect, polarity in cell.items() if not _is_missing(polarity)]
    elif isinstance(cell, str):
        cell = [cell] if cell in target["labels"] else re.split("[、,，;；]", cell.replace("：", ":"))
    names = (f"{own['label']}:{own['polarity']}" if isinstance(own, Mapping) else str(own).strip() for own in cell)
    return [name for name in names if name not in ("", "无")]


def _is_missing(cell: object) -> bool:
    """pandas gives NaN or NA for an empty cell."""
    return not cell.strip() if isinstance(cell, str) else repr(cell) in ("None", "nan", "np.float64(nan)", "<NA>")


def _unknown(target: Target, label: str) -> ValueError:
    return ValueError(f"{label!r} is not among the labels of {target['name'] or 'the model'}: {target['labels']}.")
