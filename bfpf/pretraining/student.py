"""The narrow model that learns from BERT, and its losses. Shapes: B rows, L positions, W its width, K components."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from modeling_bfpf import BfpfConfig, BfpfForPreTraining, BfpfForSequenceClassification
from modeling_bfpf.base import BfpfPreTrainedModel
from tokenization_bfpf import BfpfTokenizer

from ..data.examples import Example
from ..fitting import templates
from ..inference.batching import IGNORE, encode
from ..inference.torch_backend import TorchBackend, recording
from ..narrowing.calibration import calibrate
from ..narrowing.surgery import narrowed
from ..storage.checkpoints import token_settings, with_head
from ..storage.vocabulary import rebuilt
from ..teaching.features.cloze import cloze_states
from ..tuning.embedding import ProjectedEmbedding
from ..tuning.linear import fit_linear
from .recipe import BaseRecipe
from .teacher import STEP, Shard, layer_input

_FITTING_TEXTS, _CALIBRATION_TEXTS, _RIDGE = 1500, 400, 0.1
_EMBEDDING_SCALE = 0.1  # Narrowing gives embeddings of the states' size, whose products are too large for logits.
_LIKE_LENGTHS = (20, 48)  # Rows are split at these lengths, since attention is computed on padding too.


class AdaptedEmbedding(nn.Embedding):
    """BERT's embeddings under a trained projection, which moves the rare tokens too, plus each token's own change."""

    def __init__(self, projected: ProjectedEmbedding) -> None:
        super().__init__(len(projected.words), projected.projection.shape[1])
        self.projected = projected
        self._table: tuple[Tensor, Tensor] | None = None
        nn.init.zeros_(self.weight)

    def forward(self, ids: Tensor) -> Tensor:
        if not self._table:
            return super().forward(ids) + self.projected(ids)
        distinct, vectors = self._table
        return F.embedding(torch.searchsorted(distinct, ids), vectors)

    @contextmanager
    def looked_up(self, *parts: Tensor) -> Iterator[None]:
        """Looks these ids up once for a whole step, since each lookup has a gradient as large as the table."""
        distinct = torch.cat([part.flatten().clamp(min=0) for part in parts]).unique()
        self._table = distinct, self(distinct)
        try:
            yield
        finally:
            self._table = None


@torch.no_grad()
def narrow_start(
    cut: BfpfForPreTraining, tokenizer: BfpfTokenizer, width: int, texts: Sequence[str], shard: Shard, seed: int
) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    """`cut`, narrowed to what best predicts the teacher's features of the `texts`."""
    template = templates.for_base(cut.config.prompt_length)
    ids = templates.compile_template(template, tokenizer)
    wanted = shard.features[:_FITTING_TEXTS].flatten(1) * STEP
    labels = dict(enumerate(map(str, range(wanted.shape[1]))))
    settings = {"template_ids": ids, "id2label": labels, "problem_type": "regression"}
    backend = TorchBackend(with_head(cut, BfpfForSequenceClassification, **settings), tokenizer)
    examples = list(map(Example, texts[:_FITTING_TEXTS]))
    states = torch.stack(list(map(torch.from_numpy, cloze_states(backend, examples))))
    fit_linear(backend.model.prompt.answers, states.flatten(1).float(), wanted, ridge=_RIDGE)
    with torch.enable_grad():
        calibration = calibrate(backend.model, encode(backend.tokenizer, examples[:_CALIBRATION_TEXTS], 128), seed)
    # By their ranks within each layer, all layers keep as many heads and units. Training finds a use for them.
    heads, units = (
        [scores.argsort().argsort() + 1.0 for scores in part]
        for part in (calibration.head_importance, calibration.unit_importance)
    )
    thin = narrowed(backend.model, replace(calibration, head_importance=heads, unit_importance=units), width).cpu()
    return _as_base(thin, tokenizer, template)


def _as_base(
    thin: BfpfPreTrainedModel, tokenizer: BfpfTokenizer, template: str
) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    # BERT's tokenizer puts spaces around a Chinese character, so a third of its vocabulary can never occur.
    kept = {token: index for token, index in tokenizer.get_vocab().items() if not _is_inner_chinese(token)}
    tokenizer = rebuilt(tokenizer, {token: index for index, token in enumerate(sorted(kept, key=kept.__getitem__))})
    projected = thin.get_input_embeddings()
    projected.words = projected.words[sorted(kept.values())] * _EMBEDDING_SCALE
    unset = dict.fromkeys(("id2label", "label2id", "problem_type"))
    config = {
        **thin.config.to_dict(),
        **unset,
        **token_settings(tokenizer),
        "vocab_size": len(kept),
        "template": template,
    }
    model = BfpfForPreTraining(BfpfConfig.from_dict(config))
    model.load_state_dict(
        {name: part for name, part in thin.state_dict().items() if name != "cls.predictions.bias"}, strict=False
    )
    model.set_input_embeddings(AdaptedEmbedding(projected))
    embeddings = model.bert.embeddings
    for table in (embeddings.position_embeddings, embeddings.token_type_embeddings, model.prompt.slots):
        table.weight *= _EMBEDDING_SCALE
    return model.eval(), tokenizer


