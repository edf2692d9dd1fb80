"""`bfpf annotate`."""

import secrets
import webbrowser
from collections.abc import Sequence
from pathlib import Path

from ..answers.reviewed import Reviewed
from ..data.options import Source, is_path
from ..data.writing.copies import check_copy
from ..messages import log
from ..storage.folders import DEFAULT_BASE, Name
from .server import bound, require_extra


def annotate(
    data: Source,
    *,
    labels: str | Sequence[str] | None = None,
    targets: str | Sequence[str] | None = None,
    multi_label: bool = False,
    person: str | None = None,
    part: str | None = None,
    reviewed: Reviewed = None,
    since: Source | None = None,
    suggestions: Source | None = None,
    predictions: Source | None = None,
    out: Name | None = None,
    model_out: Name | None = None,
    answers: Name | None = None,
    port: int = 8001,
    browser: bool = False,
    base: Name = DEFAULT_BASE,
    parent: Name | Sequence[Name] | None = None,
    max_length: int | None = None,
    text_column: str | None = None,
    pair_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> None:
    """Serves a page, to this machine alone, on which to label a sheet. `Annotation` is the same without the page.

    Args:
        data: Any file that training reads, with no labels or some. It is never changed.
        labels: Label names to start with.
        targets: The columns to fill, as in `train_model`. The sheet need not have them yet.
        multi_label: With no `targets`, a text may have several labels, or none.
        person: The name under which answers are saved.
        part: Such as `"1/2"`: this person's part of the rows. All parts share a small sample.
        reviewed: Other files of answers, such as a colleague's or last month's. They are copied into `answers`.
        since: An earlier sheet, for the report. Its labels, and the answers that are beside it, teach too.
        suggestions: A file of labelled texts, such as one from `bfpf label`, to suggest from.
        predictions: A trained model, or a file of its labels. Those are then the labels that are audited and written.
        out: The file that the page writes. By default it is `<data>-labelled.xlsx`.
        model_out: The folder that the page trains a model into. By default it is `<data>-model`.
        answers: The file that keeps the answers. By default it is `<data>.answers.db`.
        port: The port to listen on. With 0, the system picks a free one.
        browser: Open the page in a browser.
        base: The BERT whose features the model uses, and that a student starts from.
        parent: Another model, or several, whose features to use and to teach from.
        max_length: The model reads this many tokens of a text. By default, the texts decide.
        text_column: The header of the texts, if it is not a usual one.
        pair_column: The header of the second texts.
        label_column: The header of the labels.
        encoding: The files' encoding, if it is not detected correctly.
        sheet: The sheet to read, if a workbook has several.
    """
    require_extra()
    from ..annotation.annotation import Annotation
    from .annotate_app import create_app
    from .web import run

    source = Path(str(data) if is_path(data) else "texts")
    result = Path(out or source.with_name(f"{source.stem}-labelled{'.xlsm' if source.suffix == '.xlsm' else '.xlsx'}"))
    check_copy(data, result)
    with (
        bound("127.0.0.1", port) as listener,
        Annotation(
            data,
            labels,
            targets=targets,
            multi_label=multi_label,
            person=person,
            part=part,
            reviewed=reviewed,
            since=since,
            predictions=predictions,
            parent=parent,
            suggestions=suggestions,
            answers=answers,
            base=base,
            max_length=max_length,
            encoding=encoding,
            sheet=sheet,
            text_column=text_column,
            pair_column=pair_column,
            label_column=label_column,
        ) as work,
    ):
        token = secrets.token_urlsafe(16)
        app = create_app(work, result, Path(model_out or source.with_name(f"{source.stem}-model")), token)
        listener.listen()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/#{token}"  # A fragment is never sent or logged.
        log.info(f"Serving the labelling page at {address}")
        if browser:
            webbrowser.open(address)
        run(app, listener)
