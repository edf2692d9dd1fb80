"""A command's arguments, help and defaults, from the source of its Python twin. Importing that would wait for torch."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

import bfpf

from .. import options as shared
from .commands import Command, Declared

_POSITIONAL = ("model", "data", "corpus", "repo_id")
_REPEATED = dict.fromkeys(("targets", "parent", "by", "allow_origin", "allow_host"), list[str]) | {
    "reviewed": list[Path],
    "corpus": list[Path],
}
_PANELS = {"Reading": shared.LabelReading, "Gradient steps": shared.Steps}
_FOR_THE_COMMAND = {  # what only Python can pass
    r"(?<=[Aa] )path, a list of rows, a dataset or a data frame": "file",
    r", its name on the Hub, or what `load` returned": ", or its name on the Hub",
    r", a model's name on the Hub, or what `load` returned": ", or a model's name on the Hub",
    r", or what `load` returned|a mapping or ": "",
    r"`data`": "FILE",
}
_REQUIRED = inspect.Parameter.empty


def _declared_by(name: str) -> Iterator[Declared]:
    source = Path(bfpf.__file__).parent.joinpath(*bfpf._MODULES[name].split(".")).with_suffix(".py")
    nodes = ast.parse(source.read_text(encoding="utf-8")).body
    [function] = (node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == name)
    helps = dict(re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", ast.get_docstring(function) or "", re.M))
    arguments = function.args
    defaults = [*[None] * (len(arguments.args) - len(arguments.defaults)), *arguments.defaults, *arguments.kw_defaults]
    for argument, given in zip([*arguments.args, *arguments.kwonlyargs], defaults, strict=True):
        kind, is_positional = ast.unparse(argument.annotation or ast.Name("str")), argument in arguments.args
        default: object = None if is_positional and kind.endswith("None") else _REQUIRED
        if given:  # A named constant is left to the function.
            default = given.value if isinstance(given, ast.Constant) else None
        yield Declared(argument.arg, kind, default, helps[argument.arg], is_positional and argument.arg in _POSITIONAL)
    if arguments.kwarg:
        group = re.sub(r"Unpack|\W", "", ast.unparse(arguments.kwarg.annotation or ast.Name("")))
        for option, (annotation, about) in shared.declared(getattr(shared, group)).items():
            yield Declared(
                option, getattr((get_args(annotation) or [annotation])[0], "__name__", ""), about.default, about.help
            )


def _flag(name: str) -> str:
    return "--target" if name == "targets" else f"--{name.replace('_', '-')}"


def _parameter(own: Declared, names: set[str]) -> inspect.Parameter:
    kind: Any = {"bool": bool, "int": int, "float": float}.get(own.kind.partition(" ")[0], str)
    kind = list[str] if own.name == "data" and "Sequence[Name]" in own.kind else _REPEATED.get(own.name, kind)
    text = " ".join(own.help.split())
    for python_only, instead in _FOR_THE_COMMAND.items():
        text = re.sub(python_only, instead, text)
    text = re.sub(r"`(\w+)`", lambda named: _flag(named[1]) if named[1] in names else named[0], text)
    if own.is_positional:
        declaration = Argument(metavar="FILE" if own.name == "data" else None, help=text, show_default=False)
    else:
        flag = "--private/--public" if own.name == "private" else _flag(own.name)
        panel = next((title for title, group in _PANELS.items() if own.name in group.__annotations__), None)
        panel = None if own.name == "seed" else panel
        declaration = Option(flag, help=text + " Repeat it for more." * (own.name in _REPEATED), rich_help_panel=panel)
    annotation = Annotated[kind | None if own.default is None else kind, declaration]  # type: ignore[valid-type]
    return inspect.Parameter(own.name, inspect.Parameter.KEYWORD_ONLY, default=own.default, annotation=annotation)


def as_command(command: Command) -> Callable[..., None]:
    """What typer makes a command of."""
    declared = {own.name: own for own in (*_declared_by(command.function), *command.further)}
    parameters = [_parameter(own, set(declared)) for own in declared.values() if own.name != "browser"]

    def run(**given: Any) -> None:
        chosen = {name: value for name, value in given.items() if value is not None or declared[name].is_positional}
        command.run(getattr(bfpf, command.function), chosen)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
