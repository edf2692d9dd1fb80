"""A second device, simulated on the CPU. A moved tensor's storage is marked, and CUDA's refusals are imitated.

It checks where tensors are, and nothing of CUDA's arithmetic or kernels.
"""

import sys
import threading
from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

from bfpf.training import processes, trainer

GPU = torch.device("cuda", 0)
_MAY_MIX = {
    "copy_",
    "to",
    "type_as",
    "_has_compatible_shallow_copy_type",
    "__set__",
    "_parse_to",
    "view_as",
    "expand_as",
}


def is_moved(tensor):
    return getattr(tensor.untyped_storage(), "is_moved", False)


def _is_device(value):
    return isinstance(value, torch.device | str) and str(value) in ("cpu", "cuda", "cuda:0")


def _tensors(values):
    return [own for own in tree_leaves(values) if isinstance(own, torch.Tensor) and own.layout == torch.strided]


class SimulatedGpu(TorchFunctionMode):
    operations = 0  # on moved tensors

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        tensors = _tensors((args, kwargs))
        moved = any(map(is_moved, tensors))
        if name == "__get__" and function.__self__.__name__ == "device" and moved:
            return GPU
        if name in ("numpy", "__array__") and moved:
            raise TypeError("can't convert cuda:0 device type tensor to numpy")
        if name == "__deepcopy__":  # Its other argument holds every tensor that has been copied so far.
            result = function(*args)
            result.untyped_storage().is_moved = is_moved(args[0])
            return result
        if name in ("_parse_to", "device"):
            return function(*args, **kwargs)
        if "packed_sequence" in name or "pack_padded" in name or name == "lstm":  # Their lengths stay on the CPU.
            result = function(*args, **kwargs)
            for tensor in (own for own in _tensors(result) if own.is_floating_point()):
                tensor.untyped_storage().is_moved = moved
            return result
        if name in ("__getitem__", "__setitem__"):  # Indices on the CPU may index a tensor on the GPU.
            mixed = moved and not is_moved(args[0])
        else:
            mixed = (
                moved
                and name not in _MAY_MIX
                and any(own.ndim and own.numel() and not is_moved(own) for own in tensors)
            )
        if mixed:
            raise RuntimeError(f"Expected all tensors to be on the same device, in {name}")

        wanted = [torch.device(own).type == "cuda" for own in tree_leaves((args, kwargs)) if _is_device(own)]
        if name in ("cpu", "cuda"):
            wanted, function = [name == "cuda"], lambda own, *_, **__: own
        elif name in ("to", "type_as") and len(tensors) == 2:
            wanted = [is_moved(tensors[1])]
        elif name in ("copy_", "to", "view_as", "expand_as"):
            moved = is_moved(args[0])
        if wanted:
            args, kwargs = tree_map(lambda own: "cpu" if _is_device(own) else own, (args, kwargs))
        result, moved = function(*args, **kwargs), wanted[0] if wanted else moved
        if wanted and isinstance(result, torch.Tensor) and is_moved(result) != moved:
            result = result.clone()
        for tensor in _tensors(result) if moved else ():
            tensor.untyped_storage().is_moved = True
        SimulatedGpu.operations += moved
        return result


@contextmanager
def simulated_gpu(monkeypatch):
    """BFPF sees a GPU. Trainer stays on the CPU, but moves the model and each batch as it would."""

    def is_available():
        caller = sys._getframe(1).f_globals["__name__"]
        return caller.startswith("bfpf.") and caller not in (trainer.__name__, processes.__name__)

    def training_step(self, model, inputs, *args):
        return step(self, model.to(GPU), {name: own.to(GPU) for name, own in inputs.items()}, *args).cpu()

    def run(self):
        with SimulatedGpu():
            plain_run(self)

    step, plain_run = trainer._Trainer.training_step, threading.Thread.run
    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    monkeypatch.setattr(trainer._Trainer, "training_step", training_step)
    monkeypatch.setattr(trainer._Trainer, "_prepare_inputs", lambda self, inputs: inputs)
    monkeypatch.setattr(trainer._Trainer, "_clip_grad_norm", lambda *args: 0.0, raising=False)
    monkeypatch.setattr(threading.Thread, "run", run)
    before = SimulatedGpu.operations
    with SimulatedGpu():
        yield
    assert SimulatedGpu.operations > before
