"""The commands, and what each prints of its Python twin's result."""

import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import bfpf

from ..messages import is_first_process
from ..storage.folders import read_metrics
from .display import print_json, show_entities, show_evaluation, show_scores

Twin = Callable[..., Any]
Given = dict[str, Any]


class Declared(NamedTuple):
    name: str
    kind: str  # its annotation
    default: object
    help: str
    is_positional: bool = False


def _print(twin: Twin, given: Given) -> None:
    _require_file(given)
    print_json(twin(**given))


class Command(NamedTuple):
    function: str
    summary: str
    run: Callable[[Twin, Given], object] = _print
    further: Sequence[Declared] = ()  # the options that its twin lacks, or declares otherwise


def _require_file(given: Given) -> None:
    for name in data if isinstance(data := given.get("data", "-"), list) else [data]:
        if name != "-" and not Path(name).exists():
            raise bfpf.InputError(f"{name}: no such file. Give a file's path, or - for standard input.")


def _train(twin: Twin, given: Given) -> None:
    out = twin(**given)
    if is_first_process():
        metrics = {key: value for key, value in read_metrics(out).items() if key != "curve"}
        show_scores(metrics)
        print_json(metrics)


def _print_rows(twin: Twin, given: Given) -> None:
    _require_file(given)
    rows = twin(**given)
    for row in () if "out" in given else rows:
        print_json(row)


def _annotate(twin: Twin, given: Given) -> None:
    # On Linux with no display, a browser would open inside the terminal.
    twin(**given, browser=sys.stderr.isatty() and (sys.platform != "linux" or "DISPLAY" in os.environ))


def _predict(twin: Twin, given: Given) -> None:
    _require_file(given)
    highlight = given.pop("highlight")
    if "out" in given and highlight:
        raise bfpf.InputError("--highlight prints the entities, and --out writes them. Leave out one of the two.")
    if "out" in given:
        twin(**given)
        return
    if given.pop("final") or "reviewed" in given:
        raise bfpf.InputError("--final and --reviewed add columns to a copy of the file. Add --out.")
    given.pop("label_column", None)
    model = bfpf.load(given.pop("model"), base=given.pop("base", None))
    for result in model.stream(given.pop("data"), **given):
        (show_entities if highlight else print_json)(result)


def _evaluate(twin: Twin, given: Given) -> None:
    _require_file(given)
    show_evaluation(scores := twin(**given))
    print_json(scores)


COMMANDS = [
    Command(
        "train_model", "Train one model for several columns of a sheet: labels, aspects, ratings and entities.", _train
    ),
    Command("train_classifier", "Train a text classifier.", _train),
    Command("train_ner", "Train a named-entity tagger.", _train),
    Command(
        "annotate", "Label a sheet in a page, with a model that learns as you go and labels the other rows.", _annotate
    ),
    Command("inspect", "Print a file's rows as training reads them, with a summary on standard error.", _print_rows),
    Command(
        "label",
        "Have an LLM label texts. The key is in BFPF_LLM_API_KEY, or in OPENAI_API_KEY for that key's own server.",
    ),
    Command("pretrain", "Pre-train the backbone and its prompt with masked-LM and next-sentence losses.", _train),
    Command(
        "predict",
        "Print one JSON line for each input row, in order, or add the predictions to a copy of the file.",
        _predict,
        [
            Declared("out", "str", None, "Write FILE with the predictions added: .xlsx, .csv or .jsonl."),
            Declared("highlight", "bool", False, "Show a tagger's entities in their text, not JSON."),
        ],
    ),
    Command(
        "report", "Print what to fix first, each label's share, what has changed and what is new, as one JSON object."
    ),
    Command("review", "List probable mistakes, duplicates that disagree, and the rows to label next.", _print_rows),
    Command("evaluate", "Print a model's scores as one JSON object.", _evaluate),
    Command("prune", "Make a narrower, faster model that gives the same answers on texts like these."),
    Command("export", "Write a classifier or tagger as ONNX, which `predict` and `evaluate` run without torch."),
    Command(
        "serve",
        "Serve a model over HTTP, with a page to try it. If BFPF_API_KEY is set, requests need that key.",
        lambda twin, given: twin(**given),
    ),
    Command("push", "Upload a model to the Hugging Face Hub.", lambda twin, given: print(twin(**given))),
    Command("cache", "Print how much is cached of deep features and trained teachers."),
]
