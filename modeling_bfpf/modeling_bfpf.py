"""The backbone and its heads. Saving copies this file and its imports, so any checkpoint opens under any head.

Shapes: B rows, L positions, H hidden size, V vocabulary size.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from transformers.modeling_outputs import (
    BaseModelOutputWithPooling,
    MaskedLMOutput,
    NextSentencePredictorOutput,
    TokenClassifierOutput,
)
from transformers.utils import ModelOutput, can_return_tuple

from .answering import BfpfAnswering
from .base import BfpfPreTrainedModel
from .clauses import pooled
from .configuration_bfpf import BfpfConfig
from .crf import Tags, Transitions
from .encoder import Embeddings, Encoder, Hook, Packing
from .entities import role_and_type
from .heads import PreTrainingHeads
from .pcbert import CLOZE_SLOTS, Fusion, LexiconAdapter, cloze_input
from .prompt import Gate, NgramScores, PromptEncoder, Verbalizer, text_ngrams, token_ngrams
from .tagging import crf_loss, in_windows, max_marginals, window_means
from .targets import (
    IGNORE,
    MULTI_LABEL,
    RawScores,
    Target,
    complete_targets,
    is_short_negation,
    label_groups,
    label_loss,
    least_margins,
    log_odds,
    logit_columns,
    tag_sets,
)
from .template import MASK, default_template, fill, in_text_windows, inner, own_tokens

_PREDICT = (
    "Open it with AutoModelForSequenceClassification.from_pretrained(name, trust_remote_code=True), and call "
    "model.predict(texts, tokenizer) for each column's answer."
)
_NEVER = 1e9  # a margin that no table reaches
_WINDOWS = 64  # A classifier encodes this many at a time, so that its memory does not grow with a text.


@dataclass
class BfpfForPreTrainingOutput(ModelOutput):
    """`prediction_logits` is (B, L, V), or (labelled positions, V) when training with labels."""

    loss: Tensor | None = None
    prediction_logits: Tensor | None = None
    seq_relationship_logits: Tensor | None = None


@dataclass
class BfpfClassifierOutput(ModelOutput):
    """`tag_logits` (B, L, tags) is there if the model finds entities. Its argmax within a tag set is the best path."""

    loss: Tensor | None = None
    logits: Tensor | None = None
    tag_logits: Tensor | None = None


def _inputs(
    ids: Tensor, mask: Tensor | None, types: Tensor | None, extra: dict[str, Any]
) -> tuple[Tensor, Tensor, Tensor]:
    for name in ("inputs_embeds", "position_ids", "output_attentions"):
        if extra.get(name) is not None and extra[name] is not False:
            raise ValueError(f"BFPF does not support {name}: it places the prompt itself and uses fused attention.")
    return (
        ids,
        torch.ones_like(ids, dtype=torch.bool) if mask is None else mask.bool(),
        torch.zeros_like(ids) if types is None else types,
    )


def _scatter(packed: Tensor, where: Tensor) -> Tensor:
    rows = packed.new_zeros(*where.shape, packed.shape[-1])
    rows[where] = packed
    return rows


def _first(mask: Tensor) -> Tensor:
    return mask & (mask.long().cumsum(1) == 1)


class _Recorder:
    """A `before_layer` that keeps each layer's input, or the last one's alone."""

    def __init__(self, keep_all: bool = False) -> None:
        self.layers: list[Tensor] = []
        self.keep_all = keep_all

    def __call__(self, depth: int, states: Tensor) -> Tensor:
        self.layers = [*self.layers, states] if self.keep_all else [states]
        return states


class BfpfModel(BfpfPreTrainedModel):
    """The backbone with its prompt. The slots go in after `[CLS]` and come out again: outputs match `input_ids`."""

    _auto_class = "AutoModel"
    _keys_to_ignore_on_load_unexpected = [
        r"^cls\.",
        r"prompt_encoder\.(answers|gate|gate_ngrams|ngrams|tags|tag_ngrams)\.",
        "position_ids",
    ]

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__(config)
        self.embeddings = Embeddings(config)
        self.prompt_encoder = PromptEncoder(config)
        self.encoder = Encoder(config)
        self.pooler = nn.ModuleDict({"dense": nn.Linear(config.hidden_size, config.hidden_size)})
        self.post_init()

    def get_input_embeddings(self) -> nn.Embedding:
        return self.embeddings.word_embeddings

    def set_input_embeddings(self, value: nn.Embedding) -> None:
        self.embeddings.word_embeddings = value

    def _encode(
        self, ids: Tensor, mask: Tensor, types: Tensor, positions: Tensor, wanted: Tensor, before_layer: Hook | None
    ) -> Tensor:
        """Packed states of the `wanted` tokens. Negative `ids` are prompt slots; all inputs are (B, L)."""
        # A row of the full length has no positions left for the slots, so its last tokens share one.
        positions = positions[mask].clamp(max=self.config.max_position_embeddings - 1)
        tokens = ids[mask]
        slots = self.prompt_encoder().index_select(0, (-1 - tokens).clamp(min=0))
        words = torch.where(tokens[:, None] < 0, slots, self.embeddings.word_embeddings(tokens.clamp(min=0)))
        return self.encoder(self.embeddings(words, positions, types[mask]), mask, wanted, before_layer)

    def _encode_with_prompt(
        self, ids: Tensor, mask: Tensor, types: Tensor, wanted: Tensor, before_layer: Hook | None = None
    ) -> Tensor:
        """`_encode` with the slots in the positions after `[CLS]`. `before_layer` sees the input's tokens only."""
        limit = self.config.max_position_embeddings
        if not torch.jit.is_tracing() and ids.shape[1] > limit:
            raise ValueError(f"The input has {ids.shape[1]} tokens and the model reads {limit}. Pass truncation=True.")
        count = self._task()["prompt_length"]
        numbers = torch.arange(1, count + 1, device=ids.device) + torch.zeros_like(ids[:, :1])
        rank = mask.long().cumsum(1) - 1
        whole, absent = torch.cat([mask, numbers > 0], 1), numbers < 0

        def on_text(depth: int, states: Tensor) -> Tensor:
            assert before_layer
            text = torch.cat([mask, absent], 1)[whole]
            return states.index_put((text,), before_layer(depth, states[text]).to(states.dtype))

        return self._encode(
            ids=torch.cat([ids, -numbers], 1),
            mask=whole,
            types=torch.cat([types, numbers * 0], 1),
            positions=torch.cat([rank + count * (rank > 0), numbers], 1),
            wanted=torch.cat([wanted, absent], 1),
            before_layer=on_text if before_layer else None,
        )

    def _cloze_states(self, ids: Tensor, mask: Tensor) -> Tensor:
        """As P-BERT: (tokens of text, 4 slots × H)."""
        return self._encode(*cloze_input(ids, mask, inner(mask)), None).view(-1, CLOZE_SLOTS * self.config.hidden_size)

    def _pool(self, first: Tensor) -> Tensor:
        return self.pooler["dense"](first).tanh()

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        output_hidden_states: bool | None = None,
        **kwargs: Any,
    ) -> BaseModelOutputWithPooling:
        ids, mask, types = _inputs(input_ids, attention_mask, token_type_ids, kwargs)
        seen = _Recorder(keep_all=True)
        keep = self.config.output_hidden_states if output_hidden_states is None else output_hidden_states
        states = _scatter(self._encode_with_prompt(ids, mask, types, mask, seen if keep else None), mask)
        return BaseModelOutputWithPooling(
            last_hidden_state=states,
            pooler_output=self._pool(states[_first(mask)]),
            hidden_states=(*(_scatter(layer, mask) for layer in seen.layers), states) if keep else None,
        )


