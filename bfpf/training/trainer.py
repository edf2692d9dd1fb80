"""The one training loop: `transformers.Trainer`, fed so that a run is the same however it is stopped or shared."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import torch
from accelerate.utils import broadcast
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import (
    PreTrainedModel,
    PrinterCallback,
    Trainer,
    TrainerCallback,
    TrainerControl,
    TrainerState,
    TrainingArguments,
)

from tokenization_bfpf import BfpfTokenizer

from ..inference.batching import Batch
from ..inference.torch_backend import supports_bfloat16
from ..messages import InputError, progress_bar
from ..storage.checkpoints import quiet
from ..storage.folders import Json
from .muon import MuonAndAdamW
from .options import Hyperparameters
from .processes import processes

Loss = Callable[[PreTrainedModel, dict[str, torch.Tensor]], torch.Tensor]  # of the model on a batch
RateFactors = tuple[tuple[str, float], ...]  # parts of parameter names, each with a factor on the learning rate

_SAVE_SECONDS = 60
_WARM_UP, _DECAY = 0.06, 0.7  # fractions of the run
_ENDLESS = 10**8


@dataclass(frozen=True)
class TrainingPlan:
    """How one stage trains. It ends after `steps` or `minutes`, whichever comes first."""

    name: str
    steps: int | None
    batch_size: int
    learning_rate: float
    minutes: float | None = None
    rate_factors: RateFactors = ()
    loss: Loss | None = None  # by default, the model's own
    cpu_bfloat16: bool = False  # a GPU uses it wherever it can
    muon: bool = False  # for the matrices of the encoder

    def optimizer(self, model: PreTrainedModel, rate: float, bfloat16: bool) -> torch.optim.Optimizer:
        groups: dict[tuple[float, bool, bool], list[torch.Tensor]] = {}
        for name, parameter in model.named_parameters():
            if parameter.requires_grad:
                factor = next((factor for part, factor in self.rate_factors if part in name), 1.0)
                muon = self.muon and parameter.ndim == 2 and ".encoder.layer." in name
                groups.setdefault((factor, parameter.ndim > 1, muon), []).append(parameter)
        return (MuonAndAdamW if self.muon else torch.optim.AdamW)(
            [
                {
                    "params": members,
                    "lr": rate * factor,
                    "weight_decay": 0.01 * is_matrix,
                    "muon": muon,
                    "bfloat16": bfloat16,
                }
                for (factor, is_matrix, muon), members in groups.items()
            ],
            betas=(0.9, 0.98),
            eps=1e-6,
            fused=True,
        )


class TrainingRecord(TypedDict):
    steps: int
    seconds: float
    curve: list[Json]


def last_checkpoint(folder: Path) -> Path | None:
    """The newest whole checkpoint. Trainer writes its state file last."""
    whole = [state.parent for state in folder.glob("checkpoint-*/trainer_state.json") if state.stat().st_size]
    return max(whole, key=lambda path: int(path.name.split("-")[1]), default=None)


def train_steps(
    model: PreTrainedModel,
    tokenizer: BfpfTokenizer,
    make_batch: Callable[[Sequence[int]], Batch],
    plan: TrainingPlan,
    hyperparameters: Hyperparameters,
    folder: Path,
    observe: Callable[[], Json] | None = None,
) -> TrainingRecord:
    """Trains `model` in place, from the last checkpoint in `folder` if there is one.

    `make_batch` gets draw numbers 0, 1, 2, … and must depend on them alone. `observe` is called at the start and
    at each tenth of the run. Returns `steps`, `seconds` and the `curve` of observations.
    """
    world = processes().num_processes
    per_process = math.ceil((hyperparameters.batch_size or plan.batch_size) / world)
    arguments = TrainingArguments(
        output_dir=str(folder),
        max_steps=plan.steps or _ENDLESS,
        per_device_train_batch_size=per_process,
        train_sampling_strategy="sequential",
        learning_rate=hyperparameters.learning_rate or plan.learning_rate,
        seed=hyperparameters.seed,
        use_cpu=not torch.cuda.is_available(),
        bf16=supports_bfloat16() if torch.cuda.is_available() else plan.cpu_bfloat16,
        torch_compile=hyperparameters.compile,
        save_strategy="steps" if hyperparameters.save_steps else "no",
        save_steps=hyperparameters.save_steps or 1,
        save_total_limit=1,
        logging_strategy="no",
        disable_tqdm=True,
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=True,
        report_to="none",
    )
    arguments._n_gpu = min(arguments._n_gpu, 1)  # several GPUs are for `accelerate launch`, not DataParallel
    tracker = _Progress(plan, observe)
    with quiet(), _plain_attention() if plan.cpu_bfloat16 and not torch.cuda.is_available() else nullcontext():
        trainer = _Trainer(
            model=model,
            args=arguments,
            train_dataset=range(arguments.max_steps * per_process * world),
            data_collator=lambda draws: {name: torch.from_numpy(part) for name, part in make_batch(draws).items()},
            processing_class=tokenizer,
            callbacks=[tracker],
        )
        trainer.tracker = tracker
        trainer.remove_callback(PrinterCallback)
        trainer.train(resume_from_checkpoint=last_checkpoint(folder))
    trainer.accelerator.unwrap_model(model, keep_fp32_wrapper=False)
    model.eval()
    if not all(parameter.isfinite().all() for parameter in model.parameters()):
        raise InputError("Training diverged. Lower --learning-rate.")
    return tracker.record


@contextmanager
def _plain_attention() -> Iterator[None]:
    """On a CPU, fused attention in bfloat16 has a slow backward pass, and the plain kind would go back to float32."""
    settings = torch.backends.cuda  # It governs the CPU too.
    before = settings.fp16_bf16_reduction_math_sdp_allowed()
    settings.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        settings.allow_fp16_bf16_reduction_math_sdp(before)


class _Progress(TrainerCallback):
    """Measures progress in steps or minutes, and shows, saves, observes and stops by it."""

    def __init__(self, plan: TrainingPlan, observe: Callable[[], Json] | None) -> None:
        self.plan, self.observe = plan, observe
        self.record: TrainingRecord = {"steps": 0, "seconds": 0.0, "curve": []}

    def done(self, steps: float) -> float:
        by_time = self.record["seconds"] / (60 * self.plan.minutes) if self.plan.minutes else 0.0
        return min(1.0, max(steps / (self.plan.steps or _ENDLESS), by_time))

    def rate(self, step: int) -> float:
        done = self.done(step + 0.5)
        return min(done / _WARM_UP, 1.0, (1 - done) / _DECAY)

    def on_train_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        self.record = state.stateful_callbacks.setdefault("bfpf", self.record)  # travels in each checkpoint
        self.saved_at = self.record["seconds"]
        self.started = time.monotonic() - self.saved_at
        self.bar = progress_bar(self.plan.name, 1.0, initial=self.done(state.global_step))
        self._observe(kwargs["model"])

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        # All processes go by the first one's clock, so they stop and save together.
        seconds = broadcast(torch.tensor([time.monotonic() - self.started], device=args.device)).item()
        self.record.update({"steps": state.global_step, "seconds": round(seconds, 2)})
        done = self.done(state.global_step)
        self.bar.update(done - self.bar.n)
        self._observe(kwargs["model"])
        if done >= 1:
            control.should_training_stop, control.should_save = True, False
        elif args.save_strategy == "no" and seconds - self.saved_at > _SAVE_SECONDS:
            control.should_save, self.saved_at = True, seconds

    def on_train_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: object
    ) -> None:
        self.bar.close()

    def _observe(self, model: PreTrainedModel) -> None:
        curve, done = self.record["curve"], self.done(self.record["steps"])
        if self.observe and (not curve or int(done * 10) > int(curve[-1]["done"] * 10)):
            model.eval()
            curve.append({"step": self.record["steps"], "done": done, **self.observe()})
            model.train()


class _Trainer(Trainer):
    tracker: _Progress

    def compute_loss(
        self, model: PreTrainedModel, inputs: dict[str, torch.Tensor], *args: object, **kwargs: object
    ) -> torch.Tensor:
        if self.tracker.plan.loss is None:
            return super().compute_loss(model, inputs, *args, **kwargs)
        return self.tracker.plan.loss(model, inputs)

    def create_optimizer(self, model: PreTrainedModel | None = None) -> torch.optim.Optimizer:
        self.optimizer = self.tracker.plan.optimizer(self.model, self.args.learning_rate, self.args.bf16)
        return self.optimizer

    def create_scheduler(
        self, num_training_steps: int, optimizer: torch.optim.Optimizer | None = None
    ) -> torch.optim.lr_scheduler.LambdaLR:
        self.lr_scheduler = torch.optim.lr_scheduler.LambdaLR(
            optimizer or self.optimizer, lambda step: self.tracker.rate(step)
        )
        return self.lr_scheduler
