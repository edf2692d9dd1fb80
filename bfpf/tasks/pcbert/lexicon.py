"""Turns a lexicon into the settings and buffers of a tagger's lexicon adapter."""

import numpy as np
import torch

from modeling_bfpf.pcbert import LONGEST_WORD, extend_key
from tokenization_bfpf import BfpfTokenizer

from ...data.entities.lexicon import Lexicon
from ...inference.batching import pad, plain_copy
from ...messages import InputError


def compile_lexicon(lexicon: Lexicon, tokenizer: BfpfTokenizer) -> tuple[dict[str, int], dict[str, torch.Tensor]]:
    """The config's settings, and the adapter's buffers."""
    encoded = plain_copy(tokenizer.backend_tokenizer).encode_batch_fast(lexicon.words, add_special_tokens=False)
    ids = [encoding.ids for encoding in encoded]
    usable = [n for n, word in enumerate(ids) if 1 < len(word) <= LONGEST_WORD and tokenizer.unk_token_id not in word]
    if not usable:
        raise InputError("No word of the lexicon can be spelled in the base model's vocabulary. Give another.")
    keys = torch.zeros(len(usable), dtype=torch.long)
    for tokens in torch.from_numpy(pad([ids[index] for index in usable], -1)).unbind(1):
        keys = torch.where(tokens >= 0, extend_key(keys, tokens), keys)
    sorted_keys, first = np.unique(keys.numpy(), return_index=True)
    kept = np.array(usable)[first]
    names, types = np.unique(np.array(lexicon.types)[kept], return_inverse=True)
    settings = {"lexicon_size": len(kept), "lexicon_types": len(names), "lexicon_vector_size": lexicon.vectors.shape[1]}
    buffers = {"keys": sorted_keys, "types": types, "vectors": lexicon.vectors[kept]}
    return settings, {name: torch.from_numpy(values) for name, values in buffers.items()}
