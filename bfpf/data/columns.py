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
WRITTEN = (*PREDICTED, "final_")  # and those of any sheet that BFPF writes
_ADDED = (*WRITTEN, "(")  # The last is for the input's other columns in a review sheet.
_OF_A_PRODUCT = re.compile("(商品|产品|宝贝|店铺|product|item|sku).?(标题|名|描述|title|name|desc)")
_FURTHER_TEXT = re.compile("追评|追評|追加|补充|標題|标题|描述|title|subject")


class Columns(NamedTuple):
    texts: tuple[str, ...]  # those that are joined into the text
    pair: str | None
    label: str | None

    @property
    def text(self) -> str:
        """As `--text-column` would name it."""
        return ",".join(self.texts)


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


def may_hold_text(name: str, cell: object) -> bool:
    """Whether a cell of a column that is not read looks like what a person wrote, by its header or by itself."""
    if not isinstance(cell, str) or not re.search(r"[^\W\d]", cell):
        return False
    if normalised(name).startswith(_ADDED) or _OF_A_PRODUCT.search(normalised(name)):
        return False
    is_written = len(cell) >= 5 and is_sentence(cell) and re.search("[一-鿿]{2}|[a-z]+ [a-z]+ [a-z]+", cell)
    return bool(usual("text", [name]) or _FURTHER_TEXT.search(normalised(name)) or is_written)


def listed_names(option: str | None) -> list[str]:
    """Those in an option such as `标题,内容`."""
    return list(dict.fromkeys(filter(None, map(normalised, re.split("[,，、]", option or "")))))


def joined_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    """Those that the file has of the columns in `--text-column 标题,内容`. A header may hold a comma of its own."""
    spelled, wanted = {normalised(name): name for name in reversed(names)}, listed_names(options.text)
    if len(wanted) < 2 or normalised(options.text) in spelled:
        return []
    found = [spelled[name] for name in wanted if name in spelled]
    if found and len(found) < len(wanted) and not options.demands_text_column:
        found += usual("text", [name for name in names if name not in found])[:1]
    return found


def label_columns(names: Sequence[str], options: ReadOptions) -> list[str]:
    """The columns of marks that `--multi-label --label-column 价格,油耗` names, if the file has them all."""
    wanted = listed_names(options.label)
    found = [name for name in names if normalised(name) in wanted]
    return found if options.multi_label and len(found) == len(wanted) > 1 else []


def candidates(role: Role, names: Sequence[str], options: ReadOptions) -> list[str]:
    if role == "text" and (joined := joined_columns(names, options)):
        return joined[:1]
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
            each += f", or join them with --text-column {text_option(found)}" * (role == "text")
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
    texts, pair = tuple(joined_columns(names, options) or [text]), only("pair") or partner
    return Columns(texts, None if pair in texts else pair, only("label") if has_one_label else None)


def text_option(names: Iterable[str]) -> str:
    option = ",".join(name.strip()[:40] for name in names)
    return option if re.fullmatch(r"[\w,]+", option) else shlex.quote(option)


def require_named_columns(options: ReadOptions) -> None:
    """Each file of a run may have the named columns or the usual ones, but a name that none has is mistyped."""
    for role in _NAMES:
        name, seen = options.named(role), sorted(options.columns_seen)
        headers = set(map(normalised, seen))
        is_there = not name or normalised(name) in headers or (role == "text" and headers >= set(listed_names(name)))
        if seen and not is_there and not (role == "label" and label_columns(seen, options)):
            raise InputError(f"--{role}-column: no file has {name!r:.40}. Their columns are {listed(seen, 20)}.")
