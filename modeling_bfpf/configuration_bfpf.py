"""The configuration of every BFPF model."""

from typing import Any

from transformers import PreTrainedConfig

FORMAT_VERSION = 1
MAX_SLOTS = 16

_HEADS = ("PreTraining", "MaskedLM", "NextSentencePrediction", "SequenceClassification", "TokenClassification")


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(f"This model has format version {version}; this code reads {FORMAT_VERSION}. Upgrade bfpf.")


class BfpfConfig(PreTrainedConfig):
    """BERT's settings, 3 layers deep by default, plus the prompt's.

    Args:
        prompt_length: Slots that the backbone inserts after `[CLS]`. With 0 the model is a plain BERT.
        prompt_width: Width of one slot inside the MLP that links the slots.
        template_ids: The classifier's compiled template (see `template.py`); `None` is slots, mask, text.
        max_text_length: The classifier cuts a text, or a pair, to this many tokens.
        spelled_tokens: Pairs of a special token's id and the ids that spell its name. A classifier reads
            `[MASK]` inside a text as those.
        window: The tagger reads a longer text in overlapping windows of this many tokens.
        lexicon_size: Words in the tagger's lexicon adapter; with 0 it has none.
        pbert: Whether the tagger holds a frozen P-BERT and the layers that fuse it in.
    """

    model_type = "bfpf"
    _auto_class = "AutoConfig"

    vocab_size: int = 21128
    hidden_size: int = 768
    num_hidden_layers: int = 3
    num_attention_heads: int = 12
    intermediate_size: int = 3072
    hidden_act: str = "gelu"
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    max_position_embeddings: int = 512
    type_vocab_size: int = 2
    initializer_range: float = 0.02
    layer_norm_eps: float = 1e-12
    pad_token_id: int = 0
    cls_token_id: int = 101
    sep_token_id: int = 102
    mask_token_id: int = 103

    prompt_length: int = 2
    prompt_width: int = 16
    template_ids: list[int] | None = None
    max_text_length: int = 510
    spelled_tokens: list[tuple[int, list[int]]] | None = None
    window: int = 128
    lexicon_size: int = 0
    lexicon_types: int = 1
    lexicon_vector_size: int = 0
    pbert: bool = False
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        kwargs.pop("model_type", None)  # "bert", when the settings come from a BERT checkpoint
        super().__post_init__(**kwargs)
        check_format(self.format_version)
        if not 0 <= self.prompt_length <= MAX_SLOTS:
            raise ValueError(f"prompt_length must be from 0 to {MAX_SLOTS}, not {self.prompt_length}.")
        if self.num_hidden_layers < 1:
            raise ValueError(f"num_hidden_layers must be at least 1, not {self.num_hidden_layers}.")
        if self.hidden_size % self.num_attention_heads:
            raise ValueError(f"hidden_size {self.hidden_size} does not divide into {self.num_attention_heads} heads.")
        # Stock saving records only the head that saved; a checkpoint must open under all of them.
        self.auto_map = {
            "AutoConfig": "configuration_bfpf.BfpfConfig",
            "AutoModel": "modeling_bfpf.BfpfModel",
            **{f"AutoModelFor{head}": f"modeling_bfpf.BfpfFor{head}" for head in _HEADS},
        }
