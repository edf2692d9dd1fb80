"""Training one tagger: a source tagger, a parent, a child or C-BERT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from transformers import set_seed

from modeling_bfpf import BfpfForTokenClassification

from ..backend import TorchBackend, best_device, inference, tensors
from ..batching import Batch
from ..checkpoints import with_head
from ..folders import Name
from ..loading import load
from ..messages import InputError, progress
from ..runs import Hyperparameters, shared_out
from ..teaching import mixture, run_batches
from ..training import Plan, fit
from .examples import Tagged
from .lexicon import Lexicon, compile_lexicon
from .predict import Tagger
from .sentences import Sentence, Swapper, framed, to_batch, to_sentences
from .tags import tag_names

_BATCH_SIZE, _SWAP_RATE, _DROPOUT = 8, 0.3, 0.1
# Tokens to train on, within the fewest and the most epochs.
_BUDGETS = {"plain": (130_000, 4, 30), "deep": (130_000, 2, 8), "taught": (250_000, 2, 30)}
_FEWEST_STEPS = 80
_BOOSTS = (("tags.moves", 100.0), ("prompt_encoder", 5.0), ("lexicon.", 5.0), ("fusion.", 5.0), ("lora_", 6.0))
_MOST_CACHED_TOKENS = 150_000  # of P-BERT's features: 6 kB each


@dataclass(frozen=True)
class Setting:
    """What all the stages of one run share."""

    tokenizer: Any
    window: int
    chosen: Hyperparameters


def _is_deep(model: Any) -> bool:
    return model.config.num_hidden_layers > 4


def learning_rate(model: Any) -> float:
    return 6e-5 if _is_deep(model) else 2e-4


def train_tagger(
    name: str,
    base: Any,
    setting: Setting,
    labels: Sequence[str],
    examples: Sequence[Tagged],
    folder: Path,
    *,
    pool: Sequence[Tagged] = (),
    lexicon: Lexicon | None = None,
    with_pbert: bool = False,
    fewest_epochs: float | None = None,
    wrap: Callable[[Any], Any] = lambda model: model,
) -> Any:
    """`pool` is text tagged by a parent. `with_pbert` makes `base` both the frozen P-BERT and C-BERT's start."""
    tokenizer, chosen = setting.tokenizer, setting.chosen
    set_seed(chosen.seed)
    tags = tag_names(labels)
    lexicon_settings, buffers = compile_lexicon(lexicon, tokenizer) if lexicon else ({}, {})
    model = with_head(
        base,
        BfpfForTokenClassification,
        id2label=dict(enumerate(tags)),
        label2id={tag: index for index, tag in enumerate(tags)},
        window=setting.window,
        pbert=with_pbert,
        hidden_dropout_prob=_DROPOUT,
        **lexicon_settings,
    )
    model.get_input_embeddings().requires_grad_(False)
    with torch.no_grad():
        model.prompt.tags.bias[0] = 3.0  # most tokens are O; learning that would take the first steps
    if lexicon:
        model.lexicon.load_state_dict(buffers, strict=False)
    if with_pbert:
        model.pbert.load_state_dict(base.bert.state_dict())

    width = model._text_limit()
    own = to_sentences(examples, labels, tokenizer, width)
    sentences = own + to_sentences(pool, labels, tokenizer, width)
    epoch, item = mixture(len(own), len(sentences) - len(own), chosen.seed)
    tokens = sum(len(sentence.ids) + 4 for sentence in sentences)
    cached = _cloze_states(model, sentences, tokenizer) if with_pbert and tokens <= _MOST_CACHED_TOKENS else None
    swap = Swapper(sentences, _SWAP_RATE, width)

    def make_batch(draws: Sequence[int]) -> Batch:
        if cached:  # P-BERT's features belong to the sentences as they are
            batch = to_batch([sentences[item(draw)] for draw in draws], tokenizer)
            return {**batch, "cloze_states": np.concatenate([cached[item(draw)] for draw in draws])}
        return to_batch([swap(sentences[item(n)], np.random.default_rng([chosen.seed, n])) for n in draws], tokenizer)

    budget, fewest, most = _BUDGETS["deep" if _is_deep(model) else "taught" if pool else "plain"]
    epochs = float(np.clip(budget / tokens, fewest_epochs or fewest, most))
    steps = chosen.steps(epoch, _BATCH_SIZE, epochs, at_least=_FEWEST_STEPS)
    wrapped = wrap(model)
    fit(
        wrapped,
        tokenizer,
        make_batch,
        Plan(name, steps, _BATCH_SIZE, learning_rate(model), boosts=_BOOSTS),
        chosen,
        folder,
    )
    return wrapped


def _cloze_states(model: Any, sentences: Sequence[Sentence], tokenizer: Any) -> list[np.ndarray]:
    pbert = model.pbert.to(best_device())

    def run(batch: Batch) -> list[np.ndarray]:
        inputs = tensors(batch, pbert)
        with inference(pbert):
            states = pbert._cloze_states(inputs["input_ids"], inputs["attention_mask"].bool())
        return np.split(states.half().cpu().numpy(), (batch["attention_mask"].sum(1) - 2).cumsum()[:-1])

    return run_batches("P-BERT reads the examples", run, [framed(sentence, tokenizer) for sentence in sentences], pbert)


def open_tagger(name: Name, option: str) -> Tagger:
    tagger = load(name)
    if not isinstance(tagger, Tagger):
        raise InputError(f"{name}: not a tagger. For {option}, give a folder from `bfpf train ner`.")
    return tagger


def as_predictor(model: Any, tokenizer: Any) -> Tagger:
    return Tagger(TorchBackend(model.get_base_model() if hasattr(model, "get_base_model") else model, tokenizer))


def tag_texts(description: str, tagger: Tagger, texts: Sequence[str]) -> list[Tagged]:
    """With the texts shared out among the processes."""

    def work(share: list[str]) -> list[Tagged]:
        tagged: list[Tagged] = []
        with progress(description, len(share)) as bar:
            for start in range(0, len(share), 128):
                tagged += tagger._tag(share[start : start + 128])
                bar.update(len(tagged) - bar.n)
        return tagged

    return shared_out(work, texts)
