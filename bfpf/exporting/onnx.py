"""`bfpf export`."""

import copy
import json
import random
from importlib.util import find_spec
from pathlib import Path
from typing import NotRequired, TypedDict, Unpack

from ..data.examples import Example
from ..data.options import Source
from ..data.texts import USUAL_TEXTS, sample_texts
from ..evaluation.metrics import agreement
from ..inference.batching import Batch, collate, encode
from ..inference.model import Model
from ..inference.onnx_backend import FORMAT_VERSION, NEEDS_EXTRA, ExportSettings, OnnxBackend
from ..inference.rules import Rules
from ..inference.torch_backend import TorchBackend
from ..messages import InputError, log
from ..options import ModelReading, read_options, with_options
from ..storage import cards
from ..storage.download import locate
from ..storage.folders import Kind, Name, form_of, read_metrics
from ..storage.models import open_model
from ..storage.saving import new_folder, resolved
from ..storage.trained import copy_familiarity, keep_trained_apart
from ..targets.kinds import columns_of
from .deployment import write_deployment_files
from .int8 import quantise
from .tracing import trace

_MOST_CHECKED, _LEAST_AGREEMENT = 500, 0.9


class ExportReport(TypedDict):
    model: NotRequired[str]  # its id. An export is another model, since its answers may differ a little.
    source_model: NotRequired[str]  # the id of the one that it was made from
    precision: str
    megabytes: float
    # As in `Agreement`. Without texts of the model's own kind, int8 has no figures.
    texts: int
    agreement: float | None
    largest_score_change: float | None


@with_options
def export(
    model: Name,
    out: Name,
    *,
    float32: bool = False,
    eval: Source | None = None,
    rules: Source | None = None,
    **options: Unpack[ModelReading],
) -> ExportReport:
    """Writes a classifier or a tagger as ONNX, which `bfpf.load` runs without torch.

    Args:
        model: A model or adapter folder, or its name on the Hub.
        out: The folder to write.
        float32: Do not quantise to int8.
        eval: Texts, of which up to 500 are used to compare the export with the torch model. If int8 agrees on under
            90% of them, the export is float32. Without them, an int8 export states no agreement.
        rules: A table of rules to save with the export, which then always follows them. By default, the model's own.

    Returns:
        The export's precision and size, and how well it agrees with the torch model.
    """
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError(NEEDS_EXTRA)
    folder = locate(model)
    saved_rules = Rules.load(folder) if rules is None else Rules.read(rules)
    if form_of(folder) == "export":
        raise InputError(f"{model}: already an export. Give the model that it was made from.")
    if any(resolved(out).glob("*.safetensors")):
        raise InputError(f"{out}: holds a trained model, which the export would replace. Choose another --out.")
    with new_folder(out, "export") as target:
        kind, network, tokenizer = open_model(folder, options["base"])
        if kind == "pretrained":
            raise InputError(f"{model}: only classifiers and taggers are exported. Train one from it with --base.")
        if network.config.pbert or network.config.lexicon_size:
            raise InputError(
                f"{model}: a lexicon or P-BERT cannot be exported. Train with --unlabeled for a plain tagger."
            )
        # On a GPU the reference would be computed in bfloat16, whose own error would hide the export's.
        reference = TorchBackend(network, tokenizer, device="cpu")
        saved_rules = saved_rules and saved_rules.for_targets(reference.targets)
        reading = read_options(options).with_remembered(reference.columns)
        rows = _built_in_texts(reference) if eval is None else sample_texts(eval, reading, _MOST_CHECKED)[0]
        backend, report = to_onnx(kind, reference, float32, rows, has_rules=bool(saved_rules))
        if eval is not None and not float32 and (report["agreement"] or 0) < _LEAST_AGREEMENT:
            log.info(f"In int8 it would agree on only {report['agreement']:.0%} of the texts, so it stays in float32.")
            backend, report = to_onnx(kind, reference, True, rows, has_rules=bool(saved_rules))
        report["model"], report["source_model"] = (
            Model(own).with_rules(saved_rules).id for own in (backend, reference)
        )
        measured = report["agreement"] or 0.0
        if eval is None and not float32:  # The built-in texts can show a fault, but they flatter a sound export.
            report |= {"texts": 0, "agreement": None, "largest_score_change": None}

        def write(result: Path) -> None:
            backend.save(result, report)
            copy_familiarity(folder, result)
            keep_trained_apart(folder, result)
            if saved_rules:
                saved_rules.save(result)
            write_deployment_files(result, Model(backend))
            cards.write(result, network.config, kind, read_metrics(folder), folder, reference.targets)

        target.save(write)
    if measured < _LEAST_AGREEMENT:
        log.warning(f"The export agrees on only {measured:.0%} of a few texts. Check it on yours, with --eval FILE.")
    elif report["agreement"] is None:
        log.info("To measure how well int8 agrees with the model, give texts like its own in --eval.")
    return report


