"""The `bfpf` command: parses arguments and prints. Each command calls its Python twin with the same names."""

import json
import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import bfpf

from .folders import DEFAULT_BASE, read_metrics

_SETTINGS: dict[str, Any] = {"no_args_is_help": True, "add_completion": False, "pretty_exceptions_enable": False}
app = typer.Typer(help="Few-shot Chinese text models on a CPU: a 3-layer BERT with a learned prompt.", **_SETTINGS)
train = typer.Typer(help="Tune a model on your labelled texts.", **_SETTINGS)
app.add_typer(train, name="train")


def _tuning(text: str, *names: str) -> Any:
    return Option(*names, help=text, rich_help_panel="Tuning", show_default=False)


def _column(role: str) -> Any:
    return Option(help=f"Header of the {role} column, if it is not a usual one.", rich_help_panel="Columns")


Out = Annotated[Path, Option(help="Folder to save the model in.")]
Model = Annotated[str, Argument(help="A model folder, or its name on the Hub.")]
Base = Annotated[str, Option(help="A BFPF or BERT checkpoint to start from.")]
Backbone = Annotated[str | None, Option(help="An adapter's backbone, if it has moved.")]
Layers = Annotated[int | None, Option(help="Depth of the model. A BERT is cut to 3 layers by default.")]
Eval = Annotated[Path | None, Option(help="Held-out data to report scores on.")]
Unlabeled = Annotated[Path | None, Option(help="Texts without labels, on which the parent teaches the child.")]
MaxUnlabeled = Annotated[int | None, _tuning("Unlabelled texts to use. By default, a few minutes' worth.")]
Parent = Annotated[str | None, Option(help="The teacher. By default, the BERT that the base was cut from.")]
LabelWords = Annotated[Path | None, Option(help="A word for each label: a JSON object, or `label<TAB>word` lines.")]
Adapter = Annotated[bool, Option("--adapter", help="Save a small PEFT adapter instead of a whole model.")]
LoraRank = Annotated[int, _tuning("Rank of the adapter's LoRA (16). With 0, only the prompt is trained.")]
MaxLength = Annotated[int, _tuning("Tokens of text that the model reads at once (128).")]
TextColumn = Annotated[str | None, _column("text")]
PairColumn = Annotated[str | None, _column("second text's")]
LabelColumn = Annotated[str | None, _column("label")]
Seed = Annotated[int, _tuning("Seed of all random choices (0).")]
LearningRate = Annotated[float | None, _tuning("Peak learning rate.", "--learning-rate", "--lr")]
BatchSize = Annotated[int | None, _tuning("Rows in a step, over all processes.")]
Epochs = Annotated[float | None, _tuning("Passes over the data.")]
MaxSteps = Annotated[int | None, _tuning("Steps to train for.")]
SaveSteps = Annotated[int | None, _tuning("Steps between checkpoints. By default, one is saved each minute.")]
Compile = Annotated[bool, _tuning("Train under torch.compile.", "--compile")]


def _print(result: Any) -> None:
    # JSON allows these three raw, but some readers take them for line ends.
    breaks = {ord(mark): f"\\u{ord(mark):04x}" for mark in "\x85\u2028\u2029"}
    print(json.dumps(result, ensure_ascii=False).translate(breaks))


def _report(out: Path) -> None:
    if os.environ.get("RANK", "0") != "0":
        return
    from .display import show_scores

    metrics = read_metrics(out)
    metrics.pop("curve", None)
    show_scores(metrics)
    _print(metrics)


