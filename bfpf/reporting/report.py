"""`bfpf report`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from ..answers.reviewed import sources_of
from ..data.options import Reviewed, Source
from ..inference.predictor import Predictor
from ..messages import InputError, log
from ..options import RuledReading, read_options, with_options
from ..storage.folders import Name
from ..storage.saving import new_file
from ..targets.reading import is_chinese, read_beside, require_another
from ..tasks.loading import load_model
from .contents import Report, contents
from .grouping import group_rows
from .labelled import label_sheet
from .markup import without_markup
from .novelty import new_groups
from .page import basis, notes, report_page
from .wording import wording
from .workbook import write_tables


@with_options
def report(
    model: Name | Predictor,
    data: Source,
    *,
    by: str | Sequence[str] | None = None,
    since: Source | None = None,
    reviewed: Reviewed = None,
    html: Name | None = None,
    out: Name | None = None,
    language: str | None = None,
    **options: Unpack[RuledReading],
) -> Report:
    """Says what a sheet holds, what has changed and what is new, as `bfpf report` does.

    Args:
        model: A trained model or its export, or what `load` returned.
        data: The sheet. A person's answer in it wins over the model's.
        by: Columns to break the shares down by. One of dates may end in `:day`, `:week` or `:month`.
        since: An earlier sheet to compare with.
        reviewed: Files of people's answers. With an audit among them, the shares are corrected and have intervals.
        html: A file to write the report to, as one page with charts.
        out: An .xlsx file to write its tables to.
        language: `"zh"` or `"en"`. By default, that of the sheet's headers.
    """
    for option, file, suffixes in (("--html", html, (".html", ".htm")), ("--out", out, (".xlsx",))):
        if file is not None and Path(file).suffix.lower() not in suffixes:
            raise InputError(f"{file}: give {option} a name that ends in {suffixes[0]}.")
    if language not in (None, "zh", "en"):
        raise InputError(f"--language must be zh or en, not {language!r:.20}.")
    with ExitStack() as stack:
        inputs = [data, since, options["rules"], *sources_of(reviewed)]
        page, tables = (None if file is None else stack.enter_context(new_file(file, inputs)) for file in (html, out))
        predictor = load_model(model, "give a report", options["base"], options["rules"])
        reading = predictor.read_options(read_options(options))
        rows = read_beside(data, predictor.targets, reading)
        if not rows.texts:
            raise InputError(f"{rows.reader.name}: no texts to report on.")
        groupings = [group_rows(rows, option) for option in ([by] if isinstance(by, str) else by or ())]
        if since is None:
            result = contents(predictor.id, label_sheet(predictor, rows, reviewed, {}), groupings)
        else:
            require_another(earlier := read_beside(since, predictor.targets, reading.for_other_file()), rows)
            plain = without_markup(earlier.texts, rows.texts)
            old, new = (label_sheet(predictor, own, reviewed, plain) for own in (earlier, rows))
            result = contents(predictor.id, new, groupings, old, new_groups(old.plain_rows(), new.plain_rows()))
        chinese = language == "zh" if language else is_chinese(rows.reader, predictor.targets)
        if page:
            page.write_text(report_page(result, chinese), encoding="utf-8")
        if tables:
            write_tables(result, chinese, tables)
    say = wording(False)
    bases = {name: basis(column, say)[1] for name, column in result["columns"].items()}
    are_alike = len(set(bases.values())) == 1
    for note in [*notes(result, say), *(set(bases.values()) if are_alike else map(": ".join, bases.items()))]:
        log.info(note)
    for file in filter(None, (html, out)):
        log.info(f"Saved to {file}")
    return result
