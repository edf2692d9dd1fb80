"""`bfpf train ner`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import adapters, cards
from ..checkpoints import link_parent, load_base, load_tokenizer, save
from ..folders import DEFAULT_BASE, METRICS, Name, check_out, locate, write_json
from ..messages import InputError, listed
from ..rows import Columns, Source, read_mapping, source_name
from ..runs import Hyperparameters, Run, fingerprint, require_positive
from ..teaching import affordable, choose_parent, read_pool, report_pool, without_test
from .examples import Tagged, labels_of, read_tagged
from .lexicon import DEFAULT, read_lexicon
from .pcbert import pretrained_pbert, read_source
from .predict import Tagger, read_test, score
from .tagger import Setting, as_predictor, open_tagger, tag_texts, train_tagger
from .tags import Span

MAX_TYPES = 100
_POOL_CHARACTERS = 100_000
_ANY_LENGTH = 1_000_000


def train_ner(
    data: Source,
    out: Name,
    *,
    base: Name = DEFAULT_BASE,
    layers: int | None = None,
    unlabeled: Source | None = None,
    max_unlabeled: int | None = None,
    parent: Name | None = None,
    teacher: Name | None = None,
    source: Source | None = None,
    lexicon: Name | None = None,
    label_words: Name | Mapping[str, str] | None = None,
    adapter: bool = False,
    lora_rank: int = 16,
    eval: Source | None = None,
    max_length: int = 128,
    text_column: str | None = None,
    seed: int = 0,
    learning_rate: float | None = None,
    batch_size: int | None = None,
    epochs: float | None = None,
    max_steps: int | None = None,
    save_steps: int | None = None,
    compile: bool = False,
) -> Path:
    """Trains a tagger and returns `out`. The arguments are those of `bfpf train ner`.

    `data`, `unlabeled`, `source` and `eval` are each a path, a list of rows or a `datasets.Dataset`.
    """
    chosen = Hyperparameters(seed, learning_rate, batch_size, epochs, max_steps, save_steps, compile)
    require_positive(layers=layers, max_unlabeled=max_unlabeled, max_length=max_length, lora_rank=lora_rank or None)
    heavy = source is not None or lexicon is not None
    if adapter and heavy and unlabeled is None:
        raise InputError("An adapter cannot hold a lexicon or P-BERT. Add --unlabeled, so that they teach a plain one.")
    if (parent or teacher) and unlabeled is None:
        raise InputError(f"--{'parent' if parent else 'teacher'} teaches on unlabelled text. Add --unlabeled.")
    if teacher and (parent or heavy):
        raise InputError("--teacher is trained already. Leave out --parent, --lexicon and --source, which train one.")
    if label_words is not None and source is None:
        raise InputError("--label-words names the types of --source for P-BERT. Add --source, or leave it out.")
    out = check_out(out)
    columns = Columns(text_column)
    examples = read_tagged(data, columns)
    labels = labels_of(examples)
    if not 1 <= len(labels) <= MAX_TYPES:
        raise InputError(f"{source_name(data)}: {len(labels)} entity types. A tagger needs from 1 to {MAX_TYPES}.")
    test = [] if eval is None else read_test(eval, columns, labels)
    rows, offered = read_pool(unlabeled, columns, max_unlabeled, seed)
    pool = [row.text for row in without_test(rows, examples, test)]
    pool = pool[: max_unlabeled or affordable([len(text) for text in pool], _POOL_CHARACTERS)]
    names = {} if label_words is None else read_mapping(label_words)
    source_task = None if source is None else read_source(source, columns, names)
    words = read_lexicon(lexicon or DEFAULT) if heavy else None
    trained = open_tagger(teacher, "--teacher") if teacher else None
    if trained and (extra := sorted(set(trained.labels) - set(labels))):
        raise InputError(f"{teacher}: finds {listed(extra)}, which the examples lack. Add an example of each.")

    def open_base(name: Name, depth: int | None, whole: bool = False) -> tuple[Any, Setting]:
        options = {"split_characters": True, "split_special_tokens": True, "model_max_length": _ANY_LENGTH}
        return load_base(name, depth, whole)[0], Setting(load_tokenizer(locate(name), **options), max_length, chosen)

    backbone, setting = open_base(base, layers)
    options = (str(base), layers, str(parent), adapter, lora_rank, max_length, words and words.fingerprint())
    teacher_moves = trained and [part.tolist() for part in trained._backend.transitions]  # tells teachers apart
    run = Run(out, fingerprint(examples, pool, test, source_task, chosen, options, teacher_moves))
    wrap, metrics = adapters.prepare(backbone, base, layers, lora_rank if adapter else None, run)

    def from_examples(name: str, start: Any, own: Setting, folder: Path, **more: Any) -> Any:
        if source_task:
            start = pretrained_pbert(start, own, source_task, [example.text for example in examples], run)
        return train_tagger(
            name, start, own, labels, examples, folder, lexicon=words, with_pbert=bool(source_task), **more
        )

    def train_parent() -> Tagger:
        # PCBERT at 12 layers would take hours on a CPU, so it is the parent at the base's depth unless one is named.
        start, own = (
            (backbone, setting) if source_task and not parent else open_base(choose_parent(parent, base), None, True)
        )
        return as_predictor(from_examples("Training the parent", start, own, run.folder / "parent"), own.tokenizer)

    def teach() -> dict[str, Any]:
        tagger = trained or train_parent()
        report_pool(len(pool), offered)
        texts = [example.text for example in test]
        return {
            "pool": tag_texts("Parent tags texts", tagger, pool),
            "scores": score(test, tag_texts("Parent tags the evaluation file", tagger, texts)) if test else None,
        }

    metrics.update(examples=len(examples), unlabeled=len(pool))
    if pool:
        lesson = run.stage("parent", teach)
        taught = [Tagged(text, [Span(*span) for span in spans]) for text, spans in lesson["pool"]]
        model = train_tagger(
            "Training the child", backbone, setting, labels, examples, run.folder, pool=taught, wrap=wrap
        )
        if test:
            metrics["parent"] = lesson["scores"]
    else:
        model = from_examples("Training the tagger", backbone, setting, run.folder, wrap=wrap)

    def write(folder: Path) -> None:
        save(model, setting.tokenizer, folder)
        link_parent(base, folder, out)
        if test:
            metrics["child"] = score(test, as_predictor(model, setting.tokenizer)._tag([row.text for row in test]))
        write_json(folder / METRICS, metrics)
        cards.write(folder, model.config, "tagger", metrics, labels)

    run.finish(write)
    return out
