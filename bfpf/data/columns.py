"""Finding the text, the second text and the label among a file's columns."""

import re
import shlex
import unicodedata
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from ..messages import InputError, listed
from .options import ReadOptions, Role

# An earlier line wins over a later one. Two names of one line in the same file are ambiguous.
_NAMES: dict[Role, tuple[str, ...]] = {
    "text": (
        "text",
        "sentence sentence1 content review 文本 内容 句子 评论 正文",
        "text1 text_a sentence_a premise question1 originaltext 文本1 句子1",
        "query comment feedback utterance 反馈 评价 留言 意见 內容 評論",
    ),
    "pair": ("text_pair", "sentence2 文本2 句子2", "text2 text_b sentence_b question2"),
    "label": (
        "label",
        "labels",
        "人工标注 人工标签 人工標註 标注结果",
        "标签 標籤",
    ),
}
# Any of these may be what people labelled, as may a header with a label's ending, so two of them are ambiguous.
_LABEL_NAMES = (
    "category categories class intent sentiment topic topics choice "
    "类别 分类 标注 情感 意图 主题 问题类型 反馈类型 投诉类型 類別 分類"
)
# Last come the headers that end in one of these, such as 反馈内容 and 一级分类.
_ENDINGS: dict[Role, tuple[str, ...]] = {
    "text": ("内容", "文本", "正文", "_text"),
    "pair": (),
    "label": ("标签", "类别", "分类", "_label"),
}
_SENTENCE = re.compile("[,。!?]|^(?=.{7}).*[未没无不很太]")  # such as the default review 此用户未填写评价内容
_PARTNERS = {"query": "title", "premise": "hypothesis"}  # These are a second text only beside their first.
PREDICTED = ("predicted_", "预测")  # how the columns that `predict --out` adds begin


class Columns(NamedTuple):
    text: str
    pair: str | None
    label: str | None


@lru_cache(maxsize=4096)
def normalised(name: object) -> str:
    return unicodedata.normalize("NFKC", str(name)).replace("\ufeff", "").strip().casefold()


def usual(role: Role, names: Iterable[str]) -> list[str]:
    """The best of `names` for this role, going by the usual names alone."""
    plain = [(name, normalised(name)) for name in names]
    for line in _NAMES[role]:
        if found := [name for name, key in plain if key in line.split()]:
            return found
    found = [
        name
        for name, key in plain
        if (role == "label" and key in _LABEL_NAMES.split())
        or (key.endswith(_ENDINGS[role]) and len(key) <= 20 and not (key.startswith(PREDICTED) or is_sentence(key)))
    ]
    return [name for name in found if not normalised(name).startswith("final_")] or found


def is_sentence(cell: str) -> bool:
    return bool(_SENTENCE.search(normalised(cell)))


def is_named_by_its_ending(name: str) -> bool:
    return normalised(name) not in " ".join(_NAMES["text"]).split() and bool(usual("text", [name]))


def is_nameless(name: str) -> bool:
    """Whether a column has no header of its own."""
    return bool(re.fullmatch(r"|column \d+", normalised(name)))


def is_further_label(name: str) -> bool:
    """Such as 标签2, beside a column that is read as the label."""
    return bool(usual("label", [re.sub(r"[\s_.]*[\d一二三四五]+$", "", name)])) and not usual("label", [name])


def label_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    """The columns of marks that `--multi-label --label-column 价格,油耗` names, if the file has them all."""
    wanted = {normalised(name) for name in re.split("[,，、]", options.label or "")}
    found = [name for name in names if normalised(name) in wanted]
    return found if options.multi_label and len(found) == len(wanted) > 1 else []


def candidates(role: Role, names: Sequence[str], options: ReadOptions) -> list[str]:
    if chosen := options.named(role):
        found = [name for name in names if normalised(name) == normalised(chosen)]
        if found or role in options.required:
            return found
    taken = {normalised(name) for name in (options.text, options.pair, options.label) if name}
    return usual(role, [name for name in names if normalised(name) not in taken])


def header_score(names: Sequence[str], options: ReadOptions) -> int:
    """How many of the three roles a row names, or 0 if it names no text."""
    return sum(bool(candidates(role, names, options)) for role in _NAMES) if candidates("text", names, options) else 0


def find_columns(names: Sequence[str], options: ReadOptions, wants_label: bool, where: str) -> Columns:
    def only(role: Role) -> str | None:
        found = candidates(role, names, options)
        if len(found) > 1:
            each = ", and for all of them, use `bfpf train model` with a --target for each" * (role == "label")
            raise InputError(
                f"{where}: {listed(found)} could each be the {role}. Choose one, as in --{role}-column "
                f"{shlex.quote(found[0].strip()[:40])}{each}."
            )
        if not found and (role == "text" or (options.named(role) and role in options.required)):
            raise InputError(
                f"{where}: no {options.named(role) or role!r} among {listed([str(name) for name in names])}. "
                f"Name the column with --{role}-column."
            )
        return found[0] if found else None

    text = only("text")
    assert text is not None
    partner = next((name for name in names if normalised(name) == _PARTNERS.get(normalised(text))), None)
    has_one_label = wants_label and not label_columns(names, options)
    return Columns(text, only("pair") or partner, only("label") if has_one_label else None)


def require_named_columns(options: ReadOptions) -> None:
    """Each file of a run may have the named columns or the usual ones, but a name that none has is mistyped."""
    for role in _NAMES:
        name, seen = options.named(role), sorted(options.columns_seen)
        is_there = not name or normalised(name) in map(normalised, seen)
        if seen and not is_there and not (role == "label" and label_columns(seen, options)):
            raise InputError(f"--{role}-column: no file has {name!r:.40}. Their columns are {listed(seen, 20)}.")
