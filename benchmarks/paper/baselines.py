"""The BFPF paper's baselines. Shapes: B rows, L positions, H width.

The paper does not say how they do MLM and NSP. Here each is an encoder under BFPF's own two heads, starting from the
same weights wherever it has the same parts, so that only the encoder differs.
"""

from collections.abc import Sequence

import numpy as np
import torch
from gensim.models import LdaModel, Word2Vec
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import BertConfig, BertModel

from bfpf.inference.batching import IGNORE
from modeling_bfpf import BfpfForPreTraining

_TOPICS = 20


class Baseline(nn.Module):
    """Offers what `fit` and `measure` use of a BFPF model. `encoder` maps ids, mask and segments to (B, L, H)."""

    def __init__(self, start: BfpfForPreTraining, encoder: nn.Module, words: nn.Embedding) -> None:
        super().__init__()
        self.config, self.cls, self.pooler = start.config, start.cls, start.bert.pooler["dense"]
        self.encoder, self.words = encoder, [words]  # in a list, since the encoder owns it

    @property
    def device(self) -> torch.device:
        return self.pooler.weight.device

    def _pretraining(self, ids: Tensor, mask: Tensor, types: Tensor, _: None, scored: Tensor) -> tuple:
        states, head = self.encoder(ids, mask, types), self.cls.predictions
        words = F.linear(head(states[scored]), self.words[0].weight, head.bias)
        segments = torch.stack([mask & (types == 0), mask & (types != 0)], 1).to(states.dtype)
        likeness = self.cls.seq_match(segments @ states / segments.sum(2, keepdim=True))
        return None, words, self.cls.seq_relationship(self.pooler(states[:, 0]).tanh()) + likeness

    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor,
        token_type_ids: Tensor,
        labels: Tensor,
        next_sentence_label: Tensor | None = None,
    ) -> dict[str, Tensor]:
        masked = labels != IGNORE
        _, words, following = self._pretraining(input_ids, attention_mask.bool(), token_type_ids, None, masked)
        loss = F.cross_entropy(words, labels[masked])
        if next_sentence_label is not None:
            loss = loss + F.cross_entropy(following, next_sentence_label)
        return {"loss": loss, "prediction_logits": words, "seq_relationship_logits": following}


class Convolution(nn.Module):
    def __init__(self, width: int, reach: int = 3) -> None:
        super().__init__()
        self.filters = nn.Conv1d(width, width, reach, padding="same")

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return F.gelu(self.filters((states * mask[..., None]).mT).mT)


class BiLstm(nn.Module):
    """Two one-way LSTMs on padded rows, the second on each row reversed."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.rightward, self.leftward = (nn.LSTM(width, width // 2, batch_first=True) for _ in range(2))

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        places = torch.arange(mask.shape[1], device=mask.device)
        mirror = torch.where(mask, mask.sum(1, keepdim=True) - 1 - places, places)[..., None]
        backward = self.leftward(states.take_along_dim(mirror, 1))[0].take_along_dim(mirror, 1)
        return torch.cat([self.rightward(states)[0], backward], 2)


class Stack(nn.Module):
    """Stock BERT, or its embeddings alone, then further layers with a residual connection around each."""

    def __init__(self, start: BfpfForPreTraining, depth: int, layers: Sequence[nn.Module]) -> None:
        super().__init__()
        known = BertConfig().to_dict()
        shared = {name: value for name, value in start.config.to_dict().items() if name in known}
        config = BertConfig(**{**shared, "model_type": "bert", "num_hidden_layers": depth})
        self.bert, self.layers = BertModel(config, add_pooling_layer=False), nn.ModuleList(layers)
        weights = start.bert.state_dict()
        self.bert.load_state_dict({name: weights[name] for name in self.bert.state_dict()})

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        states = self.bert(ids, mask, types).last_hidden_state
        for layer in self.layers:
            states = F.layer_norm(states + layer(states, mask), states.shape[2:])
        return states


class WordsAndTopics(nn.Module):
    """A token is its five nearest tokens' Word2Vec vectors, and the LDA topics of both segments.

    gensim fits both to `texts`, and they stay fixed. Topics are inferred from the masked input.
    """

    def __init__(self, start: BfpfForPreTraining, texts: list[list[int]], passes: int) -> None:
        super().__init__()
        size, width = start.config.vocab_size, start.config.hidden_size
        found = Word2Vec(texts, vector_size=width, sg=1, min_count=1, epochs=passes, workers=1).wv
        vectors = torch.zeros(size, width)
        vectors[found.index_to_key] = F.layer_norm(torch.from_numpy(found.vectors - found.vectors.mean(0)), [width])
        self.vectors = nn.Embedding.from_pretrained(vectors)
        self.known = set(found.index_to_key)
        names = {token: str(token) for token in range(size)}
        self.lda = LdaModel([self._bag(text) for text in texts], _TOPICS, names, passes=passes, random_state=0)
        self.window, self.topics = Convolution(width, reach=5), nn.Linear(3 * _TOPICS, width)
        self.answers = start.get_input_embeddings()

    def _bag(self, ids: list[int]) -> list[tuple[int, int]]:
        return list(zip(*np.unique([token for token in ids if token in self.known], return_counts=True), strict=True))

    def forward(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        bags = [self._bag(row[mask[n] & (types[n] == side)].tolist()) for n, row in enumerate(ids) for side in (0, 1)]
        shares = F.normalize(torch.from_numpy(self.lda.inference(bags)[0]).to(ids.device), p=1)
        first, second = shares.view(len(ids), 2, -1).unbind(1)
        topics = self.topics(torch.cat([first, second, first * second], 1))
        return self.window(self.vectors(ids), mask) + topics[:, None]


def build(name: str, start: BfpfForPreTraining, texts: list[list[int]], passes: int) -> Baseline:
    """`start` is a new 12-layer BFPF. `texts` are the training segments, which the budget covers `passes` times."""
    width = start.config.hidden_size
    if name == "word2vec-lda":
        features = WordsAndTopics(start, texts, passes)
        return Baseline(start, features, features.answers)
    depth, layers = {
        "bert": (12, []),
        "bert-cnn": (12, [Convolution(width)]),
        "bert-bilstm": (12, [BiLstm(width)]),
        "birnn": (0, [BiLstm(width), BiLstm(width)]),
    }[name]
    stack = Stack(start, depth, layers)
    return Baseline(start, stack, stack.bert.get_input_embeddings())
