"""One folder that holds a team's sheets, what it wants to know of them, and its answers."""

import hashlib
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, TypedDict

from ..answers.columns import columns_in, columns_of
from ..answers.log import Log, read_events
from ..data.options import ReadOptions, Want
from ..data.rows import Reader
from ..data.writing.copies import workbook_suffix
from ..data.writing.records import write_records
from ..messages import InputError
from ..storage.folders import read_json, write_json
from ..storage.saving import journal_folder, new_file
from .annotation import Annotation

FORMAT_VERSION = 1
SETTINGS, MOST_BYTES = "project.json", 200_000_000
_CONTENTS = {SETTINGS, "sheets", "answers", "copies", "results", "models"}
_LONGEST_NAME = 60
_DEVICES = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.I)  # On Windows, no file can have such a name.


class Choices(TypedDict):
    """How one sheet is read, and what is asked of it."""

    id: str  # of the file, from its content
    sheet: str | None
    encoding: str | None
    text: list[str]
    date: str | None
    stars: str | None
    targets: list[str]


class Project:
    """Nothing is kept in memory, so several processes may share it. No path is saved, so it may be moved."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        names = {own.name for own in folder.glob("[!.]*")}
        if folder.is_file() or not (self.sheets() or names <= _CONTENTS):
            raise InputError(f"{folder}: it holds other files. Give a sheet, an empty folder or one that BFPF made.")

    def sheets(self) -> list[Choices]:
        """In the order in which they were first opened."""
        if not (file := self.folder / SETTINGS).is_file():
            return []
        if (saved := read_json(file)).get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{file}: not of format {FORMAT_VERSION}, which this code reads. Upgrade bfpf.",
                chinese="这个文件夹是更新的版本建的，请升级 bfpf。",
            )
        return saved["sheets"]

    @contextmanager
    def receiving(self) -> Iterator[IO[bytes]]:
        """A file to write a sheet into, for `keep`."""
        (self.folder / "sheets").mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self.folder / "sheets") as content:
            yield content

    def keep(self, content: IO[bytes], name: str) -> str:
        """Copies a sheet in, and returns its id. Of its `name`, only letters, digits and a few marks are kept."""
        require_small(content.seek(0, os.SEEK_END))
        content.seek(0)
        id = hashlib.file_digest(content, "sha256").hexdigest()[:12]  # type: ignore[call-overload]
        name = re.sub(r"[^\w.-]", "_", re.split(r"[/\\]", name)[-1])[-_LONGEST_NAME:].strip(".-") or "sheet"
        if not (place := self.folder / "sheets" / id).exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=place.parent) as scratch:
                (new := Path(scratch, id)).mkdir()
                with (new / f"{'_' * bool(_DEVICES.match(name))}{name}").open("wb") as copy:
                    content.seek(0)
                    shutil.copyfileobj(content, copy)
                new.rename(place)
        return id

    def file(self, id: str) -> Path:
        """Excel and the Finder put files of their own beside it."""
        files = (self.folder / "sheets" / id).glob("[!~.]*") if re.fullmatch("[0-9a-f]{12}", id) else iter(())
        if not (file := min(files, key=lambda own: len(own.name), default=None)):
            raise InputError("That sheet is no longer here. Choose it again.", chinese="找不到这张表，请重新选择。")
        return file

    def answers(self, id: str) -> Path:
        return self.folder / "answers" / f"{id}.answers"

    def answered(self, ids: Iterable[str], targets: Iterable[str]) -> list[Path]:
        """Those sheets' files of answers that have anything for these targets."""
        wanted = {column for target in targets for column in columns_in(*target.rsplit(":", 1))}
        files = (file for file in map(self.answers, ids) if file.exists())
        return [file for file in files if any(wanted.intersection(columns_of(own)) for own in read_events(file)[0])]

    def result(self, id: str) -> Path:
        """Each sitting writes a sheet of its own, so none that someone has edited is in the way."""
        file = self.file(id)
        return self.folder / "results" / f"{file.stem}-{datetime.now():%Y%m%d-%H%M%S}{workbook_suffix(file)}"

    def _rows(self, choices: Choices) -> Reader:
        reading = ReadOptions(",".join(choices["text"]), encoding=choices["encoding"], sheet=choices["sheet"])
        return Reader(self.file(choices["id"]), Want.TEXTS, reading)

    def comparable(self, sheet: Choices, choices: Choices) -> Path:
        """A command reads all of its files alike. So a `sheet` that is read in another way is copied for it."""
        is_plain = not any(own["sheet"] or own["encoding"] for own in (sheet, choices))
        if is_plain and sheet["text"] == choices["text"]:
            return self.file(sheet["id"])
        name = hashlib.sha256(repr((sheet, choices["text"])).encode()).hexdigest()[:12]
        copy = self.folder / "copies" / name / self.file(sheet["id"]).name
        if copy.suffix != ".csv" or choices["encoding"]:  # A workbook is read alike under any encoding.
            copy = copy.with_suffix(".xlsx")
        if not copy.exists():
            rows = (
                {name: cell for name, cell in row.record.items() if name not in sheet["text"]}
                | {**dict.fromkeys(choices["text"], ""), choices["text"][0]: row.text}
                for row in self._rows(sheet)
            )
            with new_file(copy) as file:
                write_records(file, rows)
        return copy

    def _with(self, choices: Choices) -> tuple[list[Choices], Choices | None]:
        """The sheets, with this one. If it has most of another's texts, it is a later version, and takes its place."""
        sheets = self.sheets()
        if not (earlier := next((own for own in sheets if own["id"] == choices["id"]), None)):
            texts = {row.text for row in self._rows(choices)} if sheets else set()
            theirs = ((own, {row.text for row in self._rows(own)}) for own in reversed(sheets))
            earlier = next((own for own, old in theirs if 2 * len(old & texts) > len(old)), None)
        return [choices if own is earlier else own for own in sheets] + [choices] * (not earlier), earlier

    def forget(self, id: str) -> None:
        """Its file and its answers stay, so dropping it again brings them back."""
        self._save([own for own in self.sheets() if own["id"] != id])

    def _save(self, sheets: list[Choices]) -> None:
        write_json(
            new := self.folder / f".{SETTINGS}.{os.getpid()}", {"format_version": FORMAT_VERSION, "sheets": sheets}
        )
        new.replace(self.folder / SETTINGS)

    def _has_final_labels(self, choices: Choices) -> bool:
        """A sheet that BFPF wrote may come back with people's corrections in it."""
        with closing(iter(reader := self._rows(choices))) as rows:  # type: ignore[type-var]
            next(rows, None)
        columns = (column for target in choices["targets"] for column in columns_in(*target.rsplit(":", 1)))
        return any(f"final_{column}" in reader.seen for column in columns)

    def _options(self, choices: Choices, sheets: list[Choices]) -> dict[str, Any]:
        """Those of `Annotation`. A sheet is compared with the one before it, and learns from its answers."""
        earlier = sheets[: sheets.index(choices)]
        options = {
            "targets": choices["targets"],
            "text_column": ",".join(choices["text"]),
            "sheet": choices["sheet"],
            "encoding": choices["encoding"],
            "answers": self.answers(choices["id"]),
            "since": self.comparable(earlier[-1], choices) if earlier else None,
            "reviewed": self.answered((own["id"] for own in earlier), choices["targets"])
            + [self.file(choices["id"])] * self._has_final_labels(choices),
        }
        return {name: value for name, value in options.items() if value}

    def open(self, choices: Choices, classes: Sequence[Sequence[str]], **further: Any) -> Annotation:
        """The choices are saved once they have worked. `classes` are further ones for each of the first targets."""
        if not (choices["text"] and choices["targets"]):
            raise InputError(
                "Choose the column of the texts, and at least one thing to find out.",
                chinese="请选择文本所在的列，以及至少一项想了解的内容。",
            )
        (sheets, replaced), answers = self._with(choices), self.answers(choices["id"])
        answers.parent.mkdir(exist_ok=True)
        if replaced and replaced["id"] != choices["id"] and self.answers(replaced["id"]).exists():
            with closing(Log(answers, journal_folder(answers))) as log:
                log.append(read_events(self.answers(replaced["id"]))[0])
        work = Annotation(self.file(choices["id"]), **self._options(choices, sheets), **further)
        try:
            self._save(sheets)
            with work.work.lock:
                for target, names in zip(work.work.targets, classes, strict=False):
                    work.recorder.add_labels(target, names)
        except BaseException:
            work.close()
            raise
        return work

    def as_code(self, choices: Choices) -> dict[str, str]:
        """The command and the Python that open the same work, from inside the folder."""

        def plain(value: object) -> Any:
            if isinstance(value, list):
                return list(map(plain, value))
            return value.relative_to(self.folder).as_posix() if isinstance(value, Path) else value

        data = plain(self.file(choices["id"]))
        options = {name: plain(value) for name, value in self._options(choices, self._with(choices)[0]).items()}
        words = [
            f"--{name.removesuffix('s' * (name == 'targets')).replace('_', '-')}={own}"
            for name, value in options.items()
            for own in (value if isinstance(value, list) else [value])
        ]
        keywords = "".join(f"    {name}={value!r},\n" for name, value in options.items())
        return {
            "command": " ".join(["bfpf annotate", *map(_quoted, [data, *words])]),
            "python": f"import bfpf\n\nbfpf.annotate(\n    {data!r},\n{keywords})",
        }


def require_small(size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(
            f"The file is over {MOST_BYTES // 10**6} MB. Save fewer rows or columns.",
            chinese=f"文件超过了 {MOST_BYTES // 10**6} MB，请删去一些行或列。",
        )


def _quoted(word: str) -> str:
    """For PowerShell on Windows, where curly quotes end a string too, and otherwise for a Unix shell."""
    if re.fullmatch(r"[\w=:./-]+", word):
        return word
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'" if os.name == "nt" else shlex.quote(word)
