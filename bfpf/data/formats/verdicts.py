"""What annotation tools say about a row beside its label: that it was rejected, is in dispute, or is untouched."""

from collections.abc import Mapping, Sequence

from ...messages import InputError
from ..options import ReadOptions

_RESPONSES = ".responses"


def is_rejected(record: Mapping[str, object]) -> bool:
    """Prodigy keeps the label or the span that was proposed, whatever the person made of it."""
    return record.get("answer") in ("reject", "ignore") or record.get("status") == "discarded"


def responses(record: Mapping[str, object], column: str | None) -> list[object] | None:
    """Argilla's column for a question has an answer for each person. These are the ones that were submitted."""
    if not (column and column.endswith(_RESPONSES) and isinstance(answers := record.get(column), list)):
        return None
    states = record.get(f"{column}.status")
    states = states if isinstance(states, list) else ["submitted"] * len(answers)
    return [answer for answer, state in zip(answers, states, strict=False) if state == "submitted"]


def is_doccanos(record: Mapping[str, object]) -> bool:
    """Its exports have an id, and comments, relations, or a list under `label`."""
    has_lists = any(isinstance(record.get(key), list) for key in ("Comments", "comments", "label"))
    spans = record.get("entities")
    has_offsets = isinstance(spans, list) and any(isinstance(span, dict) and "start_offset" in span for span in spans)
    return "Comments" in record or ("id" in record and (has_lists or has_offsets))


def empty_means_none(options: ReadOptions, where: str, count: int) -> bool:
    """For doccano's empty lists, where a text may have no label."""
    if options.empty_lists is None:
        raise InputError(
            f"{where}: doccano writes [] both for a text that has none of the labels and for one that nobody has "
            f"annotated ({count:,} such rows). Say which with --empty-lists none or --empty-lists unlabelled."
        )
    return options.empty_lists == "none"


def refuse_verdicts_as_labels(name: str, records: Sequence[Mapping[str, object]], column: str | None) -> None:
    """Label Sleuth has a row for each text and class, whose `label` only says whether the text is of that class."""
    marks = {str(record.get(column or "") or "").lower() for record in records}
    if marks <= {"true", "false", "1", "0", ""} and len({str(record.get("category_name")) for record in records}) > 1:
        raise InputError(
            f"{name}: {column!r} only says whether a text is of the class in 'category_name'. Keep the rows where it "
            "is true, delete that column, and head 'category_name' as `label`."
        )
