"""Opening BERT and BFPF checkpoints with the installed code, and refusing those that are not whole."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import torch
import transformers

from modeling_bfpf import BfpfConfig, BfpfForPreTraining
from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.configuration_bfpf import check_types
from tokenization_bfpf import BfpfTokenizer

from ..messages import InputError, log
from .checksums import add_checksums, verify_checksums
from .download import locate
from .emoji import add_emoji
from .folders import PARENT_LINK, Json, Name, read_json

DEFAULT_LAYERS = 3
_OPENING = threading.RLock()  # transformers cannot open two models at once.
Head = TypeVar("Head", bound=BfpfPreTrainedModel)


@contextmanager
def quiet() -> Iterator[None]:
    """Hides transformers' reports and bars. Whatever matters in them is checked here and raised."""
    logging = transformers.logging
    level = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda make, args, options: make(*args, **{**options, "disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(level)
        logging.set_tqdm_hook(hook)


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        with _OPENING, quiet():
            yield
    except InputError:
        raise
    except Exception as error:  # safetensors, pickle and the config's validation each have errors of their own.
        raise InputError(f"{folder}: cannot be opened. {' '.join(str(error).split()):.300}") from error


def load_tokenizer(folder: Path, **options: object) -> BfpfTokenizer:
    if not any((folder / name).exists() for name in ("tokenizer.json", "vocab.txt")):
        raise InputError(f"{folder}: no tokenizer.json or vocab.txt. Save the tokenizer beside the model.")
    for file in folder.glob("tokenizer*.json"):
        read_json(file)
    with reading(folder):
        return BfpfTokenizer.from_pretrained(folder, **options)


def token_settings(tokenizer: BfpfTokenizer) -> dict[str, object]:
    """What the config must know of a vocabulary."""
    structural = (tokenizer.pad_token, tokenizer.cls_token, tokenizer.sep_token, tokenizer.mask_token)
    return {
        **{f"{role}_token_id": getattr(tokenizer, f"{role}_token_id") for role in ("pad", "cls", "sep", "mask")},
        "spelled_tokens": [
            (
                tokenizer.convert_tokens_to_ids(token),
                tokenizer.encode(token, add_special_tokens=False, split_special_tokens=True),
            )
            for token in structural
        ],
    }


def load_whole(head: type[Head], folder: Path, may_lack: tuple[str, ...] = (), **settings: object) -> Head:
    """Loads in float32. Only parameters with a part of `may_lack` in their name may start fresh."""
    saved, has_safetensors = read_config(folder), any(folder.glob("model*.safetensors"))
    if not has_safetensors and saved["model_type"] == "bfpf":
        raise InputError(f"{folder}: no model.safetensors. Pickled weights are read only from a plain BERT.")
    with reading(folder):
        config = BfpfConfig.from_dict({**saved, **settings})
        model, report = head.from_pretrained(
            folder,
            config=config,
            dtype=torch.float32,
            use_safetensors=has_safetensors,
            weights_only=True,  # A pickle may then hold tensors alone, and cannot run code.
            ignore_mismatched_sizes=True,  # reported below, more clearly
            output_loading_info=True,
        )
    fresh = sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])])
    if lacking := [key for key in fresh if not any(part in key for part in may_lack)]:
        raise InputError(f"{folder}: {lacking[0]} is missing or has the wrong shape. Copy or download the model again.")
    if "num_hidden_layers" not in settings and any("bert.encoder.layer." in key for key in report["unexpected_keys"]):
        raise InputError(f"{folder}: the weights have more layers than config.json says. Copy the model again.")
    if any("cls.predictions" in key for key in fresh):
        log.warning(f"{folder} has no masked-LM head, so a new one is trained. Label words will help less.")
    check_values(model, folder)
    # The weights are mapped from their file, which Windows could not replace while they are.
    model.load_state_dict({name: tensor.clone() for name, tensor in model.state_dict().items()}, assign=True)
    return model


