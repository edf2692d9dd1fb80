"""A new model and vocabulary for a corpus."""

import math
import string
from collections import Counter
from typing import Any

import torch
from tokenizers import normalizers

from modeling_bfpf import BfpfConfig, BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..checkpoints import token_settings

_HEAD_SIZE = 32
_MOST_CHARACTERS = 20_000


def from_scratch(characters: Counter[str], layers: int, width: int) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    normalise = normalizers.BertNormalizer(lowercase=True).normalize_str
    counts = Counter(dict.fromkeys(string.ascii_lowercase + string.digits + string.punctuation, 0))
    for character, count in characters.items():
        for token in normalise(character).replace(" ", ""):
            counts[token] += count
    common = [token for token, _ in counts.most_common(_MOST_CHARACTERS)]
    # Chinese characters are spaced out by the normaliser; other letters also occur inside words.
    inner = [f"##{token}" for token in common if token.isalnum() and normalise(token) == token]
    reserved = ["[PAD]", *(f"[unused{n}]" for n in range(1, 100)), "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    tokens = reserved + common + inner
    tokenizer = BfpfTokenizer({token: index for index, token in enumerate(tokens)}, model_max_length=512)

    config = BfpfConfig(
        vocab_size=len(tokens),
        num_hidden_layers=layers,
        hidden_size=width,
        num_attention_heads=width // _HEAD_SIZE if width % _HEAD_SIZE == 0 else 1,
        intermediate_size=4 * width,
        hidden_dropout_prob=0.0,
        attention_probs_dropout_prob=0.0,
        **token_settings(tokenizer),
    )
    model = BfpfForPreTraining(config)
    _leave_the_plateau(model, torch.tensor([counts[token.removeprefix("##")] + 0.1 for token in tokens]))
    return model, tokenizer


@torch.no_grad()
def _leave_the_plateau(model: Any, frequencies: torch.Tensor) -> None:
    """From BERT's initialisation, a small model predicts character frequencies for thousands of steps.

    So it starts out knowing them, and attending to its neighbours: sinusoidal positions under equal query and
    key weights score near positions highest.
    """
    config = model.config
    model.cls.predictions.bias.copy_((frequencies / frequencies.sum()).log())
    rates = torch.exp(torch.linspace(0, -math.log(100), math.ceil(config.hidden_size / 2))) * 1.5
    angles = torch.arange(config.max_position_embeddings)[:, None] * rates
    waves = torch.cat([angles.sin(), angles.cos()], 1)[:, : config.hidden_size]
    model.bert.embeddings.position_embeddings.weight.copy_(waves * 2 * config.initializer_range)
    for layer in model.bert.encoder.layer:
        attention = layer.attention["self"]
        attention.query.weight.normal_(std=config.hidden_size**-0.5)
        attention.key.weight.copy_(attention.query.weight)
