"""Runs an export in ONNX Runtime. Imports neither torch nor transformers."""

import os
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from ..messages import InputError
from ..storage.folders import EXPORT, Kind, read_json
from .batching import BATCH_TOKENS, Batch

FORMAT_VERSION = 1
NEEDS_EXTRA = "ONNX needs the `onnx` extra. In the project's folder, run: pip install '.[onnx]'"


class OnnxBackend:
    def __init__(self, folder: Path) -> None:
        try:
            import onnxruntime
        except ImportError as error:
            raise InputError(NEEDS_EXTRA) from error

        saved = read_json(folder / EXPORT)
        if (version := saved.get("format_version", 0)) > FORMAT_VERSION:
            raise InputError(f"{folder}: export format {version}; this code reads {FORMAT_VERSION}. Upgrade bfpf.")
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        if hasattr(os, "sched_getaffinity") and len(os.sched_getaffinity(0)) < (os.cpu_count() or 0):
            options.intra_op_num_threads = len(os.sched_getaffinity(0))  # the default counts cores that are not ours
        try:
            self.kind: Kind = saved["kind"]
            self.labels: list[str] = saved["labels"]
            self.max_length: int = saved["max_length"]
            self.needs_pair: bool = saved["needs_pair"]
            self.transitions = [np.array(part) for part in saved["transitions"]]
            self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            self._session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
        except Exception as error:  # both libraries raise plain Exception subclasses of their own
            raise InputError(f"{folder}: the export is damaged ({error!s:.120}). Export the model again.") from error
        self.tokenizer.encode_special_tokens = True
        self.batch_tokens = BATCH_TOKENS
        self._inputs = [node.name for node in self._session.get_inputs()]

    def __call__(self, batch: Batch) -> np.ndarray:
        return self._session.run(None, {name: batch[name] for name in self._inputs})[0]
