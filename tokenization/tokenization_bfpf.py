"""BERT's WordPiece tokenizer, mended for Chinese text as people type it."""

import string
from typing import Any

from tokenizers import Regex, Tokenizer, decoders, normalizers, pre_tokenizers, processors
from tokenizers.models import WordPiece
from transformers import TokenizersBackend

_SPECIAL = {"pad": "[PAD]", "unk": "[UNK]", "cls": "[CLS]", "sep": "[SEP]", "mask": "[MASK]"}
_EMOJI = "[\u2300-\u23ff\u2600-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"

# Stand-ins, best first, for characters that a vocabulary may lack. One for one, so offsets stay exact.
_STAND_INS = {
    **dict.fromkeys("“”„", '"'),
    **dict.fromkeys("‘’`", "'"),
    **dict.fromkeys("—―", "─-"),
    **dict.fromkeys("–‑‐", "-"),
    "…": "⋯.",
    **{chr(ord(plain) + 0xFEE0): plain for plain in string.ascii_letters + string.digits + string.punctuation},
}


class BfpfTokenizer(TokenizersBackend):
    """Keeps BERT's ids, and gives offsets into the text as it was passed.

    Args:
        vocab: Tokens and their ids, or the path of a `vocab.txt`. Text is lower-cased unless it has capitals.
        split_characters: One token a character, even inside `iPhone15`, so an entity can start or end anywhere.
        skip_emoji: An emoji is read as a space, so that no tagger takes one for part of a name.
    """

    vocab_files_names = {"vocab_file": "vocab.txt", "tokenizer_file": "tokenizer.json"}
    model_input_names = ["input_ids", "token_type_ids", "attention_mask"]
    model = WordPiece
    _auto_class = "AutoTokenizer"

    def __init__(
        self,
        vocab: str | dict[str, int] | None = None,
        split_characters: bool = False,
        skip_emoji: bool = False,
        **kwargs: Any,
    ):
        # Remote-code loading hands over the file, local loading its vocabulary. Both get the rules below.
        saved = kwargs.pop("tokenizer_file", None)
        vocab = vocab or kwargs.get("vocab_file")
        if saved:
            vocab = Tokenizer.from_file(saved).get_vocab(with_added_tokens=False)
        elif isinstance(vocab, str):
            vocab = WordPiece.read_file(vocab)
        ids = dict(vocab or {token: index for index, token in enumerate(_SPECIAL.values())})
        special = {f"{role}_token": kwargs.pop(f"{role}_token", token) for role, token in _SPECIAL.items()}
        unk, cls, sep = (str(special[f"{role}_token"]) for role in ("unk", "cls", "sep"))

        lower = kwargs["do_lower_case"] = not any(letter in ids for letter in string.ascii_uppercase)
        self._tokenizer = Tokenizer(WordPiece(ids, unk_token=unk))
        skipping = [normalizers.Replace(Regex(_EMOJI), " ")] * skip_emoji
        self._tokenizer.normalizer = normalizers.Sequence(
            [*skipping, normalizers.BertNormalizer(lowercase=lower), *_replacements(ids, lower)]
        )
        # An emoji or a symbol stands alone, or it would turn the word beside it into [UNK] too.
        alone = Regex("." if split_characters else r"[\p{So}\p{Sk}\p{Sm}\p{Sc}]")
        self._tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Split(alone, "isolated")]
        )
        self._tokenizer.decoder = decoders.WordPiece()
        kwargs["post_processor"] = processors.TemplateProcessing(
            single=f"{cls} $A {sep}",
            pair=f"{cls} $A {sep} $B:1 {sep}:1",
            special_tokens=[(cls, ids[cls]), (sep, ids[sep])],
        )
        super().__init__(split_characters=split_characters, skip_emoji=skip_emoji, **special, **kwargs)


def _replacements(vocab: dict[str, int], lower: bool) -> list[normalizers.Normalizer]:
    replacements: list[normalizers.Normalizer] = []
    for character, stand_ins in _STAND_INS.items():
        known = character in vocab and (not character.isalnum() or f"##{character}" in vocab)
        usable = [stand_in for stand_in in stand_ins if stand_in in vocab]
        if usable and not known and not (lower and character.isupper()):
            replacements.append(normalizers.Replace(character, usable[0]))
    return replacements
