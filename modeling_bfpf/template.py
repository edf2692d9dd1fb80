"""Puts a batch of texts into a template, with tensor operations only, so that it also runs inside an export.

A compiled template is a list of ids. Those from 0 up are literal tokens; the negative ones are below.
"""

from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from .configuration_bfpf import BfpfConfig

TEXT, PAIR, MASK = -101, -102, -103


def slot_id(number: int) -> int:
    """The id of `[unused<number>]`, counting from 1."""
    return -number


def default_template(config: BfpfConfig) -> list[int]:
    return [*(slot_id(n + 1) for n in range(config.prompt_length)), MASK, TEXT]


class Filled(NamedTuple):
    """Each is (B, L). `mask` has holes where a text is shorter than the batch's longest."""

    ids: Tensor
    types: Tensor
    mask: Tensor
    mask_positions: Tensor


def fill(
    template: list[int], limit: int, config: BfpfConfig, ids: Tensor, mask: Tensor, types: Tensor, spell: bool = True
) -> Filled:
    """Fills `template` from `[CLS] text [SEP]` or `[CLS] text [SEP] pair [SEP]` rows, cut to `limit` tokens of text.

    The parts are found by position and segment, never by id, so nothing in a text can pose as structure.
    """
    first = inner(mask & (types == 0))
    second = inner(mask & (types != 0), skip=0)
    has_pair = (mask & (types != 0)).any(1, keepdim=True)
    if spell:
        ids, first, second = _spell_out(config, ids, first, second)

    # The longer part gives way first.
    first = first & (first.long().cumsum(1) <= (limit - second.sum(1, keepdim=True)).clamp(min=(limit + 1) // 2))
    second = second & (second.long().cumsum(1) <= limit - first.sum(1, keepdim=True))

    always = torch.ones_like(has_pair)
    pieces: list[tuple[Tensor, Tensor, bool]] = []  # ids, mask, whether the template wrote it

    def write(tokens: list[int], where: Tensor) -> None:
        pieces.append((where.long() * ids.new_tensor(tokens), where.repeat(1, len(tokens)), True))

    whole = [config.cls_token_id, *template, config.sep_token_id]
    for part, tokens in groupby(whole, lambda token: token if token in (TEXT, PAIR) else None):
        if part is None:
            write(list(tokens), always)
        else:
            pieces.append((ids, first if part == TEXT else second, False))
        if part == TEXT and PAIR not in template:
            write([config.sep_token_id], has_pair)
            pieces.append((ids, second, False))

    filled = torch.cat([piece for piece, _, _ in pieces], 1)
    separators = torch.cat(
        [((piece == config.sep_token_id) & kept).long() * int(own) for piece, kept, own in pieces], 1
    )
    mask_positions = filled == MASK
    return Filled(
        ids=filled.masked_fill(mask_positions, config.mask_token_id),
        types=(separators.cumsum(1) > separators).long(),
        mask=torch.cat([kept for _, kept, _ in pieces], 1),
        mask_positions=mask_positions,
    )


def inner(segment: Tensor, skip: int = 1) -> Tensor:
    """A segment's mask without its first `skip` tokens (`[CLS]`) and its last (`[SEP]`)."""
    rank = segment.long().cumsum(1)
    return segment & (rank > skip) & (rank < segment.sum(1, keepdim=True))


def _spell_out(config: BfpfConfig, ids: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Turns `[MASK]` and its kin inside a text back into brackets and letters.

    The tokenizer cannot do it: the fill-mask pipeline needs the same tokenizer to recognise them.
    """
    found = [(token, name) for token, name in config.spelled_tokens or [] if (ids[first | second] == token).any()]
    if not found:
        return ids, first, second
    wide = ids[..., None].repeat(1, 1, max(len(name) for _, name in found))
    used = torch.zeros_like(wide, dtype=torch.bool)
    used[..., 0] = True
    for token, name in found:
        wide[..., : len(name)][ids == token] = ids.new_tensor(name)
        used[..., : len(name)][ids == token] = True
    return wide.flatten(1), (used & first[..., None]).flatten(1), (used & second[..., None]).flatten(1)
