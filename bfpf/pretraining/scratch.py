"""A new model and vocabulary for a corpus, and the start of the next-sentence head."""

import math
import string
from collections import Counter

import torch
from tokenizers import normalizers

from modeling_bfpf import BfpfConfig, BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.corpora.sentence_pairs import Pairs
from ..storage.checkpoints import token_settings
from ..storage.trained import FEWEST_TEXTS

_HEAD_SIZE = 32
_MOST_CHARACTERS = 20_000
_OFFSETS = (-1, 1, -2, 2)  # of the tokens that the first heads start by reading
_EMBEDDING_STD, _PEAK_SCORE = 0.05, 8.0


def character_counts(pairs: Pairs) -> Counter[str]:
    """A vocabulary must not show what a few texts held. So it has the characters that several have, and in a Chinese
    corpus the 3,755 common ones of GB 2312, whether it has those or not."""
    occurrences, having = pairs.characters()
    counts = Counter({key: count for key, count in occurrences.items() if having[key] >= FEWEST_TEXTS})
    codes = (bytes([first, second]) for first in range(0xB0, 0xD8) for second in range(0xA1, 0xFF))
    common = [character for code in codes if (character := code.decode("gb2312", "ignore"))]
    counts.update(dict.fromkeys(common if counts.keys() & set(common) else (), 0))
    return counts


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


def scratch_rate(width: int, layers: float) -> float:
    """Wider and deeper models need a lower learning rate. At three times this, a model stays on the plateau."""
    return 1e-3 * (192 / width * 3 / layers) ** 0.5


@torch.no_grad()
def _leave_the_plateau(model: BfpfForPreTraining, frequencies: torch.Tensor) -> None:
    """From BERT's initialisation, a small model predicts character frequencies for thousands of steps.

    So it starts out knowing them, and reading its neighbours. Positions are waves in dimensions of their own, and a
    head whose queries turn those waves by an offset, where its keys do not, attends to the token that far away.
    """
    config, embeddings = model.config, model.bert.embeddings
    width, head_size = config.hidden_size, config.hidden_size // config.num_attention_heads
    model.cls.predictions.bias.copy_((frequencies / frequencies.sum()).log())

    waves = min(head_size, width // 3) // 2
    own = slice(2 * waves)
    rates = math.pi * (torch.arange(waves) + torch.rand(waves)) / waves  # uneven, so that no distance repeats another
    angles = torch.arange(config.max_position_embeddings)[:, None] * rates
    embeddings.word_embeddings.weight.normal_(std=_EMBEDDING_STD)[:, own] = 0
    embeddings.token_type_embeddings.weight[:, own] = 0
    embeddings.position_embeddings.weight.zero_()[:, own] = torch.cat([angles.cos(), angles.sin()], 1)
    embeddings.position_embeddings.weight *= _EMBEDDING_STD * 2**0.5

    gain = (_PEAK_SCORE * head_size**0.5 / max(1, 2 * waves)) ** 0.5
    for layer in model.bert.encoder.layers:
        attention, output = layer.self_attention, layer.attention_output.dense
        attention.value.weight.normal_(std=width**-0.5)[:, own] = 0
        output.weight.normal_(std=(width * config.num_hidden_layers) ** -0.5)[own] = 0
        queries, keys = (part.weight.view(-1, head_size, width) for part in (attention.query, attention.key))
        for offset, query, key in zip(_OFFSETS, queries, keys, strict=False):
            cos, sin = (offset * rates).cos().diag(), (offset * rates).sin().diag()
            query[own, own] = gain * torch.cat([torch.cat([cos, -sin], 1), torch.cat([sin, cos], 1)])
            key[own, own] = gain * torch.eye(2 * waves)


def damp_next_sentence(model: BfpfForPreTraining, fraction: float = 0.05) -> None:
    """Lets only a fraction of the next-sentence gradient into the encoder. The losses and the heads' gradients stay.

    It comes from a few pairs a step, where the masked LM's comes from hundreds of tokens, and at full strength its
    noise holds a new model on the plateau.
    """

    def damp(head: torch.nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        return inputs[0].detach().lerp(inputs[0], fraction)

    for head in (model.cls.seq_relationship, model.cls.seq_match):
        head.register_forward_pre_hook(damp)


@torch.no_grad()
def restart_next_sentence_head(model: BfpfForPreTraining) -> None:
    """BERT's head was made for its last layer and misleads a truncated one, so it starts from likeness alone."""
    match = model.cls.seq_match
    if not match.gain.any():
        model.cls.seq_relationship.weight.zero_()
        model.cls.seq_relationship.bias.zero_()
        match.gain.fill_(6.0)
        match.bias.fill_(-0.6)
