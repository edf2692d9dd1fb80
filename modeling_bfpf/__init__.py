"""BFPF models for transformers. Importing this package registers them with the Auto classes."""

import transformers

from .configuration_bfpf import BfpfConfig
from .modeling_bfpf import (
    BfpfForMaskedLM,
    BfpfForNextSentencePrediction,
    BfpfForPreTraining,
    BfpfForSequenceClassification,
    BfpfForTokenClassification,
    BfpfModel,
)

__all__ = [
    "BfpfConfig",
    "BfpfForMaskedLM",
    "BfpfForNextSentencePrediction",
    "BfpfForPreTraining",
    "BfpfForSequenceClassification",
    "BfpfForTokenClassification",
    "BfpfModel",
]

transformers.AutoConfig.register(BfpfConfig.model_type, BfpfConfig, exist_ok=True)
for _model in (globals()[_name] for _name in __all__ if _name != "BfpfConfig"):
    getattr(transformers, _model._auto_class).register(BfpfConfig, _model, exist_ok=True)