class _BfpfWithHeads(BfpfPreTrainedModel):
    """Every head keeps the pre-training layers, so nothing is lost when one head saves and another loads."""

    _keys_to_ignore_on_load_unexpected = [
        r"cls\.predictions\.decoder",  # BERT's copy of the word embeddings
        r"prompt_encoder\.(answers|gate|gate_ngrams|ngrams|tags|tag_ngrams)\.",
        "position_ids",
    ]

    def __init__(self, config: BfpfConfig) -> None:
        super().__init__(config)
        self.bert = BfpfModel(config)
        self.cls = PreTrainingHeads(config)
        self._add_task_layers(config)
        self.post_init()

    def _add_task_layers(self, config: BfpfConfig) -> None:
        """Pre-training needs none."""

    def resize_token_embeddings(self, *args: Any, **kwargs: Any) -> nn.Embedding:
        embeddings = super().resize_token_embeddings(*args, **kwargs)
        head = self.cls.predictions
        head.bias = nn.Parameter(F.pad(head.bias.data, (0, embeddings.num_embeddings - len(head.bias))))
        return embeddings

    def _add_tags(self, width: int, count: int) -> None:
        self.dropout, self.bert.prompt_encoder.tags = nn.Dropout(self.config.hidden_dropout_prob), Tags(width, count)
        if self.config.tag_buckets:
            self.bert.prompt_encoder.tag_ngrams = NgramScores(self.config.tag_buckets, count)

    def _tag_scores(self, states: Tensor, ids: Tensor, mask: Tensor) -> Tensor:
        """(tokens of text, K), from those tokens' states."""
        scores = self.prompt.tags(self.dropout(states))
        return scores + self.prompt.tag_ngrams(*token_ngrams(ids, inner(mask))) if self.config.tag_buckets else scores

    def _word_scores(self, states: Tensor) -> Tensor:
        head = self.cls.predictions
        return F.linear(head(states), self.bert.embeddings.word_embeddings.weight, head.bias)

    def _pretraining(
        self, ids: Tensor, mask: Tensor, types: Tensor, labels: Tensor | None, scored: Tensor | None = None
    ) -> tuple[Tensor | None, Tensor, Tensor]:
        """The MLM loss, word scores and next-sentence scores. With `scored` (B, L), only there, and packed."""
        if scored is None and self.training and labels is not None:
            scored = labels != IGNORE
        where = mask if scored is None else scored & mask
        first = _first(mask)
        wanted = where | first
        seen = _Recorder()
        states = self.bert._encode_with_prompt(ids, mask, types, wanted, seen)
        words = self._word_scores(states[where[wanted]])
        loss = None
        if labels is not None:  # not the stock mean, which is NaN when nothing is masked
            loss = F.cross_entropy(words, labels[where], reduction="sum") / (labels[where] != IGNORE).sum().clamp(min=1)
        following = self.cls.seq_relationship(self.bert._pool(states[first[wanted]]))
        segments = torch.stack([mask & (types == 0), mask & (types != 0)], 1).to(states.dtype)  # (B, 2, L)
        means = segments @ _scatter(seen.layers[-1], mask) / segments.sum(2, keepdim=True).clamp(min=1)
        following = following + self.cls.seq_match(means)
        return loss, _scatter(words, mask) if scored is None else words, following


