"""Named answers and plain rows, for a model that was opened with transformers alone.

An export has no torch, so the package decides in numpy. A test holds the two to the same results.
Shapes: N texts, C labels.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import PreTrainedTokenizerBase

from .base import BfpfPreTrainedModel
from .clauses import clause_spans, pooled
from .encoder import Packing
from .entities import best_spans, in_characters
from .rows import Collator, Row, Text, encode, padded, text_of
from .targets import BETWEEN_LEVELS, Target, logit_columns
from .template import inner

Part = dict[str, Any]
_BATCH_TOKENS = 4096


class BfpfAnswering(BfpfPreTrainedModel):
    """What the classifier and the tagger share."""

    def collator(self, tokenizer: PreTrainedTokenizerBase) -> Collator:
        """A `data_collator` for rows such as `{"text": "台灯坏了", "类别": "质量"}`. Any target may be missing."""
        return Collator(self.config, self._targets(), tokenizer)

    def predict(self, texts: Row | Iterable[Row], tokenizer: PreTrainedTokenizerBase) -> Part | list[Part]:
        """The answer for one text or row, or a list of them for many, as `bfpf.load(folder).predict` gives them."""
        if isinstance(texts, str | Mapping):
            return self.predict([texts], tokenizer)[0]  # type: ignore[index]
        targets, was_training = self._targets(), self.training
        records = texts.to_dict("records") if hasattr(texts, "columns") else texts  # type: ignore[attr-defined]
        rows = [text_of(row, self.config) for row in records]
        try:
            with torch.no_grad():
                return self.eval()._results(rows, targets, tokenizer) if rows else []
        finally:
            self.train(was_training)

    def _results(self, rows: list[Text], targets: list[Target], tokenizer: PreTrainedTokenizerBase) -> list[Part]:
        results: list[Part] = [{"text": row.text} for row in rows]
        parts: list[dict[str, Part]] = [{} for _ in rows]
        logits, labelled = torch.zeros(len(rows), self.config.num_labels), list(logit_columns(targets))
        if any(target["kind"] != "aspects" for target in targets):
            logits = self._read(rows, targets, tokenizer, results, parts)
        if any("clause_heads" in target for target in targets):
            clauses = [row.clauses() for row in rows]
            every = [clause for own in clauses for clause in own]
            of_clauses = self._read(every, targets, tokenizer).split(list(map(len, clauses)))
        for place, (row, result) in enumerate(zip(rows, results, strict=True)):
            if row.pair is not None and labelled:
                result["text_pair"] = row.pair
            for target, columns in labelled:
                own, best = logits[place, columns], torch.zeros(0)
                if "clause_heads" in target:
                    own, best = pooled(target, of_clauses[place][:, columns], own)
                parts[place].update(_decided(target, row, own.double(), best.tolist()))
            result |= parts[place].pop("", {})
            if parts[place]:
                names = (name for target in targets for name in _columns(target))
                result["targets"] = {name: parts[place][name] for name in names}
        return results

    def _read(
        self,
        rows: list[Text],
        targets: list[Target],
        tokenizer: PreTrainedTokenizerBase,
        results: Sequence[Part] = (),
        parts: Sequence[dict[str, Part]] = (),
    ) -> Tensor:
        """The logits (N, C). Any `results` are told that their text was cut, and any `parts` get their entities."""
        crfs, logits = self._tag_transitions(), torch.zeros(len(rows), self.config.num_labels)
        encoded = [encode(tokenizer, row, bool(crfs)) for row in rows]
        for result, row, own in zip(results, rows, encoded, strict=False):
            if not crfs and len(own.inputs) - 2 - bool(row.pair) > self._text_limit():
                result["cut"] = True
        for places in _by_length([len(own.inputs) for own in encoded]):
            ids, mask, types = padded(encoded[place] for place in places).to(self.device).unbind(2)
            scores = self._scores_of_any_length(ids, mask.bool(), types)
            if scores.logits is not None:
                logits[places] = scores.logits.float().cpu()
            if scores.emissions is None or not parts:
                continue
            packing, done = Packing(inner(mask.bool()).cpu()), 0
            emissions = packing.rows(scores.emissions.cpu().double())
            sets = ((target["name"], tags) for target in targets for tags in target.get("tag_sets", ()))
            for (name, tags), crf in zip(sets, crfs, strict=True):
                found = best_spans(emissions[..., done : (done := done + len(tags))], packing.valid, crf, tags)
                for place, spans in zip(places, found, strict=True):
                    entities = parts[place].setdefault(name, {"entities": []})["entities"]
                    entities += in_characters(rows[place].text, encoded[place].offsets, spans)
                    entities.sort(key=lambda entity: (entity["start"], entity["end"], entity["label"]))
        return logits


def _by_length(lengths: list[int]) -> Iterator[list[int]]:
    order, start = sorted(range(len(lengths)), key=lambda place: -lengths[place]), 0
    while start < len(order):
        yield order[start : (start := start + max(1, _BATCH_TOKENS // lengths[order[start]]))]


def _columns(target: Target) -> list[str]:
    return target["name"].split(",") if target["kind"] == "levels" else [target["name"]]


def _decided(target: Target, row: Text, logits: Tensor, clauses: list[int]) -> Iterator[tuple[str, Part]]:
    """Each of the target's columns, with its answer."""
    kind, name, labels = target["kind"], target["name"], target["labels"]
    values = logits if kind == "regression" else logits.softmax(0) if target.get("softmax") else logits.sigmoid()
    scores = dict(zip(labels, values.tolist(), strict=True))
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    if kind == "levels":
        yield from zip(_columns(target), _levels(scores, len(_columns(target)), row.is_blank), strict=True)
    elif kind == "aspects":
        spans, aspects = clause_spans(row.text), dict[str, Part]()
        for label in ranked:
            (aspect, _, polarity), (start, end) = label.partition(":"), spans[clauses[labels.index(label)]]
            own = {"label": aspect, "polarity": polarity, "score": scores[label], "start": start, "end": end}
            if sum(score for other, score in scores.items() if other.startswith(f"{aspect}:")) >= 0.5:
                aspects.setdefault(aspect, own)
        yield name, {"aspects": None if row.is_blank else list(aspects.values())}
    elif kind == "several":
        given = [label for label in ranked if scores[label] >= 0.5]
        yield name, {"labels": None if row.is_blank else given, "scores": scores}
    else:
        part = {"label": None if row.is_blank else ranked[0], "score": scores[ranked[0]], "scores": scores}
        if kind == "rating":
            part["expected"] = None if row.is_blank else sum(float(label) * score for label, score in scores.items())
        yield name, part


def _levels(scores: dict[str, float], depth: int, is_blank: bool) -> Iterator[Part]:
    """From the likeliest label down, so that no two levels contradict each other."""
    paths = {tuple(label.split(BETWEEN_LEVELS)): score for label, score in scores.items()}

    def totals(among: Iterable[tuple[str, ...]], level: int) -> dict[str, float]:
        """A path that has ended counts under the empty name."""
        found: dict[str, float] = {}
        for path in sorted(among, key=lambda path: path[level : level + 1]):
            step = "".join(path[level : level + 1])
            found[step] = found.get(step, 0) + paths[path]
        return found

    left = list(paths)
    for level in range(depth):
        step, score = max(totals(left, level).items(), key=lambda item: item[1])
        left = [path for path in left if "".join(path[level : level + 1]) == step]
        every = {name: total for name, total in totals(paths, level).items() if name}
        yield {"label": None if is_blank else step or None, "score": min(score, 1.0), "scores": every}
