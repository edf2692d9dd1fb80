"""P-BERT: learns to write, in four slots a character, the name of the character's entity type."""

import re
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import set_seed

from modeling_bfpf import BfpfForPreTraining
from modeling_bfpf.pcbert import CLOZE_SLOTS
from modeling_bfpf.template import inner

from ...data.sampling import shuffled
from ...inference.batching import Batch
from ...messages import InputError, listed
from ...storage.checkpoints import with_head
from ...targets.base import Answered
from ...targets.entities import Entities
from ...training.trainer import TrainingPlan, train_steps
from ...tuning.plans import tagger_epochs
from ...tuning.run import TuningRun
from ...tuning.sentences import to_batch, to_sentences

_NOT_AN_ENTITY = "非实体"
_NAMES = {
    "人名": "per person name people nr",
    "地名": "loc location place ns",
    "行政区": "gpe",
    "地址": "address",
    "机构": "org organization organisation nt",
    "公司": "company",
    "政府": "government",
    "职位": "position title job",
    "书名": "book",
    "游戏": "game",
    "电影": "movie",
    "景点": "scene",
    "时间": "time",
    "日期": "date",
    "金额": "money",
    "产品": "product",
    "品牌": "brand",
    "事件": "event",
    "设施": "fac facility",
    "学历": "edu",
    "专业": "pro",
    "国籍": "cont",
    "民族": "race",
    "其他": "misc other",
}
_NAME_OF = {label: name for name, labels in _NAMES.items() for label in labels.split()}
_BATCH_SIZE, _TOKENS = 4, 150_000


def type_names(labels: Sequence[str], given: Mapping[str, str]) -> list[str]:
    """A Chinese name for each label. `PER.NAM` is read as `PER`, and `PER.NOM`, a common noun, as 人名类."""
    names = []
    for label in labels:
        kind, _, form = label.casefold().partition(".")
        usual = _NAME_OF[kind] + "类" * (form == "nom") if kind in _NAME_OF else None
        names.append(given.get(label) or usual or (label if re.search("[\u3400-\u9fff]", label) else ""))
    if nameless := [label for label, name in zip(labels, names, strict=True) if not name]:
        raise InputError(f"The source's types {listed(nameless)} need Chinese names. Give them in --label-words.")
    return names


class _Cloze(BfpfForPreTraining):
    _auto_class = None  # type: ignore[assignment]  # only its weights are kept

    def forward(self, input_ids: Tensor, attention_mask: Tensor, labels: Tensor, **kwargs: object) -> dict[str, Tensor]:
        """Scores only the characters that occur in some name."""
        mask = attention_mask.bool()
        characters, spelling = input_ids.new_tensor(self.config.cloze_names).unique(return_inverse=True)
        head = self.cls.predictions
        states = head(self.bert._cloze_states(input_ids, mask).view(-1, self.config.hidden_size))
        scores = F.linear(states, self.get_input_embeddings().weight[characters])
        wanted = spelling[(labels[inner(mask)] + 1) // 2].flatten()
        # A mean over sentences, unlike one over tokens, is the same however processes share a batch.
        return {"loss": F.cross_entropy(scores, wanted, reduction="sum") / len(input_ids)}


def train_pbert(
    base: BfpfForPreTraining,
    run: TuningRun,
    names: Mapping[str, str],
    extended: Answered,
) -> BfpfForPreTraining:
    """`extended` is the target's text under the source tagger's labels, whose `names` are to be written."""
    tokenizer, hyperparameters = run.tokenizer, run.hyperparameters
    set_seed(hyperparameters.seed)
    spelled = [tokenizer.encode(name, add_special_tokens=False) for name in (_NOT_AN_ENTITY, *names.values())]
    padded = [(ids + [tokenizer.pad_token_id] * CLOZE_SLOTS)[:CLOZE_SLOTS] for ids in spelled]
    model = with_head(base, _Cloze, cloze_names=padded)
    embeddings = model.get_input_embeddings().requires_grad_(False)
    with torch.no_grad():  # each slot starts as [MASK], and different enough from the other three
        model.prompt.slots.weight[-CLOZE_SLOTS:] += embeddings.weight[tokenizer.mask_token_id]

    sentences = to_sentences(extended, [Entities().fitted([], names)], tokenizer, base.config.window)

    def make_batch(draws: Sequence[int]) -> Batch:
        return to_batch([sentences[shuffled(draw, len(sentences), hyperparameters.seed)] for draw in draws], tokenizer)

    tokens = sum(len(sentence.ids) for sentence in sentences) * (1 + CLOZE_SLOTS)
    steps = hyperparameters.steps(len(sentences), _BATCH_SIZE, min(10.0, max(1.0, _TOKENS / tokens)))
    plan = TrainingPlan(
        "Training P-BERT",
        steps,
        _BATCH_SIZE,
        tagger_epochs(model).learning_rate,
        rate_factors=(("prompt_encoder", 5.0),),
    )
    train_steps(model, tokenizer, make_batch, plan, hyperparameters, run.folder)
    del model.config.cloze_names
    return with_head(model, BfpfForPreTraining)
