"""Runs an export in ONNX Runtime. Imports neither torch nor transformers."""

import os
import threading
import zlib
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path
from typing import NotRequired, Self, TypedDict, cast

import numpy as np
from tokenizers import Tokenizer

from ..messages import InputError
from ..storage.folders import EXPORT, Json, Kind, read_json, write_json
from ..storage.record import has_changed
from ..targets.kinds import label_targets, saved_targets
from .batching import BATCH_TOKENS, Batch, BatchScores, Encoded, collate
from .piecewise import PiecewiseTokenizer

FORMAT_VERSION = 6
_TYPES = (("format_version", int), ("labels", list), ("max_length", int), ("needs_pair", bool))
_FILES = ("tokenizer.json", "model.onnx")
EARLIER, ENCODED, FEATURES = "earlier_features", "encoded_positions", "features"  # in a windowed classifier's graph
_WINDOWS = 64  # at a time
_GATED_BATCHES = 4  # N-grams answer most texts, so the encoder needs a larger batch to be kept busy.
_MOST_THREADS = 8  # The one thread that tokenises cannot keep more of them busy.
NEEDS_EXTRA = "ONNX needs the `onnx` extra. In the project's folder, run: pip install '.[onnx]'"


class ExportSettings(TypedDict):
    """The content of `export.json`."""

    format_version: int
    kind: Kind
    labels: list[str]
    max_length: int
    needs_pair: bool
    transitions: list[list[float] | list[list[float]]]  # start, step and end, for each CRF in turn
    problem_type: NotRequired[str | None]
    columns: NotRequired[dict[str, str]]
    pruned: NotRequired[bool]
    window: NotRequired[int | None]
    gated: NotRequired[bool]
    has_rules: NotRequired[bool]
    targets: NotRequired[list[Json] | None]


class OnnxBackend:
    def __init__(self, settings: ExportSettings, tokenizer: str, graph: bytes) -> None:
        import onnxruntime

        self._parts = settings, tokenizer, graph  # A pickle holds these, so a worker needs no folder.
        is_tagger, self.columns = settings["kind"] == "tagger", settings.get("columns", {})
        self.targets = saved_targets(
            settings.get("targets"), settings["labels"], settings.get("problem_type"), is_tagger
        )
        self.max_length, self.needs_pair = settings["max_length"], settings["needs_pair"]
        parts = [np.array(part, dtype=np.float64) for part in settings["transitions"]]
        self.transitions = [parts[start : start + 3] for start in range(0, len(parts), 3)]
        plain = Tokenizer.from_str(tokenizer)
        plain.encode_special_tokens = True
        self.tokenizer = PiecewiseTokenizer(plain)
        self.batch_tokens = BATCH_TOKENS * (_GATED_BATCHES if settings.get("gated") else 1)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # A pruned model's operators are too small to share among threads, so each thread runs batches of its own.
        cores, all_cores = _cores(), os.cpu_count() or 1
        self.threads = min(cores, _MOST_THREADS) if settings.get("pruned") else 1
        self._free_cores = threading.Semaphore(self.threads)
        options.intra_op_num_threads = 1 if settings.get("pruned") else cores if cores < all_cores else 0
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __reduce__(self) -> tuple[type[Self], tuple[ExportSettings, str, bytes]]:
        return type(self), self._parts

    def save(self, folder: Path, check: Mapping[str, object]) -> None:
        settings, tokenizer, graph = self._parts
        files = dict(zip(_FILES, (tokenizer.encode(), graph), strict=True))
        checksums = {name: zlib.crc32(content) for name, content in files.items()}
        write_json(folder / EXPORT, {**settings, "crc32": checksums, "check": check})
        for name, content in files.items():
            (folder / name).write_bytes(content)

    def weights(self) -> Iterator[bytes]:
        yield self._parts[2]

    def run(self, batches: Iterable[Batch]) -> Iterator[BatchScores]:
        batches = iter(batches)
        first = list(islice(batches, 2))
        if self.threads == 1 or len(first) < 2:
            yield from map(self._run, chain(first, batches))
            return
        with ThreadPoolExecutor(self.threads) as threads:
            yield from threads.map(self._run_in_turn, chain(first, batches))

    def _run_in_turn(self, batch: Batch) -> BatchScores:
        with self._free_cores:  # Several callers may each have their threads.
            return self._run(batch)

    def _run(self, batch: Batch) -> BatchScores:
        inputs, window = {name: batch[name] for name in self._inputs}, self._parts[0].get("window")
        if window and batch["input_ids"].shape[1] > _WINDOWS * window:  # So long a text is alone in its batch.
            inputs |= {EARLIER: self._features(batch["input_ids"], window), ENCODED: np.array(window + 2, np.int64)}
        if not self.transitions:
            return BatchScores(self._session.run(["scores"], inputs)[0], None)
        if label_targets(self.targets):
            return BatchScores(*self._session.run(["scores", "emissions"], inputs))
        return BatchScores(None, self._session.run(["scores"], inputs)[0])

    def _features(self, ids: np.ndarray, window: int) -> np.ndarray:
        """Those of one text (1, L), from parts that begin and end where its own windows do."""
        text, overlap, parts = ids[0, 1:-1], window // 8, []
        for start in range(0, len(text) - overlap, step := _WINDOWS * (window - overlap)):
            framed = [self.tokenizer.cls, *text[start : start + step + overlap].tolist(), self.tokenizer.sep]
            batch = collate([Encoded(framed, [0] * len(framed))])
            parts += self._session.run([FEATURES], {name: batch[name] for name in self._inputs})
        return np.max(parts, 0)


def _cores() -> int:
    """Those that this process may use. Spark and other schedulers say so in OMP_NUM_THREADS."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(own, int(limit))) if limit.isdigit() else own


def open_export(folder: Path) -> OnnxBackend:
    if not find_spec("onnxruntime"):
        raise InputError(NEEDS_EXTRA)
    saved = read_json(folder / EXPORT)
    if isinstance(version := saved.get("format_version"), int) and version > FORMAT_VERSION:
        raise InputError(f"{folder}: export format {version}; this code reads {FORMAT_VERSION}. Upgrade bfpf.")
    try:
        if saved["kind"] not in ("classifier", "tagger") or not all(type(saved[key]) is kind for key, kind in _TYPES):
            raise ValueError(f"a value in {EXPORT} has the wrong type")
        files = {name: (folder / name).read_bytes() for name in _FILES}
        for name, content in files.items():
            if zlib.crc32(content) != saved["crc32"][name] if "crc32" in saved else has_changed(folder, name):
                raise ValueError(f"{name} does not have the checksum that it was saved with")
        return OnnxBackend(cast(ExportSettings, saved), files["tokenizer.json"].decode(), files["model.onnx"])
    except Exception as error:  # Both libraries raise plain Exception subclasses of their own.
        raise InputError(f"{folder}: the export is damaged ({error!s:.120}). Export the model again.") from error
