"""Opening any saved model for prediction."""

from pathlib import Path

from ..storage.folders import RULES, Name, form_of
from ..storage.trained import read_trained
from .familiarity import Familiarity
from .model import Model
from .onnx_backend import open_export
from .predictor import Predictor


def open_predictor(folder: Path, base: Name | None = None) -> Predictor:
    if form_of(folder) == "export":
        model = Model(open_export(folder))
    else:  # These are imported here so that an export runs without torch.
        from ..storage.models import open_model
        from .mask_filler import MaskFiller
        from .torch_backend import TorchBackend

        kind, network, tokenizer = open_model(folder, base)
        if kind == "pretrained":
            return MaskFiller(network, tokenizer)
        model = Model(TorchBackend(network, tokenizer))
    model.familiarity, model.trained_on = Familiarity.load(folder), read_trained(folder)
    if (folder / RULES).exists():
        from .rules import Rules

        model.rules = Rules.load(folder)
    return model
