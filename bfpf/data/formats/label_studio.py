"""Label Studio's exports. The full JSON keeps a task's text under `data`; JSON-MIN and CSV have a row an annotation."""

from collections.abc import Mapping
from typing import Any

from ..columns import usual
from ..options import Want

_OWN_KEYS = ("id", "annotation_id", "annotator", "created_at", "updated_at", "lead_time", "agreement")


def is_task(record: Mapping[str, object]) -> bool:
    return isinstance(record.get("data"), Mapping)


def flattened(task: Mapping[str, Any], want: Want) -> dict[str, object]:
    """The task's data, with its last annotation in place of any labels that were imported with it."""
    outer = {key: value for key, value in task.items() if key not in ("data", "annotations", "completions")}
    record = {**task["data"], **outer}
    texts = [name for name, value in task["data"].items() if isinstance(value, str)]
    if len(texts) == 1 and not usual("text", record):
        record["text"] = record[texts[0]]
    annotations = task.get("annotations", task.get("completions"))
    done = [one for one in annotations or () if not one.get("was_cancelled")]
    if want is Want.TEXTS or not done:
        return record
    values = [result.get("value", {}) for result in done[-1]["result"]]
    if want is Want.ENTITIES:
        return {**record, "entities": [value for value in values if "start" in value]}
    choices = [choice for value in values for choice in value.get("choices", ())]
    choices += [path[-1] for value in values for path in value.get("taxonomy", ())]
    imported = usual("label", record)
    return {**{key: value for key, value in record.items() if key not in imported}, "label": choices or None}


def task_id(record: Mapping[str, object]) -> object:
    """In the short forms, the rows of one task share this, and the last of them counts."""
    return record.get("id") if "annotation_id" in record else None


def is_annotated(record: Mapping[str, object]) -> bool:
    """The short forms leave out an empty list of spans, so only the annotation's id shows that there is one."""
    return record.get("annotation_id") not in (None, "")


def answer_key(record: Mapping[str, object], text_key: str) -> str | None:
    """In the short forms, the answer's column has whatever name the labelling form gave it."""
    others = [key for key in record if key not in (*_OWN_KEYS, text_key)]
    return others[0] if "annotation_id" in record and len(others) == 1 else None