class BfpfForPreTraining(_BfpfWithHeads):
    """Masked-LM loss plus next-sentence loss. As in BERT, `next_sentence_label` 0 means that the pair follows."""

    _auto_class = "AutoModelForPreTraining"

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        next_sentence_label: Tensor | None = None,
        **kwargs: Any,
    ) -> BfpfForPreTrainingOutput:
        loss, words, following = self._pretraining(*_inputs(input_ids, attention_mask, token_type_ids, kwargs), labels)
        if next_sentence_label is not None:
            loss = F.cross_entropy(following, next_sentence_label.view(-1)) + (0 if loss is None else loss)
        return BfpfForPreTrainingOutput(loss=loss, prediction_logits=words, seq_relationship_logits=following)


class BfpfForMaskedLM(_BfpfWithHeads):
    """`logits` is (B, L, V), or (labelled positions, V) when training with labels."""

    _auto_class = "AutoModelForMaskedLM"

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> MaskedLMOutput:
        loss, words, _ = self._pretraining(*_inputs(input_ids, attention_mask, token_type_ids, kwargs), labels)
        return MaskedLMOutput(loss=loss, logits=words)


class BfpfForNextSentencePrediction(_BfpfWithHeads):
    _auto_class = "AutoModelForNextSentencePrediction"

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        **kwargs: Any,
    ) -> NextSentencePredictorOutput:
        ids, mask, types = _inputs(input_ids, attention_mask, token_type_ids, kwargs)
        _, _, logits = self._pretraining(ids, mask, types, None, scored=torch.zeros_like(mask))
        loss = None if labels is None else F.cross_entropy(logits, labels.view(-1))
        return NextSentencePredictorOutput(loss=loss, logits=logits)


