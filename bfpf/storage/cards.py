"""The model card of a saved folder. It holds label names and scores, never texts or paths."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from huggingface_hub import EvalResult, ModelCardData

from ..messages import printable
from ..targets.base import Target
from ..targets.kinds import columns_of
from .folders import EXPORT, Json

if TYPE_CHECKING:
    from modeling_bfpf import BfpfConfig

PLACEHOLDER = "path-or-repo-id"

_KINDS = {
    "pretrained": ("fill-mask", "pre-trained with masked-LM and next-sentence losses", "今天天[MASK]很好。"),
    "tagger": ("token-classification", "tuned to find named entities", "张伟在北京大学工作。"),
    "cut": ("feature-extraction", "truncated from a deeper BERT and not trained further", "今天天气很好。"),
    "classifier": ("text-classification", "tuned to classify text", "物流很快，质量也好"),
}
_FORMS = {  # by the file that marks each: its name, its library and a remark
    "adapter_config.json": ("adapter", "peft", "This is a PEFT adapter; `adapter_config.json` names its backbone."),
    EXPORT: ("export", "onnx", f"The scores are the torch model's; `{EXPORT}` says how well this ONNX export agrees."),
    "config.json": ("model", "transformers", ""),
}
_SECTIONS = {
    "train": "Training text",
    "held_out": "Held-out text",
    "student": "This model, on the evaluation file",
    "teacher": "Its teacher, on the evaluation file",
    "tfidf_distilled": "TF-IDF taught by the same teacher, on the evaluation file",
    "tfidf": "TF-IDF baseline, on the evaluation file",
}
_CALLS = """\
```python
from transformers import AutoModelForSequenceClassification, AutoTokenizer, Trainer, TrainingArguments

tokenizer = AutoTokenizer.from_pretrained("{name}", trust_remote_code=True)
model = AutoModelForSequenceClassification.from_pretrained("{name}", trust_remote_code=True)
print(model.predict(["{text}"], tokenizer))

# To tune it, put rows of your own in the place of this one. Any column may be missing.
rows = [{row}]
arguments = TrainingArguments("tuned", save_strategy="no", remove_unused_columns=False)
trainer = Trainer(model, arguments, model.collator(tokenizer), rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
```"""


def write(
    folder: Path, config: "BfpfConfig", kind: str, metrics: Json, origin: Path | None, targets: Sequence[Target] = ()
) -> None:
    """`origin` is the folder of the model that this one was made from, whose licence and credits follow it."""
    licence, credits = _inherited(origin)
    task, purpose, example = _KINDS[kind]
    # For an adapter, a pipeline would take the backbone's tokenizer, which does not split words into characters.
    grouping = f', tokenizer="{PLACEHOLDER}", aggregation_strategy="simple"' if kind == "tagger" else ""
    if config.targets:
        purpose = "tuned to answer several questions about a text in one pass"
    form, library, remark = next(about for file, about in _FORMS.items() if (folder / file).exists())
    source = getattr(config, "cut_from", None)
    results = [
        EvalResult(
            task, "private", "The evaluation file", name, value, metric_name=f"{column.name}: {name}".lstrip(": ")
        )
        for column in columns_of(targets)
        for name, value in metrics.get("targets", {}).get(column.name, metrics).get("student", {}).items()
        if isinstance(value, float)
    ]
    metadata = ModelCardData(
        language="zh" if source and "chinese" in source else None,
        license=licence,
        library_name=library,
        pipeline_tag=task,
        base_model=None if form == "adapter" else source,
        tags=["bfpf", "prompt-tuning", "custom_code"],
        model_name=f"BFPF {form}" if results else None,
        eval_results=results or None,
    )
    parts = [
        f"---\n{metadata.to_yaml()}\n---",
        f"# BFPF {form} for {task}",
        f"A {config.num_hidden_layers}-layer BERT with a learned prompt, {purpose}. {remark}".strip(),
        "## Use",
    ]
    if form != "export" and config.targets:
        row = {"text": "你的文本"} | {name: cell for target in targets for name, cell in _some_cells(target)}
        # The row is a literal on one line, so no label can end the code block, or be read as code.
        parts.append(_CALLS.format(name=PLACEHOLDER, text=example, row=repr(row).replace("`", r"\x60")))
    elif form != "export":
        parts.append(
            "```python\nfrom transformers import pipeline\n\n"
            f'model = pipeline("{task}", "{PLACEHOLDER}", trust_remote_code=True{grouping})\n'
            f'print(model("{example}"))\n```'
        )
    parts.append(f'With the `bfpf` package: `bfpf.load("{PLACEHOLDER}").predict("{example}")`.')
    for column in columns_of(targets):
        title = f" of {_literal(column.name)}" * bool(column.name)
        parts += [f"## Labels{title}", "\n".join(f"- {_literal(label)}" for label in column.labels)]
        parts += [f"## Scores{title}", _scores(metrics.get("targets", {}).get(column.name, metrics))]
    if not targets:
        parts += ["## Scores", _scores(metrics)]
    parts += [f"![{picture.stem}]({picture.name})" for picture in sorted(folder.glob("*.png"))]
    parts += ["## The base's training text", credits] * bool(credits)
    parts += ["## Limits", "Scores hold for text like that which was measured. Check the model on your own."]
    (folder / "README.md").write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def _some_cells(target: Target) -> Iterator[tuple[str, object]]:
    for column, answer in zip(target.columns, target.split(() if target.by_token else target.labels[:1]), strict=True):
        if answer is not None:
            yield column.name, column.as_json(answer, "")


def _inherited(origin: Path | None) -> tuple[str | None, str]:
    if not (origin and (origin / "README.md").is_file()):
        return None, ""
    card = (origin / "README.md").read_text(encoding="utf-8", errors="replace")
    licence = re.search(r"^license: *([\w.-]+) *$", card, re.M)
    credits = re.search(r"^## (?:The base's t|T)raining text\n(.*?)(?=^## |\Z)", card, re.M | re.S)
    return licence[1] if licence else None, credits[1].strip() if credits else ""


def _scores(metrics: Json) -> str:
    rows = {title: metrics[key] for key, title in _SECTIONS.items() if key in metrics}
    if pruning := metrics.get("pruning"):
        return (
            f"It was pruned from a width of {pruning['before']['width']} to {pruning['after']['width']}, and agrees "
            f"with the unpruned model at {pruning['agreement']:.1%} on {pruning['agreement_texts']} held-out texts."
        )
    if not rows:
        return "Not measured. Train with `--eval FILE`, or run `bfpf evaluate`."
    names = [name for name, value in next(iter(rows.values())).items() if isinstance(value, float)]
    table = [["", *names], ["---"] * (len(names) + 1)]
    table += [[title, *(f"{row[name]:.3f}" if name in row else "" for name in names)] for title, row in rows.items()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in table)


def _literal(text: str) -> str:
    """A code span, inside which neither Markdown nor HTML is read."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {' '.join(printable(text).split())} {fence}"
