"""Fine-tuned models of any architecture that transformers can load, in the form of BFPF's own predictors."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import transformers

from ..data.entities.tags import parse_tag
from ..data.examples import Example, Span
from ..inference.outputs import Outputs
from ..messages import InputError
from ..targets.kinds import saved_targets
from .features.stock import StockModel

_INSIDE_A_WORD = re.compile("[0-9A-Za-zÀ-ɏ]{2}")


class StockClassifier:
    def __init__(self, folder: Path) -> None:
        self._stock = StockModel(folder, transformers.AutoModelForSequenceClassification)
        self.targets = saved_targets(None, self._stock.labels, self._stock.model.config.problem_type, is_tagger=False)
        if not self.targets[0].metrics:
            raise InputError(f"{folder}: a regression model, which gives no labels. Give a classifier.")

    def outputs(self, rows: Sequence[Example]) -> Outputs:
        return Outputs(list(rows), {"": self._stock.read(rows, lambda output, mask: output.logits).numpy()})


class StockTagger:
    """Any token classifier, read through its tokens' offsets. A long text is read in overlapping windows."""

    def __init__(self, folder: Path) -> None:
        self._stock = StockModel(folder, transformers.AutoModelForTokenClassification)
        if not self._stock.tokenizer.is_fast:
            raise InputError(f"{folder}: its tokenizer gives no offsets. Save it with a tokenizer.json.")
        # Tags in no scheme, such as PER, mark runs.
        self._tags = [parse_tag(tag) if parse_tag(tag)[0] else ("I", tag) for tag in self._stock.labels]
        self.targets = saved_targets(None, self._stock.labels, None, is_tagger=True)

    def outputs(self, rows: Sequence[Example]) -> Outputs:
        answers = [tuple(self._spans(row.text)) for row in rows]
        return Outputs(list(rows), {"": self.targets[0].outputs_of(answers, [])})

    def _spans(self, text: str) -> list[Span]:
        spans: list[Span] = []
        is_open, done = False, 0
        for start, end, tag in self._tokens(text):
            role, label = self._tags[tag]
            if start == done > 0 and _INSIDE_A_WORD.fullmatch(text[start - 1 : start + 1]):
                # Most taggers are trained on a word's first piece alone, so the other pieces follow it.
                if spans and spans[-1].end == start:
                    spans[-1] = spans[-1]._replace(end=end)
            else:
                if role in "IE" and is_open and spans[-1].label == label:
                    spans[-1] = spans[-1]._replace(end=end)
                elif role != "O":
                    spans.append(Span(start, end, label))
                is_open = role in "BI"
            done = end
        return spans

    def _tokens(self, text: str) -> Iterator[tuple[int, int, int]]:
        """Each token's offsets and tag, in order, from the window in which it is furthest from an edge."""
        best: dict[tuple[int, int], tuple[int, int]] = {}
        for offsets, tags in self._stock.windows(text):
            for place, ((start, end), tag) in enumerate(zip(offsets, tags, strict=True)):
                start += len(text[start:end]) - len(text[start:end].lstrip())
                if start < end:
                    best[start, end] = max(best.get((start, end), (-1, 0)), (min(place, len(tags) - place), tag))
        done = 0
        for (start, end), (_, tag) in sorted(best.items()):
            if end > done:  # Several tokens may share one character.
                yield max(start, done), end, tag
                done = end
