"""Another model's answers for the sheet's texts: from a file, such as an LLM's, or from a trained model."""

from ..answers.store import key_of
from ..data.columns import normalised
from ..data.options import ReadOptions, Source
from ..inference.predictor import chunks
from ..messages import InputError
from ..storage.trained import example_hash
from ..targets.base import Answer
from ..targets.kinds import as_option, described
from ..targets.reading import read_sheet
from ..tasks.loading import load_model
from .result import Given
from .workspace import Workspace


def read_answers(work: Workspace, source: Source, reading: ReadOptions) -> dict[str, dict[str, Answer]]:
    """By target, and then by each text's hash."""
    sheet = read_sheet(source, work.answers.targets, reading.for_other_file("train"), may_be_new=True)
    answers = {
        target.name: {key_of(row): answer for row, answer in zip(*sheet.of(target), strict=True)}
        for target in work.answers.targets
    }
    if not any(key in work.sheet.numbers for given in answers.values() for key in given):
        raise InputError(f"{sheet.reader.name}: has no label for any text of this sheet. Check its columns.")
    return answers


def model_answers(work: Workspace, name: Source) -> Given:
    """The model may have further targets."""
    model, targets = load_model(str(name), "can be audited"), work.answers.targets
    by_option = {normalised(as_option(target)): target for target in model.targets}
    theirs = [by_option.get(normalised(as_option(target))) for target in targets]
    if len(targets) == len(model.targets) == 1 and not (targets[0].name and model.targets[0].name):
        theirs = [target for target in model.targets if target.kind == targets[0].kind] or [None]
    if not all(theirs):
        raise InputError(
            f"{name} is {described(model.targets)}, and this sheet is labelled for {described(targets)}. Give --target "
            "for some of the model's columns."
        )
    audited = (
        row
        for row, key in zip(work.sheet.texts, work.sheet.keys, strict=True)
        if any(verdicts.audited(key) for verdicts in work.answers.of.values())
    )
    if seen := sum(example_hash(row) in (model.trained_on or ()) for row in audited):
        raise InputError(
            f"{name} was trained on {seen:,} of the audit's rows, which cannot measure it. Name a new file with "
            "--answers."
        )
    answers: dict[str, dict[str, Answer]] = {target.name: {} for target in targets}
    for rows in chunks(work.sheet.texts):
        outputs = model.outputs(rows)
        for target, own in zip(targets, filter(None, theirs), strict=True):
            answers[target.name].update(zip(map(key_of, rows), model.answers(own, outputs), strict=True))
    return Given(answers, model.id)
