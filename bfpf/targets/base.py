"""What every target is. Shapes: N texts, C labels."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..data.examples import Example
from ..data.labels.cells import MAX_LABEL_LENGTH
from ..data.options import ReadOptions, Source
from ..data.rows import Reader, Row
from ..messages import InputError
from .results import Evidence, Part, Prediction, RuleMatch, Scores

Answer = tuple[Any, ...]  # a text's labels, or its entities as spans


@dataclass(frozen=True)
class Answered:
    """Texts, and under each target's name their answers. One that nobody has given is None."""

    texts: list[Example]
    answers: dict[str, list[Answer | None]]

    def __len__(self) -> int:
        return len(self.texts)

    def select(self, places: Iterable[int]) -> "Answered":
        places = list(places)
        answers = {name: [column[place] for place in places] for name, column in self.answers.items()}
        return Answered([self.texts[place] for place in places], answers)

    def of(self, target: "Target") -> tuple[list[Example], list[Answer]]:
        """The texts that have an answer for this target, and those answers."""
        given = [pair for pair in zip(self.texts, self.answers[target.name], strict=True) if pair[1] is not None]
        return [text for text, _ in given], [answer for _, answer in given if answer is not None]

    def counts(self) -> list[int]:
        """For each text, how many of the targets it has an answer for."""
        return [sum(answer is not None for answer in row) for row in zip(*self.answers.values(), strict=True)]

    def examples(self) -> "Answered":
        return self.select(place for place, count in enumerate(self.counts()) if count)


@dataclass(frozen=True)
class Sheet(Answered):
    """A file as its targets have read it."""

    targets: list["Target"]  # with the labels that it has
    reader: Reader
    records: list[Mapping[str, object]]  # each row's own columns

    @property
    def hidden_rows(self) -> int:
        """How many of its rows a workbook does not show. They are read like any other."""
        return sum(row.row in self.reader.document.hidden_rows for row in self.texts)


