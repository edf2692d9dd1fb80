"""Predicting with a model of any targets, in torch or as an export."""

import hashlib
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Protocol, Self

import numpy as np

from ..data.examples import Example
from ..data.options import ReadOptions, Source, can_reread
from ..data.texts import read_texts
from ..messages import InputError, silenced
from ..targets.base import Answer, Target
from ..targets.kinds import columns_of, label_targets
from ..targets.results import Evidence, Part, Prediction
from .batching import Backend, encode
from .evidence import as_evidence, find_evidence
from .familiarity import Familiarity
from .outputs import Outputs, run_model
from .predictor import Predictor, chunks

if TYPE_CHECKING:
    from .rules import Rules

Asks = Callable[[np.ndarray], np.ndarray]  # From the student's margins on the next rows, which the teacher answers.


class SavedTeacher(Protocol):
    @property
    def pool_margins(self) -> np.ndarray:
        """The student's, on pool texts that it did not train on."""

    def label(self, texts: Sequence[Example]) -> Outputs: ...


class Model(Predictor):
    familiarity: Familiarity | None = None
    rules: "Rules | None" = None
    teacher: SavedTeacher | None = None
    trained_on: frozenset[str] | None = None  # the hashes of its examples, where they are known

    def __init__(self, backend: Backend) -> None:
        self.backend, self.targets, self.columns, self.needs_pair = (
            backend,
            backend.targets,
            backend.columns,
            backend.needs_pair,
        )
        self.labels = list(dict.fromkeys(label for column in columns_of(self.targets) for label in column.labels))

    @property
    def id(self) -> str:
        """Names the model in a sheet, an audit and a report. It is a hash of its weights, its labels and its rules."""
        rules = [rule[:3] for rule in self.rules.rules] if self.rules else []
        return hashlib.sha256(f"{self._weights_hash} {self.labels} {rules}".encode()).hexdigest()[:12]

    @cached_property
    def _weights_hash(self) -> str:
        return hashlib.sha256(b"".join(self.backend.weights())).hexdigest()

    def with_rules(self, rules: "Source | Rules | None") -> Self:
        if rules is None:
            return self
        from .rules import Rules  # Its libraries are not needed otherwise.

        ruled = copy(self)
        ruled.rules = Rules.read(rules).for_targets(self.targets)
        return ruled

    @property
    def result_columns(self) -> list[Target]:
        """A target for each column of its results, with any further labels that the rules give."""
        return [self.rules.extended(column) if self.rules else column for column in columns_of(self.targets)]

    def cells(self, result: Prediction) -> dict[str, object]:
        """A result as the cells of a table's row, under their headers. A blank text's are empty."""
        is_blank, cells = Example(result["text"], result.get("text_pair")).is_blank, dict[str, object]()
        for column in self.result_columns:
            cells |= column.predicted_cells({} if is_blank else column.part(result), as_json=False)
        return cells

    def outputs(self, rows: Sequence[Example]) -> Outputs:
        return run_model(self.backend, rows)

    def answers(self, target: Target, outputs: Outputs) -> list[Answer]:
        """Those that its results would give, under any rules."""
        scores = outputs.by_target[target.name]
        if not self.rules:
            return target.answers(scores)
        decided = self.rules.apply(target, outputs.texts, target.decide(outputs.texts, scores), scores)
        return [
            target.joined([column.answer(part) for column, part in zip(target.columns, parts, strict=True)])
            for parts in zip(*decided, strict=True)
        ]

    @property
    def reads_any_length(self) -> bool:
        """A model that finds entities reads in windows."""
        return bool(self.backend.transitions) or not any(target.reads_whole for target in self.targets)

    def _stream(
        self,
        source: Source,
        reading: ReadOptions,
        threshold: float,
        flag_unfamiliar: bool,
        explain: bool,
        ask_teacher: float,
    ) -> Iterator[Prediction]:
        if not 0 <= threshold <= 1:
            raise InputError(f"--threshold must be from 0 to 1, not {threshold}.")
        if flag_unfamiliar and not self.familiarity:
            raise InputError(
                "--flag-unfamiliar needs the familiarity.json that `bfpf train classifier` writes, and this model "
                "has none. A plain Trainer does not save it: copy it from the model that this one was tuned from."
            )
        asks = self._asks(source, reading, ask_teacher) if ask_teacher else None
        parts = chunks(read_texts(source, reading))
        outputs = _read_ahead(self.outputs, parts) if self.backend.threads > 1 else map(self.outputs, parts)
        results = (result for part in outputs for result in self._results(part, threshold, asks))
        results = (self._flagged(result) for result in results) if flag_unfamiliar else results
        return map(self.explained, results) if explain else results

    def require_teacher(self, share: float) -> SavedTeacher:
        if not 0 <= share <= 1:
            raise InputError(f"--ask-teacher is a share of the rows, from 0 to 1, not {share}.")
        if not self.teacher:
            raise InputError(
                f"{self.name}: no teacher is saved with it, so --ask-teacher cannot be used. Give the folder that "
                "`bfpf train` wrote. An export, a pushed model, and one from --quick, from a file of labels or with no "
                "unlabelled text have none."
            )
        return self.teacher

    def _asks(self, source: Source, reading: ReadOptions, share: float) -> Asks:
        """A source that can be read twice has exactly that share asked. A stream has the pool's margin."""
        teacher = self.require_teacher(share)
        if share == 1 or not can_reread(source):
            least = np.inf if share == 1 else np.quantile(teacher.pool_margins, share)
            return lambda margins: margins <= least
        with silenced():
            every = np.concatenate(
                [[], *(self._margins(self.outputs(rows)) for rows in chunks(read_texts(source, reading)))]
            )
        is_asked = iter(every.argsort(kind="stable").argsort() < round(share * np.isfinite(every).sum()))
        return lambda margins: np.fromiter(is_asked, bool, len(margins))

    def _margins(self, outputs: Outputs) -> np.ndarray:
        """A blank text is never asked."""
        return np.where([row.is_blank for row in outputs.texts], np.nan, outputs.margins(self.targets))

    def _results(self, outputs: Outputs, threshold: float, asks: Asks | None) -> list[Prediction]:
        rows = outputs.texts
        results: list[Prediction] = [{"text": row.text} for row in rows]
        for result, row in zip(results, rows, strict=True) if label_targets(self.targets) else ():
            if row.pair is not None:
                result["text_pair"] = row.pair
        if asks and self.teacher:
            is_asked = asks(self._margins(outputs))
            for result, asked in zip(results, is_asked, strict=True):
                result["source"] = "teacher" if asked else "student"
            if is_asked.any():
                for name, answers in self.teacher.label(
                    outputs.select(np.flatnonzero(is_asked)).texts
                ).by_target.items():
                    outputs.by_target[name][is_asked] = answers
        for target in self.targets:
            decided = target.decide(rows, outputs.by_target[target.name], threshold)
            if target.name in outputs.clauses:
                target.place(decided[0], outputs.clauses[target.name])
            if self.rules:
                decided = self.rules.apply(target, rows, decided, outputs.by_target[target.name])
            for column, parts in zip(target.columns, decided, strict=True):
                for result, part in zip(results, parts, strict=True):
                    _put(result, column, part)
        for place in outputs.cut:
            results[place]["cut"] = True
        return results

    def _flagged(self, result: Prediction) -> Prediction:
        """A text that is unlike the training texts of its first column's labels gets no label in any column."""
        assert self.familiarity
        first = label_targets(self.targets)[0].columns[0]
        labels = first.answer(first.part(result)) or first.labels
        result["familiarity"] = self.familiarity.of(Example(result["text"], result.get("text_pair")), labels)
        result["unfamiliar"] = result["familiarity"] < self.familiarity.threshold
        for column in columns_of(self.targets) if result["unfamiliar"] else ():
            _put(result, column, column.withheld(column.part(result)))
        return result

    def explained(self, result: Prediction) -> Prediction:
        """`result`, with the `evidence` for each of its columns."""
        row, result = Example(result["text"], result.get("text_pair")), copy(result)
        if "targets" in result:
            result["targets"] = dict(result["targets"])
        for column in columns_of(self.targets):
            _put(result, column, {**column.part(result), "evidence": self.evidence(row, column, column.part(result))})
        return result

    def evidence(self, row: Example, column: Target, part: Part) -> list[Evidence]:
        return [] if row.is_blank else column.evidence(part, row.text, partial(self._evidence_for, row, column))

    def _evidence_for(self, row: Example, column: Target, label: str) -> list[Evidence]:
        texts = row.text, row.pair or ""
        for match in self.rules.matches(row, column) if self.rules else ():
            if match.label == label:
                return [as_evidence(texts, match.in_pair, match.start, match.end, 1.0)]
        [target] = (target for target in label_targets(self.targets) if column in target.columns)
        level, place = target.columns.index(column), column.labels.index(label)

        def score(rows: list[Example]) -> np.ndarray:
            return target.column_probabilities(self.outputs(rows).by_target[target.name])[level][:, place]

        return find_evidence(row, self._characters_read(row), score)

    def _characters_read(self, row: Example) -> list[int]:
        """Of the text, and of its pair."""
        if self.reads_any_length:
            return [len(row.text), 0]
        types = encode(self.backend.tokenizer, [row], self.backend.max_length)[0].types
        counts = types.count(0) - 2, types.count(1) - 1
        texts = (text[: 100 * self.backend.max_length] for text in (row.text, row.pair or ""))
        offsets = map(self.backend.tokenizer.offsets, texts)
        return [tokens[:count][-1][1] if count > 0 else 0 for tokens, count in zip(offsets, counts, strict=True)]


def _read_ahead(read: Callable[[list[Example]], Outputs], parts: Iterator[list[Example]]) -> Iterator[Outputs]:
    """Other threads `read` the next parts while the caller is busy with the last. A lone part starts no thread."""
    yield from map(read, islice(parts, 1))
    with ThreadPoolExecutor(2) as threads:
        waiting = deque(threads.submit(read, part) for part in islice(parts, 2))
        while waiting:
            waiting.extend(threads.submit(read, part) for part in islice(parts, 1))
            yield waiting.popleft().result()


def _put(result: Prediction, column: Target, part: Part) -> None:
    if column.name:
        result.setdefault("targets", {})[column.name] = part
    else:
        result.update(part)  # type: ignore[typeddict-item]
