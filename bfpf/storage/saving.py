"""The one way in which commands write: under a lock, beside the target, and then in one step.

Only what BFPF itself wrote is ever replaced.
"""

import errno
import hashlib
import os
import re
import shutil
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from ..data.cache_folder import cache_folder
from ..messages import InputError, listed
from .folders import FILES, PARENT_LINK, PRIVATE, Form, Name, file_checksum, matching, read_json
from .record import RECORD, in_the_way, write_record
from .swap import JOURNAL, RESULT, finish_swap, swap_in

STAMP = "inputs.sha256"  # While a work folder has this file, it holds work from which a run can resume.
TEACHER_OUTPUTS = "teacher-outputs"  # in the work folder of pre-training with a teacher
_LOCK, _IGNORED = "lock", ".gitignore"
_LONGEST_NAME = 255  # bytes, on most file systems
# A file with one of these names would be opened in place of the new model, whatever its form.
_MARKERS = ("config.json", "adapter_config.json", "model.onnx", "model.safetensors", "pytorch_model.bin")
_DISK_FULL = re.compile(
    "No space left|not enough space|quota exceeded|File too large|enforce fail.*unexpected pos", re.I
)


def resolved(out: Name) -> Path:
    """Where `out` really is. Its name must leave room for that of its work folder."""
    path = Path(os.path.realpath(out))
    if any(len(os.fsencode(part)) > _LONGEST_NAME for part in (*path.parts, f"{path.name}.partial")):
        raise InputError(f"{str(out):.80}…: the name is too long. Choose another --out.")
    try:
        path.stat()
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
            raise InputError(f"{str(out):.200}: {error.strerror}. Choose another --out.") from error
    return path


def work_folder(out: Path) -> Path:
    return out.with_name(out.name + ".partial")


@contextmanager
def locked(out: Path) -> Iterator[Path]:
    """Yields the work folder of `out`, which no other run can use meanwhile. It is kept only if it has a stamp."""
    if not next(folder for folder in out.parents if folder.exists()).is_dir() or not out.name:
        raise InputError(f"{out}: a file is in the way. Choose another --out.")
    work = work_folder(out)
    if work.exists() and not (work.is_dir() and _is_work_folder(work)):
        raise InputError(f"{work}: in the way of this run's work folder. Move it, or choose another --out.")
    with _reporting_a_full_disk(out):
        work.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(work / _LOCK).acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"{out}: another run is writing there. Wait for it, or choose another --out.",
                chinese=f"另一个程序正在写入 {out}，请稍后再试。",
            ) from None
        keep = True
        try:
            with lock:
                try:
                    finish_swap(work, out)
                    yield work
                finally:
                    if not (work / JOURNAL).exists():
                        keep = (work / STAMP).exists()
                        clear(work, only=RESULT if keep else "*")
        finally:
            if not keep:
                with suppress(OSError):
                    (work / _LOCK).unlink(missing_ok=True)
                    work.rmdir()


def _is_work_folder(folder: Path) -> bool:
    names = {file.name for file in folder.iterdir()}
    return not names or bool(names & {STAMP, _LOCK, JOURNAL})


def clear(work: Path, only: str = "*", but: Iterable[str] = ()) -> None:
    for file in work.glob(only):
        if file.name in (_LOCK, *but):
            continue
        if file.is_dir():
            shutil.rmtree(file, ignore_errors=True)
        else:
            file.unlink()


@contextmanager
def _reporting_a_full_disk(out: Path) -> Iterator[None]:
    """safetensors, tokenizers and torch each raise an error of their own kind."""
    try:
        yield
    except Exception as error:
        is_full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        if isinstance(error, InputError) or not (is_full or _DISK_FULL.search(str(error))):
            raise
        raise InputError(
            f"{out}: no space is left on its disk, or on that of the cache in {cache_folder('')}, so nothing there "
            "was changed. Free some, and repeat the command.",
            chinese=f"磁盘已满，{out} 没有改动。请腾出空间后再试。",
        ) from error


def recover(out: Path) -> None:
    """Lets a reader complete a save that was killed in its last step."""
    if out.name and (work_folder(out) / JOURNAL).exists():
        with suppress(InputError, OSError), locked(out):
            pass


@contextmanager
def new_folder(
    out: Name, form: Form, extra_files: Iterable[str] = (), is_pretraining: bool = False
) -> Iterator["NewFolder"]:
    """Reserves `out` for a model, after checking that saving one there will destroy nothing but an earlier model."""
    path = resolved(out)
    if path.is_file():
        raise InputError(f"{out}: a file is in the way. Choose another --out.")
    with locked(path) as work:
        stopped = [read_json(file).get("architectures") for file in work.glob("checkpoint-*/config.json")]
        if (["BfpfForPreTraining"] in stopped or (work / TEACHER_OUTPUTS).exists()) and not is_pretraining:
            raise InputError(
                f"{work} holds a stopped pre-training run. Finish it with `bfpf pretrain --resume`, delete that "
                "folder to discard it, or choose another --out."
            )
        _refuse_clashes(path, (*FILES[form], *extra_files, *_MARKERS, PARENT_LINK))
        yield NewFolder(path, work)


