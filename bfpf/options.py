"""The options that several commands share. Each is declared here once, for the command and for its Python twin."""

import functools
import inspect
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, TypedDict, TypeVar, cast, get_args

from .data.options import ReadOptions, Reviewed, Source
from .storage.folders import Name

Function = TypeVar("Function", bound=Callable[..., Any])


class About(NamedTuple):
    help: str
    default: object = None


class TextReading(TypedDict, total=False):
    text_column: Annotated[str | None, About("The header of the texts, if it is not a usual one. A,B joins two.")]
    encoding: Annotated[str | None, About("The files' encoding, such as gbk, if it is not detected correctly.")]
    sheet: Annotated[str | None, About("The sheet to read, if a workbook has several.")]


class Reading(TextReading, total=False):
    pair_column: Annotated[str | None, About("The header of the second texts.")]


class LabelReading(Reading, total=False):
    label_column: Annotated[str | None, About("The header of the labels, if it is not a usual one.")]


class Opening(TypedDict, total=False):
    base: Annotated[Name | None, About("An adapter's backbone, if it has moved.")]


class Ruling(Opening, total=False):
    rules: Annotated[Source | None, About("A table of label, and word or pattern. A match wins over the model.")]


class ModelReading(Opening, Reading, total=False):
    pass


class ReviewReading(Opening, LabelReading, total=False):
    pass


class RuledReading(Ruling, LabelReading, total=False):
    pass


class Steps(TypedDict, total=False):
    seed: Annotated[int, About("The seed of every random choice.", 0)]
    learning_rate: Annotated[float | None, About("The peak learning rate.")]
    batch_size: Annotated[int | None, About("Rows in a step, over all processes.")]
    epochs: Annotated[float | None, About("Passes over the data.")]
    max_steps: Annotated[int | None, About("Steps to take, in place of `epochs`.")]
    save_steps: Annotated[int | None, About("Steps between checkpoints. By default, one is saved each minute.")]
    compile: Annotated[bool, About("Train under torch.compile.", False)]


class Pretraining(Steps, TextReading, total=False):
    pass


class Learning(TypedDict, total=False):
    quick: Annotated[bool, About("Use no teacher. On the default base, that takes seconds and no network.", False)]
    base: Annotated[Name | None, About("A BFPF or BERT checkpoint to build on, in place of the default.")]
    parent: Annotated[
        Name | Sequence[Name] | None,
        About("An encoder that learns from the examples and then teaches, in place of BERT. Several form a committee."),
    ]
    max_length: Annotated[
        int | None, About("The tokens that are read of a text, or in each window if there are entities to find.")
    ]


class Training(Learning, TextReading, Steps, total=False):
    small: Annotated[bool, About("Narrow the model, which makes it faster. It needs a few thousand texts.", False)]
    width: Annotated[int | None, About("The hidden size to narrow it to, in place of the one that `small` chooses.")]
    layers: Annotated[int | None, About("The model's depth. A BERT is truncated to 3 layers by default.")]
    unlabeled: Annotated[Source | None, About("Further texts with no labels, from which the model also learns.")]
    max_unlabeled: Annotated[int | None, About("How many of those to use. By default, a budget of tokens decides.")]
    teacher: Annotated[
        Source | None,
        About("A model that is trained already, or a file of labels. With `unlabeled`, a file teaches the parent."),
    ]
    minutes: Annotated[float | None, About("A deadline. The teacher's reading and the gradient steps end in time.")]
    eval: Annotated[Source | None, About("Labelled rows for the closing report. They never steer training.")]
    adapter: Annotated[bool, About("Save a PEFT adapter instead of a whole model.", False)]
    lora_rank: Annotated[int, About("The LoRA rank of an adapter that is tuned. With 0, only the prompt is.", 16)]
    empty_lists: Annotated[str | None, About("What an empty list of labels or entities means: none, or unlabelled.")]


class SheetTraining(Training, Reading, total=False):
    reviewed: Annotated[
        Reviewed, About("Files of people's answers, from annotate or review. They win over the sheet's.")
    ]


class ClassifierTraining(SheetTraining, LabelReading, total=False):
    pass


class Annotating(Learning, LabelReading, total=False):
    targets: Annotated[
        str | Sequence[str] | None, About("The columns to fill, as in training. They need not exist yet.")
    ]
    multi_label: Annotated[bool, About("With no `targets`, a text may have several labels, or none.", False)]
    person: Annotated[str | None, About("The name under which answers are saved.")]
    part: Annotated[
        str | tuple[int, int] | None, About("Such as 1/2: this person's part of the rows. All parts share a few.")
    ]
    reviewed: Annotated[
        Reviewed, About("Other files of answers, such as last month's. They are copied into `answers`.")
    ]
    since: Annotated[Source | None, About("An earlier sheet, for the report. Its labels and answers teach too.")]
    suggestions: Annotated[Source | None, About("A file of labelled texts, such as an LLM's, to suggest from.")]
    predictions: Annotated[
        Source | None, About("A trained model, or a file of its labels. Those are then audited and written.")
    ]
    answers: Annotated[
        Name | None, About("The file that keeps the answers. By default, the sheet's name + .answers.db.")
    ]
    seed: Annotated[int, About("The seed of the audit's draw.", 0)]


def declared(group: type) -> dict[str, tuple[Any, About]]:
    """Each option's type, help and default."""
    return {name: cast(Any, get_args(kind)) for name, kind in group.__annotations__.items()}


def with_options(function: Function) -> Function:
    """For a function that takes `**options: Unpack[Group]`. Its signature and its docstring then list each of them.

    It gets them all, with their defaults, and an unknown one is refused.
    """
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    options = declared(get_args(rest.annotation)[0])
    further = (
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=about.default, annotation=kind)
        for name, (kind, about) in options.items()
    )
    signature = signature.replace(parameters=[*own, *further])

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        bound = signature.bind(*arguments, **keywords)
        bound.apply_defaults()
        return function(*bound.args, **bound.kwargs)

    lines = textwrap.indent("".join(f"{name}: {about.help}\n" for name, (_, about) in options.items()), "    ")
    call.__doc__ = re.sub(r"Args:\n(    .*\n)*", lambda args: args[0] + lines, f"{inspect.getdoc(function)}\n")
    call.__signature__ = signature  # type: ignore[attr-defined]
    return cast(Function, call)


def read_options(options: Mapping[str, Any], **further: Any) -> ReadOptions:
    text, pair, label = (options.get(f"{role}_column") for role in ("text", "pair", "label"))
    settings = {name: options.get(name) for name in ("encoding", "sheet", "empty_lists")}
    return ReadOptions(text, pair, label, **{**settings, **further})