class BfpfForSequenceClassification(_BfpfWithHeads, BfpfAnswering):
    """Puts the text into its template and scores the labels from the mask positions and the mean state.

    `labels` is (B,) indices or (B, labels) probabilities; `config.problem_type` may ask for another loss.

    With `config.targets` it answers all of those in one pass. `logits` are then log-odds, `labels` are probabilities,
    and `tag_ids` (B, L, tag sets) are the entities' tags. A target that is read by clause learns from
    `clause_inputs` (B, clauses, L, 3) and `clause_answers`. `collator` makes all of these from plain rows.
    """

    _auto_class = "AutoModelForSequenceClassification"

    def _add_task_layers(self, config: BfpfConfig) -> None:
        complete_targets(config)
        masks, prompt = (config.template_ids or default_template(config)).count(MASK), self.bert.prompt_encoder
        if list(label_groups(config)):
            prompt.answers = Verbalizer(config.num_labels, masks, config.hidden_size)
        if config.ngram_buckets:
            prompt.ngrams = NgramScores(config.ngram_buckets, config.num_labels)
        if config.ngram_margin is not None:
            prompt.gate = Gate(config.num_labels)
        if config.gate_buckets:
            prompt.gate_ngrams = NgramScores(config.gate_buckets, config.num_labels)
        if count := sum(len(tags) for _, tags in tag_sets(config)):
            self._add_tags(config.hidden_size, count)

    def _targets(self) -> list[Target]:
        """A plain classifier's one target has no name."""
        task = self._task()
        labels = [task["id2label"][index] for index in range(len(task["id2label"]))]
        kind = "several" if task["problem_type"] == MULTI_LABEL else "label"
        kind = "regression" if task["problem_type"] == "regression" or len(labels) == 1 else kind
        return task["targets"] or [{"kind": kind, "name": "", "labels": labels, "softmax": kind == "label"}]

    def _tag_transitions(self) -> list[Transitions]:
        return [self.prompt.tags.transitions(tags, columns.start) for columns, tags in tag_sets(self.config)]

    def _text_limit(self) -> int:
        """An n-gram table costs almost nothing for a token, so it reads on where the encoder stops."""
        if list(tag_sets(self.config)):
            return min(self.config.window, self._room())
        has_table = self._task()["ngram_buckets"] > 1  # In a version 4 adapter, one bucket only holds a place.
        return max(self._encoder_limit(), self._room() * has_table)

    def _encoder_limit(self) -> int:
        task = self._task()
        return task["max_text_length"] if task["text_window"] else min(task["max_text_length"], self._room())

    def _room(self) -> int:
        """How many tokens of text have a position, beside the template."""
        template = self._task()["template_ids"] or default_template(self.config)
        return self.config.max_position_embeddings - len(template) - 2

    def _tokens(self, ids: Tensor, mask: Tensor, types: Tensor) -> tuple[Tensor, Tensor]:
        return own_tokens(self._text_limit(), self.config, ids, mask, types, spell=not torch.jit.is_tracing())

    def _features(self, ids: Tensor, mask: Tensor, types: Tensor) -> Tensor:
        """(B, mask positions + 1, H): each mask's state in the word embeddings' space, then the mean state.

        Over windows, each feature takes its largest value, since one sentence may decide the label.
        """
        if not (width := self._task()["text_window"]):
            return self._window_features(ids, mask, types, self._encoder_limit())
        ids, mask, has = in_text_windows(width, self.config, *self._tokens(ids, mask, types))
        windows = Packing(has)
        parts = [(ids, mask)] if torch.jit.is_tracing() else zip(ids.split(_WINDOWS), mask.split(_WINDOWS), strict=True)
        features = windows.rows(torch.cat([self._window_features(part, kept, part * 0, width) for part, kept in parts]))
        return features.masked_fill(~windows.valid[..., None, None], -1e4).amax(1)

    def _window_features(self, ids: Tensor, mask: Tensor, types: Tensor, limit: int) -> Tensor:
        template = self._task()["template_ids"] or default_template(self.config)
        filled = fill(template, limit, self.config, ids, mask, types, spell=not torch.jit.is_tracing())
        seen = _Recorder()
        positions = filled.mask.long().cumsum(1) - 1
        states = self.bert._encode(filled.ids, filled.mask, filled.types, positions, filled.mask_positions, seen)
        masks = self.cls.predictions(states).view(-1, template.count(MASK), self.config.hidden_size)
        return torch.cat([masks, Packing(filled.mask).mean(seen.layers[-1])], 1)

    def _scores(self, ids: Tensor, mask: Tensor, types: Tensor) -> RawScores:
        """If the model finds entities, each row must fit in a window."""
        has_table = self._task()["ngram_buckets"]
        if list(tag_sets(self.config)):
            return self._scores_with_tags(ids, mask)
        if not has_table:
            return RawScores(self.prompt.answers(self._features(ids, mask, types)), None)
        tokens = self._tokens(ids, mask, types)
        table = self.prompt.ngrams(*(ngrams := text_ngrams(*tokens)))
        if self.config.ngram_margin is None or self.training:
            return RawScores(self.prompt.answers(self._features(ids, mask, types)) + table, None)
        alone = self.prompt.gate(self.prompt.gate_ngrams(*ngrams) if self.config.gate_buckets else table)
        is_hard = least_margins(self.config, alone) < self.config.ngram_margin
        if self.config.negation_tokens:
            is_negation = is_short_negation(self.config, *tokens)
            is_hard = is_hard | is_negation
            table = table if self.config.gate_buckets else table * (1 - is_negation[:, None].to(table.dtype))
        rows = is_hard.nonzero()[:, 0]
        # A graph cannot encode no rows at all, so an empty text goes first.
        every = torch.cat([rows.new_zeros(1), rows])
        kept = torch.cat([mask[:1] & (mask[:1].long().cumsum(1) <= 2), mask[rows]])
        length = (kept.long() * torch.ones_like(kept).long().cumsum(1)).max()
        read = self._features(ids[every][:, :length], kept[:, :length], types[every][:, :length])
        encoded = torch.cat([alone[:1], table[rows]]) + self.prompt.answers(read)
        return RawScores(torch.where(is_hard[:, None], encoded[is_hard.long().cumsum(0)], alone), None)

    def _scores_with_tags(self, ids: Tensor, mask: Tensor) -> RawScores:
        template, seen = self._task()["template_ids"] or default_template(self.config), _Recorder()
        filled = fill(template, self._text_limit(), self.config, ids, mask, ids * 0, spell=False)
        wanted, positions = filled.mask_positions | filled.text, filled.mask.long().cumsum(1) - 1
        states = self.bert._encode(filled.ids, filled.mask, filled.types, positions, wanted, seen)
        emissions = self._tag_scores(states[filled.text[wanted]], ids, mask)
        if not list(label_groups(self.config)):
            return RawScores(None, emissions)
        masks = self.cls.predictions(states[filled.mask_positions[wanted]])
        masks = masks.view(-1, template.count(MASK), self.config.hidden_size)
        logits = self.prompt.answers(torch.cat([masks, Packing(filled.mask).mean(seen.layers[-1])], 1))
        table = self.prompt.ngrams(*text_ngrams(*self._tokens(ids, mask, ids * 0))) if self.config.ngram_buckets else 0
        return RawScores(logits + table, emissions)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        tag_ids: Tensor | None = None,
        clause_inputs: Tensor | None = None,
        clause_answers: Tensor | None = None,
        use_cache: bool | None = None,
        **kwargs: Any,
    ) -> BfpfClassifierOutput:
        """There is no cache, but a stock pipeline passes `use_cache`, and so can be told of what it leaves out."""
        ids, mask, types = _inputs(input_ids, attention_mask, token_type_ids, kwargs)
        task = self._task()
        if self.training and labels is not None and task["gate_buckets"]:
            # That table does not learn here, and would go on giving its old answers.
            task["ngram_margin"] = self.config.ngram_margin = _NEVER
        if task["targets"]:
            if use_cache is not None and labels is None:
                self._tell_pipeline()
            return self._answer_targets(ids, mask, types, labels, tag_ids, clause_inputs, clause_answers)
        logits, _ = self._scores(ids, mask, types)
        assert logits is not None
        if labels is None:
            loss = None
        elif self.config.problem_type == "regression" or logits.shape[1] == 1:
            loss = F.mse_loss(logits, labels.view_as(logits).to(logits.dtype))
        elif self.config.problem_type == MULTI_LABEL:
            loss = F.binary_cross_entropy_with_logits(logits, labels.to(logits.dtype))
        else:
            loss = F.cross_entropy(logits, labels)
        return BfpfClassifierOutput(loss=loss, logits=logits)

    def _tell_pipeline(self) -> None:
        targets = self._targets()
        about = f"This model answers {', '.join(target['name'] for target in targets)}"
        if any("clause_heads" in target for target in targets) or not list(logit_columns(targets)):
            raise ValueError(f"{about}, from clauses or entities, which a stock pipeline does not read. {_PREDICT}")
        if len(targets) > 1:
            warnings.warn(
                f"{about}. A stock pipeline gives no entities, and one label in all unless top_k=None. {_PREDICT}",
                stacklevel=1,
            )

    def _scores_of_any_length(self, ids: Tensor, mask: Tensor, types: Tensor) -> RawScores:
        width = self._text_limit()
        if not list(tag_sets(self.config)) or ids.shape[1] - 2 <= width:
            return self._scores(ids, mask, types)
        parts, present, kept = in_windows(ids, mask, width)
        logits, packed = self._scores_with_tags(parts, present)
        return RawScores(
            None if logits is None else window_means(logits, mask, width), None if packed is None else packed[kept]
        )

    def _clause_loss(self, of_texts: Tensor, inputs: Tensor, answers: Tensor) -> Tensor:
        is_clause = inputs[:, :, 0, 1].bool()
        ids, mask, types = inputs[is_clause].unbind(2)
        logits, _ = self._scores_of_any_length(ids, mask.bool(), types)
        assert logits is not None
        rows = list(zip(logits.split(is_clause.sum(1).tolist()), of_texts, strict=True))
        scores = [
            torch.stack([pooled(target, clauses[:, columns], text[columns])[0] for clauses, text in rows])
            for target, columns in logit_columns(self._targets())
            if "clause_heads" in target
        ]
        losses = F.binary_cross_entropy_with_logits(torch.cat(scores, 1), answers.nan_to_num(), reduction="none")
        return (losses * ~answers.isnan()).mean() * len(scores)

    def _answer_targets(
        self,
        ids: Tensor,
        mask: Tensor,
        types: Tensor,
        labels: Tensor | None,
        tag_ids: Tensor | None,
        clause_inputs: Tensor | None,
        clause_answers: Tensor | None,
    ) -> BfpfClassifierOutput:
        text, crfs = inner(mask), self._tag_transitions()
        logits, packed = self._scores_of_any_length(ids, mask, types)
        losses = [] if labels is None or logits is None else [label_loss(self.config, logits, labels)]
        if logits is not None and clause_inputs is not None and clause_answers is not None:
            losses.append(self._clause_loss(logits, clause_inputs, clause_answers))
        emissions, decoded = None if packed is None else _scatter(packed, text), []
        for number, ((columns, _), transitions) in enumerate(zip(tag_sets(self.config), crfs, strict=True)):
            assert emissions is not None
            if tag_ids is not None:
                tags = tag_ids[..., number]
                losses.append(crf_loss(emissions[..., columns], tags, text & (tags != IGNORE), transitions))
            if not self.training:
                decoded.append(_scatter(max_marginals(emissions[..., columns], text, transitions), text))
        return BfpfClassifierOutput(
            loss=torch.stack(losses).sum() if losses else None,
            logits=None if logits is None else log_odds(self.config, logits),
            tag_logits=torch.cat(decoded, 2) if decoded else emissions,
        )


