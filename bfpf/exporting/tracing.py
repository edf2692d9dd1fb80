"""A model as an ONNX graph."""

import io
import warnings

import numpy as np
import torch
from torch import Tensor

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.prompt import text_ngrams

from ..inference.batching import Batch
from ..inference.onnx_backend import EARLIER, ENCODED, FEATURES
from ..inference.torch_backend import output_layers, raw_scores

_INPUTS = ["input_ids", "attention_mask", "token_type_ids"]


class _Scores(torch.nn.Module):
    def __init__(self, model: BfpfPreTrainedModel) -> None:
        super().__init__()
        self.model = model.eval().requires_grad_(False)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(part for part in raw_scores(self.model, *inputs) if part is not None)


class _WindowedScores(_Scores):
    """A classifier that can be given a long text in parts, so that it need not encode all the windows at once.

    It encodes the first `encoded` positions, and takes the maximum of their features and the `earlier` ones.
    """

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        model, (ids, mask, _, earlier, encoded) = self.model, inputs
        start, kept = ids[:, :encoded], mask.bool()[:, :encoded]
        features = torch.maximum(model._features(start, kept, start * 0), earlier)
        scores = model.prompt.answers(features)
        if model.config.ngram_buckets:
            scores = scores + model.prompt.ngrams(*text_ngrams(*model._tokens(ids, mask.bool(), ids * 0)))
        return scores, features


def trace(model: BfpfPreTrainedModel, batch: Batch, is_windowed: bool) -> bytes:
    """A windowed classifier has two further inputs, whose defaults have it read the whole text."""
    import onnx

    defaults: Batch = {}
    outputs = {"scores": {0: "scored"}}
    if len(output_layers(model)) > 1:
        outputs["emissions"] = {0: "tokens"}
    if is_windowed:
        shape = (1, model.prompt.answers.weight.shape[1] // model.config.hidden_size, model.config.hidden_size)
        defaults = {EARLIER: np.full(shape, -1e4, np.float32), ENCODED: np.array(2**31 - 1, np.int64)}
        outputs[FEATURES] = {0: "rows"}
    file = io.BytesIO()
    # The tracing exporter, because torch.export cannot follow shapes that depend on the mask's values.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            (_WindowedScores if is_windowed else _Scores)(model).eval(),
            tuple(map(torch.from_numpy, (*(batch[name] for name in _INPUTS), *defaults.values()))),
            file,  # type: ignore[arg-type]
            dynamo=False,
            opset_version=20,
            input_names=[*_INPUTS, *defaults],
            output_names=list(outputs),
            dynamic_axes={**{name: {0: "rows", 1: "length"} for name in _INPUTS}, **outputs},
        )
    graph = onnx.load_from_string(file.getvalue())
    graph.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in defaults.items())
    return graph.SerializeToString()
