"""The `bfpf` command. Each subcommand parses its arguments, calls its Python twin with the same names, and prints."""

import logging
import sqlite3
import sys
from functools import partial
from itertools import pairwise
from typing import Annotated

import typer

from ..messages import InputError, listed, log, printable
from .advice import followable
from .commands import COMMANDS
from .declaring import as_command

_ONCE_ONLY = ("text-column", "pair-column", "label-column", "unlabeled", "eval", "teacher", "rules", "since", "sheet")
_group = partial(
    typer.Typer, no_args_is_help=True, add_completion=False, rich_markup_mode="markdown", pretty_exceptions_enable=False
)
app = _group(help="Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt.")
train = _group(help="Train a model on your labelled texts.")
app.add_typer(train, name="train")
for command in COMMANDS:
    group = train if command.function.startswith("train_") else app
    group.command(command.function.removeprefix("train_"), help=command.summary)(as_command(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"bfpf {version('bfpf')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def _refuse_repeats(words: list[str]) -> None:
    """The parser would keep the last of them, and drop a column or a file in silence."""
    pairs = [word.partition("=")[::2] if "=" in word else (word, after) for word, after in pairwise([*words, ""])]
    for name in map("--{}".format, _ONCE_ONLY):
        if len(values := list(dict.fromkeys(value for option, value in pairs if option == name))) > 1:
            remedy = (
                "For columns of 0 and 1, write --multi-label --label-column A,B. For several questions, use `bfpf "
                "train model`"
                if name == "--label-column"
                else "Keep one"
            )
            raise InputError(f"{name} is given more than once, as {listed(values)}. {remedy}.")


def _advise(record: logging.LogRecord) -> bool:
    record.msg = followable(record.msg, app, sys.argv[1:])
    return True


def main() -> None:
    log.addFilter(_advise)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        _refuse_repeats(sys.argv[1:])
        app(prog_name="bfpf")
    except ModuleNotFoundError as error:
        advice = "In the project's folder, run: pip install ."
        print(f"error: this needs the package {error.name}, which is not installed. {advice}", file=sys.stderr)
        sys.exit(2)
    except (InputError, OSError, sqlite3.OperationalError) as error:  # Those of a disk name the cause.
        print(printable(f"error: {followable(str(error), app, sys.argv[1:])}"), file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeFilter(_advise)
