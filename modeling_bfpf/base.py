"""What every BFPF model shares: initialisation, saving, and adapters that carry their own task."""

import re
from collections.abc import Iterable
from typing import Any

from torch import nn
from transformers import PreTrainedModel, initialization
from transformers.utils.loading_report import LoadStateDictInfo

from .configuration_bfpf import FORMAT_VERSION, BfpfConfig
from .crf import Tags
from .heads import SegmentMatch
from .prompt import Gate, NgramScores, PromptEncoder, Verbalizer


class BfpfPreTrainedModel(PreTrainedModel):
    config: BfpfConfig
    config_class = BfpfConfig
    base_model_prefix = "bert"
    accepts_loss_kwargs = False  # every loss is a mean
    _supports_sdpa = True
    _no_split_modules = ["Layer", "PromptEncoder"]

    def _init_weights(self, module: nn.Module) -> None:
        super()._init_weights(module)
        if isinstance(module, Verbalizer | Tags):
            initialization.normal_(module.weight, std=self.config.initializer_range)
        if isinstance(module, Tags):
            initialization.zeros_(module.moves)
        if isinstance(module, NgramScores):
            initialization.zeros_(module.table.weight)
        if isinstance(module, Gate):
            initialization.ones_(module.scale)
        if isinstance(module, SegmentMatch):
            initialization.zeros_(module.gain)
            initialization.zeros_(module.centres)
        if isinstance(getattr(module, "bias", None), nn.Parameter):
            initialization.zeros_(module.bias)

    @classmethod
    def from_pretrained(cls, *args: Any, **kwargs: Any) -> Any:
        """By default, transformers would fetch a kernel from the Hub for a GPU, and fail where there is no network."""
        return super().from_pretrained(*args, **{"use_kernels": False, **kwargs})

    def post_init(self) -> None:
        super().post_init()
        self.register_load_state_dict_post_hook(_adopt_task)

    @property
    def prompt(self) -> PromptEncoder:
        """The prompt encoder in use. Under PEFT it is a wrapper that answers for the active adapter's copy."""
        return self.base_model.prompt_encoder

    def _task(self) -> dict[str, Any]:
        """The active task's settings. They are mirrored in `config`, where pipelines read the label names."""
        prompt = self.prompt
        if type(prompt).__name__ == "PromptEncoder" and not self.__dict__.get("_adapted"):
            self.config.format_version = FORMAT_VERSION
            prompt.task = {name: getattr(self.config, name) for name in prompt.task}
            return prompt.task
        self._adapted = type(prompt).__name__ != "PromptEncoder"
        self.config.update(prompt.task)
        self.config.label2id = {name: index for index, name in prompt.task["id2label"].items()}
        return prompt.task

    def save_pretrained(self, *args: Any, **kwargs: Any) -> None:
        self._task()
        super().save_pretrained(*args, **kwargs)

    def load_adapter(
        self, peft_model_id: str | None = None, adapter_name: str | None = None, **kwargs: Any
    ) -> LoadStateDictInfo:
        """Loads through PEFT itself: the stock method cannot resize the verbalizer, and in 5.17 skips the prompt."""
        try:  # keeps peft optional for the remote-code loader
            from peft import PeftConfig, inject_adapter_in_model, load_peft_weights, set_peft_model_state_dict
        except ImportError as error:
            raise ImportError("Adapters need peft: pip install peft") from error

        name = adapter_name or "default"
        if name in getattr(self, "peft_config", {}):
            if kwargs.get("hotswap") is not True:
                raise ValueError(f"An adapter named {name!r} is already loaded. Choose another adapter_name.")
            self.delete_adapter(name)
        options = {**getattr(kwargs.get("load_config"), "download_kwargs", {}), **kwargs}
        options.update(kwargs.get("adapter_kwargs") or {})
        hub = {
            key: options[key]
            for key in ("token", "revision", "subfolder", "cache_dir", "local_files_only")
            if options.get(key)
        }
        config = kwargs.get("peft_config") or PeftConfig.from_pretrained(peft_model_id, **hub)
        saved = kwargs.get("adapter_state_dict") or load_peft_weights(peft_model_id, str(self.device), **hub)
        config.inference_mode = not kwargs.get("is_trainable", False)

        ours, theirs = (_task_layers(names) for names in (self.state_dict(), saved))
        if ours and theirs and ours != theirs:
            raise ValueError(
                "A classifier's and a tagger's adapters cannot share one model. Load the backbone twice: with "
                "AutoModelForSequenceClassification for classifiers, and AutoModelForTokenClassification for taggers."
            )
        inject_adapter_in_model(config, self, name)
        self._hf_peft_config_loaded = True
        weights = {key.removeprefix("base_model.model."): value for key, value in saved.items()}
        if self.base_model is self:
            weights = {key.removeprefix("bert."): value for key, value in weights.items()}
        loaded = set_peft_model_state_dict(self, weights, name)
        own = rf"\.(lora_\w+|modules_to_save)\.{re.escape(name)}(\.|$)"
        missing = [key for key in loaded.missing_keys if re.search(own, key)]
        if missing:
            raise ValueError(f"The adapter has no {missing[0]}. Load it with the Auto class of its own task.")
        self.set_adapter(name)
        if config.inference_mode:
            self.eval().requires_grad_(False)
        return LoadStateDictInfo(
            missing_keys=set(),
            unexpected_keys=set(loaded.unexpected_keys),
            mismatched_keys=set(),
            error_msgs=[],
            conversion_errors={},
            **dict.fromkeys({"skipped_pp_keys"} & set(LoadStateDictInfo.__dataclass_fields__), set()),
        )

    def set_adapter(self, adapter_name: list[str] | str) -> None:
        super().set_adapter(adapter_name)
        self._task()

    def active_adapters(self) -> list[str]:
        """The stock method looks for a LoRA layer, and a prompt-only adapter has none."""
        return list(getattr(self.prompt, "active_adapters", None) or super().active_adapters())


def _task_layers(names: Iterable[str]) -> set[str]:
    return {found[1] for name in names if (found := re.search(r"prompt_encoder\..*\b(answers|tags)\.", name))}


def _adopt_task(model: BfpfPreTrainedModel, _: Any) -> None:
    model._task()
