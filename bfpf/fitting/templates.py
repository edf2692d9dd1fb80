"""Templates as people write them, and the ones used when they write none."""

import re

from modeling_bfpf.configuration_bfpf import MAX_SLOTS
from modeling_bfpf.template import MASK, PAIR, TEXT, slot_id
from tokenization_bfpf import BfpfTokenizer

from ..messages import InputError
from ..storage.emoji import reads_chinese

_MARKS = {"{text}": TEXT, "{text_pair}": PAIR, "[MASK]": MASK}
_PART = re.compile(r"(\{\w*\}|\[MASK\]|\[unused\d+\])")
_MOST_MASKS = 8

# One template serves every task, so that the features do not depend on the labels. Its first mask asks for a
# sentiment, and its last ones for a topic, as a web page's title names it.
_FOR_TEACHER = {
    ("zh", False): "{text}。太[MASK]了！_[MASK][MASK]频道",
    ("zh", True): "「{text}」？[MASK]，「{text_pair}」的意思[MASK]同。",
    ("en", False): "{text}. It was [MASK]! This is about [MASK].",
    ("en", True): "{text}? [MASK], {text_pair}",
}


def for_student(prompt_length: int, pairs: bool) -> str:
    """The shortest template, since each of its tokens costs time in every prediction."""
    slots = "".join(f"[unused{number + 1}]" for number in range(prompt_length))
    return slots + "[MASK]{text}" + ("[SEP]{text_pair}" if pairs else "")


def for_base(prompt_length: int) -> str:
    """The mask takes the last slot's place. So a text has its usual positions, and no mask in it is taken for this."""
    return for_student(max(0, prompt_length - 1), pairs=False)


def for_teacher(tokenizer: BfpfTokenizer, pairs: bool) -> str:
    return _FOR_TEACHER["zh" if reads_chinese(tokenizer) else "en", pairs]


def mask_runs(template: str) -> list[int]:
    """The length of each run of mask positions."""
    return [run.count("[MASK]") for run in re.findall(r"(?:\[MASK\]\s*)+", template)]


def check(template: str, pairs: bool) -> None:
    marks = _PART.findall(template)
    problems = [f"{mark} means nothing" for mark in marks if mark[0] == "{" and mark not in _MARKS]
    if marks.count("{text}") != 1:
        problems.append("it needs {text} once")
    if not 1 <= marks.count("[MASK]") <= _MOST_MASKS:
        problems.append(f"it needs from 1 to {_MOST_MASKS} [MASK] for the label")
    if marks.count("{text_pair}") > pairs:
        problems.append("{text_pair} may stand once, and only if the examples are pairs")
    if any(mark.startswith("[unused") and not 1 <= int(mark[7:-1]) <= MAX_SLOTS for mark in marks):
        problems.append(f"slots run from [unused1] to [unused{MAX_SLOTS}]")
    if problems:
        raise InputError(f"--template {template!r}: {problems[0]}. An example: '[unused1]很[MASK]。{{text}}'.")


def compile_template(template: str, tokenizer: BfpfTokenizer) -> list[int]:
    ids = []
    for part in _PART.split(template):
        if part in _MARKS:
            ids.append(_MARKS[part])
        elif _PART.fullmatch(part):
            ids.append(slot_id(int(part[7:-1])))
        else:
            ids += tokenizer.encode(part, add_special_tokens=False)
    if len(ids) > tokenizer.model_max_length // 2:
        raise InputError(f"--template is {len(ids)} tokens long and leaves little room for the text. Shorten it.")
    return ids