def to_onnx(
    kind: Kind, reference: TorchBackend, float32: bool, rows: list[Example], has_rules: bool = False
) -> tuple[OnnxBackend, ExportReport]:
    """The export, in memory, and how well it agrees with `reference` on `rows`."""
    config = reference.model.config
    reads_pairs = not (reference.transitions or config.text_window or config.ngram_buckets)
    sample = [Example(text, text if reads_pairs else None) for text in USUAL_TEXTS]
    batch = collate(encode(reference.tokenizer, sample, reference.max_length))
    model = copy.deepcopy(reference.model)
    is_pruned = model.config.head_size is not None
    if not float32:
        model.config.ngram_margin = None  # The encoder must read every text that sets its scales.
        quantise(model, batch, _varied_rows(reference) if is_pruned else None)
        model.config.ngram_margin = config.ngram_margin
    window = None if reference.transitions else config.text_window
    graph = trace(model, batch, bool(window))
    settings: ExportSettings = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "labels": [config.id2label[index] for index in range(config.num_labels)],
        "max_length": reference.max_length,
        "needs_pair": reference.needs_pair,
        "transitions": [part.tolist() for crf in reference.transitions for part in crf],
        "problem_type": "regression" if config.num_labels == 1 and not config.targets else config.problem_type,
        "columns": reference.columns,
        "pruned": is_pruned,
        "window": window,
        "gated": config.ngram_margin is not None,
        "has_rules": has_rules,
        "targets": config.targets,
    }
    backend = OnnxBackend(settings, _without_special_tokens(reference.tokenizer.plain.to_str()), graph)
    check = agreement(columns_of(backend.targets), Model(reference).predict(rows), Model(backend).predict(rows))
    return backend, {"precision": "float32" if float32 else "int8", "megabytes": round(len(graph) / 1e6, 1), **check}


def _without_special_tokens(tokenizer: str) -> str:
    """Any library then reads a `[MASK]` in a text as text. `[CLS]` and `[SEP]` are still added around it."""
    saved = json.loads(tokenizer)
    saved["added_tokens"] = [token for token in saved["added_tokens"] if not token["special"]]
    return json.dumps(saved, ensure_ascii=False)


def _varied_rows(model: TorchBackend) -> Batch:
    """Ordinary texts, and random ones from the whole vocabulary, which drive the activations to their extremes."""
    generator = random.Random(0)
    characters = sorted(token for token in model.tokenizer.plain.get_vocab() if len(token) == 1)
    texts = ["".join(generator.choices(characters, k=length)) for length in (1, 2, 4, 8, 16, 32, 64, 128) * 12]
    rows = [Example(text, text[::-1] if model.needs_pair else None) for text in (*texts, *USUAL_TEXTS)]
    return collate(encode(model.tokenizer, rows, model.max_length))


def _built_in_texts(model: TorchBackend) -> list[Example]:
    pairs = [(first, second) for first in USUAL_TEXTS for second in USUAL_TEXTS]
    return [Example(first, second) if model.needs_pair else Example(first + second) for first, second in pairs]
