"""Using a pre-trained model: filling masks, and measuring it on a corpus."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import torch

from modeling_bfpf import BfpfForPreTraining
from tokenization_bfpf import BfpfTokenizer

from ..data.corpora.documents import PAIR_LENGTH, as_sources
from ..data.corpora.sentence_pairs import Segments
from ..data.options import ReadOptions, Source
from ..data.texts import read_texts
from ..messages import InputError
from ..targets.results import Filler, Prediction, Scores
from .batching import Encoded, by_length, collate, plain_copy
from .masked_lm import measure, text_limit
from .predictor import Predictor, chunks
from .torch_backend import best_device, inference, tensors

_FILLERS = 5


class MaskFiller(Predictor):
    def __init__(self, model: BfpfForPreTraining, tokenizer: BfpfTokenizer) -> None:
        self.model = model.to(best_device()).eval()
        self.tokenizer = tokenizer
        self.labels, self.columns = [], {}
        self._plain = plain_copy(tokenizer.backend_tokenizer, keep_special=True)

    def _stream(
        self,
        source: Source,
        reading: ReadOptions,
        threshold: float,
        flag_unfamiliar: bool,
        explain: bool,
        ask_teacher: float,
    ) -> Iterator[Prediction]:
        if flag_unfamiliar or explain or ask_teacher:
            option = "--explain" if explain else "--ask-teacher" if ask_teacher else "--flag-unfamiliar"
            raise InputError(f"{option} is for classifiers and taggers. Leave it out.")
        for rows in chunks(read_texts(source, reading)):
            windows = [(index, *window) for index, row in enumerate(rows) for window in self._windows(row.text)]
            encoded = [window for _, window, _ in windows]
            fillers: dict[int, list[list[Filler]]] = {}
            for indices in by_length(encoded):
                batch = tensors(collate([encoded[index] for index in indices]), self.model)
                ids = batch["input_ids"]
                scored = torch.zeros_like(ids, dtype=torch.bool)
                for line, index in enumerate(indices):
                    scored[line, windows[index][2]] = True
                with inference(self.model):
                    words = self.model._pretraining(ids, batch["attention_mask"].bool(), ids * 0, None, scored)[1]
                best = (self._fillers(scores, threshold) for scores in words.float().softmax(-1))
                fillers.update({index: [next(best) for _ in windows[index][2]] for index in indices})
            results: list[Prediction] = [{"text": row.text, "masks": []} for row in rows]
            for index, (row_index, _, _) in enumerate(windows):
                results[row_index]["masks"] += fillers[index]
            yield from results

    def _windows(self, text: str) -> Iterator[tuple[Encoded, list[int]]]:
        """Windows of a text, each with the places of the masks that it answers for."""
        first, *ids, last = self._plain.encode(text).ids
        width = text_limit(self.model.config)
        places: dict[int, list[int]] = {}
        for place in (place for place, token in enumerate(ids) if token == self.tokenizer.mask_token_id):
            start = max(0, min(len(ids) - width, place // (width // 2) * (width // 2) - width // 4))
            places.setdefault(start, []).append(place - start + 1)
        for start, own in places.items():
            window = [first, *ids[start : start + width], last]
            yield Encoded(window, [0] * len(window)), own

    def _fillers(self, scores: torch.Tensor, threshold: float) -> list[Filler]:
        top = scores.topk(_FILLERS)
        return [
            {"token": self.tokenizer.convert_ids_to_tokens(token), "score": score}
            for score, token in zip(top.values.tolist(), top.indices.tolist(), strict=True)
            if score >= threshold
        ]

    def measure_corpus(self, source: Source, reading: ReadOptions) -> Scores:
        with tempfile.TemporaryDirectory() as folder:
            pairs = Segments(as_sources(source), reading, PAIR_LENGTH // 2, Path(folder, "text.arrow")).pairs()
            return measure(self.model, self.tokenizer, pairs)
