"""Label Studio's exports. The full JSON keeps a task's text under `data`; JSON-MIN and CSV have a row an annotation."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from ...messages import InputError, listed
from ..columns import usual
from ..options import Want

EARLIER = "the task has several annotations, and only the newest is read"
_OWN_KEYS = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


def is_task(record: Mapping[str, object]) -> bool:
    return isinstance(record.get("data"), Mapping)


def flattened(
    task: Mapping[str, Any], want: Want, question: str | None, leave_out: Callable[[str], None]
) -> dict[str, object]:
    """The task's data, with its newest annotation in place of any labels that were imported with it.

    `question` picks one of the labelling form's questions by its name. `leave_out` is told of each unused answer.
    """
    outer = {key: value for key, value in task.items() if key not in ("data", "annotations", "completions")}
    record = {**task["data"], **outer}
    texts = [name for name, value in task["data"].items() if isinstance(value, str)]
    if len(texts) == 1 and not usual("text", record):
        record["text"] = record[texts[0]]
    annotations = task.get("annotations", task.get("completions"))
    done = [one for one in annotations or () if not one.get("was_cancelled")]
    if want is Want.TEXTS or not done:
        return record
    if len(done) > 1:
        leave_out(EARLIER)

    answers: dict[str | None, list[object]] = {}
    is_picked = question not in (None, "label", *record)
    for result in max(reversed(done), key=recency)["result"]:
        value, name = result.get("value", {}), result.get("from_name")
        found = _entities(value) if want is Want.ENTITIES else _choices(value)
        if found is None:
            leave_out(f"the answers to {name or result.get('type')!r:.40} are not {want.value}, so they are left out")
        elif not is_picked or name == question:
            answers[name] = [*answers.get(name, ()), *found]
    joined = [answer for own in answers.values() for answer in own]
    if want is Want.ENTITIES:
        return {**record, "entities": joined}
    if len(answers) > 1:
        raise InputError(f"the questions {listed(list(map(str, answers)))} are answered. Pick one with --label-column.")
    imported = usual("label", record)
    kept = {name: value for name, value in record.items() if name not in imported}
    return {**kept, question if question and question not in kept else "label": joined or None}


def _entities(value: Mapping[str, Any]) -> list[object] | None:
    """Other answers about a region, such as a note or a choice, have its offsets too."""
    names = value.get("labels", value.get("hypertextlabels", value.get("label")))
    return [{**value, "labels": names}] if "start" in value and names is not None else None


def _choices(value: Mapping[str, Any]) -> list[object] | None:
    if "start" in value or not {"choices", "taxonomy"} & value.keys():
        return None
    return [*value.get("choices", ()), *({"taxonomy": [path]} for path in value.get("taxonomy", ()))]


def recency(annotation: Mapping[str, object]) -> tuple[str, int]:
    """By the time, which is in ISO 8601, and then by the id. An export has them in any order."""
    number = str(annotation.get("annotation_id", annotation.get("id")))
    return str(annotation.get("updated_at") or annotation.get("created_at") or ""), int(
        number
    ) if number.isdecimal() else 0


def task_id(record: Mapping[str, object]) -> object:
    """In the short forms, the rows of one task share this, and the newest of them counts."""
    return record.get("id") if "annotation_id" in record else None


def is_annotated(record: Mapping[str, object]) -> bool:
    """The short forms leave out an empty list of spans, so only the annotation's id shows that there is one."""
    return record.get("annotation_id") not in (None, "")


def answer_key(record: Mapping[str, object], text_key: str) -> str | None:
    """In the short forms, the answer's column has whatever name the labelling form gave it."""
    others = [key for key in record if key not in (*_OWN_KEYS, text_key)] if "annotation_id" in record else []
    if len(others) > 1:  # The task's other data are plain values.
        others = [key for key in others if re.search(r"""['"](labels|choices|taxonomy)['"]:""", str(record[key]))]
    return others[0] if len(others) == 1 else None
