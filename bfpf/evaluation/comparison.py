"""What changed between two sets of answers for the same rows."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from ..data.examples import Span
from ..inference.results import Change, Comparison, RuleEffect
from .intervals import paired_p_value
from .outcomes import Outcome, scores_of


def compare(old: Sequence[Outcome], new: Sequence[Outcome]) -> Comparison:
    """A row is right only if all of its labels or entities are."""
    changed = [(before, after) for before, after in zip(old, new, strict=True) if before.answer != after.answer]
    if new[0].gold is None:
        before, after = _shares(old), _shares(new)
        shares = {name: {"old": before.get(name, 0.0), "new": after.get(name, 0.0)} for name in sorted(before | after)}
        return {"changed": len(changed), "shares": shares, "rows": [_change(*pair) for pair in changed]}
    rows: list[Change] = [
        {
            **_change(before, after),
            "gold": after.shown(after.gold or frozenset()),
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
    names = ({own.label if isinstance(own, Span) else str(own) for own in outcome.answer} for outcome in outcomes)
    return {name: count / len(outcomes) for name, count in Counter(name for own in names for name in own).items()}


def rule_effects(plain: Sequence[Outcome], ruled: Sequence[Outcome]) -> list[RuleEffect]:
    """For each rule that matched, the answers that it made right and wrong. Each entity or added label counts."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for before, after in zip(plain, ruled, strict=True):
        for label, rule in after.result.get("rules", {}).items():
            counts[rule].update(_effect(label, before, after))
        if "label" in after.result and (decided := after.result.get("rule")):
            fixed, broken = after.is_right and not before.is_right, before.is_right and not after.is_right
            counts[decided].update({"matched": 1, "fixed": int(fixed), "broken": int(broken)})
        for entity in (own for own in after.result.get("entities", ()) if "rule" in own):
            counts[entity["rule"]].update(_effect(Span(entity["start"], entity["end"], entity["label"]), before, after))
    return [
        {"rule": rule, "matched": own["matched"], "fixed": own["fixed"], "broken": own["broken"]}
        for rule, own in sorted(counts.items(), key=lambda item: (-item[1]["broken"], -item[1]["fixed"]))
    ]


def _effect(added: Span | str, before: Outcome, after: Outcome) -> dict[str, int]:
    is_new, is_right = added not in before.answer, added in (after.gold or ())
    return {"matched": 1, "fixed": int(is_new and is_right), "broken": int(is_new and not is_right)}
