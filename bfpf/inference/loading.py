"""`bfpf.load`."""

from pathlib import Path

from ..data.options import Source
from ..storage.download import locate
from ..storage.folders import RULES, Kind, Name, form_of
from ..storage.trained import read_trained
from .classifier import Classifier
from .familiarity import Familiarity
from .onnx_backend import open_export
from .predictor import Predictor
from .tagger import Tagger

PREDICTORS: dict[Kind, type[Classifier] | type[Tagger]] = {"classifier": Classifier, "tagger": Tagger}


def load(model: Name, *, base: Name | None = None, rules: Source | None = None) -> Predictor:
    """Opens a model, an adapter or an export, without running any code that its folder holds.

    Args:
        model: A folder, or a model's name on the Hub.
        base: An adapter's backbone, if that is no longer where the adapter says.
        rules: A table with the columns `label`, and `word` or `pattern`. A match wins over the model.

    Returns:
        An object with `predict`, `stream`, `evaluate` and `labels`.
    """
    folder = locate(model)
    predictor = _open(folder, base)
    if isinstance(predictor, Classifier):
        predictor.familiarity = Familiarity.load(folder)
    predictor.name = folder.resolve().name if Path(model).is_dir() else str(model)
    predictor.trained_on = read_trained(folder)
    if rules is None and (folder / RULES).exists():
        from .rules import Rules

        predictor.rules = Rules.load(folder)
    return predictor.with_rules(rules)


def _open(folder: Path, base: Name | None) -> Predictor:
    if form_of(folder) == "export":
        backend = open_export(folder)
        return PREDICTORS[backend.kind](backend)

    # These are imported here so that an export runs without torch.
    from ..storage.models import open_model
    from .torch_backend import TorchBackend

    kind, network, tokenizer = open_model(folder, base)
    if kind != "pretrained":
        return PREDICTORS[kind](TorchBackend(network, tokenizer))

    from .mask_filler import MaskFiller

    return MaskFiller(network, tokenizer)