def adapt_embeddings(model: BfpfForPreTraining) -> None:
    """Makes a finished base's embeddings train as a new one's do. Their values stay the same."""
    table = model.get_input_embeddings().weight.detach()
    # Smaller words under a larger projection move about as far in a step as BERT's own do.
    projection = torch.eye(table.shape[1]) / _EMBEDDING_SCALE
    model.set_input_embeddings(AdaptedEmbedding(ProjectedEmbedding(table * _EMBEDDING_SCALE, projection)))


def _is_inner_chinese(token: str) -> bool:
    return token.startswith("##") and "\u4e00" <= token[2:3] <= "\u9fff"


def _read(model: BfpfForPreTraining, ids: Tensor, mask: Tensor, shifts: Tensor) -> tuple[Tensor, Tensor]:
    """For rows (B, L) in the base's template: the packed states of their texts, and the features (B, 2W).

    Each text's positions are moved on by its shift (B, 1). The features are those that a verbalizer reads.
    """
    start = len(model.config.template_ids or ())
    columns = torch.arange(ids.shape[1], device=ids.device).expand_as(ids)
    is_text = (columns >= start) & (columns < mask.sum(1, keepdim=True) - 1)
    wanted, last = is_text | (columns == start - 1), model.bert.encoder.layers[-1]
    with recording([last]) as calls:
        states = model.bert._encode(ids, mask, ids * 0, columns + shifts * (columns >= start), wanted, None)
    before_last, packing = layer_input(calls[last][0])
    at_mask = model.cls.predictions(states[~is_text[wanted]])
    return states[is_text[wanted]], torch.cat([at_mask, packing.mean(before_last)[:, 0]], 1)


def read_rows(model: BfpfForPreTraining, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
    """As `_read`, for a batch whose rows are sorted by length."""
    lengths, parts = batch["mask"].sum(1), []
    for start, end in pairwise([0, *(int((lengths < edge).sum()) for edge in _LIKE_LENGTHS), len(lengths)]):
        if start < end:
            parts.append(
                _read(model, *(batch[name][start:end, : lengths[end - 1]] for name in ("ids", "mask", "shifts")))
            )
    return torch.cat([states for states, _ in parts]), torch.cat([features for _, features in parts])


class Distillation(nn.Module):
    """The model with the linear maps from its states to the teacher's. Its loss is the sum of all four losses."""

    frequent: Tensor

    def __init__(
        self, model: BfpfForPreTraining, counts: Tensor, components: Sequence[int], recipe: BaseRecipe
    ) -> None:
        """`counts` has each token's in the corpus, and `components` the sizes of a state and of each block."""
        super().__init__()
        self.model, self.recipe, self.blocks = model, recipe, list(components[1:])
        self.to_states = nn.Linear(model.config.hidden_size, components[0])
        self.to_features = nn.Linear(2 * model.config.hidden_size, sum(self.blocks))
        frequent = counts.argsort(descending=True, stable=True)[: recipe.masked_vocabulary].sort().values
        self.register_buffer("frequent", frequent, persistent=False)

    def errors(self, states: Tensor, features: Tensor, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The mean squared errors, on targets of variance 1: in the states, and in each block of features."""
        squares = (self.to_features(features).float() - batch["features"]).square()
        in_blocks = torch.stack([block.mean() for block in squares.split(self.blocks, 1)])
        return F.mse_loss(self.to_states(states).float(), batch["states"]), in_blocks

    def forward(self, **batch: Tensor) -> dict[str, Tensor]:
        with self.model.get_input_embeddings().looked_up(batch["ids"], batch["input_ids"], self.frequent):
            return {"loss": self._loss(batch)}

    def _loss(self, batch: dict[str, Tensor]) -> Tensor:
        model, recipe = self.model, self.recipe
        states, features = read_rows(self.model, batch)
        in_states, in_blocks = self.errors(states, features, batch)

        # The masked-LM loss is over the frequent tokens alone, or it would cost as much as the encoder.
        places = torch.searchsorted(self.frequent, batch["words"]).clamp(max=len(self.frequent) - 1)
        is_scored = (batch["words"] != IGNORE) & (self.frequent[places] == batch["words"])
        head = model.cls.predictions
        words = F.linear(head(states[is_scored]), model.get_input_embeddings()(self.frequent), head.bias[self.frequent])
        masked_lm = F.cross_entropy(words, places[is_scored], reduction="sum") / is_scored.sum().clamp(min=1)

        pairs = batch["input_ids"], batch["attention_mask"].bool(), batch["token_type_ids"]
        following = model._pretraining(*pairs, None, scored=torch.zeros_like(pairs[1]))[2]
        next_sentence = F.cross_entropy(following, batch["next_sentence_label"])
        own_losses = recipe.pretraining_weight * (masked_lm + next_sentence)
        return in_states + in_blocks.mean() + own_losses

    @torch.no_grad()
    def fit_maps(self, batch: dict[str, Tensor]) -> None:
        states, features = read_rows(self.model, batch)
        fit_linear(self.to_states, states, batch["states"], ridge=_RIDGE)
        fit_linear(self.to_features, features, batch["features"], ridge=_RIDGE)

    @torch.no_grad()
    def folded(self) -> BfpfForPreTraining:
        """A copy of the model with a plain table of embeddings."""
        embeddings = self.model.get_input_embeddings()
        copy = with_head(self.model, BfpfForPreTraining).to(embeddings.weight.device)
        copy.get_input_embeddings().weight.copy_(embeddings(torch.arange(len(embeddings.weight), device=copy.device)))
        return copy
