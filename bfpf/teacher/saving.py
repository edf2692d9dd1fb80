"""A teacher in one archive beside its student, from which it can be asked again."""

import json
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..messages import InputError
from ..storage.folders import file_checksum, write_json
from ..targets.base import Target
from ..targets.kinds import label_targets
from ..training.stages import Checkpoint, run_stage
from .base import Teacher, join, members_of
from .linear import LinearTeacher
from .models import open_teacher

FORMAT_VERSION = 4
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
                archive.writestr(zipfile.ZipInfo(part.relative_to(scratch).as_posix()), part.read_bytes())


def open_saved(file: Path, targets: Sequence[Target]) -> tuple[Teacher, np.ndarray]:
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
            members.append(LinearTeacher.open(unpacked / str(number), saved, label_targets(targets)))
        else:
            model = open_teacher(
                Checkpoint.from_json(saved["model"]).name if "model" in saved else unpacked / str(number)
            )
            model.targets, model.scale = list(targets), saved.get("scale", 1.0)
            members.append(model)
    return join(members), np.array(contents["pool_margins"])
