"""Warnings about examples that were read correctly but are probably not what the user meant."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from importlib.util import find_spec

from ..messages import listed, log
from .examples import Example
from .texts import token_count

_MOST_SHOWN = 5


def canonical(label: str) -> str:
    """What two spellings of one label have in common."""
    plain = re.sub(r"[\s_\-\u200b-\u200f\u2060\ufeff]+(?!\d)", "", unicodedata.normalize("NFKC", label).casefold())
    plain = plain.rstrip(".。") or plain
    return (
        str(int(number[1])) if (number := re.fullmatch(r"([-+]?\d{1,200})(\.0+)?", plain.replace("−", "-"))) else plain
    )


def as_known(labels: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """Each label as a model spells it. One file may write as 1.0 the number that another writes as 1."""
    numbers = {canonical(label): label for label in known if re.fullmatch(r"[-+−]?[\d.]+", label)}
    return {label: label if label in known else numbers.get(canonical(label), label) for label in labels}


@cache
def _simplifier() -> Callable[[str], str]:
    if not find_spec("opencc"):  # An export's small install does without it.
        return str
    from opencc import OpenCC

    return OpenCC("t2s").convert


def plain_spelling(name: str) -> str:
    """What twins have in common."""
    return _simplifier()(canonical(name))


def as_twins(labels: Iterable[str], known: Sequence[str]) -> dict[str, str]:
    """Each label as its twin among the `known` is spelled, such as 质量 for 質量."""
    spellings = {plain_spelling(label): label for label in known}
    return {label: label if label in known else spellings.get(plain_spelling(label), label) for label in labels}


def warn_of_twins(name: str, labels: Iterable[str]) -> None:
    spellings = defaultdict(list)
    for label in dict.fromkeys(labels):
        spellings[plain_spelling(label)].append(label)
    for twins in [group for group in spellings.values() if len(group) > 1][:_MOST_SHOWN]:
        log.warning(f"{name}: {listed(twins)} are likely twins, but are kept as different labels. Spell them alike.")


def disagreeing(texts: Sequence[Example], answers: Sequence[Hashable]) -> list[list[Example]]:
    """The groups of rows that have the same text and different answers."""
    first: dict[tuple[str, str | None], Hashable] = {}
    groups: dict[tuple[str, str | None], list[Example]] = {}
    for example, answer in zip(texts, answers, strict=True):
        key = example.text.strip(), example.pair
        if first.setdefault(key, answer) != answer:
            groups[key] = []
    for example in texts if groups else ():
        if (key := (example.text.strip(), example.pair)) in groups:
            groups[key].append(example)
    return list(groups.values())


def warn_of_disagreement(name: str, texts: Sequence[Example], answers: Sequence[Hashable]) -> None:
    if groups := disagreeing(texts, answers):
        shown = "; ".join(
            " and ".join(f"row {row.row}" for row in group[:_MOST_SHOWN]) for group in groups[:_MOST_SHOWN]
        )
        log.warning(
            f"{name}: duplicates whose labels disagree ({len(groups):,} such texts): {shown}. Keep one of each."
        )


def label_set(example: Example) -> Hashable:
    return example.label if example.labels is None else frozenset(example.labels)


def check_labels(name: str, rows: Sequence[Example]) -> None:
    examples = [row for row in rows if row.is_labelled]
    warn_of_twins(name, (label for example in examples for label in example.all_labels))
    warn_of_disagreement(name, examples, [label_set(example) for example in examples])


def warn_of_cut_texts(rows: Sequence[Example], max_length: int) -> None:
    long = (row for row in rows if 3 * (len(row.text) + len(row.pair or "")) > max_length)
    if cut := [row for row in long if token_count(row, max_length + 1) > max_length]:
        log.warning(
            f"{cut[0].where}: will be cut to {max_length:,} tokens (about {len(cut):,} such texts). A larger "
            "--max-length reads more."
        )
