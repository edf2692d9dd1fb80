"""PCBERT's parts: the lexicon adapter, P-BERT's cloze input, and the fusion of the two BERTs.

Shapes: B rows, L positions, T real tokens, H hidden size, W words a character, N words in the lexicon.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .configuration_bfpf import MAX_SLOTS, BfpfConfig
from .encoder import Packing

LONGEST_WORD = 8
WORDS_PER_CHARACTER = 5
CLOZE_SLOTS = 4
_WORD_WIDTH = 128
_LSTM_WIDTH = 300
_PRIME, _BASE = 2**45 - 55, 200_003  # a key times the base stays inside 63 bits

# Every way that a word can cover a character: its length and the character's place in it, longest first.
_COVERS = [(length, place) for length in range(LONGEST_WORD, 1, -1) for place in range(length)]


def extend_key(key: Tensor, token: Tensor) -> Tensor:
    """A word's key is this, folded over its token ids from 0."""
    return (key * _BASE + token + 1) % _PRIME


class LexiconAdapter(nn.Module):
    """Adds to each character what the words that cover it say.

    Words are matched on token ids, by binary search among sorted keys, so that a stock pipeline needs nothing but
    the checkpoint. A word's vector is made from its characters' mean embedding, its type, its length and the
    character's place in it, and its word2vec vector if there is one.
    """

    keys: Tensor
    types: Tensor
    vectors: Tensor

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.register_buffer("keys", torch.zeros(config.lexicon_size, dtype=torch.long))
        self.register_buffer("types", torch.zeros(config.lexicon_size, dtype=torch.int32))
        self.register_buffer("vectors", torch.zeros(config.lexicon_size, config.lexicon_vector_size))
        self.type_embeddings = nn.Embedding(config.lexicon_types, _WORD_WIDTH)
        self.cover_embeddings = nn.Embedding(len(_COVERS), _WORD_WIDTH)
        self.narrow = nn.Linear(size + config.lexicon_vector_size, _WORD_WIDTH)
        self.widen = nn.Linear(_WORD_WIDTH, size)
        self.bilinear = nn.Linear(size, size, bias=False)
        self.LayerNorm = nn.LayerNorm(size, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def match(self, ids: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """(T, W) indices of the longest words over each token, -1 where there are fewer, and of their covers."""
        ids = F.pad(ids.masked_fill(~mask, 0), (0, LONGEST_WORD))  # no word holds padding
        width = mask.shape[1]
        key, starting = torch.zeros_like(ids[:, :width]), {}
        for length in range(1, LONGEST_WORD + 1):
            key = extend_key(key, ids[:, length - 1 : length - 1 + width])
            index = torch.searchsorted(self.keys, key).clamp(max=len(self.keys) - 1)
            starting[length] = index.masked_fill(self.keys[index] != key, -1)
        words = torch.stack([F.pad(starting[n], (place, 0), value=-1)[:, :width] for n, place in _COVERS], 2)[mask]
        covers = (words < 0).long().argsort(dim=1, stable=True)[:, :WORDS_PER_CHARACTER]
        return words.gather(1, covers), covers

    def forward(self, states: Tensor, ids: Tensor, mask: Tensor, embeddings: Tensor) -> Tensor:
        words, covers = self.match(ids, mask)
        found = words >= 0
        token, words, covers = found.nonzero()[:, 0], words[found], covers[found]
        length, place = ids.new_tensor(_COVERS)[covers].unbind(1)
        spread = torch.arange(LONGEST_WORD, device=ids.device)
        characters = ids[mask][((token - place)[:, None] + spread).clamp(max=len(states) - 1)]
        pooling = ((spread < length[:, None]) / length[:, None]).to(embeddings.dtype)
        mean = F.embedding_bag(characters, embeddings, per_sample_weights=pooling, mode="sum")
        plain = torch.cat([F.layer_norm(mean, mean.shape[1:]), self.vectors[words]], 1)
        # Embeddings start small; the factor lets a word's type and shape count from the first steps.
        shape = 10 * (self.type_embeddings(self.types[words]) + self.cover_embeddings(covers))
        vectors = self.dropout(self.widen((self.narrow(plain) + shape).tanh())).to(states.dtype)

        scores = (self.bilinear(states)[token] * vectors).sum(1) / states.shape[1] ** 0.5
        weights = states.new_full(found.shape, -1e4).masked_scatter(found, scores.to(states.dtype)).softmax(1)[found]
        return self.LayerNorm(states.index_add(0, token, weights[:, None] * vectors))


def cloze_input(ids: Tensor, mask: Tensor, text: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """P-BERT's ids, mask, segments, positions and cloze slots: the row, then 4 slots for each of its `text` tokens.

    A slot shares its character's position, and the last 4 prompt vectors tell a character's slots apart.
    All of it depends on the text alone.
    """
    positions = mask.cumsum(1) - 1
    slots = -torch.arange(MAX_SLOTS - CLOZE_SLOTS + 1, MAX_SLOTS + 1, device=ids.device).repeat(*ids.shape)
    cloze_slots = text.repeat_interleave(CLOZE_SLOTS, 1)
    return (
        torch.cat([ids, slots], 1),
        torch.cat([mask, cloze_slots], 1),
        torch.cat([torch.zeros_like(ids), torch.ones_like(slots)], 1),
        torch.cat([positions, positions.repeat_interleave(CLOZE_SLOTS, 1)], 1),
        torch.cat([torch.zeros_like(mask), cloze_slots], 1),
    )


class Fusion(nn.Module):
    """Joins a BiLSTM over C-BERT with P-BERT's features, weighted along the sentence."""

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__()
        size = config.hidden_size
        self.width = size + _LSTM_WIDTH
        self.lstm = nn.LSTM(size, _LSTM_WIDTH // 2, batch_first=True, bidirectional=True)
        self.project = nn.Linear(CLOZE_SLOTS * size, size)
        self.weigh = nn.Sequential(nn.Linear(size, size), nn.ReLU(), nn.Linear(size, size))
        self.LayerNorm = nn.LayerNorm(size, config.layer_norm_eps)

    def forward(self, states: Tensor, cloze: Tensor, packing: Packing) -> Tensor:
        """`states` (T, H) and `cloze` (T, 4H) to (T, width). Padding reaches neither the LSTM nor the softmax."""
        lengths = packing.valid.sum(1).clamp(min=1).cpu()
        rows = nn.utils.rnn.pack_padded_sequence(packing.rows(states), lengths, batch_first=True, enforce_sorted=False)
        context = packing.packed(nn.utils.rnn.pad_packed_sequence(self.lstm(rows)[0], batch_first=True)[0])
        feature = self.project(cloze.to(states.dtype))
        weights = packing.rows(self.weigh(feature)).masked_fill(~packing.valid[..., None], -1e4).softmax(1)
        return torch.cat([context, self.LayerNorm(F.gelu(feature * packing.packed(weights)))], 1)