class NewFolder:
    def __init__(self, out: Path, work: Path) -> None:
        self.out, self.work = out, work

    def save(self, write: Callable[[Path], None]) -> None:
        """Has `write` fill a folder, and puts that in the place of `out`."""
        result = self.work / RESULT
        shutil.rmtree(result, ignore_errors=True)
        result.mkdir()
        write(result)
        self._ignore_private_files(result)
        write_record(result)
        usual_mode = result.stat().st_mode & 0o666  # safetensors ignores the umask, which the new folder obeyed.
        for file in result.iterdir():
            _flush(file)
            file.chmod(usual_mode)
            _keep_mode(self.out / file.name, file)
        _keep_mode(self.out, result)
        _refuse_clashes(self.out, os.listdir(result))
        try:
            swap_in(self.work, self.out)
        except PermissionError as error:
            is_whole = (result / RECORD).exists() and set(read_json(result / RECORD)) <= set(os.listdir(result))
            if not (is_whole and self.out.exists()):  # The swap has begun, and its journal says how to end it.
                raise InputError(
                    f"{self.out}: another program has one of its files open. Close it, and the next command that "
                    "opens the folder finishes the saving."
                ) from error
            refusal = _in_use(self.out, result, self.out)
            (self.work / JOURNAL).unlink(missing_ok=True)
            raise refusal from error
        (self.work / STAMP).unlink(missing_ok=True)

    def _ignore_private_files(self, result: Path) -> None:
        """git and the Hub's `upload_folder` obey this file. If the user has one of their own, it gains the names."""
        if matching(result, PRIVATE):
            file = (self.out if in_the_way(self.out, [_IGNORED]) else result) / _IGNORED
            content = file.read_bytes() if file.exists() else b"# These tell of your own texts and folders."
            missing = [name.encode() for name in PRIVATE if name.encode() not in content.splitlines()]
            file.write_bytes(b"\n".join([content.rstrip(b"\r\n"), *missing, b""]))


def _refuse_clashes(out: Path, names: Iterable[str]) -> None:
    if clashes := in_the_way(out, names):
        raise InputError(
            f"{out}: saving would replace or hide {listed(clashes)}, so this is not a BFPF model folder as it was "
            "saved. Move or rename those files, or choose another --out.",
            chinese=f"{out} 里有别的文件（{listed(clashes)}），保存会覆盖它们。请先移走它们。",
        )


def _keep_mode(old: Path, new: Path) -> None:
    """What the user made private stays so."""
    with suppress(FileNotFoundError):
        shutil.copymode(old, new)


def _flush(file: Path) -> None:
    with file.open("rb+") as content:
        os.fsync(content.fileno())


@contextmanager
def new_file(out: Name, inputs: Iterable[object] = ()) -> Iterator[Path]:
    """Yields a path to write, which becomes `out` if the block ends well. No input is ever replaced."""
    path = resolved(out)
    if path.is_dir():
        raise InputError(f"{out}: this is a folder. Give a file's name in --out.")
    for source in inputs:
        if isinstance(source, str | os.PathLike) and path.exists() and Path(source).exists() and path.samefile(source):
            raise InputError(f"{out}: this is an input, which is never overwritten. Choose another --out.")

    def refuse_a_foreign_file() -> None:
        if path.exists() and not (path.is_file() and (not path.stat().st_size or _receipt(path).exists())):
            raise InputError(
                f"{out}: BFPF did not write this file, or it was edited since. Move it, or choose another --out.",
                chinese=f"{out} 不是 BFPF 写出的，或写出后被修改过，所以没有覆盖。请先移走它。",
            )

    with locked(path) as work:
        refuse_a_foreign_file()
        (work / RESULT).mkdir(exist_ok=True)
        result = work / RESULT / path.name
        yield result
        _flush(result)
        _keep_mode(path, result)
        refuse_a_foreign_file()
        with suppress(OSError):  # With a read-only cache, the next run asks for another name.
            receipt = _receipt(result, path)
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()
        try:
            os.replace(result, path)
        except PermissionError as error:
            raise _in_use(out, result, path) from error


def _in_use(out: Name, result: Path, path: Path) -> InputError:
    """Windows replaces nothing that a program has open. The finished work is put beside it."""
    names = (path.with_name(f"{path.stem}-{number}{path.suffix}") for number in count(2))
    kept = result.rename(next(name for name in names if not os.path.lexists(name)))
    return InputError(
        f"{out}: another program, such as Excel, has it open. Close it, and try again. The work is kept in {kept}.",
        chinese=f"{out} 正被别的程序（例如 Excel）打开，请关闭后再试。这次的结果已另存为 {kept}。",
    )


def _receipt(content: Path, place: Path | None = None) -> Path:
    """A single file has no folder to hold its record, so an empty file in the cache stands for it."""
    return cache_folder("written") / f"{zlib.crc32(os.fsencode(place or content)):08x}-{file_checksum(content)}"


def journal_folder(file: Path) -> Path:
    """Where the newest answers of a file are also kept, while it is open."""
    return cache_folder("answers") / hashlib.blake2b(os.fsencode(os.path.realpath(file)), digest_size=12).hexdigest()