def check_values(model: torch.nn.Module, folder: Path) -> None:
    """A failed copy can leave a file of the right size that is all zeros from some point on."""
    verify_checksums(folder)
    for name, weight in model.named_parameters():
        never_zero = name.endswith(("LayerNorm.weight", "dense.weight", "word_embeddings.weight", "slots.weight"))
        if (never_zero and not weight[len(weight) // 2 :].any()) or not weight.sum().isfinite():
            raise InputError(f"{folder}: {name} holds zeros or NaN, so the file is damaged. Copy or download it again.")


def read_config(folder: Path) -> Json:
    """A BERT's or a BFPF model's `config.json`, with its types checked."""
    saved = read_json(folder / "config.json")
    if "model_type" not in saved and "type_vocab_size" in saved:  # The oldest BERTs do not name their type.
        saved["model_type"] = "bert"
    if saved.get("model_type") not in ("bert", "bfpf"):
        raise InputError(f"{folder}: a {saved.get('model_type')!r} model. Give a BERT or BFPF checkpoint.")
    with reading(folder):
        check_types(saved)
    return saved


def load_base(name: Name, layers: int | None = None, whole: bool = False) -> tuple[BfpfForPreTraining, BfpfTokenizer]:
    """A model to train. A BERT keeps `layers` layers (3 by default, all if `whole`); a BFPF checkpoint its own."""
    folder = locate(name)
    if (folder / "adapter_config.json").exists():
        raise InputError(f"{name}: an adapter cannot be a base or a teacher. Give its backbone.")
    saved = read_config(folder)
    if saved.get("position_embedding_type", "absolute") != "absolute" or saved.get("is_decoder"):
        raise InputError(f"{name}: only encoders with absolute positions can be cut. Give a plain BERT.")
    is_bert, depth = saved["model_type"] == "bert", saved.get("num_hidden_layers", 12)
    if layers and layers > depth:
        raise InputError(f"{name} has {depth} layers, so --layers {layers} is too many.")

    tokenizer = load_tokenizer(folder, split_characters=False, skip_emoji=False, split_special_tokens=False)
    settings = {
        "num_hidden_layers": layers or (depth if whole else default_depth(folder)),
        "hidden_dropout_prob": 0.0,  # slow on a CPU, and these runs are too short to need it
        "attention_probs_dropout_prob": 0.0,
        "template_ids": None,
        "id2label": None,
        "label2id": None,
        "problem_type": None,
        "columns": None,
        "text_window": None,
        "ngram_buckets": 0,
        "ngram_margin": None,
        "gate_buckets": 0,
        "negation_tokens": None,
        "tag_buckets": 0,
        "targets": None,
        "lexicon_size": 0,
        "pbert": False,
        **token_settings(tokenizer),
    }
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)  # every cut of one BERT is the same model
        may_lack: tuple[str, ...] = ("cls.",) if saved.get("architectures") == ["BfpfModel"] else ()
        may_lack += ("prompt_encoder.", "pooler.", "cls.") if is_bert else ()
        model = load_whole(BfpfForPreTraining, folder, may_lack, **settings)
        if len(tokenizer) > model.config.vocab_size:
            raise InputError(f"{name}: the tokenizer has more tokens than the model. Give the model's own tokenizer.")
        if is_bert:
            model.config.cut_from = None if Path(name).is_dir() else str(name)
            tokenizer = add_emoji(model, tokenizer)
    tokenizer.model_max_length = model.config.max_position_embeddings
    return model, tokenizer


def default_depth(base: Name) -> int:
    """The layers that a student keeps: all of a BFPF checkpoint's, and the first 3 of a BERT's."""
    saved = read_config(locate(base))
    depth = saved.get("num_hidden_layers", 12)
    return min(depth, DEFAULT_LAYERS) if saved.get("model_type") == "bert" else depth


def source_bert(base: Name) -> Name | None:
    """The BERT that `base` is, or was cut from."""
    folder = locate(base)
    saved = read_config(folder)
    if saved.get("model_type") == "bert":
        return base
    if (folder / PARENT_LINK).exists():
        local = folder / (folder / PARENT_LINK).read_text(encoding="utf-8")
        return local if local.is_dir() else None
    name = saved.get("cut_from")
    return f"google-bert/{name}" if name and "/" not in name else name  # The first BERTs once had no owner.


def link_source_bert(base: Name, folder: Path, out: Path) -> None:
    """If the BERT that `base` was cut from is a local folder, records its path from `out`. That is never pushed."""
    bert = source_bert(base)
    if bert and Path(bert).is_dir():
        path = Path(bert).resolve()
        link = (
            os.path.relpath(path, out) if path.drive == out.drive else str(path)
        )  # No relative path joins two drives.
        (folder / PARENT_LINK).write_text(link, encoding="utf-8")


def with_head(base: BfpfPreTrainedModel, head: type[Head], **settings: object) -> Head:
    """A copy of `base` under another head, whose own layers start fresh."""
    config = BfpfConfig.from_dict({**base.config.to_dict(), **settings})
    model = head(config)
    model.load_state_dict(base.state_dict(), strict=False)
    return model.eval()


def save(model: transformers.PreTrainedModel, tokenizer: BfpfTokenizer, folder: Path) -> None:
    with quiet():
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)
    add_checksums(folder)
