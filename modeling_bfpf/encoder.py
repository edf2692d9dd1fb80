"""BERT's encoder, under BERT's parameter names, computed without padding.

Shapes: B rows, L positions, T real tokens in the batch, H hidden size, A heads, D head size.
"""

from collections.abc import Callable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.activations import ACT2FN

from .configuration_bfpf import BfpfConfig

Hook = Callable[[int, Tensor], Tensor]  # a layer's depth and its packed input, to the input that it gets

# With more queries a row than this, projecting every token's key and value is the cheaper way.
_FEW_QUERIES = 4


class Packing:
    """Moves between packed tokens (T, ...) and left-aligned rows (B, L, ...), for a mask that may have holes."""

    def __init__(self, mask: Tensor) -> None:
        lengths = mask.sum(1)
        columns = torch.arange(lengths.max(), device=mask.device)  # type: ignore[call-overload]
        self.valid = columns < lengths[:, None]
        self._source = ((lengths.cumsum(0) - lengths)[:, None] + columns) * self.valid
        self._kept = self.valid.flatten().nonzero()[:, 0]

    def rows(self, packed: Tensor) -> Tensor:
        """Padding holds copies of the first token; mask it with `valid`."""
        return packed.index_select(0, self._source.flatten()).view(*self._source.shape, *packed.shape[1:])

    def packed(self, rows: Tensor) -> Tensor:
        return rows.flatten(0, 1).index_select(0, self._kept)

    def mean(self, packed: Tensor) -> Tensor:
        """(B, 1, H)."""
        weights = self.valid.to(packed.dtype)[:, None]
        return weights @ self.rows(packed) / weights.sum(2, keepdim=True)


class Embeddings(nn.Module):
    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(config.vocab_size, config.hidden_size, config.pad_token_id)
        self.position_embeddings = nn.Embedding(config.max_position_embeddings, config.hidden_size)
        self.token_type_embeddings = nn.Embedding(config.type_vocab_size, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, words: Tensor, positions: Tensor, types: Tensor) -> Tensor:
        summed = words + self.token_type_embeddings(types) + self.position_embeddings(positions)
        return self.dropout(self.LayerNorm(summed))


class AddAndNorm(nn.Module):
    def __init__(self, config: BfpfConfig, width: int) -> None:
        super().__init__()
        self.dense = nn.Linear(width, config.hidden_size)
        self.LayerNorm = nn.LayerNorm(config.hidden_size, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, update: Tensor, residual: Tensor) -> Tensor:
        return self.LayerNorm(self.dropout(self.dense(update)) + residual)


class SelfAttention(nn.Module):
    def __init__(self, config: BfpfConfig, heads: int, head_size: int) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(config.hidden_size, heads * head_size) for _ in range(3))
        self.heads, self.head_size = heads, head_size
        self.dropout = config.attention_probs_dropout_prob

    def forward(self, queries: Tensor, query_packing: Packing, states: Tensor, packing: Packing) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        query = self._split(query_packing.rows(self.query(queries)))
        mask = packing.valid[:, None, None]
        plain_weights = type(self.key) is type(self.value) is nn.Linear  # no LoRA or quantised wrapper
        if query_packing is not packing and plain_weights and not dropout and query.shape[2] <= _FEW_QUERIES:
            context = self._attend_to_states(query, packing.rows(states), mask)
        else:
            key, value = (self._split(packing.rows(project(states))) for project in (self.key, self.value))
            context = F.scaled_dot_product_attention(query, key, value, mask, dropout)
        return query_packing.packed(context.transpose(1, 2).flatten(2))

    def _split(self, rows: Tensor) -> Tensor:
        return rows.view(*rows.shape[:2], self.heads, self.head_size).transpose(1, 2)  # (B, A, L, D)

    def _attend_to_states(self, query: Tensor, states: Tensor, mask: Tensor) -> Tensor:
        """The same attention with the key and value weights moved to the queries' side.

        q·(Wx + b) is (Wᵀq)·x plus a constant that softmax ignores, and the weights sum to 1, so the
        value projection can follow the average. No token but the queries meets a weight matrix.
        """
        key, value = (layer.weight.view(self.heads, self.head_size, -1) for layer in (self.key, self.value))
        rows, heads, count, _ = query.shape

        def by_head(values: Tensor, weights: Tensor) -> Tensor:
            """(B, A, queries, in) times (A, in, out), as one product a head."""
            product = values.transpose(0, 1).flatten(1, 2) @ weights
            return product.view(heads, rows, count, -1).transpose(0, 1)

        probes = by_head(query * self.head_size**-0.5, key).flatten(1, 2)  # (B, A × queries, H)
        scores = (probes @ states.transpose(1, 2)).masked_fill(~mask[:, 0], -torch.inf)
        average = (scores.softmax(-1) @ states).view(rows, heads, count, -1)
        return by_head(average, value.transpose(1, 2)) + self.value.bias.view(self.heads, 1, -1)


class Layer(nn.Module):
    def __init__(self, config: BfpfConfig, depth: int) -> None:
        super().__init__()
        heads, head_size, units = config.layer_shape(depth)
        self.attention = nn.ModuleDict(
            {"self": SelfAttention(config, heads, head_size), "output": AddAndNorm(config, heads * head_size)}
        )
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(config.hidden_size, units)})
        self.activation = ACT2FN[config.hidden_act]
        self.output = AddAndNorm(config, units)

    @property
    def self_attention(self) -> SelfAttention:
        return cast(SelfAttention, self.attention["self"])

    @property
    def attention_output(self) -> AddAndNorm:
        return cast(AddAndNorm, self.attention["output"])

    def forward(self, queries: Tensor, query_packing: Packing, states: Tensor, packing: Packing) -> Tensor:
        """New states for `queries`, which are all of `states` or some of them."""
        attended = self.attention_output(self.self_attention(queries, query_packing, states, packing), queries)
        return self.output(self.activation(self.intermediate["dense"](attended)), attended)


class Encoder(nn.Module):
    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        self.layer = nn.ModuleList(Layer(config, depth) for depth in range(config.num_hidden_layers))

    @property
    def layers(self) -> list[Layer]:
        return cast(list[Layer], list(self.layer))

    def forward(
        self,
        states: Tensor,
        mask: Tensor,
        wanted: Tensor | None = None,
        before_layer: Hook | None = None,
    ) -> Tensor:
        """Encodes the packed `states` of `mask` (B, L). The last layer computes the `wanted` (B, L) tokens alone."""
        packing = Packing(mask)
        for depth, layer in enumerate(self.layer):
            if before_layer:
                states = before_layer(depth, states)
            if wanted is not None and depth == len(self.layer) - 1:
                states = layer(states[wanted[mask]], Packing(wanted), states, packing)
            else:
                states = layer(states, packing, states, packing)
        return states
