"""The commands that get a teacher's labels, and that prune."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import bfpf

from .display import print_json
from .options import Backbone, Encoding, LabelColumn, Model, Out, PairColumn, Seed, Sheet, Targets, TextColumn


def label(
    data: Annotated[str, Argument(metavar="FILE", help="The texts, or - for standard input.")],
    out: Annotated[Path, Option(help="The JSON Lines file to write, which is valid as --teacher.")],
    model: Annotated[str, Option(help="The model's name on the server.")],
    targets: Targets = None,
    labels: Annotated[str | None, Option(help="To classify: the label names, between commas.")] = None,
    types: Annotated[str | None, Option(help="To find entities: their types, between commas.")] = None,
    multi_label: Annotated[bool, Option("--multi-label", help="A text may have several labels, or none.")] = False,
    descriptions: Annotated[Path | None, Option(help="A JSON object, or `name<TAB>meaning` lines.")] = None,
    examples: Annotated[Path | None, Option(help="Labelled texts to show the LLM. Up to 32 are used.")] = None,
    base_url: Annotated[
        str | None, Option(help="An OpenAI-compatible server, such as http://localhost:8000/v1.")
    ] = None,
    concurrency: Annotated[int, Option(help="Requests to send at once.")] = 8,
    extra_body: Annotated[
        str | None, Option(help="""Further request fields, as JSON, such as '{"enable_thinking": false}'.""")
    ] = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Have an LLM label texts. The key is in BFPF_LLM_API_KEY, or in OPENAI_API_KEY for that key's own server."""
    print_json(bfpf.label(**locals()))


def prune(
    model: Model,
    data: Annotated[str, Argument(metavar="FILE", help="Texts like those to come. They need no labels.")],
    out: Out,
    width: Annotated[
        int | None, Option(help="The hidden size. By default, the least that reaches --agreement.")
    ] = None,
    agreement: Annotated[
        float | None, Option(help="Such as 0.98. By default 0.97, or less for an unsure model.")
    ] = None,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
    seed: Seed = 0,
) -> None:
    """Make a much narrower, faster model that gives the same answers on texts like these."""
    print_json(bfpf.prune(**locals()))
