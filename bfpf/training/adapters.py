"""Training a task as a PEFT adapter on a backbone that stays unchanged."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from peft import LoraConfig, PeftModel, get_peft_model
from peft.utils.constants import DUMMY_TARGET_MODULES

from modeling_bfpf.base import BfpfPreTrainedModel

from ..messages import InputError, log
from ..storage import cards
from ..storage.adapters import backbone_checksum
from ..storage.checkpoints import link_source_bert, load_base, read_config, save
from ..storage.download import locate
from ..storage.folders import FEATURE_MAP, Name
from ..storage.models import kind_of
from ..storage.saving import new_folder
from ..storage.shipped import is_unpacked
from .runs import Run

_LINEAR_LAYERS = r".*encoder\.layer\.\d+\..*(query|key|value|dense)"


@dataclass(frozen=True)
class Adapter:
    backbone: str  # the name of the checkpoint that it sits on
    checksum: str
    rank: int

    @classmethod
    def on(cls, backbone: BfpfPreTrainedModel, base: Name, layers: int | None, rank: int, run: Run) -> Self:
        return cls(_backbone_name(base, layers, run.out, run.is_main), backbone_checksum(backbone), rank)

    def attach(self, model: BfpfPreTrainedModel) -> PeftModel:
        """Makes the prompt encoder trainable, with LoRA on every linear layer of the encoder unless the rank is 0."""
        model._task()
        model.name_or_path = self.backbone
        config = LoraConfig(
            r=self.rank or 1,
            lora_alpha=2 * self.rank,
            target_modules=_LINEAR_LAYERS if self.rank else DUMMY_TARGET_MODULES,
            modules_to_save=["prompt_encoder"],
        )
        return get_peft_model(model, config)


def _backbone_name(base: Name, layers: int | None, out: Path, write: bool) -> str:
    """A BERT that is truncated on the fly is not a checkpoint yet, so it is saved as `<out>-base`.

    So is the shipped base, which a later release may replace, and whose unpacked copy is only in the cache,
    and a trained model that has an n-gram table, which PEFT would expect of each adapter.
    """
    saved, is_cached = read_config(locate(base)), is_unpacked(locate(base))
    has_table = saved.get("ngram_buckets") or saved.get("tag_buckets")
    if saved["model_type"] == "bfpf" and not (is_cached or has_table) and layers in (None, saved["num_hidden_layers"]):
        return str(Path(base).resolve() if Path(base).is_dir() else base)
    folder = out.with_name(out.name + "-base")
    if not write:
        return str(folder)
    model, tokenizer = load_base(base, layers)
    if (folder / "config.json").exists():
        is_same = kind_of(folder) and backbone_checksum(load_base(folder)[0]) == backbone_checksum(model)
        if not is_same or read_config(folder)["vocab_size"] != model.config.vocab_size:
            raise InputError(f"{folder}: holds another model, which adapters may need. Move it, or change --out.")
        return str(folder)

    def save_backbone(result: Path) -> None:
        save(model, tokenizer, result)
        link_source_bert(base, result, folder)
        if is_cached and not layers:
            for name in (FEATURE_MAP, "README.md"):
                shutil.copyfile(locate(base) / name, result / name)
        else:
            cards.write(result, model.config, "cut", {}, locate(base))

    with new_folder(folder, "model") as target:
        target.save(save_backbone)
    log.info(f"Saved the adapter's backbone to {folder}. Pass it as --base to share it between tasks.")
    return str(folder)
