"""`bfpf annotate`."""

import secrets
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from ..data.options import Source, is_path
from ..data.writing.copies import check_copy
from ..messages import log
from ..options import Annotating, with_options
from ..storage.folders import Name
from .server import bound, require_extra


@with_options
def annotate(
    data: Source,
    *,
    labels: str | Sequence[str] | None = None,
    out: Name | None = None,
    model_out: Name | None = None,
    port: int = 8001,
    browser: bool = False,
    **options: Unpack[Annotating],
) -> None:
    """Serves a page, to this machine alone, on which to label a sheet. `Annotation` is the same without the page.

    Args:
        data: Any file that training reads, with no labels or some. It is never changed.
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

    source = Path(str(data) if is_path(data) else "texts")
    result = Path(out or source.with_name(f"{source.stem}-labelled{'.xlsm' if source.suffix == '.xlsm' else '.xlsx'}"))
    check_copy(data, result)
    with bound("127.0.0.1", port) as listener, Annotation(data, labels, **options) as work:
        token = secrets.token_urlsafe(16)
        app = create_app(work, result, Path(model_out or source.with_name(f"{source.stem}-model")), token)
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"  # A fragment is never sent or logged.
        log.info(f"Serving the labelling page at {address}")
        if browser:
            webbrowser.open(address)
        run(app, listener)
