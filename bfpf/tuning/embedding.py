"""The word embeddings of a narrow model while it trains."""

from torch import Tensor, nn
from torch.nn import functional as F


class ProjectedEmbedding(nn.Module):
    """The whole model's word embeddings, frozen, under a projection that is trained.

    A character that no text holds still moves with the characters like it, so none becomes unknown.
    """

    def __init__(self, words: Tensor, projection: Tensor) -> None:
        super().__init__()
        self.words = nn.Buffer(words, persistent=False)
        self.projection = nn.Parameter(projection.contiguous())

    def forward(self, ids: Tensor) -> Tensor:
        distinct, places = ids.unique(return_inverse=True)
        return F.embedding(places, F.embedding(distinct, self.words) @ self.projection)

    def folded(self, padding: int) -> nn.Embedding:
        return nn.Embedding.from_pretrained((self.words @ self.projection).detach(), False, padding)
