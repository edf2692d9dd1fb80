"""The five pre-training metrics."""

import torch
from torch.nn import functional as F

from modeling_bfpf import BfpfConfig, BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.corpora.sentence_pairs import Pairs
from ..targets.results import Scores
from .batching import IGNORE
from .masking import MEASURING, Batches
from .torch_backend import inference, tensors

_ROWS = 8
_SEED = 2**40  # no training run has it, so training text is measured under masks that it never had


def measure(model: BfpfForPreTraining, tokenizer: BfpfTokenizer, pairs: Pairs, most: int | None = None) -> Scores:
    """On up to `most` pairs, half of them false, with 15% of tokens replaced by `[MASK]`. Always the same draw."""
    batches = Batches(pairs, tokenizer, MEASURING, text_limit(model.config), seed=_SEED)
    count = min(max(2, len(pairs)), most or len(pairs) + 1)
    totals = {"mlm": torch.zeros(3), "nsp": torch.zeros(3)}  # right, loss, cases
    for start in range(0, count, _ROWS):
        batch = tensors(batches(range(start, min(start + _ROWS, count))), model)
        masked = batch["labels"] != IGNORE
        with inference(model):
            inputs = batch["input_ids"], batch["attention_mask"].bool(), batch["token_type_ids"]
            _, words, following = model._pretraining(*inputs, None, masked)
        for task, logits, gold in (
            ("mlm", words, batch["labels"][masked]),
            ("nsp", following, batch["next_sentence_label"]),
        ):
            loss = F.cross_entropy(logits.float(), gold, reduction="sum")
            totals[task] += torch.tensor([(logits.argmax(1) == gold).sum().item(), loss.item(), len(gold)])
    (mlm_acc, mlm_loss), (nsp_acc, nsp_loss) = ((sums[:2] / sums[2].clamp(min=1)).tolist() for sums in totals.values())
    return {
        "mlm_acc": mlm_acc,
        "nsp_acc": nsp_acc,
        "mlm_loss": mlm_loss,
        "nsp_loss": nsp_loss,
        "loss": mlm_loss + nsp_loss,
    }


def text_limit(config: BfpfConfig) -> int:
    """Tokens of text that fit beside the prompt, `[CLS]` and two `[SEP]`."""
    return config.max_position_embeddings - config.prompt_length - 3
