"""Runs a torch model on batches of numpy arrays, on a GPU if there is one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import deepcopy

import torch
from torch import Tensor, nn

from modeling_bfpf.base import BfpfPreTrainedModel
from modeling_bfpf.targets import RawScores
from modeling_bfpf.template import PAIR
from tokenization_bfpf import BfpfTokenizer

from ..targets.base import Target
from ..targets.kinds import saved_targets
from .batching import BATCH_TOKENS, Batch, BatchScores, plain_copy
from .piecewise import PiecewiseTokenizer


def best_device() -> str:
    """Under `accelerate launch`, each process has a GPU of its own."""
    if not torch.cuda.is_available():
        return "cpu"
    rank = int(os.environ.get("LOCAL_RANK", -1))
    return "cuda" if rank < 0 else f"cuda:{rank % torch.cuda.device_count()}"


def supports_bfloat16() -> bool:
    """Whether there is a GPU that computes in bfloat16."""
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def cpu_gains_from_bfloat16(width: int, narrowest: int = 512) -> bool:
    """Without native support its products are a hundred times slower, and in a narrow model the casts eat the gain."""
    return width >= narrowest and torch.cpu._is_avx512_bf16_supported()  # the public form needs a newer torch


@contextmanager
def inference(model: BfpfPreTrainedModel, approximate: bool = False) -> Iterator[None]:
    """bfloat16 is used only where outputs may be `approximate`, as a teacher's may. A saved model's are exact."""
    if model.device.type == "cuda":
        device, halved = "cuda", approximate and supports_bfloat16()
    else:
        device, halved = "cpu", approximate and cpu_gains_from_bfloat16(getattr(model.config, "hidden_size", 0))
    with torch.no_grad(), torch.autocast(device, torch.bfloat16, enabled=halved):
        yield


def batch_tokens(model: BfpfPreTrainedModel) -> int:
    return BATCH_TOKENS * (32 if model.device.type == "cuda" else 1)


def tensors(batch: Batch, model: BfpfPreTrainedModel) -> dict[str, Tensor]:
    return {name: torch.from_numpy(part).to(model.device) for name, part in batch.items()}


def raw_scores(
    model: BfpfPreTrainedModel, input_ids: Tensor, attention_mask: Tensor, token_type_ids: Tensor
) -> RawScores:
    return model._scores(input_ids, attention_mask.bool(), token_type_ids)


def output_layers(model: BfpfPreTrainedModel) -> dict[str, nn.Module]:
    """The verbalizer and the tags' layer, if the model has them, under the names of their `RawScores`."""
    layers = {"logits": getattr(model.prompt, "answers", None), "emissions": getattr(model.prompt, "tags", None)}
    return {name: layer for name, layer in layers.items() if layer is not None}


def targets_of(model: BfpfPreTrainedModel) -> list[Target]:
    config = model.config
    outputs = [config.id2label[index] for index in range(config.num_labels)]
    return saved_targets(config.targets, outputs, config.problem_type, "emissions" in output_layers(model))


@contextmanager
def recording(modules: Sequence[nn.Module]) -> Iterator[dict[nn.Module, tuple[tuple[Tensor, ...], Tensor]]]:
    """The inputs and the output of each module's latest call."""
    calls: dict[nn.Module, tuple[tuple[Tensor, ...], Tensor]] = {}
    with ExitStack() as hooks:
        for module in modules:
            hooks.enter_context(module.register_forward_hook(lambda called, *call: calls.update({called: call})))
        yield calls


class TorchBackend:
    threads = 1  # Its operators are shared among the cores.

    def __init__(
        self,
        model: BfpfPreTrainedModel,
        tokenizer: BfpfTokenizer | PiecewiseTokenizer,
        device: str | None = None,
        gives_states: bool = False,
        approximate: bool = False,
    ) -> None:
        """If it `gives_states`, its scores are followed by the states that they came from."""
        self.model, self.gives_states, self.approximate = (
            model.to(device or best_device()).eval(),
            gives_states,
            approximate,
        )
        if not isinstance(tokenizer, PiecewiseTokenizer):
            tokenizer = PiecewiseTokenizer(plain_copy(tokenizer.backend_tokenizer))
        self.tokenizer = tokenizer
        self.max_length: int = model._text_limit()
        self.targets, self.columns = targets_of(model), model.config.columns or {}
        self.needs_pair = PAIR in (model.config.template_ids or [])
        self.batch_tokens = batch_tokens(model)
        self.transitions = [[part.detach().cpu().numpy() for part in crf] for crf in model._tag_transitions()]

    def weights(self) -> Iterator[bytes]:
        for _, weight in sorted(self.model.state_dict().items()):
            yield weight.cpu().numpy().tobytes()

    def run(self, batches: Iterable[Batch]) -> Iterator[BatchScores]:
        layers = output_layers(self.model) if self.gives_states else {}
        for batch in batches:
            with inference(self.model, self.approximate), recording(list(layers.values())) as calls:
                scores = raw_scores(self.model, **tensors(batch, self.model))._asdict()
            for name, layer in layers.items():
                scores[name] = torch.cat([scores[name].float(), calls[layer][0][0].flatten(1).float()], 1)
            yield BatchScores(*(None if part is None else part.float().cpu().numpy() for part in scores.values()))

    def __getstate__(self) -> dict[str, object]:
        """A pickle may be opened on a machine with no GPU, so it holds the model on the CPU."""
        return {**vars(self), "model": self.model if self.model.device.type == "cpu" else deepcopy(self.model).cpu()}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.batch_tokens = batch_tokens(self.model.to(best_device()))