class BfpfForTokenClassification(_BfpfWithHeads, BfpfAnswering):
    """A CRF tagger for texts of any length, and with `config.lexicon_size` and `config.pbert`, PCBERT.

    `logits` are max-marginals, so their argmax is the best legal tag sequence. When training with labels they
    are the emission scores instead.
    """

    _auto_class = "AutoModelForTokenClassification"

    def _add_task_layers(self, config: BfpfConfig) -> None:
        if config.targets:
            raise ValueError(f"This model has named columns, which token classification cannot give. {_PREDICT}")
        self.lexicon = LexiconAdapter(config) if config.lexicon_size else None
        self.pbert = BfpfModel(config).requires_grad_(False) if config.pbert else None
        self.fusion = Fusion(config) if config.pbert else None
        self._add_tags(self.fusion.width if self.fusion else config.hidden_size, config.num_labels)

    def _text_limit(self) -> int:
        task = self._task()
        return min(task["window"], self.config.max_position_embeddings - task["prompt_length"] - 2)

    def _targets(self) -> list[Target]:
        names = self._task()["id2label"]
        tags = [names[index] for index in range(len(names))]
        labels = sorted({role_and_type(tag)[1] for tag in tags} - {""})
        return [{"kind": "entities", "name": "", "labels": labels, "tag_sets": [tags]}]

    def _transitions(self) -> Transitions:
        return self.prompt.tags.transitions(self._targets()[0]["tag_sets"][0])

    def _scores_of_any_length(
        self, ids: Tensor, mask: Tensor, types: Tensor, cloze_states: Tensor | None = None
    ) -> RawScores:
        if ids.shape[1] - 2 <= self._text_limit():
            return RawScores(None, self._emissions(ids, mask, cloze_states))
        ids, mask, kept = in_windows(ids, mask, self._text_limit())
        return RawScores(None, self._emissions(ids, mask)[kept])

    def _tag_transitions(self) -> list[Transitions]:
        return [self._transitions()]

    def _scores(self, ids: Tensor, mask: Tensor, types: Tensor) -> RawScores:
        return RawScores(None, self._emissions(ids, mask))

    def _emissions(self, ids: Tensor, mask: Tensor, cloze_states: Tensor | None = None) -> Tensor:
        """(tokens of text, K), for rows that fit in a window."""
        text = inner(mask)

        def add_words(depth: int, states: Tensor) -> Tensor:
            if self.lexicon and depth == min(1, self.config.num_hidden_layers - 1):
                return self.lexicon(states, ids, mask, self.get_input_embeddings().weight)
            return states

        states = self.bert._encode_with_prompt(ids, mask, ids * 0, text, add_words if self.lexicon else None)
        if self.pbert and self.fusion:
            if cloze_states is None:
                with torch.no_grad():
                    cloze_states = self.pbert.eval()._cloze_states(ids, mask)
            states = self.fusion(states, cloze_states, Packing(text))
        return self._tag_scores(states, ids, mask)

    @can_return_tuple
    def forward(
        self,
        input_ids: Tensor,
        attention_mask: Tensor | None = None,
        token_type_ids: Tensor | None = None,
        labels: Tensor | None = None,
        cloze_states: Tensor | None = None,
        **kwargs: Any,
    ) -> TokenClassifierOutput:
        """`cloze_states` are P-BERT's features, if they have been computed already."""
        ids, mask, _ = _inputs(input_ids, attention_mask, token_type_ids, kwargs)
        text, transitions = inner(mask), self._transitions()
        packed = self._scores_of_any_length(ids, mask, ids * 0, cloze_states).emissions if text.any() else None
        packed = transitions.start[None][:0] if packed is None else packed
        logits = _scatter(packed, text)
        loss = None if labels is None else crf_loss(logits, labels, text & (labels != IGNORE), transitions)
        if labels is None or not self.training:
            logits = _scatter(max_marginals(logits, text, transitions), text)
        return TokenClassifierOutput(loss=loss, logits=logits)
