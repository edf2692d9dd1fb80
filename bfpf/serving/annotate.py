"""`bfpf annotate`."""

import secrets
import webbrowser
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from ..data.options import Source, is_path
from ..data.writing.copies import check_copy, workbook_suffix
from ..messages import InputError, log
from ..options import Annotating, with_options
from ..storage.folders import Name
from .server import bound, require_extra

if TYPE_CHECKING:
    from fastapi import FastAPI

_OF_THE_MODEL = {"quick", "base", "parent", "max_length", "seed"}  # These answer none of the page's questions.


@with_options
def annotate(
    data: Source | None = None,
    *,
    labels: str | Sequence[str] | None = None,
    out: Name | None = None,
    model_out: Name | None = None,
    port: int = 8001,
    browser: bool = False,
    **options: Unpack[Annotating],
) -> None:
    """Serves a page, to this machine alone, on which to label a sheet. `Annotation` is the same without the page.

    If no option says what to label or where to keep it, the page asks, and keeps everything in one folder.

    Args:
        data: Any file that training reads, with no labels or some. It is never changed. Or the folder of earlier work.
        labels: Label names to start with, with commas between them.
        out: The file that the page writes. By default, the sheet's name + -labelled.xlsx.
        model_out: The folder that the page saves its model in. By default, the sheet's name + -model.
        port: The port to listen on. With 0, the system picks a free one.
        browser: Open the page in a browser.
    """
    require_extra()
    from ..annotation.annotation import Annotation
    from .annotate_app import create_app
    from .web import run

    given = {name: value for name, value in options.items() if value is not None and value is not False}
    is_told = labels or out or model_out or given.keys() - _OF_THE_MODEL
    is_begun = data is not None and (not is_path(data) or Path(f"{data}.answers.db").exists())
    token = secrets.token_urlsafe(16)
    with bound("127.0.0.1", port) as listener, ExitStack() as stack:
        if not (is_told or is_begun):
            app = _asking(None if data is None else Path(str(data)), token, given)
        elif data is None or (is_path(data) and Path(str(data)).is_dir()):
            raise InputError("Those options are for a sheet. Name its file, or leave them out and let the page ask.")
        else:
            source = Path(str(data) if is_path(data) else "texts")
            check_copy(
                data, result := Path(out or source.with_name(f"{source.stem}-labelled{workbook_suffix(source)}"))
            )
            work = stack.enter_context(Annotation(data, labels, **options))
            app = create_app(work, result, Path(model_out or source.with_name(f"{source.stem}-model")), token)
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"  # A fragment is never sent or logged.
        log.info(f"Serving the labelling page at {address}")
        if browser:
            webbrowser.open(address)
        run(app, listener)


def _asking(path: Path | None, token: str, options: dict[str, Any]) -> "FastAPI":
    """A sheet's work is kept beside it. With no sheet, it is in this folder if that is one, or else in bfpf-work."""
    from ..annotation.project import SETTINGS, Project
    from .start_app import create_start_app

    if path is None or path.is_dir():
        project = Project(path or Path("." if Path(SETTINGS).exists() and Path("sheets").is_dir() else "bfpf-work"))
        return create_start_app(project, None, token, options)
    if not path.is_file():
        raise InputError(f"{path}: no such file. Give a sheet, or no name at all.")
    project = Project(path.with_name(f"{path.stem}-bfpf"))
    with path.open("rb") as content:
        return create_start_app(project, project.keep(content, path.name), token, options)
