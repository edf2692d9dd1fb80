"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option
from typer.models import OptionInfo


def tuning(text: str, *names: str) -> OptionInfo:
    return Option(*names, help=text, rich_help_panel="Tuning", show_default=False)


def teaching(text: str, *names: str) -> OptionInfo:
    return Option(*names, help=text, rich_help_panel="Teacher and student", show_default=False)


def _reading(text: str, *names: str) -> OptionInfo:
    return Option(*names, help=text, rich_help_panel="Reading")


def _column(role: str) -> OptionInfo:
    return _reading(f"Header of the {role} column, if it is not a usual one.")


Out = Annotated[Path, Option(help="Folder to save the model in.")]
Model = Annotated[str, Argument(help="A model folder, or its name on the Hub.")]
Base = Annotated[str, Option(help="A BFPF or BERT checkpoint to start from, or `bfpf` for the one in the package.")]
Backbone = Annotated[str | None, tuning("An adapter's backbone, if it has moved.")]
Layers = Annotated[int | None, teaching("Depth of the model. A BERT is truncated to 3 layers by default.")]
Eval = Annotated[Path | None, Option(help="Held-out data to report scores on.")]
Unlabeled = Annotated[Path | None, Option(help="Texts without labels, for the teacher to label.")]
MaxUnlabeled = Annotated[int | None, tuning("Unlabelled texts to use. By default, a few minutes' worth.")]
Parent = Annotated[
    str | None, teaching("A BERT that first learns your examples, and then teaches. By default, the base's own.")
]
LabelWords = Annotated[Path | None, teaching("A word for each label: a JSON object, or `label<TAB>word` lines.")]
Adapter = Annotated[bool, teaching("Save a small PEFT adapter instead of a whole model.", "--adapter")]
LoraRank = Annotated[int, tuning("Rank of the adapter's LoRA (16). With 0, only the prompt is trained.")]
MaxLength = Annotated[
    int | None, tuning("Tokens of text that the model reads. By default 480, or more for long texts.")
]
TextColumn = Annotated[str | None, _reading("Header of the text column, if it is not a usual one. A,B joins two.")]
PairColumn = Annotated[str | None, _column("second text's")]
LabelColumn = Annotated[str | None, _column("label")]
Seed = Annotated[int, tuning("Seed of all random choices (0).")]
LearningRate = Annotated[float | None, tuning("Peak learning rate.")]
BatchSize = Annotated[int | None, tuning("Rows in a step, over all processes.")]
Epochs = Annotated[float | None, tuning("Passes over the data.")]
MaxSteps = Annotated[int | None, tuning("Steps to train for.")]
SaveSteps = Annotated[int | None, tuning("Steps between checkpoints. By default, one is saved each minute.")]
Compile = Annotated[bool, tuning("Train under torch.compile.", "--compile")]
Encoding = Annotated[str | None, _reading("The files' encoding, such as gbk, if it is not detected correctly.")]
Sheet = Annotated[str | None, _reading("The sheet to read, if a workbook has several.")]
EmptyLists = Annotated[str | None, _reading("What [] means, where that is unclear: none, or unlabelled.")]
Utf16Offsets = Annotated[bool, _reading("Offsets count an emoji as two, as doccano's do.", "--utf16-offsets")]
MultiLabel = Annotated[bool, _reading("Read several labels from a cell, or a 0/1 column a label.", "--multi-label")]
Parents = Annotated[
    list[str] | None,
    teaching("An encoder that first learns your examples, and then teaches. Repeat it for a committee."),
]
Teacher = Annotated[
    str | None,
    teaching("A trained model, or a file of labels. With --unlabeled or --parent, a file teaches the parent."),
]
Minutes = Annotated[float | None, Option(help="Size the run to take about this long on this machine.")]
Rules = Annotated[Path | None, Option(help="A table of `label`, and `word` or `pattern`. A match wins over the model.")]
Small = Annotated[bool, Option("--small", help="Train a narrow model: a few megabytes, and many times faster.")]
Width = Annotated[int | None, teaching("The model's hidden size, in place of the one that --small chooses.")]
Reviewed = Annotated[
    list[Path] | None, Option(help="People's answers: a file from `annotate` or `review`. Repeat it for more.")
]
Targets = Annotated[
    list[str] | None,
    Option("--target", help="COLUMN, COLUMN:several, COLUMN:entities or COLUMN,COLUMN:levels. Repeat it for each."),
]
AskTeacher = Annotated[
    float, Option(metavar="SHARE", help="The teacher answers this share of the rows, the least sure first. 1 is all.")
]
Quick = Annotated[bool, Option("--quick", help="Train on the examples alone, with no teacher, in seconds.")]
Start = Annotated[
    str | None,
    teaching("A checkpoint to start from: bert-base-chinese, or `bfpf` for --quick and a small classifier."),
]
Since = Annotated[Path | None, Option(help="An earlier sheet, to find the changes and the new issues.")]
