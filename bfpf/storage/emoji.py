"""Gives emoji a meaning in a BERT, whose vocabulary has almost none, through their names."""

from functools import cache

import emoji
import torch

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from .vocabulary import rebuilt

# These are named by their use, since BERT finds no opinion in a Unicode name that describes a picture (拇指向上).
_CHINESE_MEANINGS = {
    "真棒": "👍🙌",
    "差劲": "👎",
    "鄙视": "🖕",
    "加油": "💪",
    "感谢": "🙏",
    "满分": "💯",
    "庆祝": "🎉🎊",
    "喜欢": "❤♥❣💓💕💖💗💘💝💞🧡💛💚💙💜🫰🫶",
    "骂人": "🤬",
    "难受": "😖",
}


def reads_chinese(tokenizer: BfpfTokenizer) -> bool:
    return tokenizer.unk_token not in tokenizer.tokenize("这是方面的内容")


def emoji_names(tokenizer: BfpfTokenizer) -> dict[str, str]:
    """Each emoji of one code point whose name this tokenizer can spell, with that name."""
    names = _names("zh" if reads_chinese(tokenizer) else "en")
    spelled = tokenizer(list(names.values()), add_special_tokens=False)["input_ids"]
    return {
        character: name
        for (character, name), ids in zip(names.items(), spelled, strict=True)
        if tokenizer.unk_token_id not in ids
    }


@cache
def _names(language: str) -> dict[str, str]:
    emoji.config.load_language(language)
    names = {
        character: entry[language].strip(":").replace("_", " ")
        for character, entry in emoji.EMOJI_DATA.items()
        if len(character) == 1 and language in entry and entry["status"] != emoji.STATUS["component"]
    }
    if language == "zh":
        names.update({character: word for word, characters in _CHINESE_MEANINGS.items() for character in characters})
    return dict(sorted(names.items()))


@torch.no_grad()
def add_emoji(model: BfpfForPreTraining, tokenizer: BfpfTokenizer) -> BfpfTokenizer:
    """Gives each emoji a token, whose embedding is the mean of its name's. Returns the tokenizer that has them."""
    names, vocabulary = emoji_names(tokenizer), tokenizer.get_vocab()
    if not names or tokenizer.get_added_vocab().keys() - set(tokenizer.all_special_tokens):
        return tokenizer  # Tokens that a user has added hold the next ids.
    for character in names:
        vocabulary.setdefault(character, len(vocabulary))
    size = max(len(vocabulary), model.config.vocab_size)
    embeddings, bias = model.resize_token_embeddings(size, mean_resizing=False).weight, model.cls.predictions.bias
    rarest = bias.min().item() - 12  # A masked-LM head goes on giving what it gave.
    for character, ids in zip(
        names, tokenizer(list(names.values()), add_special_tokens=False)["input_ids"], strict=True
    ):
        embeddings[vocabulary[character]], bias[vocabulary[character]] = embeddings[ids].mean(0), rarest
    return rebuilt(tokenizer, vocabulary)
