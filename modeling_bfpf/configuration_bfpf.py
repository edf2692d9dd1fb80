"""The configuration of every BFPF model."""

from types import UnionType
from typing import Any, get_args, get_origin

from transformers import PreTrainedConfig

FORMAT_VERSION = 6
MAX_SLOTS = 16

_HEADS = ("PreTraining", "MaskedLM", "NextSentencePrediction", "SequenceClassification", "TokenClassification")
_STOCK_TYPES = {"architectures": list | None, "id2label": dict | None, "cut_from": str | None}


def check_format(version: int) -> None:
    if version > FORMAT_VERSION:
        raise ValueError(f"This model has format version {version}; this code reads {FORMAT_VERSION}. Upgrade bfpf.")


def check_types(settings: dict[str, Any]) -> None:
    """Names a setting of `config.json` whose value is of the wrong type."""
    for name, kind in {**_STOCK_TYPES, **BfpfConfig.__annotations__}.items():
        kinds = tuple(get_origin(one) or one for one in (get_args(kind) if isinstance(kind, UnionType) else (kind,)))
        value = settings.get(name)
        is_unset = name not in settings or (value is None and name.endswith("_token_id"))
        if not is_unset and not isinstance(value, (*kinds, int) if float in kinds else kinds):
            raise ValueError(f"In config.json, {name} cannot be {value!r:.40}.")


class BfpfConfig(PreTrainedConfig):
    """BERT's settings, 3 layers deep by default, plus the prompt's.

    Args:
        prompt_length: Slots that the backbone inserts after `[CLS]`. With 0 the model is a plain BERT.
        prompt_width: Width of one slot inside the MLP that links the slots.
        template_ids: The classifier's compiled template (see `template.py`); `None` is slots, mask, text.
        max_text_length: The classifier cuts a text, or a pair, to this many tokens. An n-gram table reads at least
            as many as there are positions.
        text_window: If set, the classifier reads a text in overlapping windows of this many tokens, and pools them.
        ngram_buckets: Rows in the classifier's table of scores for hashed n-grams; with 0 it has none.
        ngram_margin: If set, the table alone answers a text on which its margin is this large, and the encoder does
            not read that text.
        gate_buckets: Rows in a second table, which gives those answers. With 0 the first one does, and it has no
            say in a short text with a negation.
        negation_tokens: The encoder reads every short text that has one of these ids.
        spelled_tokens: Pairs of a special token's id and the ids that spell its name. A classifier reads
            `[MASK]` inside a text as those.
        window: The tagger reads a longer text in overlapping windows of this many tokens.
        tag_buckets: Rows in the tagger's table of scores for the n-grams around a token; with 0 it has none.
        lexicon_size: Words in the tagger's lexicon adapter; with 0 it has none.
        pbert: Whether the tagger holds a frozen P-BERT and the layers that fuse it in.
        head_size: In a pruned model, the size of each attention head.
        layer_heads: In a pruned model, each layer's heads, in place of `num_attention_heads`.
        layer_units: In a pruned model, each layer's feed-forward units, in place of `intermediate_size`.
        columns: The headers of the training file's text, pair and label, which `bfpf predict` looks for first.
        targets: For a model of named columns or of nested entities, what each output means (see `targets.py`).
        format_version: That of the code that saved the model.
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
    text_window: int | None = None
    ngram_buckets: int = 0
    ngram_margin: float | None = None
    gate_buckets: int = 0
    negation_tokens: list[int] | None = None
    spelled_tokens: list[tuple[int, list[int]]] | None = None
    window: int = 128
    tag_buckets: int = 0
    lexicon_size: int = 0
    lexicon_types: int = 1
    lexicon_vector_size: int = 0
    pbert: bool = False
    head_size: int | None = None
    layer_heads: list[int] | None = None
    layer_units: list[int] | None = None
    columns: dict[str, str] | None = None
    targets: list[dict[str, Any]] | None = None
    format_version: int = FORMAT_VERSION

    def __post_init__(self, **kwargs: Any) -> None:
        kwargs.pop("model_type", None)  # "bert", when the settings come from a BERT checkpoint
        super().__post_init__(**kwargs)
        check_format(self.format_version)
        if not 0 <= self.prompt_length <= MAX_SLOTS:
            raise ValueError(f"prompt_length must be from 0 to {MAX_SLOTS}, not {self.prompt_length}.")
        if self.num_hidden_layers < 1:
            raise ValueError(f"num_hidden_layers must be at least 1, not {self.num_hidden_layers}.")
        for sizes in (self.layer_heads, self.layer_units):
            if sizes is not None and len(sizes) < self.num_hidden_layers:
                raise ValueError(
                    f"layer_heads and layer_units need a size for each of {self.num_hidden_layers} layers."
                )
        if not self.head_size and self.hidden_size % self.num_attention_heads:
            raise ValueError(f"hidden_size {self.hidden_size} does not divide into {self.num_attention_heads} heads.")
        # Stock saving records only the head that saved; a checkpoint must open under all of them.
        self.auto_map = {
            "AutoConfig": "configuration_bfpf.BfpfConfig",
            "AutoModel": "modeling_bfpf.BfpfModel",
            **{f"AutoModelFor{head}": f"modeling_bfpf.BfpfFor{head}" for head in _HEADS},
        }

    def layer_shape(self, depth: int) -> tuple[int, int, int]:
        """A layer's number of heads, their size, and its number of feed-forward units."""
        return (
            self.layer_heads[depth] if self.layer_heads else self.num_attention_heads,
            self.head_size or self.hidden_size // self.num_attention_heads,
            self.layer_units[depth] if self.layer_units else self.intermediate_size,
        )
