"""`bfpf export`."""

import copy
import tempfile
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch

from modeling_bfpf.base import BfpfPreTrainedModel

from ..data.examples import Example
from ..data.rows import Columns, Source
from ..data.texts import sample_texts
from ..inference.batching import Batch, collate, encode
from ..inference.loading import PREDICTORS
from ..inference.metrics import Agreement, agreement
from ..inference.onnx_backend import FORMAT_VERSION, NEEDS_EXTRA, OnnxBackend
from ..inference.torch_backend import TorchBackend, raw_scores
from ..messages import InputError, log
from ..storage import cards
from ..storage.folders import EXPORT, Name, check_out, locate, publish, read_metrics, write_json
from ..storage.models import open_model
from .int8 import quantise

_MOST_CHECKED = 500
_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]

# Model-written clauses, joined in pairs to check an export on when the user gives no texts.
_CLAUSES = [
    *("张伟昨天从上海飞到了北京。", "物流很快，质量也很好！", "用了两天就坏了，太失望了。", "主队在下半场连进两球。"),
    *(
        "清华大学的李娜教授出席了会议。",
        "这款iPhone15Pro的价格又降了。",
        "明天早上七点叫我起床。",
        "央行宣布下调利率。",
    ),
]


class ExportReport(Agreement):
    precision: str
    megabytes: float


def export(
    model: Name, out: Name, *, float32: bool = False, eval: Source | None = None, base: Name | None = None
) -> ExportReport:
    """Writes a classifier or a tagger as ONNX, which `bfpf.load` runs without torch.

    Args:
        model: A model or adapter folder, or its name on the Hub.
        out: The folder to write.
        float32: Do not quantise to int8.
        eval: Texts, of which up to 500 are used to compare the export with the torch model. By default, a few
            built-in ones are used.
        base: An adapter's backbone, if it has moved.

    Returns:
        The export's precision and size, and how well it agrees with the torch model.
    """
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise InputError(NEEDS_EXTRA)
    folder, out = locate(model), check_out(out)
    if (folder / EXPORT).exists():
        raise InputError(f"{model}: already an export. Give the model that it was made from.")
    if any(out.glob("*.safetensors")):
        raise InputError(f"{out}: holds a trained model, which the export would replace. Choose another --out.")
    rows = None if eval is None else sample_texts(eval, Columns(), _MOST_CHECKED, seed=0)[0]
    kind, network, tokenizer = open_model(folder, base)
    if kind == "pretrained":
        raise InputError(f"{model}: only classifiers and taggers are exported. Train one from it with --base.")
    if network.config.pbert or network.config.lexicon_size:
        raise InputError(f"{model}: a lexicon or P-BERT cannot be exported. Train with --unlabeled for a plain tagger.")

    reference = TorchBackend(network, tokenizer)
    on_cpu = copy.deepcopy(network).cpu()
    sample = [Example(text, text if kind == "classifier" else None) for text in _CLAUSES]
    batch = collate(encode(reference.tokenizer, sample, reference.max_length))
    graph = _Scores(on_cpu if float32 else quantise(on_cpu, batch))
    rows = rows or [
        Example(first, second) if reference.needs_pair else Example(first + second)
        for first in _CLAUSES
        for second in _CLAUSES
    ]
    settings = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        **{name: getattr(reference, name) for name in ("labels", "max_length", "needs_pair")},
        "transitions": [part.tolist() for part in reference.transitions],
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".bfpf-export-") as scratch:
        staging = Path(scratch, "export")
        staging.mkdir()
        _trace(graph, batch, staging / "model.onnx")
        reference.tokenizer.save(str(staging / "tokenizer.json"), pretty=False)
        write_json(staging / EXPORT, settings)
        report: ExportReport = {
            "precision": "float32" if float32 else "int8",
            "megabytes": round((staging / "model.onnx").stat().st_size / 1e6, 1),
            **agreement(*(PREDICTORS[kind](backend).predict(rows) for backend in (reference, OnnxBackend(staging)))),
        }
        write_json(staging / EXPORT, {**settings, "check": report})
        cards.write(staging, network.config, kind, read_metrics(folder), PREDICTORS[kind](reference).labels)
        publish(staging, out)
    if report["agreement"] < 0.9:
        log.warning(f"The export agrees on only {report['agreement']:.0%} of the texts. Try --float32.")
    return report


class _Scores(torch.nn.Module):
    def __init__(self, model: BfpfPreTrainedModel) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return raw_scores(self.model, *inputs)


def _trace(graph: _Scores, batch: Batch, file: Path) -> None:
    # The tracing exporter, because torch.export cannot follow shapes that depend on the mask's values.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            graph.eval(),
            tuple(torch.from_numpy(batch[name]) for name in _INPUTS),
            file,
            dynamo=False,
            opset_version=20,
            input_names=_INPUTS,
            output_names=["scores"],
            dynamic_axes={**{name: {0: "rows", 1: "length"} for name in _INPUTS}, "scores": {0: "scored"}},
        )
