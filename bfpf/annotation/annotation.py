"""`bfpf.Annotation`."""

import heapq
import random
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, NotRequired, Self, TypedDict

from ..data.labels.cells import BETWEEN_LABELS, MAX_LABEL_LENGTH
from ..data.labels.reading import read_training
from ..data.labels.words import split_names
from ..data.options import ReadOptions, Source, is_path
from ..data.texts import length_for, text_hash
from ..data.writing.copies import check_copy
from ..inference.results import Evidence
from ..messages import InputError, listed, log
from ..storage.folders import DEFAULT_BASE, Name
from ..training.options import require_positive
from . import choosing
from .answers import Answers, Labels
from .audit import Estimate
from .labeller import Labeller
from .result import Result
from .sheet import Sheet
from .vectors import BASE, DEEP, NGRAMS, Vectors

_MOST_LABELS = 1000


class AnnotationRow(TypedDict):
    id: int
    row: int  # its number in the file
    text: str
    text_pair: NotRequired[str]
    columns: dict[str, str]  # the row's other cells
    suggestion: str | list[str] | None
    score: float | None
    evidence: list[Evidence]
    answer: str | list[str] | None  # a person's earlier one


class TextGroup(TypedDict):
    words: list[str]
    share: float
    rows: list[AnnotationRow]


class _Ranking(NamedTuple):
    version: tuple[int, ...]
    labeller: Labeller
    numbers: list[int]


