"""A teacher in one archive beside its student, from which it can be asked again."""

import json
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import sparse
from torch import Tensor

from ..data.examples import Example
from ..evaluation.tfidf import joined, ngram_vectorizer
from ..fitting import ngrams
from ..fitting.ridge import Linear
from ..inference.batching import Backend
from ..inference.outputs import Outputs
from ..messages import InputError
from ..storage.folders import Json, file_checksum, write_json
from ..training.stages import Checkpoint, run_stage
from .features.deep import DeepFeatures
from .frozen import HEADS, features_of
from .models import open_teacher
from .teacher import Teacher, join, members_of

Counter = Callable[[Sequence[Example]], sparse.csr_matrix]

FORMAT_VERSION = 5
_CONTENTS = "teacher.json"


def save_teacher(teacher: Teacher, pool_margins: np.ndarray, file: Path) -> None:
    """`pool_margins` are the student's. A teacher that cannot be asked about new texts is not saved."""
    with tempfile.TemporaryDirectory(dir=file.parent.parent) as scratch:
        members = []
        for number, member in enumerate(members_of(teacher)):
            Path(scratch, str(number)).mkdir()
            members.append(member.save(Path(scratch, str(number))))
        if not all(members):
            return
        margins = np.quantile(pool_margins, np.linspace(0, 1, 201)).tolist()
        write_json(
            Path(scratch, _CONTENTS), {"format_version": FORMAT_VERSION, "members": members, "pool_margins": margins}
        )
        with zipfile.ZipFile(file, "w") as archive:
            for part in sorted(path for path in Path(scratch).rglob("*") if path.is_file()):
                # An entry with no date keeps the archive the same from run to run.
                entry = zipfile.ZipInfo(part.relative_to(scratch).as_posix())
                archive.writestr(entry, part.read_bytes(), zipfile.ZIP_DEFLATED if part.name == HEADS else None)


def open_saved(file: Path, student: Backend) -> tuple[Teacher, np.ndarray]:
    """The teacher, and its student's margins on the pool."""
    with zipfile.ZipFile(file) as archive:
        contents = json.loads(archive.read(_CONTENTS))
        if contents["format_version"] > FORMAT_VERSION:
            raise InputError(f"{file}: format version {contents['format_version']}, which needs a later bfpf.")
        unpacked = run_stage(
            "saved teacher", file_checksum(file), lambda: archive.extractall, Path(tempfile.gettempdir())
        )
    members: list[Teacher] = []
    for number, saved in enumerate(contents["members"]):
        if saved["kind"] == "heads":
            members.append(_open_heads(load_file(unpacked / str(number) / HEADS), saved, student))
        else:
            model = open_teacher(
                Checkpoint.from_json(saved["model"]).name if "model" in saved else unpacked / str(number)
            )
            model.targets, model.scale = student.targets, saved.get("scale", 1.0)
            members.append(model)
    return join(members), np.array(contents["pool_margins"])


@dataclass
class _SavedHeads(Teacher):
    deep: DeepFeatures
    count_ngrams: Counter
    heads: dict[str, Linear]

    def label(self, texts: Sequence[Example]) -> Outputs:
        rows = features_of(self.deep, texts, self.count_ngrams(texts))
        return Outputs(list(texts), {name: head(rows).numpy() for name, head in self.heads.items()})


def _open_heads(tensors: dict[str, Tensor], saved: Json, student: Backend) -> Teacher:
    deep, names = DeepFeatures.from_settings(saved["features"]), [head["name"] for head in saved["heads"]]
    if "scales" in tensors:
        return _SavedHeads(deep, *_from_version_4(tensors, saved["heads"]))
    heads = {name: Linear(*(tensors[f"{n}.{part}"] for part in Linear._fields)) for n, name in enumerate(names)}
    buckets = len(tensors["0.table"])
    return _SavedHeads(deep, lambda texts: ngrams.in_buckets(ngrams.of_texts(student, texts), buckets), heads)


def _from_version_4(tensors: dict[str, Tensor], saved: Sequence[Json]) -> tuple[Counter, dict[str, Linear]]:
    """Its heads read scaled states, the TF-IDF of characters, and whether each label's word stands in the text."""
    keys = map(divmod, tensors.get("keys", torch.zeros(0)).tolist(), repeat(2**21))
    tfidf = ngram_vectorizer().set_params(
        vocabulary=[chr(first - 1) + chr(last) if first else chr(last) for first, last in keys] or [""],
        analyzer=lambda line: [*line, *map(str.__add__, line, line[1:])],
        ngram_range=(1, 1),
    )
    tfidf.idf_ = tensors.get("rarity", torch.ones(1)).numpy()
    words = [(word or "").lower() for head in saved for word in head["words"]]

    def count_ngrams(texts: Sequence[Example]) -> sparse.csr_matrix:
        is_named = np.array([[len(word) > 1 and word in line for word in words] for line in joined(texts)])
        return sparse.hstack([tfidf.transform(joined(texts)), sparse.csr_matrix(is_named)], "csr", np.float32)

    heads, scales = {}, list(enumerate(tensors["scales"]))
    centre = torch.cat([tensors[f"centre.{block}"] for block, _ in scales])
    own_words = torch.eye(len(words)).split([len(head["words"]) for head in saved], 1)
    for number, (head, own) in enumerate(zip(saved, own_words, strict=True)):
        weight = torch.cat([scale * tensors[f"{number}.dense.{block}"] for block, scale in scales])
        table = tensors[f"{number}.ngrams"].float() * ("keys" in tensors)
        table = torch.cat([table, head["name_weight"] * own])
        heads[head["name"]] = Linear(weight, table, tensors[f"{number}.bias"] - centre @ weight)
    return count_ngrams, heads
