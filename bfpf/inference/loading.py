"""`bfpf.load`."""

from ..storage.folders import EXPORT, Kind, Name, locate
from .classifier import Classifier
from .onnx_backend import OnnxBackend
from .predictor import Predictor
from .tagger import Tagger

PREDICTORS: dict[Kind, type[Classifier] | type[Tagger]] = {"classifier": Classifier, "tagger": Tagger}


def load(model: Name, *, base: Name | None = None) -> Predictor:
    """Opens a model, an adapter or an export, without running any code that its folder holds.

    Args:
        model: A folder, or a model's name on the Hub.
        base: An adapter's backbone, if that is no longer where the adapter says.

    Returns:
        An object with `predict`, `stream`, `evaluate` and `labels`.
    """
    folder = locate(model)
    if (folder / EXPORT).exists():
        backend = OnnxBackend(folder)
        return PREDICTORS[backend.kind](backend)

    # These are imported here so that an export runs without torch.
    from ..storage.models import open_model
    from .torch_backend import TorchBackend

    kind, network, tokenizer = open_model(folder, base)
    if kind != "pretrained":
        return PREDICTORS[kind](TorchBackend(network, tokenizer))

    from .mask_filler import MaskFiller

    return MaskFiller(network, tokenizer)
