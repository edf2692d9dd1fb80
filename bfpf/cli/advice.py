"""The readers serve every command, so their messages may advise an option that the running one lacks."""

import re
from collections.abc import Sequence

import typer

OPTION = re.compile(r"(?<![\w-])--[a-z][a-z\d-]*")


def options_by_command(app: typer.Typer) -> dict[tuple[str, ...], set[str]]:
    options, waiting = {}, [(tuple[str, ...](), typer.main.get_command(app))]
    for words, command in waiting:
        options[words] = {name for own in command.params for name in (*own.opts, *own.secondary_opts)}
        waiting += [((*words, name), own) for name, own in getattr(command, "commands", {}).items()]
    return options


def followable(message: str, app: typer.Typer, arguments: Sequence[str]) -> str:
    """Without the sentences of such advice. The first gives the cause, and one that names a command stays."""
    if not OPTION.search(message):
        return message
    options = options_by_command(app)
    own = options.get(tuple(arguments[:2])) or options.get(tuple(arguments[:1]), set())
    lacking = set().union(*options.values()) - own
    cause, *advice = re.split(r"(?<=\.) (?=[A-Z`-])", message)
    kept = [sentence for sentence in advice if "`bfpf " in sentence or lacking.isdisjoint(OPTION.findall(sentence))]
    dropped = {name for sentence in advice if sentence not in kept for name in OPTION.findall(sentence)}
    if dropped & lacking & options["inspect",]:
        kept.append("`bfpf inspect` has more ways to read a file, and prints a plain one.")
    return " ".join([cause, *kept])