@app.command()
def pretrain(
    corpus: Annotated[list[Path], Argument(help="One paragraph a line, and a blank line between documents.")],
    out: Out,
    base: Base = DEFAULT_BASE,
    from_scratch: Annotated[bool, Option("--from-scratch", help="New weights, and the corpus's vocabulary.")] = False,
    layers: Layers = None,
    eval: Annotated[Path | None, Option(help="A held-out corpus. By default, every tenth document.")] = None,
    minutes: Annotated[float | None, Option(help="Time to train for. With no limit given, 10 at most.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on with a stopped or finished run.")] = False,
    hidden_size: Annotated[int, _tuning("Width of a model from scratch (192).")] = 192,
    prompt_length: Annotated[int | None, _tuning("Prompt slots, from 0 to 16. A new model has 2.")] = None,
    max_length: Annotated[int, _tuning("Most tokens in a pair of segments (192).")] = 192,
    text_column: TextColumn = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Pre-train the backbone and its prompt with masked-LM and next-sentence losses."""
    _report(bfpf.pretrain(**locals()))


@train.command()
def classifier(
    out: Out,
    data: Annotated[
        Path | None, Argument(metavar="[FILE]", help="Texts and labels: JSON Lines, CSV, TSV, xlsx.")
    ] = None,
    base: Base = DEFAULT_BASE,
    layers: Layers = None,
    unlabeled: Unlabeled = None,
    parent: Parent = None,
    quick: Annotated[bool, Option("--quick", help="Train on the examples alone, with no parent.")] = False,
    labels: Annotated[str | None, Option(help="With no examples: the label names, between commas.")] = None,
    label_words: LabelWords = None,
    template: Annotated[str | None, Option(help=r"Such as '\[unused1]很[MASK]。{text}'.")] = None,
    adapter: Adapter = False,
    eval: Eval = None,
    lora_rank: LoraRank = 16,
    max_unlabeled: MaxUnlabeled = None,
    max_length: MaxLength = 128,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Tune a text classifier."""
    _report(bfpf.train_classifier(**locals()))


@train.command()
def ner(
    data: Annotated[Path, Argument(metavar="FILE", help="Tagged texts: CoNLL columns, or JSON with spans.")],
    out: Out,
    base: Base = DEFAULT_BASE,
    layers: Layers = None,
    unlabeled: Unlabeled = None,
    parent: Parent = None,
    teacher: Annotated[str | None, Option(help="A trained tagger to teach with, in place of a parent.")] = None,
    source: Annotated[Path | None, Option(help="Train PCBERT, with this large tagged file or trained tagger.")] = None,
    lexicon: Annotated[str | None, Option(help="A word list, word2vec text vectors, or `jieba`.")] = None,
    label_words: LabelWords = None,
    adapter: Adapter = False,
    eval: Eval = None,
    lora_rank: LoraRank = 16,
    max_unlabeled: MaxUnlabeled = None,
    max_length: MaxLength = 128,
    text_column: TextColumn = None,
    seed: Seed = 0,
    learning_rate: LearningRate = None,
    batch_size: BatchSize = None,
    epochs: Epochs = None,
    max_steps: MaxSteps = None,
    save_steps: SaveSteps = None,
    compile: Compile = False,
) -> None:
    """Tune a named-entity tagger."""
    _report(bfpf.train_ner(**locals()))


@app.command()
def predict(
    model: Model,
    file: Annotated[str, Argument(help="Texts, or - for standard input.")],
    threshold: Annotated[float, Option(min=0, max=1, help="Abstain when the score is below this.")] = 0.0,
    highlight: Annotated[bool, Option("--highlight", help="Show a tagger's entities in their text, not JSON.")] = False,
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
) -> None:
    """Print one JSON line for each input row, in order."""
    from .display import show_entities

    _require_file(file)
    predictor = bfpf.load(model, base=base)
    for result in predictor.stream(file, threshold=threshold, text_column=text_column, pair_column=pair_column):
        (show_entities if highlight else _print)(result)


@app.command()
def evaluate(
    model: Model,
    file: Annotated[str, Argument(help="Labelled texts, or a corpus for a pre-trained model.")],
    base: Backbone = None,
    text_column: TextColumn = None,
    pair_column: PairColumn = None,
    label_column: LabelColumn = None,
) -> None:
    """Print a model's scores as one JSON object."""
    _require_file(file)
    predictor = bfpf.load(model, base=base)
    _print(predictor.evaluate(file, text_column=text_column, pair_column=pair_column, label_column=label_column))


@app.command()
def export(
    model: Model,
    out: Out,
    float32: Annotated[bool, Option("--float32", help="Do not quantise to int8.")] = False,
    eval: Annotated[Path | None, Option(help="Texts on which to check the export against the model.")] = None,
    base: Backbone = None,
) -> None:
    """Write a classifier or tagger as ONNX, which `predict` and `evaluate` run without torch."""
    _print(bfpf.export(**locals()))


@app.command()
def push(
    model: Annotated[Path, Argument(help="A model folder.")],
    repo_id: Annotated[str, Argument(help="your-name/model-name")],
    private: Annotated[bool, Option("--private", help="Make a new repository private.")] = False,
    base_repo: Annotated[str | None, Option(help="Where an adapter's backbone is on the Hub already.")] = None,
) -> None:
    """Upload a model to the Hugging Face Hub."""
    print(bfpf.push(**locals()))


def _require_file(file: str) -> None:
    if file != "-" and not Path(file).exists():
        raise bfpf.InputError(f"{file}: no such file. Give a file's path, or - for standard input.")


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="bfpf")
    except (bfpf.InputError, PermissionError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
