"""The `bfpf` command. Each subcommand parses its arguments, calls its Python twin with the same names, and prints."""

import sys
from functools import partial

import typer

from ..messages import InputError
from . import commands, training

_group = partial(typer.Typer, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app = _group(help="Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt.")
train = _group(help="Tune a model on your labelled texts.")
app.add_typer(train, name="train")
train.command()(training.classifier)
train.command()(training.ner)
app.command()(training.pretrain)
app.command()(commands.predict)
app.command()(commands.evaluate)
app.command()(commands.export)
app.command()(commands.push)


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="bfpf")
    except (InputError, PermissionError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
