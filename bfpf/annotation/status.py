"""How far the labelling is, which the page shows after every step."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..answers.log import Event
from ..targets.base import Target
from .queue import Queue
from .result import Given
from .tally import NO_LABEL
from .workspace import Workspace


def status_of(work: Workspace, queue: Queue, given: Given) -> dict[str, Any]:
    """`given` are the labels of another model, if those are what is audited."""
    targets = [_target_status(work, target, given) for target in work.targets]
    tallies, audits = list(map(work.tally, work.targets)), list(map(queue.audit_of, work.targets))
    audited = {
        number
        for tally in tallies
        for key in tally.verdicts.drawn.keys() & tally.verdicts.deciding.keys()
        if tally.verdicts.deciding[key].how == "audit" and (number := work.sheet.numbers.get(key)) in tally.in_sheet
    }
    sizes = [len(audit.answers) * (audit.reason != "picked rows") for audit in audits]
    # A column that people have filled, such as one of stars, needs no audit.
    needed = [size for size, tally in zip(sizes, tallies, strict=True) if len(tally.in_sheet) < len(work.sheet.records)]
    return {
        "texts": len(work.sheet.records),
        "answered": int(np.any([tally.is_answered for tally in tallies], 0).sum()),
        "audited": len(audited),
        "departed": len(set().union(*(tally.departed for tally in tallies))),
        "labels": targets[0]["labels"],
        "multi_label": targets[0]["kind"] == "several",
        "targets": targets,
        "audit_rows": min(needed or sizes),
        "audit_owed": max(len(audit.owed) for audit in audits),
        "awaits_parts": any(audit.reason == "other parts" for audit in audits),
        "person": work.answers.person,
        "parts": queue.parts,
        "last_step": described(work.answers.last_step),
        "base_features": min(work.learner.answerable, len(work.sheet.records)),
        "features": work.learner.teacher_read,
        "features_left": work.learner.teacher_left,
        "failure": work.learner.failure,
        "version": work.answers.version,
    }


def _target_status(work: Workspace, target: Target, given: Given) -> dict[str, Any]:
    tally, others = work.tally(target), given.answers.get(target.name)
    verdicts, keys = tally.verdicts, work.sheet.keys
    in_dispute = Counter(
        name
        for key in verdicts.disputed
        for name in {name for said in verdicts.said[key].values() for name in target.names(said.answer)}
    )
    labels = [
        {
            "name": name,
            "count": tally.in_sheet.counts[name],
            "taught": tally.training.counts[name],  # without the audit, and with earlier months
            "answers": tally.everywhere.counts[name] + in_dispute[name],  # which renaming or deleting it would change
            "description": verdicts.labels.get(name, ""),
        }
        for name in dict.fromkeys([*verdicts.labels, *target.labels])
    ]
    open_texts = np.flatnonzero(~tally.is_answered & (work.sheet.repeats > 0)).tolist() if others else ()
    return {
        "name": target.name,
        "kind": target.kind,
        "labels": labels,
        "answered": len(tally.in_sheet),
        "taught": len(tally.training),
        "none": tally.in_sheet.counts[NO_LABEL],
        "disputed": len(verdicts.disputed),
        "is_given": bool(others),
        "unlabelled": sum(keys[number] not in (others or ()) for number in open_texts),
    }


def described(step: Sequence[Event]) -> dict[str, Any] | None:
    """A step as the page names it: by the event that the person meant, and how many texts it has."""
    if not step:
        return None
    main = min(
        step[:100], key=lambda event: ("term", "rename", "answer", "skip", "add", "release").index(event["event"])
    )
    about = {name: main.get(name) for name in ("step", "tab", "event", "label", "old", "new", "description")}
    return {
        **about,
        "text": main.get("text", "")[:20],
        "texts": len({event["key"] for event in step if "answer" in event}),
    }
