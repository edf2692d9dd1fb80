"""A tokenizer with another vocabulary or other settings."""

from tokenization_bfpf import BfpfTokenizer


def rebuilt(tokenizer: BfpfTokenizer, vocabulary: dict[str, int] | None = None, **settings: object) -> BfpfTokenizer:
    """Tokens that a user has added are added again, after the vocabulary."""
    copy = BfpfTokenizer(
        vocabulary or tokenizer.backend_tokenizer.get_vocab(with_added_tokens=False),
        **{"model_max_length": tokenizer.model_max_length, **tokenizer.special_tokens_map, **settings},
    )
    copy.add_tokens([token for _, token in sorted(tokenizer.added_tokens_decoder.items())])
    return copy
