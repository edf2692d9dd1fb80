"""The commands that read files or use a trained model."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bfpf

from ..storage.folders import DEFAULT_BASE
from ..targets.results import PredictOptions
from .display import print_json, show_entities, show_evaluation
from .options import (
    AskTeacher,
    Backbone,
    Base,
    EmptyLists,
    Encoding,
    LabelColumn,
    MaxLength,
    Model,
    MultiLabel,
    Out,
    PairColumn,
    Parents,
    Reviewed,
    Rules,
    Sheet,
    Since,
    Targets,
    TextColumn,
    Utf16Offsets,
)


def inspect(
    data: Annotated[str, Argument(metavar="FILE", help="Any file that training reads, or - for standard input.")],
    targets: Targets = None,
    entities: Annotated[bool, Option("--entities", help="Read it as `train ner` does.")] = False,
    multi_label: MultiLabel = False,
    max_length: MaxLength = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    empty_lists: EmptyLists = None,
    utf16_offsets: Utf16Offsets = False,
) -> None:
    """Print a file's rows as training reads them, as JSON Lines, with a summary on standard error."""
    for row in bfpf.inspect(**locals()):
        print_json(row)


def annotate(
    data: Annotated[str, Argument(metavar="FILE", help="Texts, with no labels or some. It is never changed.")],
    labels: Annotated[str | None, Option(help="Label names to start with, between commas.")] = None,
    targets: Targets = None,
    multi_label: Annotated[bool, Option("--multi-label", help="A text may have several labels, or none.")] = False,
    person: Annotated[str | None, Option(help="Your name, under which your answers are saved.")] = None,
    part: Annotated[
        str | None, Option(help="Your part of the rows, such as 1/2. All parts share a small sample.")
    ] = None,
    reviewed: Reviewed = None,
    since: Since = None,
    suggestions: Annotated[Path | None, Option(help="Labels to suggest, such as those of `bfpf label`.")] = None,
    predictions: Annotated[str | None, Option(help="A model, or a file of its labels, to audit and to write.")] = None,
    out: Annotated[Path | None, Option(help="Where the result goes. By default, FILE-labelled.xlsx.")] = None,
    model_out: Annotated[Path | None, Option(help="Where the small model goes. By default, FILE-model.")] = None,
    answers: Annotated[Path | None, Option(help="Where the answers are kept. By default, FILE.answers.db.")] = None,
    port: Annotated[int, Option(help="With 0, the system picks a free one.")] = 8001,
    base: Base = DEFAULT_BASE,
    parent: Parents = None,
    max_length: MaxLength = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Label a sheet in a page, with a model that learns as you go and labels the other rows."""
    # On Linux with no display, a browser would open inside the terminal.
    bfpf.annotate(**locals(), browser=sys.stderr.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ))


def predict(
    model: Model,
    file: Annotated[str, Argument(help="Texts, or - for standard input.")],
    out: Annotated[Path | None, Option(help="Write FILE with the predictions added: .xlsx, .csv or .jsonl.")] = None,
    final: Annotated[
        bool, Option("--final", help="With --out, add final labels, where yours win, and their counts.")
    ] = False,
    reviewed: Reviewed = None,
    threshold: Annotated[float, Option(min=0, max=1, help="Abstain when the score is below this.")] = 0.0,
    flag_unfamiliar: Annotated[
        bool, Option("--flag-unfamiliar", help="Abstain on texts unlike those of training.")
    ] = False,
    explain: Annotated[bool, Option("--explain", help="Add the spans that decided each answer.")] = False,
    rules: Rules = None,
    ask_teacher: AskTeacher = 0.0,
    highlight: Annotated[bool, Option("--highlight", help="Show a tagger's entities in their text, not JSON.")] = False,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Print one JSON line for each input row, in order, or add the predictions to a copy of the file."""
    _require_file(file)
    if out and highlight:
        raise bfpf.InputError("--highlight prints the entities, and --out writes them. Leave out one of the two.")
    options: PredictOptions = {
        "threshold": threshold,
        "flag_unfamiliar": flag_unfamiliar,
        "explain": explain,
        "rules": rules,
        "ask_teacher": ask_teacher,
        "text_column": text_column,
        "pair_column": pair_column,
        "encoding": encoding,
        "sheet": sheet,
    }
    if out:
        bfpf.predict(model, file, out, base=base, final=final, reviewed=reviewed, label_column=label_column, **options)
        return
    if final or reviewed:
        raise bfpf.InputError("--final and --reviewed add columns to a copy of the file. Add --out.")
    for result in bfpf.load(model, base=base).stream(file, **options):
        (show_entities if highlight else print_json)(result)


def report(
    model: Model,
    data: Annotated[str, Argument(metavar="FILE", help="The sheet to report on.")],
    by: Annotated[
        list[str] | None, Option(help="A column to break the shares down by. Dates may add :day, :week or :month.")
    ] = None,
    since: Since = None,
    reviewed: Reviewed = None,
    html: Annotated[Path | None, Option(help="Write the report here, as one page with charts.")] = None,
    out: Annotated[Path | None, Option(help="Write its tables here, as an .xlsx workbook.")] = None,
    language: Annotated[str | None, Option(help="zh or en. By default, that of the sheet's headers.")] = None,
    rules: Rules = None,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Print each label's share, what has changed and what is new, as one JSON object."""
    options = dict(locals())
    _require_file(data)
    print_json(bfpf.report(**options))


def review(
    model: Model,
    data: Annotated[str, Argument(metavar="FILE", help="The partly labelled file that the model was trained on.")],
    out: Annotated[Path | None, Option(help="Write the list here: .xlsx, .csv or .jsonl.")] = None,
    count: Annotated[int, Option(help="Unlabelled rows to suggest.")] = 50,
    reviewed: Reviewed = None,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """List the rows that are probably mislabelled, duplicates that disagree, and the rows to label next."""
    options = dict(locals())
    _require_file(data)
    rows = bfpf.review(**options)
    for row in () if out else rows:
        print_json(row)


def serve(
    model: Model,
    port: Annotated[int, Option(help="With 0, the system picks a free one.")] = 8000,
    host: Annotated[str, Option(help="The default accepts connections from this machine alone.")] = "127.0.0.1",
    rules: Rules = None,
    ask_teacher: AskTeacher = 0.0,
    allow_origin: Annotated[
        list[str] | None,
        Option(help="A site, such as https://example.com, whose pages may call it. Repeat it for more."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(help="A name, such as a proxy's, under which it is reached. Repeat it for more.")
    ] = None,
    no_key: Annotated[bool, Option("--no-key", help="Listen beyond this machine with no key.")] = False,
    base: Backbone = None,
) -> None:
    """Serve a model over HTTP, with a page to try it. If BFPF_API_KEY is set, requests need that key."""
    bfpf.serve(**locals())


def evaluate(
    model: Model,
    data: Annotated[str, Argument(metavar="FILE", help="Labelled texts, or a corpus for a pre-trained model.")],
    against: Annotated[str | None, Option(help="An earlier model to compare with. FILE then needs no labels.")] = None,
    html: Annotated[Path | None, Option(help="Also write the report here, as one page.")] = None,
    rules: Rules = None,
    ask_teacher: AskTeacher = 0.0,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    utf16_offsets: Utf16Offsets = False,
) -> None:
    """Print a model's scores as one JSON object."""
    options = dict(locals())
    _require_file(data)
    scores = bfpf.evaluate(**options)
    show_evaluation(scores)
    print_json(scores)


def export(
    model: Model,
    out: Out,
    float32: Annotated[bool, Option("--float32", help="Do not quantise to int8.")] = False,
    eval: Annotated[Path | None, Option(help="Texts on which to check the export against the model.")] = None,
    rules: Rules = None,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Write a classifier or tagger as ONNX, which `predict` and `evaluate` run without torch."""
    print_json(bfpf.export(**locals()))


def push(
    model: Annotated[str, Argument(help="A model folder, or `bfpf` for the base in the package.")],
    repo_id: Annotated[str, Argument(help="your-name/model-name")],
    private: Annotated[bool, Option("--private/--public", help="Whether anyone may download it.")] = True,
    base_repo: Annotated[str | None, Option(help="Where an adapter's backbone is on the Hub already.")] = None,
) -> None:
    """Upload a model to the Hugging Face Hub."""
    print(bfpf.push(**locals()))


def cache(clear: Annotated[bool, Option("--clear", help="Remove them.")] = False) -> None:
    """Print how much is cached of deep features and trained teachers."""
    print_json(bfpf.cache(**locals()))


def _require_file(file: str) -> None:
    if file != "-" and not Path(file).exists():
        raise bfpf.InputError(f"{file}: no such file. Give a file's path, or - for standard input.")
