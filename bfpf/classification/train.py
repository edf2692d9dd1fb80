"""`bfpf train classifier`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from transformers import set_seed

from .. import adapters, cards, plots
from ..batching import encode
from ..checkpoints import default_parent, link_parent, load_base, save
from ..folders import DEFAULT_BASE, METRICS, Name, check_out, write_json
from ..messages import InputError, log
from ..rows import Columns, Row, Source, source_name
from ..runs import Hyperparameters, Run, fingerprint, require_positive
from ..teaching import choose_parent, read_pool, report_pool, without_test
from . import templates
from .child import train_child
from .examples import Examples, label_words_for, read_test, read_training
from .learner import Learner
from .lesson import Lesson, label_pool
from .parent import Parent
from .predict import Classifier
from .rewriting import rewrite
from .scores import score, tfidf_baseline

_GENERATED_TOKENS, _GENERATED_PER_EXAMPLE = 16_000, 40


def train_classifier(
    data: Source | None,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | None = None,
    quick: bool = False,
    labels: str | Sequence[str] | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    template: str | None = None,
    adapter: bool = False,
    lora_rank: int = 16,
    eval: Source | None = None,
    max_length: int = 128,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Trains a classifier and returns `out`. The arguments are those of `bfpf train classifier`.

    `data`, `unlabeled` and `eval` are each a path, a list of rows or a `datasets.Dataset`.
    """
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    require_positive(layers=layers, max_unlabeled=max_unlabeled, max_length=max_length, lora_rank=lora_rank or None)
    if quick and (unlabeled is not None or parent):
        raise InputError("--quick trains on the examples alone. Leave out --quick, or --unlabeled and --parent.")
    out = check_out(out)
    columns = Columns(text_column, pair_column, label_column)
    examples = read_training([] if data is None else data, columns)
    words = label_words_for(examples, labels, label_words, source_name([] if data is None else data))
    if not examples.rows and unlabeled is None:
        raise InputError("With no labelled examples, give texts to learn from in --unlabeled.")
    pool, offered = read_pool(unlabeled, columns, max_unlabeled, seed)
    test = None if eval is None else read_test(eval, columns, list(words))
    pairs = any(row.pair for row in examples.rows or pool)
    for row in (*examples.rows, *pool, *(test.rows if test else ())):
        if (pairs and row.pair is None) or (row.pair and not pairs):
            raise InputError(f"{row.where}: pairs and single texts are mixed. Give all rows a `text_pair`, or none.")
    if template is not None:
        templates.check(template, pairs)
    if test:
        pool = without_test(pool, examples.rows, test.rows)

    set_seed(seed)
    backbone, tokenizer = load_base(base, layers)
    child_template = template or templates.for_child(backbone.config.prompt_length, pairs)
    child = Learner(backbone, tokenizer, words, child_template, max_length)
    if cut := sum(row.cut for row in encode(child.backend.tokenizer, examples.rows, child.backend.max_length)):
        log.info(f"{cut:,} of the examples are cut to {child.backend.max_length} tokens. --max-length sets this.")
    options = (str(base), layers, str(parent), quick, template, adapter, lora_rank, max_length, max_unlabeled)
    run = Run(out, fingerprint(examples, pool, test, words, chosen, options))
    wrap, metrics = adapters.prepare(backbone, base, layers, lora_rank if adapter else None, run)

    targets = torch.eye(len(words))[[list(words).index(label) for label in examples.labels]]
    shares = targets.mean(0) if examples.rows else torch.full((len(words),), 1 / len(words))

    def teach() -> dict[str, Any]:
        teacher = Parent(choose_parent(parent, base), words, template, pairs, max_length)
        if examples.rows:
            teacher.learn(examples.rows, targets)
            teacher.tune(examples.rows, targets, (pool or examples.rows)[:32], seed, run.folder / "parent")
        else:
            teacher.learn_from_words(pool)
        if pool:
            texts, logits = label_pool(teacher, pool, shares, max_unlabeled)
            report_pool(len(texts), offered)
        else:
            log.info("No --unlabeled text, so the parent writes some. Real text does better; --quick skips this.")
            count = len(examples.rows) * _GENERATED_PER_EXAMPLE
            writer = teacher.base.to(teacher.learner.model.device)
            texts = rewrite(writer, teacher.tokenizer, examples.rows, count, _GENERATED_TOKENS, seed)
            logits = teacher.label(texts)
        return {
            "texts": [(row.text, row.pair) for row in texts],
            "logits": logits.tolist(),
            "directions": teacher.directions_for(child),
            "test_logits": test and teacher.label(test.rows, "Parent labels the evaluation file").tolist(),
        }

    has_parent = pool or parent or (not quick and default_parent(base))
    taught = run.stage("parent", teach) if has_parent else {"texts": [], "logits": []}
    lesson = Lesson(
        texts=[Row(text, pair, "an unlabelled text", {}) for text, pair in taught["texts"]],
        logits=torch.tensor(taught["logits"]).view(-1, len(words)),
        directions=torch.tensor(taught["directions"]) if taught.get("directions") else None,
        generated=not pool,
    )
    metrics.update(examples=len(examples.rows), unlabeled=len(lesson.texts) if pool else 0)
    set_seed(seed)
    trained = train_child(child, examples.rows, targets, lesson, shares, chosen, run.folder, wrap)

    def write(folder: Path) -> None:
        save(trained, tokenizer, folder)
        link_parent(base, folder, out)
        if test:
            metrics.update(_report(child, examples, test, taught.get("test_logits"), folder))
        write_json(folder / METRICS, metrics)
        cards.write(folder, child.model.config, "classifier", metrics, list(words))

    run.finish(write)
    return out


def _report(child: Learner, train: Examples, test: Examples, parent_logits: Any, folder: Path) -> dict[str, Any]:
    labels = child.backend.labels
    probabilities = Classifier(child.backend)._probabilities(test.rows)
    plots.confusion(test.labels, [labels[index] for index in probabilities.argmax(1)], folder / "confusion.png")
    report = {"child": score(test.labels, probabilities, labels)}
    if parent_logits:
        report["parent"] = score(test.labels, torch.tensor(parent_logits).softmax(1).numpy(), labels)
    if train.rows:
        report["tfidf"] = tfidf_baseline(train, test)
    return report
