"""A deep model's linear layers in int8, on x86 CPUs. Shapes: T tokens, I inputs, O outputs.

Plain dynamic int8 spoils BERT's states, because a few channels are very large (Dettmers et al. 2022). So those stay in
float32, the others are centred and evened out against the weights (Xiao et al. 2023), and each token has its own scale.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ...data.examples import Example
from ...inference.batching import collate, encode
from ...inference.torch_backend import TorchBackend, cpu_gains_from_bfloat16, raw_scores, recording, tensors

_BATCH_TOKENS = 512  # The passes over each input are quickest while it stays in the CPU's cache.
_OUTLIERS = 32
_WEIGHT_STEPS = 63  # Without VNNI, x86 adds pairs of products in 16 bits, which full 8-bit weights would overflow.


def precision(width: int) -> str:
    """The fastest arithmetic for a teacher on this machine. Its outputs differ, so it is part of the cache's key."""
    if torch.cuda.is_available():
        return "cuda"
    if cpu_gains_from_bfloat16(width):
        return "bfloat16"
    has_kernel = torch.backends.cpu.get_cpu_capability().startswith("AVX") and torch.backends.mkldnn.is_available()
    return "int8" if has_kernel and width >= 512 else "float32"


class Int8Linear(nn.Module):
    def __init__(self, layer: nn.Linear, usual: Tensor) -> None:
        super().__init__()
        weight, centre = layer.weight.detach(), usual.mean(0)
        reach = (usual - centre).abs().amax(0)
        self.outliers = reach.topk(_OUTLIERS).indices
        self.exact = weight[:, self.outliers].T.contiguous()
        centre[self.outliers] = 0
        factors = (reach.clamp(min=reach.median().item() / 2 + 1e-9) / (weight.square().mean(0) + 1e-18).sqrt()).sqrt()
        self.factors = factors.reciprocal().index_fill(0, self.outliers, 0)
        self.shift, self.bias = -centre * self.factors, layer.bias.detach() + weight @ centre
        evened = weight * factors.index_fill(0, self.outliers, 0)
        self.scales = evened.abs().amax(1).clamp(min=1e-12) / _WEIGHT_STEPS
        self.packed = torch.ops.onednn.qlinear_prepack((evened / self.scales[:, None]).round().to(torch.int8), None)
        self.zeros, self.middle = torch.zeros(len(weight), dtype=torch.long), torch.tensor(128.5)

    def forward(self, states: Tensor) -> Tensor:
        """(T, I) to (T, O)."""
        even = torch.addcmul(self.shift, states, self.factors)
        step = torch.maximum(even.amax(1, keepdim=True), -even.amin(1, keepdim=True)) / 127 + 1e-12
        rounded = torch.addcmul(self.middle, even, step.reciprocal(), out=even).to(torch.uint8)
        product = torch.ops.onednn.qlinear_pointwise(
            rounded, 1.0, 128, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, product, step, out=product).addmm_(states[:, self.outliers], self.exact)


@torch.no_grad()
def quantise(backend: TorchBackend, usual: Sequence[Example]) -> None:
    """Changes the encoder in place. Layers whose weights are read but never called stay as they are."""
    model, layers = backend.model, backend.model.bert.encoder.layer
    linear = {name: module for name, module in layers.named_modules() if isinstance(module, nn.Linear)}
    with recording(list(linear.values())) as calls:
        raw_scores(model, **tensors(collate(encode(backend.tokenizer, usual, backend.max_length)), model))
    for name in list(linear):
        if (layer := linear.pop(name)) in calls and layer.in_features > _OUTLIERS:
            layers.set_submodule(name, Int8Linear(layer, calls.pop(layer)[0][0]))
    backend.batch_tokens = _BATCH_TOKENS