class Annotation:
    """A sheet that a person labels, with a model that learns as they go. Opening the same file again resumes.

    Args:
        data: A path, a list of rows, a dataset or a data frame, with no labels or some. It is never changed.
        labels: Label names to start with, besides those in `data` and in earlier answers.
        multi_label: A text may have several labels, or none.
        suggestions: A file of labelled texts, such as one from `bfpf label`, to suggest from.
        answers: The file that keeps the answers. By default it is beside `data`, and rows in memory have none.
        base: The BERT whose features the model uses, and that a student starts from.
        max_length: The model reads this many tokens of a text. By default, the texts decide.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
        seed: The seed of the audit's draw.
    """

    def __init__(
        self,
        data: Source,
        labels: str | Sequence[str] | None = None,
        *,
        multi_label: bool = False,
        suggestions: Source | None = None,
        answers: Name | None = None,
        base: Name = DEFAULT_BASE,
        max_length: int | None = None,
        text_column: str | None = None,
        pair_column: str | None = None,
        label_column: str | None = None,
        encoding: str | None = None,
        sheet: str | None = None,
        seed: int = 0,
    ) -> None:
        require_positive(max_length=max_length)
        reading = ReadOptions(text_column, pair_column, label_column, encoding, multi_label=multi_label, sheet=sheet)
        self._sheet = opened = Sheet(data, reading)
        suggested = (
            []
            if suggestions is None
            else read_training(
                suggestions, replace(reading, multi_label=opened.multi_label).for_other_file("train")
            ).rows
        )
        self._suggested = {text_hash(row).hex(): row.all_labels for row in suggested if row.is_labelled}
        file = Path(answers) if answers else Path(f"{data}.answers.db") if is_path(data) else None
        self._answers = Answers(file, opened.given, opened.multi_label)
        self.multi_label = opened.multi_label = self._answers.multi_label
        self._base, self._max_length, self._seed, self._lock = base, max_length, seed, threading.RLock()
        for name in dict.fromkeys([*split_names(labels), *chain.from_iterable(self._suggested.values())]):
            if name not in self._answers.renamed:
                self.add_label(name)

        known = self._answers.for_training
        order = sorted(
            range(len(opened.keys)), key=lambda number: (opened.keys[number] not in known, opened.keys[number])
        )
        self._vectors = Vectors(opened.texts, order)
        self._groups = NGRAMS, choosing.find_groups(self._vectors)
        self._ranking: _Ranking | None = None
        self._result: tuple[tuple[int, ...], Result] | None = None
        self._refitting: threading.Thread | None = None
        self._vectors.start(base, max_length or length_for(opened.texts))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops the work in the background. Each answer has been saved already."""
        self._vectors.close()
        if self._refitting:
            self._refitting.join()
        self._answers.close()

    def wait(self) -> None:
        """Waits until every text has its deep features."""
        self._vectors.wait()

    @property
    def labels(self) -> list[str]:
        return list(self._answers.labels)

    def status(self) -> dict[str, object]:
        """Counts of the texts, of their answers, and of those that the base and the deep model have read."""
        with self._lock:
            answered = self._numbered(self._answers.answered)
            counts = Counter(chain.from_iterable(answered.values()))
            return {
                "texts": len(self._sheet.texts),
                "answered": len(answered),
                "audited": len(self._answers.drawn.keys() & self._answers.answered.keys()),
                "labels": [{"name": label, "count": counts[label]} for label in self.labels],
                "multi_label": self.multi_label,
                "base_features": self._vectors.ready[BASE],
                "features": self._vectors.ready[DEEP],
                "grouped_by": ("n-grams", "base", "deep model")[self._vectors.widest(choosing.GROUPED)[0]],
                "failure": self._vectors.failure,
            }

    def add_label(self, name: str) -> None:
        with self._lock:
            if (name := self._checked(name)) not in self.labels:
                self._answers.record("add", labels=[name])

    def rename(self, old: str, new: str) -> None:
        """Renames a label in every answer. If `new` is a label already, the two are merged."""
        with self._lock:
            if old not in self.labels:
                raise InputError(f"There is no label {old!r:.40}. The labels are {listed(self.labels)}.")
            self._answers.record("rename", old=old, new=self._checked(new))

    def answer(self, id: int, label: str | Sequence[str]) -> None:
        """Saves a row's label or, if a text may have several, their list. A new name becomes a label."""
        with self._lock:
            names = list(dict.fromkeys(map(self._checked, [label] if isinstance(label, str) else label)))
            if len(names) != 1 and not self.multi_label:
                raise InputError(f"Give one label, not {len(names)}. For several, open the file with --multi-label.")
            self._answers.record("answer", text=self._key(id), labels=names)

    def skip(self, id: int) -> None:
        """Leaves a row to the model. It is not offered again."""
        with self._lock:
            self._answers.record("skip", text=self._key(id))

    def undo(self) -> AnnotationRow | None:
        """Takes back the last answer, skip or renaming, and returns its row if it has one."""
        with self._lock:
            number = self._sheet.numbers.get((self._answers.record("undo") or {}).get("text", ""))
            return None if number is None else self._rows([number])[0]

    def next(self, count: int = 1, *, wait: bool = True) -> list[AnnotationRow]:
        """The rows that will teach most: first a typical one of each group, and then those of least certainty.

        Args:
            count: How many to give. They are given again until they are answered or skipped.
            wait: Refit the model to the latest answers first. Otherwise that happens in the background.
        """
        require_positive(count=count)
        ranking = self._ranked(wait)
        with self._lock:
            is_early = len(self._answers.for_training) < choosing.GROUPS or not ranking.labeller
            typical = chain.from_iterable(zip_longest(*(own.members for own in self._clusters()))) if is_early else ()
            numbers = chain(typical if is_early else ranking.numbers, self._vectors.order.tolist())
            return self._rows(list(islice(self._open(numbers), count)))

    def mistakes(self, count: int = 1, *, wait: bool = True) -> list[AnnotationRow]:
        """Answered rows that the model doubts. One that is answered again or skipped is not offered a second time."""
        ranking = self._ranked(wait)
        with self._lock:
            answers = self._answers
            unchecked = {key: own for key, own in answers.for_training.items() if key not in answers.rechecked}
            is_current = ranking.labeller.labels == self.labels and len(answers.for_training) >= choosing.GROUPS
            return self._rows(
                choosing.suspects(ranking.labeller, self._numbered(unchecked))[:count] if is_current else []
            )

    def groups(self) -> list[TextGroup]:
        """Groups of like texts with their telling words, largest first, from which to think of labels."""
        with self._lock:
            groups, texts = self._clusters(), self._sheet.texts
            words = choosing.telling_words([[texts[number].text for number in own.members] for own in groups])
            return [
                {"words": own, "share": group.share, "rows": self._rows(list(islice(self._open(group.members), 3)))}
                for group, own in zip(groups, words, strict=True)
            ]

    def search(self, word: str | None = None, *, like: int | None = None, count: int = 20) -> list[AnnotationRow]:
        """Unanswered rows that hold a word, or that are most like the row with the id `like`."""
        texts, wanted = self._sheet.texts, (word or "").strip().lower()
        order = (
            self._vectors.order.tolist()
            if like is None
            else choosing.similar(self._vectors, self._sheet.numbers[self._key(like)])
        )
        found = (own for own in order if own != like and wanted in f"{texts[own].text} {texts[own].pair or ''}".lower())
        with self._lock:
            return self._rows(list(islice(self._open(found), count)))

    def audit(self, count: int = 100) -> list[AnnotationRow]:
        """Rows drawn at random, with no suggestion. Those drawn earlier and still unanswered come first."""
        require_positive(count=count)
        with self._lock:
            answers, sheet = self._answers, self._sheet
            waiting = [
                key
                for key in answers.drawn
                if key in sheet.numbers and key not in answers.answered and key not in answers.skipped
            ]
            if len(waiting) < count:
                # A race of exponential clocks draws each text in proportion to its rows.
                generator = random.Random(f"{self._seed} {len(answers.drawn)}")
                others = [key for key in sheet.keys if key not in answers.answered and key not in answers.drawn]
                times = {key: generator.expovariate(sheet.repeats[sheet.numbers[key]]) for key in others}
                if drawn := heapq.nsmallest(count - len(waiting), times, key=times.__getitem__):
                    answers.record("draw", texts=drawn)
                    waiting += [key for key in drawn if key not in answers.skipped]
            return self._rows([sheet.numbers[key] for key in waiting[:count]])

    def estimate(self) -> Estimate:
        """How accurate the model is on the rows that no person answered, and each label's share, by the audit alone."""
        result = self._final()
        with self._lock:
            answers = self._answers
            audit = self._numbered({key: own for key, own in answers.answered.items() if key in answers.drawn})
            skipped = len(answers.drawn.keys() & answers.skipped.keys())
            return result.estimate(self._numbered(answers.answered), audit, skipped, self._sheet.repeats)

    def write(self, out: Name, *, wait: bool = True) -> Path:
        """Writes the input with `final_label`, `final_source` and `final_score`, and a sheet of counts.

        Args:
            out: An .xlsx file, or a .csv or .jsonl file, beside which the counts go in a file of their own.
            wait: Wait for the deep features. Otherwise the base labels the texts that lack them.
        """
        check_copy(self._sheet.source, Path(out))
        if wait:
            self.wait()
        with self._lock:
            result, answers = self._final(), self._answers
            answered = self._numbered(answers.answered)
            counts = result.table(answered, self.estimate(), self._sheet.repeats)
            self._sheet.write(Path(out), result.finals(answered), counts, answers.renamed, answers.corrected)
        log.info(f"Saved to {out}")
        return Path(out)

    def train(self, out: Name, **options: Any) -> Path:
        """Trains the `--small` model on every answer and on the other texts. `options` are `train_classifier`'s."""
        from ..classification.train import train_classifier

        with self._lock:
            answered, columns = self._numbered(self._answers.answered), self._sheet.columns
        text, pair = columns.get("text", "text"), columns.get("pair", "text_pair")  # The model remembers these.
        rows = [
            {
                text: row.text,
                **({} if row.pair is None else {pair: row.pair}),
                "label": list(answered[number]) if number in answered else None,
            }
            for number, row in enumerate(self._sheet.texts)
        ]
        usual = {"base": self._base, "small": True, "max_length": self._max_length, "multi_label": self.multi_label}
        named = {"text_column": text, "pair_column": columns.get("pair")}
        self._vectors.may_run.clear()
        try:
            return train_classifier(rows, out, **{**usual, **named, **options})
        finally:
            self._vectors.may_run.set()

    def _checked(self, name: object) -> str:
        if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_LABEL_LENGTH:
            raise InputError(f"A label must be a name of 1 to {MAX_LABEL_LENGTH} characters, not {name!r:.40}.")
        if self.multi_label and name not in self.labels and BETWEEN_LABELS.search(name):
            raise InputError(f"{name!r:.40} holds a mark that would divide it in a cell. Add each label on its own.")
        if name.strip() not in self.labels and len(self.labels) >= _MOST_LABELS:
            raise InputError(f"There can be at most {_MOST_LABELS:,} labels.")
        return name.strip()

    def _key(self, id: int) -> str:
        if not isinstance(id, Integral) or not 0 <= id < len(self._sheet.keys):
            raise InputError(f"There is no row with the id {id!r:.40}. Use the `id` that `next` gave.")
        return self._sheet.keys[id]

    def _numbered(self, answers: Mapping[str, Labels]) -> dict[int, Labels]:
        """The answers for texts that have left the file are kept, but are not used."""
        return {self._sheet.numbers[key]: own for key, own in answers.items() if key in self._sheet.numbers}

    def _open(self, numbers: Iterable[int | None]) -> Iterator[int]:
        """Those that are not answered, skipped or drawn for the audit, once each."""
        answers, seen = self._answers, set()
        for number in numbers:
            if number is not None and number not in seen:
                seen.add(number)
                if all(
                    self._sheet.keys[number] not in own for own in (answers.answered, answers.skipped, answers.drawn)
                ):
                    yield number

    def _clusters(self) -> list[choosing.Group]:
        """They are found again when a deeper model's features are there, unless labelling has begun on the old."""
        level, _ = self._vectors.widest(choosing.GROUPED)
        if level > self._groups[0] and not self._answers.answered.keys() - self._sheet.given.keys():
            self._groups = level, choosing.find_groups(self._vectors)
        return self._groups[1]

    def _version(self) -> tuple[int, ...]:
        """The model is fitted again for new answers, and each time that some features have doubled or are whole."""
        read = (-1 if ready == len(self._sheet.texts) else ready.bit_length() for ready in self._vectors.ready)
        return self._answers.version, *read

    def _ranked(self, wait: bool) -> _Ranking:
        if self._ranking is None or (wait and self._ranking.version != self._version()):
            self._refit()
        elif self._ranking.version != self._version() and not (self._refitting and self._refitting.is_alive()):
            self._refitting = threading.Thread(target=self._refit, daemon=True)
            self._refitting.start()
        assert self._ranking
        return self._ranking

    def _refit(self) -> None:
        with self._lock:
            version, labels, answers = self._version(), self.labels, self._numbered(self._answers.for_training)
        labeller = Labeller(self._vectors, labels, answers, self.multi_label)
        numbers = choosing.least_certain(labeller, self._vectors, answers) if labeller else []
        self._ranking = _Ranking(version, labeller, numbers)

    def _final(self) -> Result:
        with self._lock:
            version = self._version()
            if not self._result or self._result[0] != version or self._result[1].labels != self.labels:
                answers = self._numbered(self._answers.for_training)
                self._result = version, Result(self._vectors, self.labels, answers, self.multi_label)
            return self._result[1]

    def _rows(self, numbers: list[int]) -> list[AnnotationRow]:
        labeller, answers, rows = self._ranked(wait=False).labeller, self._answers, []

        def shown(labels: Labels | None) -> str | list[str] | None:
            names = [name if name in self.labels else answers.renamed.get(name, name) for name in labels or ()]
            if labels is None or not set(names) <= set(self.labels):
                return None
            return list(dict.fromkeys(names)) if self.multi_label else names[0] if names else None

        logits = labeller.logits(numbers)
        for place, number in enumerate(numbers):
            key, text = self._sheet.keys[number], self._sheet.texts[number]
            own = labeller.left_out.get(number, logits[place])
            labels, score = labeller.answers(own[None])[0] if labeller else (None, None)
            if key in answers.drawn or key in self._suggested:
                labels, score = None if key in answers.drawn else self._suggested[key], None
            row: AnnotationRow = {
                "id": number,
                "row": text.row,
                "text": text.text,
                "columns": self._sheet.other_columns(number, hides_answers=key in answers.drawn),
                "suggestion": shown(labels),
                "score": score,
                "evidence": labeller.evidence(number, labels) if labeller and labels and len(numbers) <= 3 else [],
                "answer": shown(answers.answered.get(key)),
            }
            rows.append(row if text.pair is None else {**row, "text_pair": text.pair})
        return rows
