"""`--no-texts`: a report that quotes nothing."""

from copy import deepcopy

from ..evaluation.words import words_of
from ..storage.trained import FEWEST_TEXTS
from .contents import Report


def without_texts(report: Report) -> Report:
    """A word or an entity stays only if several rows have it, since a rarer one could give a text away."""
    report, names = deepcopy(report), {}
    for group in report["new_groups"]:
        texts, name = list(map(words_of, group["texts"])), " · ".join(group["words"][:3])
        group["words"] = [word for word in group["words"] if sum(word in own for own in texts) >= FEWEST_TEXTS]
        group["texts"], group["quotes"], names[name] = [], [], " · ".join(group["words"][:3])
    for complaint in report["fix_first"]["complaints"]:
        complaint["quotes"], complaint["name"] = [], complaint["label"] or names[complaint["name"]]
        if "together_with" in complaint:
            complaint["together_with"] = [names.get(name, name) for name in complaint["together_with"]]
    for column in report["columns"].values():
        column["quotes"] = {}
        for part in (column, *(part for groups in column["by"].values() for part in groups.values())):
            if "entities" in part:
                part["entities"] = [mention for mention in part["entities"] if mention["rows"] >= FEWEST_TEXTS]
        for by in (by for by in column["by"] if "entities" in report["columns"].get(by, ())):
            column["by"][by] = {group: part for group, part in column["by"][by].items() if part["rows"] >= FEWEST_TEXTS}
    return {**report, "proposed_aliases": [], "has_texts": False}
