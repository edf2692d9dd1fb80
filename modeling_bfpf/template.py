"""Puts a batch of texts into a template, with tensor operations only, so that it also runs inside an export.

A compiled template is a list of ids. Those from 0 up are literal tokens; the negative ones are below.
"""

from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor

from .configuration_bfpf import BfpfConfig
from .encoder import Packing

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
    text: Tensor  # the positions that the template did not write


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
        [((piece == config.sep_token_id) & kept).long() * int(is_written) for piece, kept, is_written in pieces], 1
    )
    mask_positions = filled == MASK
    return Filled(
        ids=filled.masked_fill(mask_positions, config.mask_token_id),
        types=(separators.cumsum(1) > separators).long(),
        mask=torch.cat([kept for _, kept, _ in pieces], 1),
        mask_positions=mask_positions,
        text=torch.cat([kept.long() * int(not is_written) for _, kept, is_written in pieces], 1).bool(),
    )


def own_tokens(
    limit: int, config: BfpfConfig, ids: Tensor, mask: Tensor, types: Tensor, spell: bool
) -> tuple[Tensor, Tensor]:
    """Single texts as left-aligned rows of `[CLS]` and up to `limit` tokens, and which places hold one."""
    text = inner(mask)
    if spell:
        before_pair = mask & (types == 0) & ~inner(mask & (types == 0), skip=0)  # This `[SEP]` is no part of a text.
        ids, text, _ = _spell_out(config, ids.masked_fill(before_pair, PAIR), text, torch.zeros_like(text))
        ids = ids.masked_fill(ids == PAIR, config.sep_token_id)
    start = torch.ones_like(text[:, :1])
    kept = torch.cat([start, text & (text.long().cumsum(1) <= limit)], 1)
    packing = Packing(kept)
    return packing.rows(torch.cat([start.long() * config.cls_token_id, ids], 1)[kept]), packing.valid


def in_text_windows(width: int, config: BfpfConfig, ids: Tensor, valid: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """From `own_tokens`: the ids and the mask of all the windows, and (B, windows) which of them each text has."""
    stride, lengths = width - width // 8, valid.sum(1, keepdim=True) - 1
    starts = torch.arange(lengths.max() // stride + 1, device=ids.device) * stride  # type: ignore[call-overload]
    has = (starts == 0) | (starts + width - stride < lengths)
    row, number = has.nonzero().unbind(1)
    places = 1 + (number * stride)[:, None] + torch.arange(width, device=ids.device)
    inside = places <= lengths[row]
    edge = torch.ones_like(inside[:, :1])
    tokens = ids[row[:, None], places * inside.long()]
    framed = torch.cat([edge.long() * config.cls_token_id, tokens, edge.long() * config.sep_token_id], 1)
    return framed, torch.cat([edge, inside, edge], 1), has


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
