"""What changed between two sets of answers for the same rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..data.examples import Span
from ..targets.results import Change, Comparison, RuleEffect
from .intervals import paired_p_value
from .outcomes import Outcome, scores_of


def compare(old: Sequence[Outcome], new: Sequence[Outcome]) -> Comparison:
    """A row is right only if all of its labels or entities are."""
    changed = [
        (before, after) for before, after in zip(old, new, strict=True) if set(before.answer) != set(after.answer)
    ]
    if new[0].gold is None:
        before, after = _shares(old), _shares(new)
        shares = {name: {"old": before.get(name, 0.0), "new": after.get(name, 0.0)} for name in sorted(before | after)}
        return {"changed": len(changed), "shares": shares, "rows": [_change(*pair) for pair in changed]}
    rows: list[Change] = [
        {
            **_change(before, after),
            "gold": after.shown(after.gold or ()),
            "kind": "fixed" if after.is_right else "broken",
        }
        for before, after in changed
        if before.is_right or after.is_right
    ]
    fixed = sum(row["kind"] == "fixed" for row in rows)
    broken = len(rows) - fixed
    return {
        "fixed": fixed,
        "broken": broken,
        "p_value": paired_p_value(fixed, broken),
        "old": scores_of(old),
        "rows": rows,
    }


def _change(old: Outcome, new: Outcome) -> Change:
    change = Change(row=new.row.row, text=new.row.text, old=old.shown(old.answer), new=new.shown(new.answer))
    return change if new.row.pair is None else {**change, "text_pair": new.row.pair}


def _shares(outcomes: Sequence[Outcome]) -> dict[str, float]:
    """The fraction of the rows that have each label, or an entity of each type."""
    names = (name for outcome in outcomes for name in set(outcome.column.names(outcome.answer)))
    return {name: count / len(outcomes) for name, count in Counter(names).items()}


def rule_effects(plain: Sequence[Outcome], ruled: Sequence[Outcome]) -> list[RuleEffect]:
    """For each rule that matched, the answers that it made right and wrong. Each entity or added label counts."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for before, after in zip(plain, ruled, strict=True):
        for label, rule in after.part.get("rules", {}).items():
            counts[rule].update(_effect(label, before, after))
        if "label" in after.part and (decided := after.part.get("rule")):
            fixed, broken = after.is_right and not before.is_right, before.is_right and not after.is_right
            counts[decided].update({"matched": 1, "fixed": int(fixed), "broken": int(broken)})
        for entity in (entity for entity in after.part.get("entities", ()) if "rule" in entity):
            counts[entity["rule"]].update(_effect(Span(entity["start"], entity["end"], entity["label"]), before, after))
    return [
        {"rule": rule, "matched": effect["matched"], "fixed": effect["fixed"], "broken": effect["broken"]}
        for rule, effect in sorted(counts.items(), key=lambda item: (-item[1]["broken"], -item[1]["fixed"]))
    ]


def _effect(added: Span | str, before: Outcome, after: Outcome) -> dict[str, int]:
    is_new, is_right = added not in before.answer, added in (after.gold or ())
    return {"matched": 1, "fixed": int(is_new and is_right), "broken": int(is_new and not is_right)}