@dataclass(frozen=True)
class Target(ABC):
    """One question about a text.

    A model's `outputs` for it are an array with an entry for each text: logits (N, C), or the texts' entities.
    """

    name: str = ""  # Its column's header. The one target of a plain classifier or tagger has none.
    labels: tuple[str, ...] = ()  # or entity types

    kind: ClassVar[str]
    key: ClassVar[str]  # under which a result, or a file for it alone, has the answer
    by_token: ClassVar[bool] = False  # whether a model answers from each token's state, or from the whole text's
    is_several: ClassVar[bool] = False  # whether a text may have any number of its labels
    reads_whole: ClassVar[bool] = True  # whether a model reads a text in one piece for it, as well as any clauses
    is_of_text: ClassVar[bool] = True  # whether rows with one text should have one answer, which stars need not
    some_labels: ClassVar = "a", "b"  # for a model that is only to read texts
    metrics: ClassVar[tuple[str, ...]]  # the first of which has an interval
    instruction: ClassVar[str]  # what an LLM is to give for it

    # Its cells.

    @abstractmethod
    def read(self, source: Source, options: ReadOptions) -> Sheet:
        """A file that is about this target alone, in any form that is read."""

    @abstractmethod
    def read_test(self, source: Source, options: ReadOptions, needs_answers: bool) -> Sheet:
        """As `read`, to be compared with a model that has this target. Blank texts are kept."""

    @abstractmethod
    def read_cells(self, reader: Reader, rows: Sequence[Row], headers: Sequence[str]) -> list[Answer | None]:
        """The answers in a sheet's columns, of which there is one for each of this target's `columns`."""

    @abstractmethod
    def cell(self, answer: Answer, text: str) -> str | float: ...

    @abstractmethod
    def as_json(self, answer: Answer, text: str) -> Any: ...

    @abstractmethod
    def parse(self, value: object, text: str) -> Answer:
        """The answer that `as_json` would give this value for."""

    @abstractmethod
    def predicted_cells(self, part: Part, as_json: bool) -> dict[str, object]:
        """What `predict` adds to a row, under the columns' headers. An empty `part` gives empty cells."""

    def further_cells(self, answer: Answer | None, prefix: str) -> dict[str, object]:
        """Any that say the answer again for a spreadsheet's sake, under its own header with `:` and a name."""
        return {}

    def from_further_cells(self, cell: object, further: Mapping[str, object]) -> str | None:
        """The `cell` as its `further` cells have it, if they differ from it. They are under their own names."""
        return None

    def header(self, prefix: str, key: str, is_main: bool = False) -> str:
        """The header of an added column, such as `predicted_score`, or `predicted_情感_得分` if this has a name."""
        if not self.name:
            return f"{prefix}_{key}"
        return f"{prefix}_{self.name}" + f"_{key if self.name.isascii() else _CHINESE.get(key, key)}" * (not is_main)

    # Its answers.

    @property
    def columns(self) -> list["Target"]:
        """A target for each column that this one fills. Results, scores and sheets go by these."""
        return [self]

    def split(self, answer: Answer) -> list[Answer | None]:
        """The answer for each of the `columns`."""
        return [answer]

    def joined(self, answers: Sequence[Answer | None]) -> Answer:
        """The answer that `split` gives these for."""
        return answers[0] or ()

    def names(self, answer: Answer) -> list[str]:
        """The labels, or the entity types, that an answer has."""
        return list(answer)

    def subject(self, name: str) -> str:
        """What a label is about, by which a report groups rows."""
        return name

    def as_kind(self, kinds: Collection[str]) -> "Target":
        """This target, as it opens answers that were given for those kinds."""
        return self

    def holds(self, answer: Answer) -> bool:
        """Whether an answer that was given for another kind of target is one for this too."""
        return True

    def added(self, earlier: Answer, answer: Answer) -> Answer:
        """What a text has once it is labelled in bulk. Nothing that it had is lost."""
        return tuple(dict.fromkeys([*earlier, *answer]))

    def is_under(self, name: str, label: str) -> bool:
        """Whether a name is that label, or one of its sub-labels."""
        return name == label

    def with_labels(self, labels: Iterable[str]) -> Self:
        return replace(self, labels=tuple(labels))

    def fitted(self, answers: Iterable[Answer | None], labels: Iterable[str] = ()) -> Self:
        """This target with the labels of some answers, and any further ones."""
        return self.with_labels(sorted({*labels, *(name for answer in answers for name in self.names(answer or ()))}))

    @abstractmethod
    def renamed(self, answer: Answer, names: Mapping[str, str | None]) -> Answer | None:
        """A label that is renamed to None is deleted, which may leave no answer."""

    def renamed_label(self, label: str, names: Mapping[str, str | None]) -> list[str]:
        """Its new name, or none if it is deleted."""
        return list(self.renamed((label,), names) or ())

    def checked_name(self, name: object) -> str:
        if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_LABEL_LENGTH:
            raise InputError(
                f"A label must be a name of 1 to {MAX_LABEL_LENGTH} characters, not {name!r:.40}.",
                chinese=f"类别名须为 1 到 {MAX_LABEL_LENGTH} 个字。",
            )
        return name.strip()

    def labels_named(self, name: object) -> list[str]:
        """Those that a person adds by typing a name."""
        return [self.checked_name(name)]

    # A model's outputs.

    @property
    def by_clause(self) -> bool:
        """Whether a model reads each clause of a text on its own for it."""
        return False

    def without_clauses(self) -> Self:
        """As a teacher has it, which reads only whole texts."""
        return self

    @abstractmethod
    def outputs_of(self, answers: Sequence[Answer], scores: Sequence[Mapping[str, float] | None]) -> np.ndarray:
        """The outputs of a teacher that gave these answers, with their probabilities where it has them."""

    @abstractmethod
    def answers(self, outputs: np.ndarray) -> list[Answer]: ...

    @abstractmethod
    def margins(self, outputs: np.ndarray) -> np.ndarray:
        """(N,): from 0 to 1, how far each text is from getting another answer."""

    def confidences(self, outputs: np.ndarray) -> np.ndarray:
        """(N,): the probability of each text's least certain decision."""
        return self.margins(outputs)

    @abstractmethod
    def decide(self, rows: Sequence[Example], outputs: np.ndarray, threshold: float = 0.0) -> list[list[Part]]:
        """For each of the `columns`, each row's result. What scores below `threshold` is withheld."""

    def place(self, parts: Sequence[Part], clauses: np.ndarray) -> None:
        """Notes in the results which clause says each answer, from the span (N, C, 2) for each label."""
        return

    @abstractmethod
    def ruled(
        self, row: Example, parts: list[Part], output: np.ndarray, matches: Sequence[Sequence[RuleMatch]]
    ) -> list[Part]:
        """One row's results, as the rules that matched for each of the `columns` change them."""

    # Its results.

    def part(self, result: Prediction) -> Part:
        return result["targets"][self.name] if self.name else result

    @abstractmethod
    def answer(self, part: Part) -> Answer | None:
        """None if it was withheld."""

    @abstractmethod
    def confidence(self, part: Part) -> float:
        """That of its least certain decision."""

    def decisions(self, part: Part, gold: Answer) -> list[tuple[float, bool]]:
        """What `--threshold` would keep or withhold, each with its score and whether it is right."""
        return [(self.confidence(part), set(self.answer(part) or ()) == set(gold))]

    def further_scores(self, gold: Sequence[Answer], predicted: Sequence[Answer]) -> Scores:
        """Those that only this kind has."""
        return {}

    def places(self, answer: Answer) -> dict[object, str]:
        """An answer's labels, by what each is an answer to. Two labels in one place are confused with each other."""
        return {label: label for label in answer}

    def withheld(self, part: Part) -> Part:
        """For a text that is unlike those of training. What a rule decided stays."""
        return part

    @abstractmethod
    def evidence(self, part: Part, text: str, evidence_for: Callable[[str], list[Evidence]]) -> list[Evidence]: ...

    def settings(self) -> dict[str, Any]:
        """As a model's `config.targets` has it."""
        return {"kind": self.kind, "name": self.name, "labels": list(self.labels)}


_CHINESE = {
    "score": "得分",
    "scores": "各项得分",
    "expected": "期望值",
    "source": "来源",
    "rule": "规则",
    "rules": "各项规则",
    "evidence": "依据",
}
